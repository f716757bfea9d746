"""A run on disk. docs/formats.md describes the files."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from spikeviz.data.dataset import Dataset
from spikeviz.data.formats import demo
from spikeviz.data.options import Options
from spikeviz.data.origin import IN_MEMORY, locate
from spikeviz.errors import DataError, StorageError
from spikeviz.models.config import Config
from spikeviz.models.container import check_format, read_container, reading, write_container
from spikeviz.storage import atomic, home, writing
from spikeviz.training.history import History
from spikeviz.training.validation import Partition

FORMAT, VERSION = "spikeviz run", 4
PRETRAINED = demo.FOLDER / "pretrained"
_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_for(cls, preset: str) -> "RunFolder":
        return cls(home() / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{preset}-{secrets.token_hex(3)}")

    def check_unused(self) -> None:
        with writing(self.path):
            if self.path.exists() and (self.path.is_file() or any(p.name != _LOCK for p in self.path.iterdir())):
                raise StorageError(f"{self.path} exists, and a run never overwrites. Choose another folder, or resume.")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep every other run out of the folder."""
        lock = filelock.FileLock(self.path / _LOCK)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise StorageError(f"Another run is writing to {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def create(self, config: Config, parts: Partition) -> None:
        self.check_unused()
        datasets = {"train": parts.train, "validation": parts.validation}
        write_container(self.path / "split.npz", {}, {key: data.rows for key, data in datasets.items() if data})
        about = {"format": FORMAT, "version": VERSION, "config": config.model_dump(), "validation": parts.description}
        self._write("run.json", about | {"data": {key: _describe(data) for key, data in datasets.items() if data}})

    def about(self) -> dict[str, Any]:
        """The contents of run.json, with its settings as a `Config`."""
        with reading(self.path, FORMAT):
            about = json.loads((self.path / "run.json").read_bytes())
            check_format(self.path, about, FORMAT, VERSION)
            return {key: about[key] for key in ("version", "data", "validation")} | {
                "config": Config(**about["config"])
            }

    def reopen(self, key: str) -> Dataset | None:
        """The run's "train" or "validation" samples, from where they were."""
        about = self.about()
        if (stored := about["data"].get(key)) is None:
            return None
        if stored["address"].startswith(IN_MEMORY):
            raise DataError(
                "This run's data was in memory only. To keep the samples with a run, save them and load that."
            )
        with reading(self.path, FORMAT):
            rows = read_container(self.path / "split.npz")[1][key]
        options = Options(n_channels=stored["channels"], as_run_v1=about["version"] == 1, **stored.get("options", {}))
        whole = locate(stored["address"], options).open(stored["split"])
        data = replace(whole, subset=rows, role=stored["role"])
        if rows.max() >= len(whole) or data.fingerprint != stored["fingerprint"]:
            raise DataError(f"{stored['address']} no longer holds the samples that this run used.")
        return data

    def as_it_was_read(self, data: Dataset) -> Dataset:
        """`data` with the fingerprint that this run would have given it.

        For version 1, simultaneous spikes of an unsorted file kept their order, and names had to be UTF-8.
        """
        if self.about()["version"] > 1 or data.origin.address.startswith(IN_MEMORY):
            return data
        origin = replace(data.origin, options=replace(data.origin.options, as_run_v1=True))
        return replace(data, origin=origin, source=origin.open(data.file_split).source)

    def save_history(self, history: History, status: str, error: str | None) -> None:
        self._write("history.json", {"status": status, "error": error, **vars(history)})

    def load_history(self) -> tuple[History, str, str | None]:
        """The history up to the latest checkpoint, the run's status, and its error."""
        with reading(self.path, FORMAT):
            stored = json.loads((self.path / "history.json").read_bytes())
            history = History(stored["steps_per_epoch"], stored["chance"], stored["batches"], stored["epochs"])
            history.rewind(int(self.latest().stem))
            return history, stored["status"], stored["error"]

    def checkpoint(self, step: int) -> Path:
        return self.path / "checkpoints" / f"{step:09d}.npz"

    def checkpoints(self) -> list[Path]:
        return sorted(self.path.glob(f"checkpoints/{'[0-9]' * 9}.npz"))

    def latest(self) -> Path:
        if not (found := self.checkpoints()):
            raise StorageError(f"{self.path} is not a run's folder: it has no checkpoint.")
        return found[-1]

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with atomic(self.path / name) as file:
            file.write(json.dumps(content, indent=2 if name == "run.json" else None).encode())


def _describe(data: Dataset) -> dict[str, Any]:
    return {
        "address": data.origin.address,
        "split": data.file_split,
        "role": data.role,
        "samples": len(data),
        "channels": data.n_channels,
        "options": {name: getattr(data.origin.options, name) for name in ("time_unit", "sensor_shape", "seed", "trim")},
        "fingerprint": data.fingerprint,
    }
