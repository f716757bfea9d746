"""What the benchmarks share."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import spikeviz as sv


def report(
    what: str, value: float | list[float], unit: str, *, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print a figure beside its target. Several trials give their mean, their standard deviation and each of them."""
    target = trials = ""
    if isinstance(value, list):
        spread = f"± {statistics.stdev(value):.2f} " if len(value) > 1 else ""
        trials, value = f"{spread}({', '.join(f'{one:.3g}' for one in value)})", statistics.mean(value)
    if at_most is not None:
        target = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<58}{value:>9.2f} {unit:<4}{trials:<{30 * bool(trials)}}{target}", flush=True)


def peak_gb() -> float:
    """The most memory that this process has held. Linux's rusage would count the parent's too."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    return peak_gb_of(os.getpid())


def peak_gb_of(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


@contextmanager
def scratch_home() -> Iterator[str]:
    """Keep runs out of the user's own folder."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPIKEVIZ_HOME"] = folder
        yield folder


def run_python(*arguments: str) -> tuple[Any, float]:
    """Run Python in a new process. Return the JSON on its last line, and the seconds that it took."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1]), time.perf_counter() - started


def train_file(data: str) -> str:
    """The plain .h5 file of the train split, for the peers. A name is downloaded if need be."""
    return str(sv.load(data).source.path)
