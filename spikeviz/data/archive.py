"""Unpack .gz and .zip files once, into a bounded cache that is keyed on their content."""

import gzip
import hashlib
import os
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import xxhash

from spikeviz.errors import DataError
from spikeviz.storage import atomic, home

CACHE_BYTES = 16 * 2**30
MAX_UNPACKED_BYTES = 8 * 2**30


def plain_file(path: Path) -> Path:
    """Return `path`, or its unpacked copy if it is an archive.

    Random reads through a compressed stream are some 80 times slower than from a plain file.
    """
    if path.suffix.lower() not in (".gz", ".zip"):
        return path
    try:
        with path.open("rb") as file:
            key = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError as error:
        raise DataError(f"Cannot read {path.name}: {error.strerror}.") from error
    target = home() / "cache" / "unpacked" / f"{key}.h5"
    if not target.exists():
        with atomic(target) as out:
            for block in _blocks(path):
                out.write(block)
                _check_size(path, out.tell())
    # The access time orders eviction. The modification time must stay, because open datasets watch it.
    with suppress(OSError):
        os.utime(target, ns=(time.time_ns(), target.stat().st_mtime_ns))
    _evict(keep=target)
    return target


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as stream:
                yield from iter(lambda: stream.read(2**22), b"")
        else:
            with zipfile.ZipFile(path) as archive, archive.open(_member(path, archive)) as member:
                yield from iter(lambda: member.read(2**22), b"")
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot unpack {path.name}: it is cut off or damaged ({error}).") from error


def _member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        info
        for info in archive.infolist()
        if info.filename.lower().endswith((".h5", ".hdf5")) and not PurePosixPath(info.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise DataError(f"{path.name} holds {len(members)} .h5 files, not one. Unzip it and open the folder.")
    _check_size(path, members[0].file_size)
    return members[0]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES / 2**30
        raise DataError(f"{path.name} unpacks to more than {limit:g} GiB. Unpack it yourself and open the .h5 file.")


def _evict(*, keep: Path) -> None:
    with suppress(OSError):  # another process may be evicting too
        total = 0
        for file in sorted(keep.parent.iterdir(), key=lambda file: -file.stat().st_atime_ns):
            total += file.stat().st_size
            if total > CACHE_BYTES and file != keep:
                file.unlink()
