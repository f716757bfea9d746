"""`jax.jit`, with the compiled programs kept on disk for each user.

JAX's own cache is switched on by global settings, which belong to the user's program.
"""

import os
import platform
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import llvmlite.binding as llvm
import xxhash
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from spikeviz.engine.device import device_name
from spikeviz.errors import StorageError
from spikeviz.storage import atomic, home

KEEP_PROGRAMS, _KEEP_LOADED = 200, 32
_DIGEST = 16
# On a CPU each core runs a program of its own, so cutting one's loops up for all cores only makes them wait.
_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


class Program:
    """A function that is compiled once for each value of its first `static` arguments and each shape of the rest."""

    def __init__(self, function: Callable[..., Any], static: int = 0) -> None:
        # A program's text is its key on disk, so it must list every argument, and not only those that it uses.
        self._jitted, self._static = jax.jit(function, static_argnums=range(static), keep_unused=True), static
        self._ready: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def __call__(self, *args: Any) -> Any:
        return self.prepare(*args)(*args[self._static :])

    def prepare(self, *args: Any) -> Callable[..., Any]:
        """The compiled function of the arguments that are not static, all of which are arrays."""
        leaves, tree = jax.tree.flatten(args[self._static :])
        key = args[: self._static], tree, *((leaf.shape, leaf.dtype) for leaf in leaves)
        if (ready := self._ready.get(key)) is None:
            with self._locks.setdefault(key, threading.Lock()):
                # The results of a stored program carry a layout, which JAX 0.12 wants their gradients to have too.
                shapes = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves])
                ready = self._ready.get(key) or _load_or_compile(self._jitted.lower(*args[: self._static], *shapes))
                self._ready[key] = ready
            for old in list(self._ready)[:-_KEEP_LOADED]:
                self._ready.pop(old, None), self._locks.pop(old, None)
        return ready


def _load_or_compile(lowered: Any) -> Any:
    folder, text = home() / "cache" / "programs", lowered.as_text()
    if "_python_" in text:  # it calls back into this process, as `jax.debug.print` does
        return lowered.compile(_OPTIONS)
    path = folder / xxhash.xxh3_128_hexdigest((_machine() + text).encode())
    with suppress(OSError):
        stored = path.read_bytes()
        # A program is code, so one that another user could have put there is not run.
        if _is_ours(path) and stored[:_DIGEST] == xxhash.xxh3_128_digest(stored[_DIGEST:]):
            path.touch()
            return deserialize_and_load(stored[_DIGEST:], lowered.in_tree, lowered.out_tree, None, jax.devices()[:1])
    program = lowered.compile(_OPTIONS)
    with suppress(OSError, StorageError):  # a cache that cannot be written only costs time
        payload = serialize(program)[0]
        with atomic(path) as file:
            file.write(xxhash.xxh3_128_digest(payload) + payload)
        path.chmod(0o600)
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-KEEP_PROGRAMS]:
            old.unlink()
    return program


def _is_ours(path: Path) -> bool:
    return not hasattr(os, "getuid") or path.stat().st_uid == os.getuid()


@cache
def _machine() -> str:
    """All that a program depends on besides its text. A home folder can be shared by different machines."""
    device = jax.devices()[0]
    facts = jax.__version__, jaxlib.__version__, platform.system(), platform.machine(), os.environ.get("XLA_FLAGS")
    cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), os.cpu_count()
    return repr((*facts, *cpu, _OPTIONS, device_name(), device.device_kind, device.client.platform_version))
