"""Draw how a batch's samples are changed. The spikes themselves move, which is exact at any dt and pooling."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spikeviz.data.binning import Moves
from spikeviz.data.dataset import Dataset
from spikeviz.data.sensor import channels_of
from spikeviz.models.config import Config

KNOTS = 6
"""A bend or a thinning is drawn at this many places along the channels, and runs straight between them."""
_NOWHERE = -(2**30)


class Changes(NamedTuple):
    moves: Moves
    silences: np.ndarray
    """For each sample, the first step that is silenced and the step after the last."""


def draw_changes(data: Dataset, count: int, config: Config, rng: np.random.Generator) -> Changes:
    binning, n_channels, reach = config.binning(), data.n_channels, config.shift_channels or 0
    steps, width = binning.shape(n_channels)
    channels = np.arange(n_channels, dtype=np.int32)[None]
    if data.sensor_shape and (config.shift_pixels or config.distort):
        channels = np.stack([_moved_pixels(data.sensor_shape, config, rng) for _ in range(count)])
    channels = channels + rng.integers(-reach, reach + 1, (count, 1), np.int32)
    if config.bend_channels:
        channels += np.rint(_curves(count, n_channels, -config.bend_channels, config.bend_channels, rng)).astype(
            np.int32
        )
    columns, (first, last) = channels // binning.pool, _bands(count, width, config.mask, rng).T[:, :, None]
    lost = (channels < 0) | (channels >= n_channels) | ((columns >= first) & (columns < last))
    if config.thin:
        lost |= rng.random(lost.shape, np.float32) < _curves(count, n_channels, 0, config.thin, rng)
    stretch, delay = rng.uniform(-1, 1, (2, count)) * [[config.stretch], [config.shift_ms / config.dt_ms]]
    return Changes(Moves(1 + stretch, delay, np.where(lost, -1, columns)), _bands(count, steps, config.mask, rng))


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
