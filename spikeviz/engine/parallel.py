"""Spread compiled calls over the cores. XLA runs the small products of a scan on only one."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_THREADS = ThreadPoolExecutor(min(os.cpu_count() or 2, 8), thread_name_prefix="spikeviz-engine")


def side_by_side(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """`map`, on several threads, with the results in order."""
    return _THREADS.map(lambda item: jax.block_until_ready(function(item)), items)


def device_name() -> str:
    return jax.default_backend().upper()
