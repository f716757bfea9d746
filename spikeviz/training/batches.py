"""Augmented, binned batches. Their randomness depends only on the generator passed in."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spikeviz.data.binning import spikes_of
from spikeviz.data.counting import count_spliced
from spikeviz.data.dataset import Dataset
from spikeviz.models.config import Config
from spikeviz.training.augmentation import Augmentation, Changes


class Batch(NamedTuple):
    """Padded to a fixed size, so that a short last batch compiles nothing. Padding has no weight."""

    rasters: Any
    """(time, sample, channel)."""
    labels: Any
    weights: Any
    noise: Any
    """Each sample's seed for dropout."""
    importance: Any = None
    """What a user's weights multiply each sample's loss by."""

    def unpadded(self) -> "Batch":
        count = np.count_nonzero(self.weights)
        return Batch(self.rasters[:, :count], *(x if x is None else x[:count] for x in self[1:]))


class Feed:
    """Reads samples as they are needed, and bins them on the CPU."""

    def __init__(self, data: Dataset, config: Config, importance: np.ndarray | None = None) -> None:
        self.data, self.binning, self.augmentation = data, config.binning(), Augmentation(data, config)
        self._importance = importance

    def plan(self, chosen: np.ndarray, parts: int, size: int, rng: np.random.Generator) -> list[Callable[[], Batch]]:
        """For each of a batch's `parts` of `size`, a function that makes it. The cut does not change what is drawn."""
        changes = self.augmentation.draw(chosen, rng)
        spikes, spans = self._find(chosen, changes)
        labels, weights, noise = (np.zeros(parts * size, kind) for kind in (np.int32, np.float32, np.uint32))
        labels[: len(chosen)], weights[: len(chosen)] = self.data.labels[chosen], 1 / len(chosen)
        noise[: len(chosen)] = rng.integers(2**32, size=len(chosen))
        importance = None if self._importance is None else np.resize(self._importance[chosen], parts * size)

        def make(part: slice) -> Batch:
            draws = (draw[part] for draw in (spans, changes.stretches, changes.columns, changes.silences))
            each = (x if x is None else x[part] for x in (labels, weights, noise, importance))
            return Batch(self._rasters(size, spikes, *draws), *each)

        return [partial(make, slice(start, start + size)) for start in range(0, parts * size, size)]

    def _find(self, chosen: np.ndarray, changes: Changes) -> tuple[Any, np.ndarray]:
        """The batch's spikes, end to end, and their spans. One call then bins a part, and leaves Python's lock free."""
        spliced, counts = changes.joints < 1, np.zeros((2, len(chosen)), np.int64)
        samples = self.data[np.concatenate([chosen, changes.partners[spliced]])]
        times, channels, tables = zip(*spikes_of(samples, self.data.n_channels), strict=True)
        if len({table is None for table in tables}) > 1:  # a source whose samples differ in type
            times, channels, tables = zip(*spikes_of(iter(samples), self.data.n_channels), strict=True)
        lengths = list(map(len, times))
        counts[0], counts[1, spliced] = lengths[: len(chosen)], lengths[len(chosen) :]
        spans = changes.spans(counts.cumsum().reshape(2, -1) - counts, counts)
        return (_joined(times), _joined(channels), tables[0]), spans

    def _rasters(self, size: int, spikes: Any, *draws: np.ndarray) -> Any:
        (steps, width), (times, channels, ms_of) = self.binning.shape(self.data.n_channels), spikes
        rasters = np.zeros((steps, size, width), np.uint8)
        while not count_spliced(rasters, times, channels, ms_of, self.binning.grid, draws):
            rasters = np.zeros(rasters.shape, f"u{2 * rasters.itemsize}")
        return self.binning.clipped(rasters)


def _joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """`np.concatenate` would give Python's lock up for each array, and wait to get it back."""
    return np.frombuffer(bytearray().join(np.ascontiguousarray(array).data for array in arrays), arrays[0].dtype)
