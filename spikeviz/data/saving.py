"""Write a dataset in the SHD layout, so that it comes back bit for bit."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from spikeviz.data.formats.hdf5 import VERSION
from spikeviz.data.sample import Sample
from spikeviz.data.times import to_ms
from spikeviz.errors import DataError, SettingsError, StorageError
from spikeviz.storage import atomic

if TYPE_CHECKING:
    from spikeviz.data.dataset import Dataset


def save(data: "Dataset", path: Path, *, overwrite: bool, progress: bool) -> None:
    from tqdm import tqdm

    if path.suffix.lower() not in (".h5", ".hdf5"):
        raise SettingsError(f"Datasets are saved as HDF5, so the name must end in .h5, unlike {path.name}.")
    if path.exists() and not overwrite:
        raise StorageError(f"{path} exists. Choose another name, or pass overwrite=True (--overwrite).")
    if not len(data):
        raise DataError("There are no samples to save.")
    with atomic(path) as stream, h5py.File(stream, "w") as file:
        _describe(file, data)
        time_type, unit_type = _time_type(data), np.promote_types("u2", np.min_scalar_type(data.n_channels - 1))
        times = file.create_dataset("spikes/times", (len(data),), h5py.vlen_dtype(time_type))
        units = file.create_dataset("spikes/units", (len(data),), h5py.vlen_dtype(unit_type))
        for row, sample in enumerate(tqdm(data, unit=" samples", delay=1, leave=False, disable=not progress)):
            seconds = _seconds(sample, time_type)
            _write(times, row, seconds)
            _write(units, row, sample.channels.astype(unit_type))
            # Not every float64 of milliseconds is 1000 times a float64 of seconds.
            if (ulps := sample.times_ms.view(np.int64) - to_ms(seconds).view(np.int64)).any():
                column = file.require_dataset("extra/time_ulps", (len(data),), h5py.vlen_dtype("i2"))
                _write(column, row, ulps.astype("i2"))


def _time_type(samples: Iterable[Sample]) -> str:
    """The narrowest float that holds every time in seconds."""
    kinds = ["f2", "f4"]
    for sample in samples:
        # What float16 holds, float32 holds.
        while kinds and not np.array_equal(to_ms(_seconds(sample, kinds[0])), sample.times_ms):
            kinds.pop(0)
        if not kinds:
            return "f8"
    return kinds[0]


def _seconds(sample: Sample, kind: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (sample.times_ms / 1000).astype(kind)


def _write(column: h5py.Dataset, row: int, values: np.ndarray) -> None:
    cell = np.empty(1, column.dtype)
    cell[0] = values
    column.write_direct(cell, dest_sel=np.s_[row : row + 1])


def _describe(file: h5py.File, data: "Dataset") -> None:
    file.attrs.update(spikeviz_version=VERSION, n_channels=data.n_channels, synthetic=data.synthetic)
    if data.sensor_shape:
        file.attrs["sensor_shape"] = data.sensor_shape
    speakers: Any = np.zeros(len(data), int) if data.speakers is None else data.speakers
    if speakers.dtype.kind == "U":
        names, speakers = np.unique(speakers, return_inverse=True)
        file["extra/speaker_names"] = _encoded(names)
    if data.ids is not None:
        file["extra/ids"] = _encoded(data.ids)
    # tonic needs all three, so one that the data lacks is filled, and marked.
    for key, values, known in (
        ("labels", data.labels.clip(min=0).astype("u2"), data.labelled),
        ("extra/keys", _encoded(data.class_names or ["unlabelled"]), data.named),
        ("extra/speaker", speakers.astype("u2" if (speakers >> 16 == 0).all() else "i8"), data.speakers is not None),
    ):
        file[key] = values
        if not known:
            file[key].attrs["filler"] = True


def _encoded(names: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.array([str(name).encode(errors="replace") for name in names])
