"""Augmented, binned batches. Their randomness depends only on the generator passed in."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spikeviz.data.binning import Binning, Moves
from spikeviz.data.dataset import Dataset
from spikeviz.models.config import Config
from spikeviz.training.augmentation import Changes, draw_changes


class Batch(NamedTuple):
    """Padded to a fixed size, so that a short last batch compiles nothing. Padding has no weight."""

    rasters: Any
    """(time, sample, channel)."""
    labels: Any
    weights: Any
    noise: Any
    """Each sample's seed for dropout."""


class Feed:
    """Reads samples as they are needed, and bins them on the CPU."""

    def __init__(self, data: Dataset, binning: Binning) -> None:
        self.data, self.binning = data, binning

    def rasters(self, chosen: np.ndarray, changes: Changes) -> Any:
        """(time, sample, channel), with a sample for each of `changes`. Those after the `chosen` are silent."""
        rasters = self.binning.apply(self.data[chosen], len(changes.silences), self.data.n_channels, changes.moves)
        for raster, (first, last) in zip(rasters, changes.silences.tolist(), strict=True):
            raster[first:last] = 0
        return rasters.swapaxes(0, 1).copy()


def plan_batch(
    feed: Feed, chosen: np.ndarray, parts: int, size: int, config: Config, rng: np.random.Generator
) -> list[Callable[[], Batch]]:
    """A function for each of the batch's `parts` of `size`, which makes it. The cut does not change what is drawn."""
    count, room = len(chosen), parts * size
    moves, silences = draw_changes(feed.data, count, config, rng)
    labels, weights = feed.data.labels[chosen].astype(np.int32), np.full(count, 1 / count, np.float32)
    columns = [*moves, silences, labels, weights, rng.integers(2**32, size=count, dtype=np.uint32)]
    if count < room:
        columns = [np.pad(column, [(0, room - count)] + [(0, 0)] * (column.ndim - 1)) for column in columns]

    def make(part: slice) -> Batch:
        *move, silence, label, weight, noise = (column[part] for column in columns)
        return Batch(feed.rasters(chosen[part], Changes(Moves(*move), silence)), label, weight, noise)

    return [partial(make, slice(start, start + size)) for start in range(0, room, size)]
