"""Find the datasets in a folder, and their splits, from names alone."""

import re
from collections.abc import Iterator
from pathlib import Path

from spikeviz.data import archive
from spikeviz.data.formats import HDF5, KNOWN, Reader, reader_of
from spikeviz.data.formats.files import entries
from spikeviz.data.options import Options
from spikeviz.errors import DataError

WHOLE = "all"
"""The split of a file whose name mentions none."""
SPLITS = {"train": "train", "training": "train", "valid": "valid", "validation": "valid", "val": "valid"}
SPLITS |= {"test": "test", "testing": "test"}

Family = dict[str, Path]
"""A dataset's file or folder for each split."""


def parse(path: Path) -> tuple[str, str]:
    """Split shd_train.h5.gz into "shd" and "train". The last split that the name mentions counts."""
    if path.is_dir():
        return ("", SPLITS[path.name.lower()]) if path.name.lower() in SPLITS else (path.name, WHOLE)
    inner = _inner_name(path.name)
    reader = reader_of(inner)
    stem = Path(inner).stem if reader else path.stem
    if not (reader and reader.one_sample):
        for word in reversed(list(re.finditer(r"[^\W_]+", stem))):
            if split := SPLITS.get(word[0].lower()):
                return (stem[: word.start()].rstrip("_-. ") + stem[word.end() :]).strip("_-. "), split
    return stem, WHOLE


def format_of(path: Path) -> Reader | None:
    """A file's format, even if it is compressed, as far as its name says."""
    return reader_of(_inner_name(path.name)) if path.is_file() else None


def siblings(path: Path) -> Family:
    """The other splits beside a split's file or folder."""
    name, split = parse(path)
    found = {} if split == WHOLE else _grouped([other for other in _listing(path.parent) if _alike(path, other)])
    return {other: file for other, file in found.get(name, {}).items() if other != WHOLE}


def survey(folder: Path, depth: int = 3) -> dict[str, Family]:
    """A folder's datasets. HDF5 files come first, then folders of samples, and then tables and archives."""
    paths = _listing(folder) if folder.is_dir() else []
    if hdf5 := [path for path in paths if format_of(path) is HDF5]:
        return _grouped(hdf5)
    folders = [path for path in paths if path.is_dir()]
    splits = [path for path in folders if path.name.lower() in SPLITS and readers_in(path)]
    others = [path for path in folders if path not in splits]
    if any(_sample_readers(place, 0) for place in [folder, *others] if paths):
        return {parse(folder)[0]: {parse(folder)[1]: folder}}
    packed = [path for path in paths if archive.is_archive(path)]
    if splits:
        return _grouped([*splits, *(path for path in packed if not parse(path)[0])])
    tables = [path for path in paths if reader_of(path.name) and path.suffix.lower() != ".txt" and path.is_file()]
    if tables or packed:
        return _grouped(tables + packed)
    if len(folders) == 1 and depth:
        return survey(folders[0], depth - 1)
    return {folder.name: {WHOLE: folder}} if folders and all(_sample_readers(one, 1) for one in folders) else {}


def readers_in(folder: Path) -> set[Reader]:
    """The formats of the samples in a folder, or under it."""
    return _sample_readers(folder, 0) or _sample_readers(folder, 1) or _sample_readers(folder, 2)


def contents(path: Path, options: Options) -> Path:
    """`path` itself, or what an archive holds, without any folders that only wrap it. A lone HDF5 file is all of it."""
    if not archive.is_archive(path):
        return path
    inside = top = archive.unpacked(path, options)
    while inside.is_dir() and len(found := _listing(inside)) == 1:
        # A lone folder of samples is a class if it lies in a split or in a wrapper.
        if found[0].is_dir() and inside != top and _sample_readers(found[0], 0):
            break
        inside = found[0]
    if inside.is_dir() and not readers_in(inside):
        files = [file for file in inside.rglob("*") if reader_of(file.name) is HDF5 and file.is_file()]
        return files[0] if len(files) == 1 else inside
    return inside


def nothing_in(name: str) -> DataError:
    return DataError(f"{name} holds no spike data. It can be {KNOWN}, as a file, a folder or a zip.")


def _sample_readers(folder: Path, depth: int) -> set[Reader]:
    """The formats of samples at exactly this depth. One subfolder that has some answers for all."""
    found = entries(folder)
    if depth:
        deeper: Iterator[set[Reader]] = (_sample_readers(Path(one), depth - 1) for one in found if one.is_dir())
        return next(filter(None, deeper), set())
    readers = map(reader_of, {"." + entry.name.rpartition(".")[2] for entry in found if entry.is_file()})
    return {reader for reader in readers if reader and reader.one_sample}


def _alike(path: Path, other: Path) -> bool:
    """Whether two could be splits of one dataset. A folder or a zip may hold any format."""
    if format_of(path) and format_of(other):
        return format_of(path) is format_of(other)
    if other.is_dir():
        return not format_of(path) and bool(parse(other)[1] != WHOLE and readers_in(other))
    return not format_of(path) and (archive.is_archive(other) or (path.is_file() and format_of(other) is HDF5))


def _grouped(paths: list[Path]) -> dict[str, Family]:
    """A plain file comes before its archive, and wins."""
    families: dict[str, Family] = {}
    for path in paths:
        name, split = parse(path)
        families.setdefault(name, {}).setdefault(split, path)
    return families


def _listing(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(entry.name for entry in entries(folder))]


def _inner_name(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(archive.SUFFIXES) else name
