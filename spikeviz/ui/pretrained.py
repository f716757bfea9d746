"""The run that comes with spikeviz. Views show it until the user has one of their own."""

from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from spikeviz.data.dataset import Dataset
from spikeviz.models.container import read_container
from spikeviz.training.folder import PRETRAINED
from spikeviz.training.run import Run

if TYPE_CHECKING:
    from spikeviz.models.model import Model

ABOUT = "the pretrained network, which learnt from the synthetic demo's train split and most of SHD's recordings"


class Pretrained(Run):
    @cached_property
    def model(self) -> "Model":
        return super().model

    @cached_property
    def header(self) -> dict[str, Any]:
        """What the model's file says, without loading JAX."""
        return read_container(self.folder.latest()[0])[0]

    def fits(self, data: Dataset) -> bool:
        return data.n_channels == self.header["n_channels"] and set(data.class_names) <= set(self.header["class_names"])


@cache
def pretrained() -> Any:
    return Pretrained.load(PRETRAINED)
