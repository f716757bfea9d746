"""Draw how a batch's samples are changed. The spikes themselves move, which is exact at any dt and pooling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.sensor import channels_of
from spikeviz.models.config import Config

JOINTS = 0.2, 0.8
_NOWHERE = -(2**30)


class Changes(NamedTuple):
    """Each has a row for each sample. A raster is a head, from the sample itself, and a tail from its partner."""

    partners: np.ndarray
    joints: np.ndarray
    """The share of the sample's spikes that make the head. The same share of the partner's is skipped. 1 is no tail."""
    stretches: np.ndarray
    """The head's and the tail's."""
    columns: np.ndarray
    """Each channel's column, or -1 if it is lost."""
    silences: np.ndarray
    """The first step that is silenced, and the step after the last."""

    def spans(self, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The head's start and stop and the tail's, given where the (sample or partner, row) spikes are."""
        cuts = starts + (np.where(counts.all(axis=0), self.joints, 1) * counts).astype(np.int64)
        return np.stack([starts[0], cuts[0], cuts[1], starts[1] + counts[1]], axis=1)


class Augmentation:
    def __init__(self, data: Dataset, config: Config) -> None:
        self.data, self.config, self.binning = data, config, config.binning()
        self._by_class, self._sizes = np.argsort(data.labels, kind="stable"), np.bincount(data.labels)

    def draw(self, chosen: np.ndarray, rng: np.random.Generator) -> Changes:
        config, count, labels = self.config, len(chosen), self.data.labels[chosen]
        partners = self._by_class[(np.cumsum(self._sizes) - self._sizes)[labels] + rng.integers(self._sizes[labels])]
        joints = np.where(rng.random(count) < config.splice, rng.uniform(*JOINTS, count), 1)
        stretches = 1 + rng.uniform(-config.stretch, config.stretch, (count, 2))
        silences = _bands(count, self.binning.n_steps, config.mask, rng)
        return Changes(partners, joints, stretches, self._columns(count, rng), silences)

    def events(self, chosen: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each sample's times and columns after a draw, for a network that takes no bins. Nothing is spliced."""
        changes, (bins_per_ms, end) = self.draw(chosen, rng), self.binning.grid
        for sample, stretches, columns, (first, last) in zip(self.data[chosen], *changes[2:], strict=True):
            times_ms, columns = sample.times_ms * stretches[0], columns[sample.channels]
            steps = times_ms * bins_per_ms
            kept = (columns >= 0) & (steps < end) & ((steps < first) | (steps >= last))
            yield times_ms[kept], columns[kept]

    def _columns(self, count: int, rng: np.random.Generator) -> np.ndarray:
        config, n_channels, sensor = self.config, self.data.n_channels, self.data.sensor_shape
        reach = config.shift_channels or 0
        channels = np.arange(n_channels, dtype=np.int32)[None]
        if sensor and (config.shift_pixels or config.distort):
            channels = np.stack([_moved_pixels(sensor, config, rng) for _ in range(count)])
        channels = channels + rng.integers(-reach, reach + 1, (count, 1), np.int32)
        first, last = _bands(count, self.binning.shape(n_channels)[1], config.mask, rng).T[:, :, None]
        columns = channels // self.binning.pool
        lost = (channels < 0) | (channels >= n_channels) | ((columns >= first) & (columns < last))
        return columns | -lost.astype(np.int32)


def _moved_pixels(shape: tuple[int, ...], config: Config, rng: np.random.Generator) -> np.ndarray:
    """Each channel's new one, under a random affine map about the centre. One that leaves the sensor gets none."""
    matrix, offset = (
        np.eye(2) + rng.uniform(-1, 1, (2, 2)) * config.distort,
        rng.uniform(-1, 1, 2) * config.shift_pixels,
    )
    width, height, polarities = shape
    across, down = np.arange(width) - (width - 1) / 2, np.arange(height)[:, None] - (height - 1) / 2
    x, y = (
        np.floor(row[0] * across + row[1] * down + move + size / 2).astype(np.int32)
        for row, move, size in zip(matrix, offset, shape, strict=False)
    )
    moved = channels_of(x, y, np.arange(polarities)[:, None, None], shape)
    return np.where((x >= 0) & (x < width) & (y >= 0) & (y < height), moved, _NOWHERE).astype(np.int32).ravel()


def _bands(count: int, length: int, share: float, rng: np.random.Generator) -> np.ndarray:
    widths, places = rng.random((2, count))
    widths = (widths * (int(share * length) + 1)).astype(np.int32)
    starts = (places * (length - widths + 1)).astype(np.int32)
    return np.stack([starts, starts + widths], axis=1)
