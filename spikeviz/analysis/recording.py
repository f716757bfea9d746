"""What happened inside a model during one sample."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from spikeviz.data.sample import Sample

Kind = Literal["counts", "spikes", "membrane", "readout", "integral"]


@dataclass(frozen=True, eq=False)
class Trace:
    """Named values of shape (time, neuron), with the time at which each row starts."""

    name: str
    kind: Kind
    values: np.ndarray
    times_ms: np.ndarray
    layer: int | None = None
    threshold: float | None = None


class Layer(NamedTuple):
    """Each is (time, neuron). `membrane` is the potential that meets the threshold, before its reset."""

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

    def trace(self, kind: Kind, layer: int | None = None) -> Trace:
        return {(trace.kind, trace.layer): trace for trace in self.traces}[kind, layer]

    @property
    def prediction(self) -> int:
        return int(self.scores.argmax())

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
        spikes = self.layers[layer].spikes.sum(axis=0)
        distance = np.abs(spikes - np.median(spikes[spikes > 0])) if spikes.any() else spikes
        return sorted(np.argsort(distance, kind="stable")[:count].tolist())

    def __repr__(self) -> str:
        return f"<Recording of {self.sample.title}, answered “{self.class_names[self.prediction]}”>"
