"""What a user can say about data that its file does not."""

import math
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np

from spikeviz.data.times import unit_of
from spikeviz.errors import SettingsError

MAX_CHANNELS = 2**20
MAX_UNPACKED_BYTES = 8 * 2**30


@dataclass(frozen=True, kw_only=True)
class Options:
    n_channels: int | None = None
    time_unit: str | None = None
    sensor_shape: tuple[int, ...] | None = None
    """Width, height and polarities."""
    seed: int = 0
    trim: bool = False
    max_unpacked_bytes: int = MAX_UNPACKED_BYTES
    cache: Path | None = None
    """A folder to use in place of the cache that everyone shares."""
    as_run_v1: bool = False
    """Read HDF5 as it was read for the fingerprints in runs of format version 1."""

    def __post_init__(self) -> None:
        count, shape = self.n_channels, self.sensor_shape
        if count is not None and not (isinstance(count, Integral) and 0 < count <= MAX_CHANNELS):
            raise SettingsError(f"n_channels={count!r} must be a whole number from 1 to {MAX_CHANNELS:,}.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise SettingsError(f"seed={self.seed!r} must be a whole number, at least 0.")
        object.__setattr__(self, "seed", int(self.seed))
        object.__setattr__(self, "n_channels", count and int(count))
        if self.time_unit is not None:
            object.__setattr__(self, "time_unit", unit_of(self.time_unit))
        if shape is not None:
            if not (np.shape(shape) in ((2,), (3,)) and all(isinstance(size, Integral) for size in shape)):
                raise SettingsError(f"sensor_shape={shape!r} must be a width and a height, such as (34, 34).")
            object.__setattr__(self, "sensor_shape", shape := (*map(int, shape), 2)[:3])
            if min(shape) < 1 or shape[2] > 2 or not (count or math.prod(shape)) == math.prod(shape) <= MAX_CHANNELS:
                raise SettingsError(
                    f"sensor_shape={shape!r} must have 1 or 2 polarities, and make "
                    + (f"n_channels={count}." if count else f"from 1 to {MAX_CHANNELS:,} channels.")
                )
