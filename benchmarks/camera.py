"""Time reading N-MNIST beside tonic, and train the nmnist preset.

python -m benchmarks.camera FOLDER        (it holds Train and Test)
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import spikeviz as sv
from benchmarks.report import report, run_python, scratch_home


def with_spikeviz(folder: str) -> object:
    return sv.load(folder)


def with_tonic(folder: str) -> object:
    import tonic

    class OnDisk(tonic.datasets.NMNIST):
        folder_name = ""

        def _check_exists(self) -> bool:
            self.location_on_system = folder
            return True  # so that it never downloads

    return OnDisk(folder)


def measure(reader: str, folder: str) -> None:
    """Open the train split and get every sample's events, by index."""
    __import__("tonic" if reader == "tonic" else "spikeviz.data.loading")
    started, data = time.perf_counter(), globals()[f"with_{reader}"](folder)
    events = sum(len(data[i][0] if reader == "tonic" else data[i].channels) for i in range(len(data)))
    seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "events": events}))


def main(folder: Path, seeds: int) -> None:
    def timed(reader: str) -> tuple[int, float, float]:
        result, whole = run_python("-c", f"from benchmarks.camera import *; measure({reader!r}, {str(folder)!r})")
        return result["events"], result["seconds"], whole

    rounds = []
    for _ in range(7):
        with scratch_home():
            rounds.append([timed("tonic"), timed("spikeviz"), timed("spikeviz")])
    tonic, *ours = np.median(rounds, axis=0)
    print(f"Events read: tonic {tonic[0]:,.0f}, spikeviz {ours[0][0]:,.0f}")
    for when, (_, seconds, whole) in zip(("with an empty cache", "once decoded"), ours, strict=True):
        report(f"Reading every event in a new process, {when}", 1000 * seconds, "ms")
        report("tonic's time over that", tonic[1] / seconds, "×", at_least=2)
        report("The same with Python's start and imports", tonic[2] / whole, "×")
    with scratch_home():
        for seed in range(seeds):
            run, seconds = run_python(
                "-m", "spikeviz", "train", str(folder), "--preset=nmnist", f"--seed={seed}", "--json"
            )
            score = sv.load_model(run["path"]).evaluate(sv.load(folder, "test"))
            report(f"nmnist, seed {seed}: the whole command", seconds, "s")
            report(
                f"nmnist, seed {seed}: test accuracy on {score.samples:,} samples",
                100 * score.accuracy,
                "%",
                at_least=90,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
