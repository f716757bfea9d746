"""Unpack .gz and .zip files once, into the cache, under a hash of their content."""

import gzip
import hashlib
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import xxhash

from spikeviz.data.cache import cached
from spikeviz.data.formats.files import is_litter
from spikeviz.data.options import Options
from spikeviz.errors import DataError

SUFFIXES = (".gz", ".zip")
MAX_ENTRIES = 250_000


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def unpacked(path: Path, options: Options) -> Path:
    """The folder that holds an archive's contents.

    Random reads through a compressed stream are some 80 times slower than from a plain file.
    """
    stat = path.stat()
    key = _key(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return cached(key, options, partial(_extract, path, options.max_unpacked_bytes))


@lru_cache(maxsize=64)
def _key(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, xxhash.xxh3_128)
    digest.update("".join(path.suffixes[-2:]).lower().encode(errors="replace"))  # says what is inside a .gz
    return digest.hexdigest()


def _extract(path: Path, max_bytes: int, folder: Path) -> None:
    total = 0
    for name, blocks in _members(path, max_bytes):
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            out = (folder / name).open("xb")
        except (FileExistsError, NotADirectoryError) as error:
            raise DataError(f"Cannot unpack {path.name}: it holds {name!r} twice.") from error
        with out:
            for block in blocks:
                _check_size(path, total := total + out.write(block), max_bytes)
            if out.tell() > 2**22:  # for each of thousands of small files, it would take minutes
                out.flush()
                os.fsync(out.fileno())


def _members(path: Path, max_bytes: int) -> Iterator[tuple[str, Iterator[bytes]]]:
    def blocks(opener: Callable[[], Any]) -> Iterator[bytes]:
        with _reading(path), opener() as stream:
            yield from iter(lambda: stream.read(2**22), b"")

    if path.suffix.lower() == ".gz":
        yield f"content{Path(path.stem).suffix.lower()}", blocks(partial(gzip.open, path))
        return
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        infos = archive.infolist()
        if len(infos) > MAX_ENTRIES:
            raise DataError(f"{path.name} has {len(infos):,} entries, past the limit of {MAX_ENTRIES:,}.")
        _check_size(path, sum(info.file_size for info in infos), max_bytes)
        for info, parts in [(info, _parts(path, info)) for info in infos]:
            if parts and not info.filename.endswith(("/", "\\")) and not any(map(is_litter, parts)):
                yield "/".join(parts), blocks(partial(archive.open, info))


def _parts(path: Path, info: zipfile.ZipInfo) -> list[str]:
    name = info.filename
    if not info.flag_bits & 0x800:  # macOS and Linux write UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    parts = re.split(r"[/\\]", name)
    if ".." in parts or not parts[0] or any(re.match(r"[A-Za-z]:", part) for part in parts):
        raise DataError(f"Cannot unpack {path.name}: its entry {name!r} leaves the archive's folder.")
    if len(parts) > 32 or any(len(part.encode()) > 255 for part in parts):
        raise DataError(f"Cannot unpack {path.name}: the name of its entry {name[:40]!r} is too long.")
    return [part for part in parts if part not in ("", ".")]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise DataError(f"Cannot unpack {path.name}: it is cut off or damaged ({error}).") from error


def _check_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise DataError(
            f"{path.name} unpacks to more than the limit of {max_bytes / 2**30:.3g} GiB. Unpack it, and open that."
        )
