"""Progress and cancelling, for work over a whole dataset.

A long loop goes through `tracked`. Whoever started the work can watch it, and the functions between
the two need no argument for that.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from spikeviz.notebook import kernel

Watcher = Callable[[float], object]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Tell `watcher` what share of the work is done, in place of a progress bar. It cancels the work by raising."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def tracked(items: Iterable[_Item], total: int) -> Iterator[_Item]:
    with _reporter() as report:
        for done, item in enumerate(items):
            report(done / total)
            yield item


def in_stages(work: Callable[[Any], _Result], stages: Any) -> list[_Result]:
    """`map`, for `work` that has a tracked loop of its own."""
    results: list[_Result] = []
    with _reporter() as report, watching(lambda share: report((len(results) + share) / len(stages))):
        for stage in stages:
            report(len(results) / len(stages))
            results.append(work(stage))
    return results


@contextmanager
def _reporter() -> Iterator[Watcher]:
    if watcher := _WATCHER.get():
        yield watcher
    elif threading.current_thread() is threading.main_thread() and (kernel() or sys.stderr.isatty()):
        from tqdm import tqdm

        with tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {remaining} left", delay=1, leave=False) as bar:
            yield lambda share: bar.update(share - bar.n)
    else:
        yield lambda share: None
