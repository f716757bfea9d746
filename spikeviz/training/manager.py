"""The runs of a server's visitors. They outlive the page that started them."""

import threading
from contextlib import suppress
from typing import NamedTuple

from spikeviz.data.dataset import Dataset
from spikeviz.errors import StorageError, TrainingError
from spikeviz.models.config import Config
from spikeviz.models.own import Own
from spikeviz.training.history import History
from spikeviz.training.run import Run

MAX_AT_WORK = 4
MAX_REMEMBERED = 64
MAX_EARLIER = 3


class Earlier(NamedTuple):
    """What is kept of a run that another has followed: enough to compare them, and no weights or data."""

    number: int
    config: Config
    log: History
    data_title: str


class RunManager:
    """Keeps each owner's latest run. An owner is a secret token."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._earlier: dict[str, list[Earlier]] = {}
        self._lock = threading.Lock()

    def latest(self, owner: str) -> Run | None:
        return self._runs.get(owner)

    def earlier(self, owner: str) -> list[Earlier]:
        """The owner's last few runs before the latest."""
        return self._earlier.get(owner, [])

    def start(self, owner: str, data: Dataset, config: Config, *, paused: bool = False, own: Own | None = None) -> Run:
        with self._lock:
            if (run := self.latest(owner)) and run.active:
                raise TrainingError("You have a run going in another tab. Reload this page to see it.")
            if sum(run.active and not run.paused for run in self._runs.values()) >= MAX_AT_WORK:
                raise TrainingError(f"This server is already training {MAX_AT_WORK} networks. Try again in a minute.")
            run = Run.start(data, config, paused=paused, own=own)
            if (last := self._runs.pop(owner, None)) and last.steps:
                number = max((one.number for one in self.earlier(owner)), default=0) + 1
                with suppress(StorageError):  # its folder has been deleted
                    kept = Earlier(number, last.config, last.log, last.data_title)
                    self._earlier[owner] = [*self.earlier(owner), kept][-MAX_EARLIER:]
            self._runs[owner] = run
            if len(self._runs) > MAX_REMEMBERED:
                idle = next(key for key, run in self._runs.items() if run.paused or not run.active)
                self._runs.pop(idle).stop()
                self._earlier.pop(idle, None)
            return run
