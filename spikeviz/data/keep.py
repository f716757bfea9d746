"""Samples that have been read, so that they are not read or decoded again."""

import tempfile
import threading
import weakref
from typing import Any

import numpy as np

from spikeviz.storage import home, writing

KEEP_BYTES = 512 * 2**20
Spikes = tuple[np.ndarray, np.ndarray]


class Keep:
    """Holds `KEEP_BYTES` in memory. With `spill` the rest goes to a temporary file, and otherwise it is forgotten."""

    def __init__(self, spill: bool) -> None:
        self.spill, self.n_bytes = spill, 0
        self._held: dict[int, Spikes] = {}
        self._spilt: dict[int, tuple[int, int, list[np.dtype]]] = {}
        self._file: Any = None
        self._lock = threading.Lock()

    def __contains__(self, row: int) -> bool:
        return row in self._held or row in self._spilt

    def __getitem__(self, row: int) -> Spikes:
        if held := self._held.get(row):
            return held
        offset, count, types = self._spilt[row]
        with self._lock:
            self._file.seek(offset)
            times, channels = (np.frombuffer(self._file.read(count * kind.itemsize), kind) for kind in types)
        return times, channels

    def add(self, row: int, spikes: Spikes) -> None:
        if self.n_bytes < KEEP_BYTES:
            self._held.setdefault(row, spikes)
            self.n_bytes += spikes[0].nbytes + spikes[1].nbytes
        elif self.spill:
            with self._lock, writing(folder := home() / "cache"):
                if self._file is None:
                    folder.mkdir(parents=True, exist_ok=True)
                    self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, 2)
                self._file.writelines(array.tobytes() for array in spikes)
                self._spilt.setdefault(row, (offset, len(spikes[0]), [array.dtype for array in spikes]))

    def __reduce__(self) -> Any:
        return Keep, (self.spill,)
