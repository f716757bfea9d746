"""The runs of a server's visitors. They outlive the page that started them."""

import threading

from spikeviz.data.dataset import Dataset
from spikeviz.errors import TrainingError
from spikeviz.models.config import Config
from spikeviz.models.own import OwnNeuron
from spikeviz.training.run import Run

MAX_AT_WORK = 4
MAX_REMEMBERED = 64


class RunManager:
    """Keeps each owner's latest run. An owner is a secret token."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._lock = threading.Lock()

    def latest(self, owner: str) -> Run | None:
        return self._runs.get(owner)

    def start(
        self, owner: str, data: Dataset, config: Config, *, paused: bool = False, own: OwnNeuron | None = None
    ) -> Run:
        with self._lock:
            if (run := self.latest(owner)) and run.active:
                raise TrainingError("You have a run going in another tab. Reload this page to see it.")
            if sum(run.active and not run.paused for run in self._runs.values()) >= MAX_AT_WORK:
                raise TrainingError(f"This server is already training {MAX_AT_WORK} networks. Try again in a minute.")
            run = Run.start(data, config, paused=paused, own=own)
            self._runs.pop(owner, None)
            self._runs[owner] = run
            if len(self._runs) > MAX_REMEMBERED:
                idle = next(key for key, run in self._runs.items() if run.paused or not run.active)
                self._runs.pop(idle).stop()
            return run
