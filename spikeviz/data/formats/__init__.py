"""One file for each format. `READERS` is the only list of them."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from spikeviz.data.formats import audio, camera
from spikeviz.data.options import Options
from spikeviz.data.source import Source


class Reader(NamedTuple):
    suffixes: tuple[str, ...]
    home: str
    """A module of this package, and the name in it that takes a path, a name and options."""
    one_sample: bool = False
    """Whether a file is one sample, so that a dataset is a folder."""

    @property
    def open(self) -> Callable[[Path, str, Options], Source]:
        module, name = self.home.split(".")
        return getattr(import_module(f"{__name__}.{module}"), name)


HDF5 = Reader((".h5", ".hdf5"), "hdf5.Hdf5Source")
AUDIO = Reader(audio.SUFFIXES, "audio.read_sounds", one_sample=True)
READERS = (
    HDF5,
    AUDIO,
    Reader(camera.SUFFIXES, "camera.CameraSource", one_sample=True),
    Reader((".csv", ".tsv", ".txt"), "delimited.read_delimited"),
)
KNOWN = "HDF5 (.h5), a table (.csv), camera events (.bin, .bs2) or sound (.wav, .flac, .ogg, .mp3)"


def reader_of(name: str) -> Reader | None:
    return next((reader for reader in READERS if name.lower().endswith(reader.suffixes)), None)
