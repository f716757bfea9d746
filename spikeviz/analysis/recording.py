"""What happened inside a model during one sample."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from spikeviz.analysis.edits import SILENCING
from spikeviz.data.sample import Sample
from spikeviz.errors import DataError, SettingsError

Kind = Literal["counts", "spikes", "membrane", "readout", "integral"]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    powers = np.exp(scores.astype(float) - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Trace:
    """Named values of shape (time, neuron), with the time at which each row starts.

    Attributes:
        reading: One line on how to read it.
        spiking: Whether the values are counts of spikes.
        by_event: Whether a row is one event, and not a step.
        thresholds: What each neuron's values must reach for it to spike.
    """

    name: str
    kind: Kind
    values: np.ndarray
    times_ms: np.ndarray
    reading: str
    layer: int | None = None
    spiking: bool = False
    by_event: bool = False
    thresholds: np.ndarray | None = None

    def threshold_of(self, neuron: int) -> float | None:
        """None if it has none, or is silenced."""
        return (
            None if self.thresholds is None or self.thresholds[neuron] >= SILENCING else float(self.thresholds[neuron])
        )


class LayerInfo(NamedTuple):
    name: str
    size: int
    spiking: bool = True
    output: bool = False
    """Whether it gives the answer, and so is not hidden."""

    @property
    def count_name(self) -> str:
        """A history's column for its number of spikes in one sample."""
        return f"spikes_{self.name.replace(' ', '_')}"


class Layer(NamedTuple):
    """Each is (time, neuron). `membrane` is what meets the threshold, before any reset.

    A layer that does not spike has its activity in both.
    """

    membrane: np.ndarray
    spikes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A model's scores for one sample, and its traces. Classes are numbered as the model's."""

    sample: Sample
    label: int
    """-1 if the sample is unlabelled."""
    class_names: list[str]
    scores: np.ndarray
    duration_ms: float
    traces: list[Trace]
    accumulator: str = "integral"
    """How the readout becomes `integral`: as the setting `loss` says."""
    skipped: int = 0
    """How many first steps `integral` leaves out."""

    def trace(self, kind: Kind, layer: int | None = None) -> Trace:
        return {(trace.kind, trace.layer): trace for trace in self.traces}[kind, layer]

    @property
    def prediction(self) -> int:
        return int(self.scores.argmax())

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.scores)

    @property
    def layers(self) -> list[Layer]:
        spikes = [trace for trace in self.traces if trace.kind == "spikes"]
        return [Layer(self.trace("membrane", trace.layer).values, trace.values) for trace in spikes]

    @property
    def readout(self) -> np.ndarray:
        return self.trace("readout").values

    @property
    def integral(self) -> np.ndarray:
        """The running value of what the loss accumulates. Its last row is `scores`."""
        return self.trace("integral").values

    def typical(self, layer: int = 0, count: int = 3) -> list[int]:
        """The neurons whose number of spikes is nearest the median of those that spiked."""
        spikes = np.abs(self.layers[layer].spikes).sum(axis=0)
        distance = np.abs(spikes - np.median(spikes[spikes > 0])) if spikes.any() else spikes
        return sorted(np.argsort(distance, kind="stable")[:count].tolist())

    def pair(self, answer: int | str | None = None, rival: int | str | None = None) -> tuple[int, int]:
        """Two classes to compare, each given by name or index.

        The first is the prediction unless it is given. The second is the true class if that differs, and
        otherwise the best of the others.
        """
        first = self.prediction if answer is None else self._index(answer)
        others = [i for i in (self.label, *np.argsort(-self.scores, kind="stable").tolist()) if i not in (first, -1)]
        if not others:
            raise DataError("This model knows only one class, so there is no other to compare it with.")
        second = others[0] if rival is None else self._index(rival)
        if first == second:
            raise SettingsError(f"The answer and its rival are both “{self.class_names[first]}”. Give two classes.")
        return first, second

    def _index(self, name: int | str) -> int:
        if isinstance(name, str) and name in self.class_names:
            return self.class_names.index(name)
        if isinstance(name, int | np.integer) and 0 <= name < len(self.class_names):
            return int(name)
        raise SettingsError(f"The model has no class {name!r}. It has: {', '.join(self.class_names)}.")

    def __repr__(self) -> str:
        return f"<Recording of {self.sample.title}, answered “{self.class_names[self.prediction]}”>"
