"""Print the table of training's targets, with Spyx 0.1.20 timed in the same run.

python -m benchmarks.training DATA [--trials 3] [--only epochs fast best lif app]
"""

import argparse
import os
import statistics
import tempfile
from typing import Any
from unittest.mock import patch

import spikeviz as sv
from benchmarks.app import first_point_seconds
from benchmarks.browser import chromium, new_page
from benchmarks.report import report, run_python, scratch_home, train_file

SHAPES = {
    "at dt 2 ms": ("--dt-ms", "2"),
    "at 1,024 neurons": ("--hidden", "1024"),
    "at batch 256": ("--batch-size", "256"),
}
SOME = 2048
"""The samples that an epoch of the larger shapes is timed on. Both sides' times are scaled to the whole split."""
RECIPES = {"fast": (93, 1), "best": (95, 20), "lif": (80, None)}
"""The test accuracy to reach, and in how many of Spyx's epochs."""
PARTS = ["epochs", *RECIPES, "app"]

COMMAND = """
import contextlib, io, json, sys
from spikeviz.cli import main
with contextlib.redirect_stdout(io.StringIO()) as printed:
    assert main(sys.argv[1:]) == 0
from benchmarks.report import peak_gb
print(json.dumps(json.loads(printed.getvalue()) | {"gb": peak_gb()}))
"""
SCORING = """
import json, statistics, sys, time, spikeviz as sv
def seconds(function, *args):
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started
model, test = sv.load_model(sys.argv[1]), sv.load(sys.argv[2], "test")
first = seconds(model.evaluate, test)
unread = seconds(lambda: model.evaluate(sv.load(sys.argv[2], "test")))
again, record = seconds(model.evaluate, test), statistics.median(seconds(model.record, one) for one in test[:50])
print(json.dumps([100 * model.evaluate(test).accuracy, first, unread, again, 1000 * record]))
"""


def train(data: str, *flags: str) -> tuple[dict[str, Any], float]:
    return run_python("-c", COMMAND, "train", data, "--json", *flags)


def peer_epoch(data: str, *flags: str) -> float:
    return run_python("-m", "benchmarks.spyx_peer", data, *flags)[0]["epoch_seconds"]


def epochs(data: str, trials: int, baseline: float) -> None:
    """Each epoch of one run is a trial."""
    spyx, count = ("--preset", "spyx", "--epochs", str(trials), "--validation", "none"), len(sv.load(data))
    ours = train(data, *spyx)[0]["epoch_seconds"]
    report("An epoch of spyx", ours, "s")
    report("  Spyx's time over ours", [baseline / one for one in ours], "×", at_least=4)
    for name, flags in SHAPES.items():
        some = train(data, *spyx, *flags, "--limit", str(SOME))[0]["epoch_seconds"]
        ours, peer = [one * count / min(SOME, count) for one in some], peer_epoch(data, *flags)
        report(f"The same {name}", ours, "s")
        report(f"  Spyx's time ({peer:.0f} s) over ours", [peer / one for one in ours], "×", at_least=3)


def recipe(data: str, preset: str, trials: int, baseline: float) -> None:
    """Each seed is a trial."""
    train(data, "--preset", preset, "--epochs", "1")  # fills the caches
    runs, seconds = zip(*(train(data, "--preset", preset, "--seed", str(seed)) for seed in range(trials)), strict=True)
    scores = [run_python("-c", SCORING, run["path"], data)[0] for run in runs]
    (accuracy, first, unread, again, record), (least, most) = map(list, zip(*scores, strict=True)), RECIPES[preset]
    report(f"{preset}: test accuracy", accuracy, "%", at_least=least)
    report("  validation accuracy", [100 * run["history"][-1]["val_accuracy"] for run in runs], "%")
    report("  the whole command", list(seconds), "s")
    report("  the same in Spyx's epochs", [one / baseline for one in seconds], "", at_most=most)
    report("  peak memory", [run["gb"] for run in runs], "GB", at_most=1.5 if preset == "fast" else None)
    if preset == "fast":
        report("  evaluating the test split", again, "s", at_most=0.5)
        report("  the same with opening and reading its file", unread, "s")
        report("  the same as a process's first call", first, "s")
        report("  recording one sample", record, "ms", at_most=10)


def app(data: str, trials: int) -> None:
    first, warm = [], []
    with chromium() as browser:
        for _ in range(trials):
            with (
                tempfile.TemporaryDirectory() as empty,
                patch.dict(os.environ, NUMBA_CACHE_DIR=empty, SPIKEVIZ_HOME=empty),
            ):
                for times in (first, warm):
                    times.append(first_point_seconds(page := new_page(browser), data))
                    page.context.close()
    report("Train pressed to the first point, in a new server", warm, "s", at_most=2)
    report("  the first time ever", first, "s", at_most=15)


def main(data: str, trials: int, only: list[str]) -> None:
    sv.load(data, "test")
    data = train_file(data)  # both splits are found, or downloaded, before SPIKEVIZ_HOME moves
    with scratch_home():
        peer = [peer_epoch(data) for _ in range(trials if only != ["app"] else 0)]
        if peer:
            report("An epoch of spyx in Spyx 0.1.20", peer, "s")
        for part in only:
            if part == "app":
                app(data, trials)
            elif part == "epochs":
                epochs(data, trials, statistics.mean(peer))
            else:
                recipe(data, part, trials, statistics.mean(peer))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    main(**vars(parser.parse_args()))
