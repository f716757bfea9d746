"""Read a stranger's file in another process first. Some damaged files crash or hang the HDF5 library."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from spikeviz.data.formats import HDF5
from spikeviz.data.formats.hdf5 import Hdf5Source
from spikeviz.data.origin import Origin
from spikeviz.data.survey import format_of
from spikeviz.errors import DataError, SpikevizError, TimeUnitError

TIMEOUT_S = 60


def vet(origin: Origin) -> None:
    """Raise if any of its HDF5 files cannot be read through."""
    if format_of(Path(origin.address)) not in (HDF5, None):
        return
    damaged = DataError(f"Cannot read {Path(origin.address).name}: it is damaged, or too slow to read.")
    try:
        request = pickle.dumps(replace(origin, keeper=None))
        reply = subprocess.check_output([sys.executable, "-P", "-m", __name__], input=request, timeout=TIMEOUT_S)
    except subprocess.SubprocessError as error:
        raise damaged from error
    if reply:
        kind, _, message = reply.decode().partition(" ")
        raise (TimeUnitError if kind == TimeUnitError.__name__ else DataError)(message)


def _read_through(origin: Origin) -> None:
    try:
        for data in map(origin.open, origin.splits):
            if isinstance(data.source, Hdf5Source):
                data.source.extent(data.rows)
    except SpikevizError as error:
        sys.stdout.buffer.write(f"{type(error).__name__} {error.args[0]}".encode(errors="replace"))


if __name__ == "__main__":
    _read_through(pickle.load(sys.stdin.buffer))
