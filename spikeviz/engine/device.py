"""Compile for the device, and spread compiled calls over its cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax

_In = TypeVar("_In")
_Out = TypeVar("_Out")

_THREADS = ThreadPoolExecutor(min(os.cpu_count() or 2, 8), thread_name_prefix="spikeviz-engine")


def side_by_side(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """`map`, on several threads. By itself, XLA runs the small products of a scan on one core."""
    return _THREADS.map(lambda item: jax.block_until_ready(function(item)), items)


def compiled(function: Callable[..., Any], *, static: int = 0) -> Callable[..., Any]:
    """`jax.jit`, with the first `static` arguments fixed at compile time."""
    # On a CPU this level compiles sooner than the default, and runs about as fast.
    options = {"xla_backend_optimization_level": 1} if device_name() == "CPU" else None
    return jax.jit(function, static_argnums=range(static), compiler_options=options)


def device_name() -> str:
    return jax.default_backend().upper()
