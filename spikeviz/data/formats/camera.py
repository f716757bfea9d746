"""The .bin files of N-MNIST, and SLAYER's .bs2 files.

An event is 5 bytes, big-endian: 8 bits of x, 8 of y, 1 of polarity and 23 of time in µs.
"""

import io
import math
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from spikeviz.data import cache
from spikeviz.data.formats.files import list_samples
from spikeviz.data.keep import Spikes
from spikeviz.data.naming import classes_of
from spikeviz.data.options import Options
from spikeviz.data.packed import Packed, pack
from spikeviz.data.sensor import channels_of
from spikeviz.data.source import Source, spread

SUFFIXES = (".bin", ".bs2")
NMNIST = (34, 34, 2)
EVENT_BYTES, MAX_FILE_BYTES = 5, 2**28
OVERFLOW_Y, OVERFLOW_US = 240, 2**13
"""An event in this row is no event: it delays all later ones."""
CACHE_VERSION, SMALL_BYTES = 1, 2**26


class CameraSource(Source):
    """A folder is decoded into the cache when it is first read.

    A large one waits until most of it is wanted, so that a look at a few samples stays quick.
    """

    time_unit, decodes, rows_per_fetch = "us", True, 1

    def __init__(self, path: Path, name: str, options: Options) -> None:
        super().__init__(name, options)
        self._paths, ids, folders = list_samples(path, name, SUFFIXES)
        self.describe(len(ids), classes_of(folders) if folders else None, ids=np.array(ids))
        self._stamps = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(os.stat, self._paths)]
        self._packed: Packed | None = None
        self._small = sum(stamp[0] for stamp in self._stamps) <= SMALL_BYTES
        self.glimpse_rows = len(ids) if self._small else 256
        for row, (size, _, _) in enumerate(self._stamps):
            if size > MAX_FILE_BYTES:
                raise self.error(f"{self.where(row)} is past the limit of {MAX_FILE_BYTES // 2**20} MiB")
            if size % EVENT_BYTES:
                raise self.error(f"{self.where(row)} has {size:,} bytes, which is no multiple of 5: it may be cut off")

    @cached_property
    def sensor_shape(self) -> tuple[int, ...]:
        """The files do not say. It is N-MNIST's if some of them fit that, and otherwise what all splits need."""
        if self.declared_sensor:
            return self.declared_sensor
        if (self._reach(spread(len(self.labels), 8)) <= NMNIST).all():
            return NMNIST
        splits = [self, *(other for other in self.siblings() if isinstance(other, CameraSource))]
        return tuple(np.max([split._reach(range(len(split.labels))) for split in splits], axis=0).tolist())

    def fetch(self, rows: list[int]) -> Iterable[Spikes]:
        shape = self.sensor_shape
        for row in rows:
            raw = self._bytes(row)
            times = _field(raw, 1, ">u4").astype(np.uint32)
            place: Any = _field(raw, 0, "<u2").astype(np.uint16 if math.prod(shape) < 2**16 else np.uint32)
            x, y = place & 255, place >> 8
            channels = channels_of(x, y, times & 2**23, shape)
            times &= 2**23 - 1
            if len(times) and (x.max() >= shape[0] or y.max() >= min(shape[1], OVERFLOW_Y)):
                if (self._reach([row]) > shape)[:2].any():
                    size = f"{shape[0]} × {shape[1]} pixels"
                    raise self.error(f"{self.where(row)} has an event outside {size}. Give its sensor_shape")
                delayed, real = times + np.cumsum(y == OVERFLOW_Y) * OVERFLOW_US, y != OVERFLOW_Y
                if delayed.max() >= 2**32:
                    raise self.error(f"{self.where(row)} lasts longer than the limit of 71 minutes")
                times, channels = delayed[real].astype(np.uint32), channels[real]
            yield times, channels

    def where(self, row: int) -> str:
        return "it" if self.ids is not None and self.ids[row] == self.name else super().where(row)

    def stored(self, rows: np.ndarray) -> Iterator[Spikes]:
        self._use_cache(len(rows))
        return map(self._packed.__getitem__, rows.tolist()) if self._packed else super().stored(rows)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_packed": None}

    @cached_property
    def _key(self) -> str:
        return xxhash.xxh3_128_hexdigest(ascii((CACHE_VERSION, self.sensor_shape, self._paths, self._stamps)).encode())

    @cached_property
    def _quick_to_cache(self) -> bool:
        return self._small or cache.place(self._key, self.options).is_dir()

    def _use_cache(self, wanted: int) -> None:
        rows = range(len(self.labels))
        if self._packed is None and len(rows) > 1 and (2 * wanted > len(rows) or self._quick_to_cache):
            decoded = (self.checked(row, *spikes) for row, spikes in enumerate(self.fetch(list(rows))))
            packed = Packed(cache.cached(self._key, self.options, lambda to: pack(to, decoded, lambda: self._extent)))
            self._extent, self._packed = packed.extent, packed

    def _reach(self, rows: Iterable[int]) -> np.ndarray:
        """The smallest sensor that holds these samples."""
        reach = np.array([1, 1, 2])
        for raw in map(self._bytes, rows):
            x, y = _field(raw, 0, "u1"), _field(raw, 1, "u1")
            reach = np.maximum(reach, [int(axis[y != OVERFLOW_Y].max(initial=0)) + 1 for axis in (x, y)] + [2])
        return reach

    def _bytes(self, row: int) -> bytes:
        size = self._stamps[row][0]
        try:
            with io.FileIO(self._paths[row]) as file:
                raw = file.read(size + 1)
        except OSError as error:
            raise self.error(f"{self.where(row)} cannot be opened ({error.strerror})") from error
        if len(raw) != size:
            raise self.error(f"{self.where(row)} has changed since it was opened. Load it again")
        return raw


def _field(raw: bytes, offset: int, kind: str) -> np.ndarray:
    """The same bytes of each event, as numbers."""
    return np.ndarray(len(raw) // EVENT_BYTES, kind, raw, offset if raw else 0, (EVENT_BYTES,))
