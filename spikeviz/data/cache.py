"""Folders that are slow to make, such as unpacked archives. The cache is bounded, and safe to delete."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spikeviz.data.options import Options
from spikeviz.storage import home, writing

CACHE_BYTES = 16 * 2**30


def place(key: str, options: Options) -> Path:
    return (options.cache or home() / "cache" / "unpacked") / key


def cached(key: str, options: Options, fill: Callable[[Path], None]) -> Path:
    """The folder for `key`. If it is not there, `fill` is given an empty one, which then appears whole."""
    target = place(key, options)
    if not target.is_dir():
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
                (whole := Path(scratch, "whole")).mkdir()
                fill(whole)
                with suppress(OSError):  # another process may have got there first
                    whole.rename(target)
        _evict(keep=target)
    with suppress(OSError):
        os.utime(target)  # orders eviction
    return target


def _evict(*, keep: Path) -> None:
    with suppress(OSError):  # another process may be evicting too
        total = 0
        for entry in sorted(keep.parent.iterdir(), key=lambda entry: -entry.stat().st_mtime_ns):
            total += _size(entry)
            if total > CACHE_BYTES and entry != keep:
                # Hidden first, so that no reader can find half of it.
                doomed = Path(tempfile.mkdtemp(dir=keep.parent, prefix="."))
                entry.rename(doomed / "whole")
                shutil.rmtree(doomed)


def _size(path: Path | os.DirEntry[str]) -> int:
    return sum(map(_size, list(os.scandir(path)))) if path.is_dir() else path.stat().st_size
