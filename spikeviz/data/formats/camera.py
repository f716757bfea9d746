"""The .bin files of N-MNIST, and SLAYER's .bs2 files.

An event is 5 bytes, big-endian: 8 bits of x, 8 of y, 1 of polarity and 23 of time in µs.
"""

import os
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from spikeviz.data.formats.files import list_samples
from spikeviz.data.keep import Spikes
from spikeviz.data.naming import classes_of
from spikeviz.data.options import Options
from spikeviz.data.sensor import channels_of
from spikeviz.data.source import Source, spread
from spikeviz.errors import DataError

SUFFIXES = (".bin", ".bs2")
NMNIST = (34, 34, 2)
EVENT_BYTES, MAX_FILE_BYTES = 5, 2**28
OVERFLOW_Y, OVERFLOW_US = 240, 2**13
"""An event in this row is no event: it delays all later ones."""
_OVERFLOW, _OUTSIDE = -1, -2


class CameraSource(Source):
    time_unit, decodes, glimpse_rows = "us", True, 512

    def __init__(self, path: Path, name: str, options: Options) -> None:
        super().__init__(name, options)
        self._paths, ids, folders = list_samples(path, name, SUFFIXES)
        self.describe(len(ids), (folders and classes_of(folders)) or None, ids=np.array(ids))
        for row, file in enumerate(self._paths):
            self._check_size(row, os.stat(file).st_size)  # noqa: PTH116

    @cached_property
    def sensor_shape(self) -> tuple[int, ...]:
        """The files do not say. It is N-MNIST's if some of them fit that, and otherwise what all splits need."""
        if self.declared_sensor:
            return self.declared_sensor
        if (self._reach(spread(len(self.labels), 16)) <= NMNIST).all():
            return NMNIST
        splits = [self, *(other for other in self.siblings() if isinstance(other, CameraSource))]
        return tuple(np.max([split._reach(range(len(split.labels))) for split in splits], axis=0).tolist())

    def fetch(self, rows: list[int]) -> Iterable[Spikes]:
        table = _channel_table(self.sensor_shape)
        for row in rows:
            raw = self._bytes(row)
            channels = table.take(_words(raw, 0) >> 15, mode="wrap")
            times = _words(raw, 1) & np.uint32(2**23 - 1)
            if channels.min(initial=0) < 0:
                if (channels == _OUTSIDE).any():
                    size = " × ".join(map(str, self.sensor_shape[:2]))
                    raise self.error(f"{self.where(row)} has an event outside {size} pixels. Give its sensor_shape")
                times = (times + np.cumsum(channels == _OVERFLOW) * OVERFLOW_US)[channels >= 0]
                channels = channels[channels >= 0]
            yield times, channels.view(f"u{channels.itemsize}")

    def error(self, cause: str) -> DataError:
        return super().error(cause.replace(f"sample {self.name} ", "it "))

    def _reach(self, rows: Iterable[int]) -> np.ndarray:
        reach = np.array([1, 1, 2])
        for row in rows:
            x, y = np.frombuffer(self._bytes(row), np.uint8).reshape(-1, EVENT_BYTES).T[:2]
            reach = np.maximum(reach, [int(axis[y != OVERFLOW_Y].max(initial=0)) + 1 for axis in (x, y)] + [2])
        return reach

    def _bytes(self, row: int) -> bytes:
        try:
            with open(self._paths[row], "rb", buffering=0) as file:  # noqa: PTH123
                raw = file.read()
        except OSError as error:
            raise self.error(f"{self.where(row)} cannot be opened ({error.strerror})") from error
        self._check_size(row, len(raw))
        return raw

    def _check_size(self, row: int, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise self.error(f"{self.where(row)} is past the limit of {MAX_FILE_BYTES // 2**20} MiB")
        if size % EVENT_BYTES:
            raise self.error(f"{self.where(row)} has {size:,} bytes, which is no multiple of 5, so it may be cut off")


def _words(raw: bytes, offset: int) -> np.ndarray:
    """Four of each event's five bytes, as one number."""
    return np.ndarray(len(raw) // EVENT_BYTES, ">u4", raw, offset if raw else 0, (EVENT_BYTES,)).astype(np.uint32)


@lru_cache(maxsize=4)
def _channel_table(shape: tuple[int, ...]) -> np.ndarray:
    """The channel for each value of an event's first 17 bits."""
    x, y, polarity = np.unravel_index(np.arange(2**17), (256, 256, 2))
    table = np.where((x < shape[0]) & (y < shape[1]), channels_of(x, y, polarity, shape), _OUTSIDE)
    return np.where(y == OVERFLOW_Y, _OVERFLOW, table).astype(np.int16 if table.max() < 2**15 else np.int32)
