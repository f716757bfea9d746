"""Keep a dataset's spikes on an accelerator, and bin and augment them there."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from spikeviz.data.binning import Binning
from spikeviz.data.dataset import Dataset
from spikeviz.engine.programs import Program
from spikeviz.training.augmentation import Changes
from spikeviz.training.batches import Feed

_BYTES_PER_SPIKE = 8
_MAX_BYTES, _MAX_BATCH_SPIKES = 6 * 2**30, 2**26


class ResidentFeed(Feed):
    """Only a batch's indices and random draws travel to the device."""

    def __init__(self, data: Dataset, binning: Binning) -> None:
        super().__init__(data, binning)
        self._counts = data.spike_counts
        self._starts, self._longest = np.cumsum(self._counts) - self._counts, int(self._counts.max())
        positions, channels = (np.zeros(self._counts.sum() + 1, kind) for kind in (np.float32, np.int32))
        for start, sample in zip(self._starts, data, strict=True):
            # Cutting the digits that float32 lacks rounds down, so that no spike moves into the next bin.
            exact, where = sample.times_ms * binning.grid[0], slice(start, start + len(sample.channels))
            positions[where], channels[where] = (exact.view(np.int64) & -(2**29)).view(np.float64), sample.channels
        self._spikes = jax.device_put((positions, channels))

    @staticmethod
    def fits(data: Dataset, batch_size: int) -> bool:
        """Whether the spikes take at most a quarter of the device's memory, and no sample is huge."""
        counts, memory = data.spike_counts, (jax.devices()[0].memory_stats() or {}).get("bytes_limit", _MAX_BYTES)
        small = counts.sum() * _BYTES_PER_SPIKE <= min(memory / 4, _MAX_BYTES)
        return bool(small and counts.max() * batch_size <= _MAX_BATCH_SPIKES)

    def rasters(self, chosen: np.ndarray, changes: Changes) -> Any:
        spans = np.zeros((2, len(changes.silences)), np.int32)
        spans[:, : len(chosen)] = self._starts[chosen], self._counts[chosen]
        stretch, delay, columns = changes.moves
        draws = stretch.astype(np.float32), delay.astype(np.float32), columns, changes.silences
        return _bin(self.binning, self._longest, *self._spikes, spans, *draws)


@partial(Program, static=2)
def _bin(binning: Binning, longest: int, positions: Any, channels: Any, spans: Any, *draws: Any) -> jax.Array:
    steps, width = binning.shape(draws[2].shape[1])

    def one(start: Any, count: Any, stretch: Any, delay: Any, columns: Any, silence: Any) -> jax.Array:
        spikes = jnp.arange(longest)
        position, column = positions[start + spikes] * stretch + delay, columns[channels[start + spikes]]
        step = position.astype(jnp.int32)
        kept = (spikes < count) & (position >= 0) & (position < binning.grid[1]) & (column >= 0)
        kept &= (step < silence[0]) | (step >= silence[1])
        return jnp.zeros((steps, width), jnp.float32).at[jnp.where(kept, step, steps), column].add(1, mode="drop")

    rasters = jax.vmap(one, out_axes=1)(*spans, *draws)
    return jnp.minimum(rasters, 1) if binning.binary else rasters
