"""The HDF5 layout of SHD and SSC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from spikeviz.data.source import Extent
from spikeviz.errors import DataError

EAR_CHANNELS = 700
MAX_CHANNELS = 2**20
MAX_CLASSES = 1000
MAX_SAMPLES = 10_000_000
KEEP_BYTES = 512 * 2**20
ROWS_PER_READ = 128

with np.errstate(invalid="ignore"):
    _HALF_TO_MS = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64) * 1000


def to_ms(seconds: np.ndarray) -> np.ndarray:
    """Widen stored times and turn them into milliseconds."""
    if seconds.dtype == np.float16:
        return _HALF_TO_MS.take(seconds.view(np.uint16), mode="wrap")  # quicker than NumPy's own cast
    times_ms = seconds.astype(np.float64) * 1000
    # 0.005 has no exact float. Its nearest one means 5 ms, and must not fall into the bin before.
    rounded = times_ms.round(1)
    return np.where((rounded / 1000).astype(seconds.dtype) == seconds, rounded, times_ms)


class Hdf5Source:
    """Reads rows of an HDF5 file, and keeps up to `KEEP_BYTES` of them in memory.

    The file is open only during a read, so other programs can replace it.
    """

    sensor_shape: tuple[int, ...] | None = None

    def __init__(
        self,
        path: Path,
        *,
        name: str,
        n_channels: int | None = None,
        siblings: Callable[[], list["Hdf5Source"]] = list,
    ) -> None:
        self.path, self.name = path, name
        self._declared_channels, self._siblings = n_channels, siblings
        self._kept: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._kept_bytes = 0
        self._stamp: tuple[int, int] | None = None
        with self._open() as file:
            self.labels = self._integers(file, "labels")
            self.speakers = self._integers(file, "extra/speaker") if self._has(file, "extra/speaker") else None
            self.class_names = self._names(file) if self._has(file, "extra/keys") else None
            sizes = {"labels": len(self.labels)}
            for key, kinds in (("spikes/times", "f"), ("spikes/units", "iu")):
                column = self._column(file, key)
                row_type = h5py.check_vlen_dtype(column.dtype)
                if row_type is None or np.dtype(row_type).kind not in kinds:
                    what = "seconds as floats" if kinds == "f" else "channels as integers"
                    raise self._error(f"{key} must hold one variable-length row of {what} for each sample")
                sizes[key] = len(column)
        if self.speakers is not None:
            sizes["extra/speaker"] = len(self.speakers)
        if len(set(sizes.values())) > 1:
            raise self._error(f"its columns differ in length: {sizes}")
        if not len(self.labels):
            raise self._error("it holds no samples")
        n_classes = MAX_CLASSES if self.class_names is None else len(self.class_names)
        if len(strays := self.labels[(self.labels < 0) | (self.labels >= n_classes)]):
            raise self._error(f"label {strays[0]} has no class; labels run from 0 to {n_classes - 1}")

    @cached_property
    def n_channels(self) -> int:
        """The layout stores no channel count, so it is the highest channel in use, in any split.

        Data that reaches into the upper half of the ear's 700 channels has 700, so that a
        part of SHD in which the last few are silent still fits a network trained on all of it.
        """
        if self._declared_channels is not None:
            return self._declared_channels
        used = int(self.extent.top_channels.max()) + 1
        if not EAR_CHANNELS // 2 < used <= EAR_CHANNELS:
            used = max([used, *(int(other.extent.top_channels.max()) + 1 for other in self._siblings())])
        return EAR_CHANNELS if used == 0 or EAR_CHANNELS // 2 < used <= EAR_CHANNELS else used

    @cached_property
    def extent(self) -> Extent:
        rows = [
            (len(units), seconds[-1], units.max()) if len(units) else (0, 0, -1)
            for seconds, units in self._stored(np.arange(len(self.labels)))
        ]
        counts, last, top = zip(*rows, strict=True)
        seconds = np.array(last, np.result_type(np.float16, *{type(t) for t in last} - {int}))
        return Extent(np.array(counts), to_ms(seconds), np.array(top, np.int64))

    def read(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for seconds, units in self._stored(rows):
            yield to_ms(seconds), units.astype(np.int32)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}, "_kept_bytes": 0}

    def _stored(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(rows), ROWS_PER_READ):
            wanted = rows[start : start + ROWS_PER_READ].tolist()
            fresh = self._fetch(sorted({row for row in wanted if row not in self._kept}))
            for row in wanted:
                yield fresh.get(row) or self._kept[row]

    def _fetch(self, rows: list[int]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        if not rows:
            return {}
        where = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        with self._open() as file:
            times, units = file["spikes/times"][where], file["spikes/units"][where]
        fresh = {row: self._checked(row, t, u) for row, t, u in zip(rows, times, units, strict=True)}
        if self._kept_bytes < KEEP_BYTES:
            self._kept.update(fresh)
            self._kept_bytes += sum(t.nbytes + u.nbytes for t, u in fresh.values())
        return fresh

    def _checked(self, row: int, seconds: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(seconds) != len(units):
            raise self._error(f"sample {row} has {len(seconds)} times but {len(units)} units")
        if not len(units):
            return seconds, units
        # Floats that are not negative sort as their bits do, and integers compare far faster than float16.
        bits = seconds.view(f"i{seconds.itemsize}")
        if bits[0] < 0 or (bits[1:] < bits[:-1]).any():
            order = np.argsort(seconds, kind="stable")
            seconds, units = seconds[order], units[order]
        if not 0 <= float(seconds[0]) <= float(seconds[-1]) < np.inf:
            raise self._error(f"sample {row} has a time that is negative, infinite or NaN")
        limit = self._declared_channels or MAX_CHANNELS
        if int(units.max()) >= limit or (units.dtype.kind == "i" and units.min() < 0):
            raise self._error(f"sample {row} has a channel outside 0 to {limit - 1}")
        return seconds, units

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        try:
            stat = self.path.stat()
            self._stamp = self._stamp or (stat.st_size, stat.st_mtime_ns)
            if self._stamp != (stat.st_size, stat.st_mtime_ns):
                raise self._error("it has changed since it was opened. Load it again")
            with h5py.File(self.path, "r") as file:
                yield file
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise self._error(f"it is cut off, damaged or not HDF5 ({error})") from error

    def _has(self, file: h5py.File, key: str) -> bool:
        parts = key.split("/")
        for depth in range(1, len(parts) + 1):
            link = file.get("/".join(parts[:depth]), getlink=True)
            if link is None:
                return False
            if not isinstance(link, h5py.HardLink):
                raise self._error(f"{key} is a link, which could lead to another file")
        return True

    def _column(self, file: h5py.File, key: str) -> h5py.Dataset:
        column = file[key] if self._has(file, key) else None
        if not isinstance(column, h5py.Dataset) or column.ndim != 1:
            raise self._error(f"it has no column {key}. The SHD layout has spikes/times, spikes/units and labels")
        if column.is_virtual or column.external:
            raise self._error(f"{key} is stored in another file")
        if len(column) > MAX_SAMPLES or column.nbytes > 16 * MAX_SAMPLES:
            raise self._error(f"{key} declares {len(column):,} entries, past the limit of {MAX_SAMPLES:,} samples")
        return column

    def _integers(self, file: h5py.File, key: str) -> np.ndarray:
        values = self._column(file, key)[()]
        if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values == values.round())).all():
            raise self._error(f"{key} must hold whole numbers")
        return values.astype(np.int64)

    def _names(self, file: h5py.File) -> tuple[str, ...]:
        names = tuple(self._column(file, "extra/keys").asstr("utf-8", "replace")[()])
        if len(names) > MAX_CLASSES:
            raise self._error(f"it names {len(names):,} classes, past the limit of {MAX_CLASSES:,}")
        if len(set(names)) < len(names):
            raise self._error("extra/keys gives two classes the same name")
        return names

    def _error(self, cause: str) -> DataError:
        return DataError(f"Cannot read {self.name}: {cause}.")
