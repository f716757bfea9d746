"""Draw how a batch's samples are changed. The spikes themselves move, which is exact at any dt and pooling."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.sensor import channels_of
from spikeviz.models.config import Config

KNOTS = 6
"""A bend or a thinning is drawn at this many places along the channels, and runs straight between them."""
JOINTS = 0.2, 0.8
_NOWHERE = -(2**30)


class Changes(NamedTuple):
    """Each has a row for each sample. A raster is a head, from the sample itself, and a tail from its partner."""

    partners: np.ndarray
    joints: np.ndarray
    """The share of the sample's spikes that make the head. The same share of the partner's is skipped. 1 is no tail."""
    timing: np.ndarray
    """The head's stretch, the tail's stretch, and the delay in ms."""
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
        timing = rng.uniform(-1, 1, (count, 3)) * (config.stretch, config.stretch, config.shift_ms) + (1, 1, 0)
        silences = _bands(count, self.binning.n_steps, config.mask, rng)
        return Changes(partners, joints, timing, self._columns(count, rng), silences)

    def _columns(self, count: int, rng: np.random.Generator) -> np.ndarray:
        config, n_channels, sensor = self.config, self.data.n_channels, self.data.sensor_shape
        reach, bend = config.shift_channels or 0, config.bend_channels
        channels = np.arange(n_channels, dtype=np.int32)[None]
        if sensor and (config.shift_pixels or config.distort):
            channels = np.stack([_moved_pixels(sensor, config, rng) for _ in range(count)])
        channels = channels + rng.integers(-reach, reach + 1, (count, 1), np.int32)
        if bend:
            channels += np.rint(_curves(count, n_channels, -bend, bend, rng)).astype(np.int32)
        first, last = _bands(count, self.binning.shape(n_channels)[1], config.mask, rng).T[:, :, None]
        columns = channels // self.binning.pool
        lost = (channels < 0) | (channels >= n_channels) | ((columns >= first) & (columns < last))
        if config.thin:
            lost |= rng.random(lost.shape, np.float32) < _curves(count, n_channels, 0, config.thin, rng)
        return columns | -lost.astype(np.int32)


def _curves(count: int, length: int, low: float, high: float, rng: np.random.Generator) -> np.ndarray:
    return np.einsum("sk,kc->sc", rng.uniform(low, high, (count, KNOTS)).astype(np.float32), _tents(length))


@lru_cache(maxsize=4)
def _tents(length: int) -> np.ndarray:
    distance = np.abs(np.linspace(0, KNOTS - 1, length) - np.arange(KNOTS)[:, None])
    return np.maximum(1 - distance, 0).astype(np.float32)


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
