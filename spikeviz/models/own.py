"""A user's neuron class, which travels beside the settings. They hold only its name, and nothing stores its code."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spikeviz.errors import SettingsError
from spikeviz.models.config import OWN

if TYPE_CHECKING:
    from spikeviz.models.neurons import Neuron


@dataclass(frozen=True, eq=False)
class OwnNeuron:
    """No two are equal, so each run traces the class afresh, and sees any global that has changed."""

    kind: "type[Neuron]"

    @classmethod
    def of(cls, kind: Any) -> "OwnNeuron | None":
        if kind is None:
            return None
        from spikeviz.models.neurons import Neuron

        if not (isinstance(kind, type) and issubclass(kind, Neuron)):
            raise SettingsError(f"neuron={kind!r} must be a subclass of spikeviz.Neuron.")
        return cls(kind)

    @property
    def name(self) -> str:
        """What `Config.neuron` says."""
        return OWN + self.kind.__name__


def check_own(name: str, own: OwnNeuron | None) -> None:
    """Refuse a class other than the one that the settings name."""
    if own is None and name.startswith(OWN):
        kind = name.removeprefix(OWN)
        raise SettingsError(
            f"This network's neurons are {kind}, whose code is not stored. In Python, pass neuron={kind}."
        )
    if own and own.name != name:
        raise SettingsError(f"This network's neurons are {name.removeprefix(OWN)}, not {own.kind.__name__}.")
