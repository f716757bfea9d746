"""Augmented, binned batches. Their randomness depends only on the generator passed in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.draws import draws_16
from spikeviz.data.sample import Sample
from spikeviz.data.sensor import channels_of
from spikeviz.models.config import Config

_NOWHERE = -(2**30)


class Batch(NamedTuple):
    """Padded to a fixed size, so that a short last batch compiles nothing. Padding has no weight."""

    rasters: np.ndarray
    """(time, sample, channel)."""
    labels: np.ndarray
    weights: np.ndarray
    kept: list[np.ndarray]
    """Each layer's dropout mask, as (time, sample, neuron)."""


def make_batch(data: Dataset, size: int, weight: float, config: Config, rng: np.random.Generator) -> Batch:
    binning = config.binning()
    rasters = binning.apply((warp(sample, config, rng) for sample in data), size, data.n_channels)
    if config.mask:
        steps, columns = (_bands(size, length, config.mask, rng) for length in rasters.shape[1:])
        for raster, when, where in zip(rasters, steps, columns, strict=True):
            raster[when] = raster[:, where] = 0
    labels, weights = np.zeros(size, np.int32), np.zeros(size, np.float32)
    labels[: len(data)], weights[: len(data)] = data.labels, weight
    kept = [_kept((binning.n_steps, size, n), config.dropout, rng) for n in config.hidden] if config.dropout else []
    return Batch(rasters.swapaxes(0, 1).copy(), labels, weights, kept)


def warp(sample: Sample, config: Config, rng: np.random.Generator) -> Sample:
    """Stretch and shift the spikes themselves, which is exact at any dt and pooling."""
    reach = config.shift_channels or 0
    stretch, shift = 1 + rng.uniform(-config.stretch, config.stretch), int(rng.integers(-reach, reach + 1))
    channels = sample.channels
    if sample.sensor_shape and (config.shift_pixels or config.distort):
        channels = _moved_pixels(sample.sensor_shape, channels, config, rng)
    return replace(sample, times_ms=sample.times_ms * stretch, channels=channels + shift)


def _moved_pixels(shape: tuple[int, ...], channels: np.ndarray, config: Config, rng: np.random.Generator) -> np.ndarray:
    """Apply one random affine map about the sensor's centre. An event that leaves the sensor gets no channel."""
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
    return np.where((x >= 0) & (x < width) & (y >= 0) & (y < height), moved, _NOWHERE).astype(np.int32).take(channels)


def _bands(count: int, length: int, share: float, rng: np.random.Generator) -> list[slice]:
    widths = rng.integers(int(share * length) + 1, size=count)
    starts = rng.integers(length - widths + 1)
    return list(map(slice, starts.tolist(), (starts + widths).tolist()))


def _kept(shape: tuple[int, ...], dropout: float, rng: np.random.Generator) -> np.ndarray:
    return draws_16(rng, shape) >= int(dropout * 2**16)
