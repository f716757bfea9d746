"""Data with a file for each sample, and a subfolder for each class."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spikeviz.data.naming import in_order, tidy
from spikeviz.errors import DataError


class Listing(NamedTuple):
    paths: list[str]
    ids: list[str]
    """Each path from the folder on."""
    classes: list[str] | None


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's contents, without what operating systems leave there."""
    with os.scandir(folder) as found:
        return [entry for entry in found if not is_litter(entry.name)]


def is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__")


def list_samples(path: Path, name: str, suffixes: tuple[str, ...]) -> Listing:
    """One file; or a folder's files, which have no class; or the files anywhere under each of its subfolders."""
    if path.is_file():
        return Listing([str(path)], [name], None)
    start = len(os.fspath(path).rstrip(os.sep)) + 1
    found = {file[start:].replace(os.sep, "/"): file for file in _walk(os.fspath(path), suffixes)}
    ids = in_order(found)
    loose = [one for one in ids if "/" not in one]
    if 0 < len(loose) < len(ids):
        raise DataError(f"Cannot read {name}: {loose[0]} lies beside the class folders, so it has no class.")
    folders = [one.partition("/")[0] for one in ids]
    names = {folder: tidy(folder) for folder in set(folders)}
    return Listing([found[one] for one in ids], ids, None if loose else [names[folder] for folder in folders])


def _walk(folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    for entry in entries(folder):
        if entry.is_dir():
            yield from _walk(entry.path, suffixes)
        elif entry.name.lower().endswith(suffixes):
            yield entry.path
