"""Choose the engine for the device, and spread compiled calls over its cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

_In = TypeVar("_In")
_Out = TypeVar("_Out")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_THREADS = ThreadPoolExecutor(max(CORES, 2), thread_name_prefix="spikeviz-engine")


def side_by_side(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """`map`, on a thread for each core."""
    return _THREADS.map(lambda item: jax.block_until_ready(function(item)), items)


def default_engine() -> str:
    """The name of a module beside this one, which has `project` and `run_layer`."""
    return "events" if device_name() == "CPU" else "scan"


def device_name() -> str:
    return jax.default_backend().upper()
