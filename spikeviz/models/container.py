"""The container of models and checkpoints: an .npz of plain arrays, with a versioned JSON header."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spikeviz.errors import StorageError
from spikeviz.storage import atomic


def write_container(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    with atomic(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_container(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def is_whole(path: Path) -> bool:
    """Every array has a checksum."""
    try:
        with reading(path, "file"):
            return bool(read_container(path)[0])
    except StorageError:
        return False


def check_format(path: Path, header: dict[str, Any], name: str, version: int) -> None:
    if header["format"] != name:
        raise StorageError(f"{path} is not a {name}.")
    if header["version"] > version:
        raise StorageError(
            f"{path} has format version {header['version']}, and this spikeviz reads up to {version}. Upgrade it."
        )


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Report whatever goes wrong in reading stored data as one error that names the file."""
    try:
        yield
    except FileNotFoundError as error:
        raise StorageError(f"There is no {what} at {path}.") from error
    except (
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise StorageError(f"{path} is damaged, or is not a {what} ({type(error).__name__}: {error}).") from error
