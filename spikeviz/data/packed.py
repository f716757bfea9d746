"""Decoded samples, end to end in two flat files that are mapped into memory."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from spikeviz.data.keep import Spikes
from spikeviz.data.source import Extent
from spikeviz.errors import StorageError

_FILES = ("times", "channels")


def pack(folder: Path, rows: Iterable[Spikes], extent: Callable[[], Extent]) -> None:
    """Every row must have the same types. `extent` is asked once they have been read."""
    with (folder / _FILES[0]).open("wb") as times, (folder / _FILES[1]).open("wb") as channels:
        for row in rows:
            times.write(row[0].data), channels.write(row[1].data)
    np.savez(folder / "index.npz", types=[array.dtype.str for array in row], **extent()._asdict())


class Packed:
    def __init__(self, folder: Path) -> None:
        try:
            with np.load(folder / "index.npz") as index:
                self.extent, types = Extent(*(index[name] for name in Extent._fields)), index["types"]
            self._edges = [0, *np.cumsum(self.extent.counts).tolist()]
            self._times, self._channels = (
                np.asarray(np.memmap(folder / name, kind, "r", shape=self._edges[-1]))
                if self._edges[-1]
                else np.zeros(0)
                for name, kind in zip(_FILES, types, strict=True)
            )
        except (OSError, EOFError, LookupError, ValueError) as error:
            raise StorageError(f"The cache {folder} is damaged ({error}). Delete it, and it is made again.") from error

    def __getitem__(self, row: int) -> Spikes:
        part = slice(self._edges[row], self._edges[row + 1])
        return self._times[part], self._channels[part]
