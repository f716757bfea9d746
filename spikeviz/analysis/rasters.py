"""What binning does to spikes, and what classes look like on average."""

import math
from typing import NamedTuple

import numpy as np

from spikeviz.data.binning import Binning
from spikeviz.data.dataset import Dataset
from spikeviz.data.sample import Sample


class BinningCost(NamedTuple):
    """Of `spikes`, `cropped` lie past the duration, and `merged` are lost because a binary bin holds only one."""

    spikes: int
    cropped: int
    merged: int
    n_bytes: int
    """The size of the rasters."""


def binning_cost(data: Dataset | Sample, binning: Binning) -> BinningCost:
    samples, count = ([data], 1) if isinstance(data, Sample) else (data, len(data))
    spikes = cropped = filled = 0
    itemsize = 1
    for sample in samples:
        raster = binning.apply([sample], 1, data.n_channels)
        spikes, cropped = spikes + len(sample.times_ms), cropped + binning.cropped(sample)
        filled, itemsize = filled + int(np.count_nonzero(raster)), max(itemsize, raster.itemsize)
    merged = spikes - cropped - filled if binning.binary else 0
    return BinningCost(spikes, cropped, merged, count * math.prod(binning.shape(data.n_channels)) * itemsize)


def event_counts(sample: Sample, start_ms: float, end_ms: float) -> np.ndarray:
    """A camera's events in [start_ms, end_ms), as (polarity, y, x). Polarity 1 is ON."""
    first, last = np.searchsorted(sample.times_ms, [start_ms, end_ms])
    counts = np.bincount(sample.channels[first:last], minlength=sample.n_channels)
    return counts.reshape((sample.sensor_shape or (-1, 1, 1))[::-1])


def class_averages(data: Dataset, binning: Binning) -> dict[int, np.ndarray]:
    """The mean count in each bin, as (time, channel), for each label that occurs."""
    classes = {label: data[data.labels == label] for label in np.unique(data.labels).tolist()}
    return {label: binning.total(samples, data.n_channels) / len(samples) for label, samples in classes.items()}
