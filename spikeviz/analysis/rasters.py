"""What binning does to spikes, and what classes look like on average."""

import math
from dataclasses import replace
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
    counting = replace(binning, binary=False)
    spikes = binned = filled = 0
    itemsize = 1
    for sample in samples:
        raster = counting.apply([sample], 1, data.n_channels)
        spikes, binned = spikes + len(sample.times_ms), binned + int(raster.sum(dtype=np.uint32))
        filled, itemsize = filled + int(np.count_nonzero(raster)), max(itemsize, raster.itemsize)
    n_bytes = count * math.prod(binning.shape(data.n_channels)) * (1 if binning.binary else itemsize)
    return BinningCost(spikes, spikes - binned, binned - filled if binning.binary else 0, n_bytes)


def class_averages(data: Dataset, binning: Binning) -> dict[int, np.ndarray]:
    """The mean raster, as (time, channel), of each class that occurs."""
    labels, counts = np.unique(data.labels, return_counts=True)
    totals = {label: np.zeros(binning.shape(data.n_channels), np.uint32) for label in labels.tolist()}
    for sample in data:
        totals[sample.label] += binning.apply([sample], 1, data.n_channels)[0]
    return {label: total / count for (label, total), count in zip(totals.items(), counts, strict=True)}
