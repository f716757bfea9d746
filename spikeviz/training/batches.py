"""Augmented, binned batches. Their randomness depends only on the generator passed in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.sample import Sample
from spikeviz.models.config import Config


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
        for raster in rasters:
            raster[_band(len(raster), config.mask, rng)] = 0
            raster[:, _band(raster.shape[1], config.mask, rng)] = 0
    labels, weights = np.zeros(size, np.int32), np.zeros(size, np.float32)
    labels[: len(data)], weights[: len(data)] = data.labels, weight
    kept = [_kept((binning.n_steps, size, n), config.dropout, rng) for n in config.hidden] if config.dropout else []
    return Batch(rasters.swapaxes(0, 1).copy(), labels, weights, kept)


def warp(sample: Sample, config: Config, rng: np.random.Generator) -> Sample:
    """Stretch and shift the spikes themselves, which is exact at any dt and pooling."""
    reach = config.shift_channels or 0
    stretch, shift = 1 + rng.uniform(-config.stretch, config.stretch), int(rng.integers(-reach, reach + 1))
    return replace(sample, times_ms=sample.times_ms * stretch, channels=sample.channels + shift)


def _band(size: int, share: float, rng: np.random.Generator) -> slice:
    width = int(rng.integers(int(share * size) + 1))
    start = int(rng.integers(size - width + 1))
    return slice(start, start + width)


def _kept(shape: tuple[int, ...], dropout: float, rng: np.random.Generator) -> np.ndarray:
    size = int(np.prod(shape))
    draws = rng.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size]  # four draws for the price of one
    return draws.reshape(shape) >= int(dropout * 2**16)
