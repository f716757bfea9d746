"""What a network has learnt: its neurons' features, and their delays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from spikeviz.analysis.hidden import index_in
from spikeviz.analysis.learning import at_checkpoints
from spikeviz.errors import SettingsError

if TYPE_CHECKING:
    from spikeviz.models.model import Model
    from spikeviz.training.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """A layer's input `weights`, as (neuron, plane, height, width). Inputs that are no picture make one row.

    With `polarities`, the two planes are a camera's OFF and ON pixels.
    """

    name: str
    weights: np.ndarray
    polarities: bool

    def __repr__(self) -> str:
        return f"<Features of {self.name}: {' × '.join(map(str, self.weights.shape))}>"


@dataclass(frozen=True, eq=False, repr=False)
class Delays:
    """`delays_ms` has (checkpoint, neuron) for each layer whose spikes are held back, and perhaps for "input"."""

    epochs: np.ndarray
    delays_ms: dict[str, np.ndarray]

    def __repr__(self) -> str:
        moves = [f"{name} by {np.abs(ms[-1] - ms[0]).mean():.3g} ms" for name, ms in self.delays_ms.items()]
        return f"<Delays, which in {self.epochs[-1]:.3g} epochs moved on average: {', '.join(moves)}>"


def features(model: "Model", layer: int = 0) -> Features:
    """What each neuron of a layer looks for."""
    layer = index_in(len(model.layers), "layer", layer)
    if (weights := model.probe.features(layer)) is None:
        raise SettingsError(f"spikeviz cannot tell which of this model's weights lead to “{model.layers[layer].name}”.")
    return Features(model.layers[layer].name, weights, not layer and weights.shape[1] == 2)


def delays(run: "Run") -> Delays:
    """Each neuron's delay at a run's checkpoints."""
    if not run.model.delays_ms:
        raise SettingsError("This run learns no delays. Train with delay_ms or input_delay_ms.")
    found = at_checkpoints(run, lambda model: model.delays_ms)
    each = {name: np.array([one[name] for one in found.values()]) for name in found[min(found)]}
    return Delays(np.divide(list(found), run.log.steps_per_epoch), each)
