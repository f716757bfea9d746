"""Files that a browser sends in pieces. Every limit is checked here, whatever the page was told."""

import base64
import math
import os
import re
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from spikeviz.data.archive import SUFFIXES
from spikeviz.data.options import Options
from spikeviz.errors import DataError, SettingsError
from spikeviz.storage import writing

DEFAULT_LIMIT_MB = 200
UNPACKED_LIMITS, SERVER_LIMITS = 4, 25
"""In multiples of the limit for one file: what an archive may unpack to, and what all pages together may hold."""
_PREFIX = "spikeviz-upload-"
_LIVE: "weakref.WeakSet[Upload]" = weakref.WeakSet()


def limit_bytes() -> int:
    text = os.environ.get("SPIKEVIZ_UPLOAD_MB") or str(DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", text):
        raise SettingsError(f"SPIKEVIZ_UPLOAD_MB={text!r} must be a number of megabytes, or 0 for no uploads.")
    return math.floor(float(text) * 1e6)


def without_folders(message: str) -> str:
    """An upload goes by its own name, wherever the server has put it."""
    return re.sub(rf"{re.escape(tempfile.gettempdir())}[/\\]{_PREFIX}\w+[/\\](file[/\\])?", "", message)


class Upload:
    """One file, in a private folder that goes with this object, or at `delete`."""

    delete: Any

    def __init__(self, name: str, size: int) -> None:
        name = re.sub(r'[\0-\x1f<>:"/\\|?*\ud800-\udfff]', "_", name)[-60:].strip(". ") or "upload"
        limit = limit_bytes()
        if size > limit:
            raise DataError(f"{name} has {size / 1e6:,.1f} MB, and the limit for an upload is {limit / 1e6:,g} MB.")
        self.size, self.received = size, 0
        self.reserved = size + UNPACKED_LIMITS * limit * name.lower().endswith(SUFFIXES)
        if self.reserved + sum(other.reserved for other in _LIVE if other.delete.alive) > SERVER_LIMITS * limit:
            raise DataError("This server holds as many uploads as it may. Try again later.")
        with writing(Path(name)):
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
            self.delete = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.path = folder / "file" / name
            self.path.parent.mkdir()
        self.options = Options(max_unpacked_bytes=UNPACKED_LIMITS * limit, cache=folder / "cache")
        _LIVE.add(self)

    def append(self, data: bytes) -> None:
        if self.received + len(data) > self.size:
            raise DataError(f"{self.path.name} is longer than the browser said, so it was dropped.")
        with writing(self.path), self.path.open("ab") as file:
            self.received += file.write(data)


class Inbox:
    """Joins one page's pieces. Each has the file's `name` and `size`, its own `offset`, and `data` in base64."""

    def __init__(self) -> None:
        self.uploads: weakref.WeakSet[Upload] = weakref.WeakSet()
        self._upload: Upload | None = None

    def receive(self, piece: Any) -> Upload | None:
        """The upload, once it is whole."""
        upload, self._upload = self._upload, None
        try:
            name, size, offset = str(piece["name"]), int(piece["size"]), int(piece["offset"])
            upload = upload if offset else Upload(name, max(size, 0))
            data = base64.b64decode(piece["data"], validate=True)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise DataError("The upload was garbled. Try again.") from error
        if upload is None or offset != upload.received:
            raise DataError("The upload was interrupted. Try again.")
        self.uploads.add(upload)
        upload.append(data)
        self._upload = upload if upload.received < upload.size else None
        return None if self._upload else upload
