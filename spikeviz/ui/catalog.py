"""Which data a page may open. Open datasets are shared by all pages."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from spikeviz.data.binning import rasterize
from spikeviz.data.dataset import Dataset
from spikeviz.data.download import CHECKSUMS, Progress, download
from spikeviz.data.loading import Origin, locate
from spikeviz.errors import DataError
from spikeviz.storage import home

_OPENING = threading.Lock()


class Catalog:
    """The host's offers, by the names that the page shows. Only a trusted page can add to them."""

    def __init__(self, offers: Sequence[str | Origin] = (), *, trusted: bool = False) -> None:
        self.trusted = trusted
        self.origins: dict[str, Origin] = {}
        for offer in [*offers, *(CHECKSUMS if trusted else [] if offers else ["shd"])]:
            self._add(offer if isinstance(offer, Origin) else locate(offer))

    def add(self, path: str) -> str:
        if not self.trusted:
            raise DataError("This server opens only the datasets that its host offers.")
        return self._add(locate(path))

    def origin(self, name: str) -> Origin:
        """An offer as it is now: its files may have been downloaded since."""
        if name not in self.origins:
            raise DataError("This server does not offer that dataset.")
        return locate(self.origins[name].address, n_channels=self.origins[name].n_channels)

    def public(self, message: str) -> str:
        """`message` without the host's folders, unless the page is the host's."""
        if not self.trusted:
            parents = [Path(origin.address).parent for origin in self.origins.values()]
            for folder in sorted({home(), *parents}, key=lambda folder: -len(folder.parts)):
                if folder.is_absolute() and len(folder.parts) > 1:
                    message = message.replace(str(folder), "the server's SPIKEVIZ_HOME" if folder == home() else "…")
        return message

    def _add(self, origin: Origin) -> str:
        name, copies = origin.name, 1
        while name in self.origins and self.origins[name].address != origin.address:
            copies += 1
            name = f"{origin.name} ({copies})"
        self.origins[name] = origin
        return name


def open_shared(origin: Origin, split: str, progress: Progress) -> Dataset:
    """Open a split, after downloading it if need be, and read it once, so that views of it are quick."""
    if split not in origin.files:
        return origin.open(split)  # raises the error that lists the splits
    stat = (origin.files[split] or download(origin.name, split, progress)).stat()
    with _OPENING:
        return _open(origin.address, origin.n_channels, split, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=4)
def _open(address: str, n_channels: int | None, split: str, *stamp: int) -> Dataset:
    data = locate(address, n_channels=n_channels).open(split)
    rasterize(data[0], dt_ms=max(data.durations_ms[0], 1))  # also loads the compiled binning loop
    return data
