"""Which data a page may open. Open datasets are shared by all pages, and uploads are not."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from spikeviz.data.binning import rasterize
from spikeviz.data.dataset import Dataset
from spikeviz.data.download import Progress, download
from spikeviz.data.formats.files import entries
from spikeviz.data.options import Options
from spikeviz.data.origin import DEMO, NAMES, Origin, locate, named
from spikeviz.data.source import Source
from spikeviz.data.vetting import vet
from spikeviz.errors import DataError
from spikeviz.storage import home
from spikeviz.ui.uploads import without_folders

KEPT_UPLOADS = 3
_OPENING = threading.Lock()


class Catalog:
    """The host's offers and the page's uploads, by the names that the page shows. It opens on the first.

    With no offers that is SHD if it is on disk, and otherwise the demo.
    """

    def __init__(
        self, offers: Sequence[str | Origin] = (), *, trusted: bool = False, options: Options | None = None
    ) -> None:
        self.trusted = trusted
        self.origins: dict[str, Origin] = {}
        for offer in offers:
            self.add(offer if isinstance(offer, Origin) else locate(offer, options))
        if trusted or not offers:
            shd, others = locate("shd"), [name for name in NAMES if name not in (DEMO, "shd") and trusted]
            for origin in [shd] * bool(shd.on_disk) + [named(DEMO), shd, *map(named, others)]:
                if all(origin.address != other.address for other in self.origins.values()):
                    self.add(origin)

    def add(self, origin: Origin) -> str:
        """Offer one more, or another way to read one. A page keeps only its latest uploads."""
        title = name = origin.name + " (synthetic)" * (origin.address == DEMO)
        copies = 1
        while name in self.origins and self.origins[name].address != origin.address:
            name = f"{title} ({(copies := copies + 1)})"
        self.origins[name] = origin
        for stale in [key for key, other in self.origins.items() if other.keeper][:-KEPT_UPLOADS]:
            del self.origins[stale]
        return name

    def origin(self, name: str) -> Origin:
        if name not in self.origins:
            raise DataError("This server does not offer that dataset.")
        return self.origins[name].now()

    def with_unit(self, name: str, time_unit: str) -> str:
        origin = self.origin(name)
        return self.add(replace(origin, options=replace(origin.options, time_unit=time_unit)))

    def public(self, message: str) -> str:
        """`message` without the host's folders, unless the page is the host's."""
        message = without_folders(message)
        if not self.trusted:
            parents = [Path(origin.address).parent for origin in self.origins.values()]
            for folder in sorted({home(), *parents}, key=lambda folder: -len(folder.parts)):
                if folder.is_absolute() and len(folder.parts) > 1:
                    message = message.replace(str(folder), "the server's SPIKEVIZ_HOME" if folder == home() else "…")
        return message


def open_shared(origin: Origin, split: str, progress: Progress) -> Dataset:
    """Open a split, after downloading it if need be, and read enough of it that views of it are quick."""
    origin = origin.now()
    if origin.keeper:
        vet(origin)
    if origin.keeper or split not in origin.files or isinstance(path := origin.files[split], Source):
        return _ready(origin, split)  # private, absent or in memory, so there is nothing to share
    path = path or download(origin.name, split, progress)
    parts = [path, *(Path(entry) for entry in entries(path) if entry.is_dir())] if path.is_dir() else [path]
    stamp = tuple((stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, filter(Path.exists, parts)))
    with _OPENING:
        return _shared(origin, split, stamp)


@lru_cache(maxsize=4)
def _shared(origin: Origin, split: str, stamp: object) -> Dataset:
    return _ready(origin, split)


def _ready(origin: Origin, split: str) -> Dataset:
    data = origin.open(split)
    _ = data.glimpse.typical_ms
    rasterize(data[0], dt_ms=1, duration_ms=1)  # loads the compiled binning loop
    return data
