"""From a name, a file or a folder to a dataset."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spikeviz.data.archive import plain_file
from spikeviz.data.dataset import Dataset
from spikeviz.data.download import CHECKSUMS, Progress, download, folder_of
from spikeviz.data.hdf5 import MAX_CHANNELS, Hdf5Source
from spikeviz.errors import DataError, SettingsError

WHOLE = "all"
"""The split of a file whose name mentions none."""

_SPLITS = {"train": "train", "training": "train", "valid": "valid", "validation": "valid", "val": "valid"}
_SPLITS |= {"test": "test", "testing": "test"}
_FILE = re.compile(r"(?P<stem>[^.].*?)(\.(h5|hdf5)(\.gz|\.zip)?|\.zip)", re.IGNORECASE)


@dataclass(frozen=True)
class Origin:
    """Where a dataset's splits are. A split with no file is still to be downloaded."""

    name: str
    address: str
    """What to pass to `load` to come here again."""
    files: dict[str, Path | None]
    own_split: str | None
    """The split of the file that was named, if one was."""
    n_channels: int | None = None

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(split for split in ("train", "valid", "test", WHOLE) if split in self.files)

    def open(self, split: str | None = None, progress: Progress | None = None) -> Dataset:
        split = (self.own_split or "train") if split is None else _SPLITS.get(str(split).lower(), split)
        if split == "train" and self.splits == (WHOLE,):
            split = WHOLE
        if split not in self.files:
            raise DataError(f"{self.name} has no {split!r} split. It has: {', '.join(self.splits)}.")
        path = self.files[split] or download(self.name, split, progress)
        source = Hdf5Source(
            plain_file(path), name=path.name, n_channels=self.n_channels, siblings=partial(self._others, split)
        )
        return Dataset(source, self, split)

    def _others(self, split: str) -> list[Hdf5Source]:
        paths = [path for other, path in self.files.items() if path and other != split]
        return [Hdf5Source(plain_file(path), name=path.name) for path in paths]


def load(
    data: str | os.PathLike[str],
    split: str | None = None,
    *,
    limit: int | None = None,
    n_channels: int | None = None,
) -> Dataset:
    """Open spike data. No spikes are read until they are needed.

    Args:
        data: "shd" or "ssc", which download once; an .h5, .h5.gz or .h5.zip file; or a folder of them.
        split: "train", "valid" or "test". The default is a file's own split, and otherwise "train".
        limit: Keep at most this many samples, drawn evenly from the classes.
        n_channels: The number of channels, if the highest ones in the data may be silent.
    """
    dataset = locate(data, n_channels=n_channels).open(split)
    return dataset if limit is None else dataset.select(limit=limit)


def locate(data: str | os.PathLike[str], *, n_channels: int | None = None) -> Origin:
    """Find the splits of a name, a file or a folder, without opening or downloading any."""
    if not isinstance(data, str | os.PathLike) or not str(data):
        raise SettingsError(f"data must be a dataset's name, a file or a folder, not {data!r}.")
    if n_channels is not None and not (isinstance(n_channels, int) and 0 < n_channels <= MAX_CHANNELS):
        raise SettingsError(f"n_channels={n_channels!r} must be a whole number from 1 to {MAX_CHANNELS:,}.")
    try:
        if isinstance(data, str) and (name := data.lower()) in CHECKSUMS and not _families(Path(data)):
            found = _families(folder_of(name)).get(name, {})
            return Origin(name, name, {split: found.get(split) for split in CHECKSUMS[name]}, None, n_channels)
        path = Path(data).expanduser().absolute()
        if path.is_file():
            name, split = _parse(path)
            siblings = {} if split == WHOLE else _families(path.parent).get(name, {})
            siblings.pop(WHOLE, None)
            return Origin(name or path.parent.name, str(path), {**siblings, split: path}, split, n_channels)
        if not path.is_dir():
            raise DataError(f"There is no file or folder {path}. The datasets with names are: {', '.join(CHECKSUMS)}.")
        families = _families(path)
    except (OSError, RuntimeError, ValueError) as error:
        raise DataError(f"Cannot open {data}: {error}.") from error
    if not families:
        raise DataError(f"{path} holds no .h5, .h5.gz or .h5.zip file.")
    if len(families) > 1:
        raise DataError(f"{path} holds several datasets ({', '.join(families)}). Open one of its files.")
    ((name, files),) = families.items()
    return Origin(name or path.name, str(path), {**files}, None, n_channels)


def _parse(path: Path) -> tuple[str, str]:
    """Split shd_train.h5.gz into "shd" and "train". The last split that the name mentions counts."""
    match = _FILE.fullmatch(path.name)
    stem = match["stem"] if match else path.stem
    for word in reversed(list(re.finditer(r"[^\W_]+", stem))):
        if split := _SPLITS.get(word[0].lower()):
            return (stem[: word.start()].rstrip("_-. ") + stem[word.end() :]).strip("_-. "), split
    return stem, WHOLE


def _families(folder: Path) -> dict[str, dict[str, Path]]:
    """Group a folder's files by dataset and split. A plain file sorts before its archive, and wins."""
    families: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if (match := _FILE.fullmatch(path.name)) and match[3] and path.is_file():
            name, split = _parse(path)
            families.setdefault(name, {}).setdefault(split, path)
    return families
