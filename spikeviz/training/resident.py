"""Keep a dataset's spikes on an accelerator, and bin and augment them there."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from spikeviz.data.binning import Binning
from spikeviz.data.dataset import Dataset
from spikeviz.engine.programs import Program
from spikeviz.models.config import Config
from spikeviz.training.augmentation import Changes
from spikeviz.training.batches import Feed

_BYTES_PER_SPIKE = 8
_MAX_BYTES, _MAX_BATCH_SPIKES = 6 * 2**30, 2**26


class ResidentFeed(Feed):
    """Only a batch's indices and random draws travel to the device."""

    def __init__(self, data: Dataset, config: Config, importance: np.ndarray | None = None) -> None:
        super().__init__(data, config, importance)
        self._counts = data.spike_counts
        self._starts, self._longest = np.cumsum(self._counts) - self._counts, int(self._counts.max())
        positions, channels = (np.zeros(self._counts.sum() + 1, kind) for kind in (np.float32, np.int32))
        for start, sample in zip(self._starts, data, strict=True):
            # Cutting the digits that float32 lacks rounds down, so that no spike moves into the next bin.
            exact, where = sample.times_ms * self.binning.grid[0], slice(start, start + len(sample.channels))
            positions[where], channels[where] = (exact.view(np.int64) & -(2**29)).view(np.float64), sample.channels
        self._spikes = jax.device_put((positions, channels))

    @staticmethod
    def fits(data: Dataset, batch_size: int) -> bool:
        """Whether the spikes take at most a quarter of the device's memory, and no sample is huge."""
        counts, memory = data.spike_counts, (jax.devices()[0].memory_stats() or {}).get("bytes_limit", _MAX_BYTES)
        small = counts.sum() * _BYTES_PER_SPIKE <= min(memory / 4, _MAX_BYTES)
        return bool(small and counts.max() * batch_size <= _MAX_BATCH_SPIKES)

    def _find(self, chosen: np.ndarray, changes: Changes) -> tuple[Any, np.ndarray]:
        rows = np.stack([chosen, changes.partners])
        return self._spikes, changes.spans(self._starts[rows], self._counts[rows])

    def _rasters(self, size: int, spikes: Any, *draws: np.ndarray) -> Any:
        padded = (np.pad(draw, ((0, size - len(draw)), (0, 0))).astype(f"{draw.dtype.kind}4") for draw in draws)
        return _bin(self.binning, self._longest, *spikes, *padded)


@partial(Program, static=2)
def _bin(binning: Binning, longest: int, positions: Any, channels: Any, *draws: Any) -> jax.Array:
    """What `count_spliced` does."""
    steps, width = binning.shape(draws[2].shape[1])

    def one(spans: Any, stretches: Any, columns: Any, silence: Any) -> jax.Array:
        """Arrays of spikes are (head or tail, spike)."""
        spikes = spans[::2, None] + jnp.arange(longest)
        gap = positions[spans[1]] * stretches[0] - positions[spans[2]] * stretches[1]
        position = positions[spikes] * stretches[:, None] + jnp.stack([0, gap])[:, None]
        step, column = position.astype(jnp.int32), columns[channels[spikes]]
        kept = (spikes < spans[1::2, None]) & (position >= 0) & (position < binning.grid[1]) & (column >= 0)
        kept &= (step < silence[0]) | (step >= silence[1])
        return jnp.zeros((steps, width), jnp.float32).at[jnp.where(kept, step, steps), column].add(1, mode="drop")

    rasters = jax.vmap(one, out_axes=1)(*draws)
    return jnp.minimum(rasters, 1) if binning.binary else rasters
