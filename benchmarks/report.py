"""What the benchmarks share."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


def report(what: str, value: float, unit: str, *, at_most: float | None = None, at_least: float | None = None) -> None:
    target = ""
    if at_most is not None:
        target = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<58}{value:>9.2f} {unit:<4}{target}", flush=True)


@contextmanager
def scratch_home() -> Iterator[str]:
    """Keep runs out of the user's own folder, and start with no caches there."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPIKEVIZ_HOME"] = folder
        yield folder
