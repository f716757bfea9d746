"""Pause, step and stop, between the threads that ask and the one that trains."""

import math
import threading
from collections.abc import Callable


class Gate:
    def __init__(self, *, paused: bool = False) -> None:
        self._changed = threading.Condition()
        self._passes = 0.0 if paused else math.inf
        self.stopped = False

    @property
    def paused(self) -> bool:
        return self._passes < math.inf and not self.stopped

    def allow(self, passes: float) -> None:
        with self._changed:
            self._passes = passes
            self._changed.notify_all()

    def allow_one_more(self) -> None:
        with self._changed:
            self.allow(self._passes + 1 if self.paused else 1)

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()

    def enter(self, on_waiting: Callable[[], None]) -> bool:
        """Wait until a step is allowed. False means stop."""
        with self._changed:
            while self._passes < 1 and not self.stopped:
                on_waiting()
                self._changed.wait()
            self._passes -= 1
            return not self.stopped
