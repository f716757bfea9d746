"""Kill a run at random moments, resume it each time, and compare its last weights with an unbroken run's.

python scripts/kill_runs.py [DATA] [--kills 20] [--epochs 60]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import spikeviz as sv


def main(data: str, kills: int, epochs: int, seed: int) -> int:
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")

        def command(out: Path) -> list[str]:
            flags = ["--epochs", str(epochs), "--out", str(out), *["--resume"] * out.exists()]
            return [sys.executable, "-m", "spikeviz", "train", data, *flags]

        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([*command(whole)], check=True, **quiet)
        started = time.perf_counter()
        subprocess.run(command(whole), check=True, **quiet)
        setting_up = time.perf_counter() - started
        share = sv.load_run(whole).history["seconds"].sum() / kills
        for kill in range(1, kills + 1):
            moment = rng.uniform(0.6 * setting_up, setting_up + 2 * share)
            with subprocess.Popen(command(broken), **quiet) as process:
                try:
                    print(f"It ended by itself, with status {process.wait(moment)}.")
                    return 1
                except subprocess.TimeoutExpired:
                    process.kill()
            steps = sv.load_run(broken).steps if list(broken.glob("checkpoints/*.npz")) else "no"
            print(f"Kill {kill}, after {moment:.2f} s: {steps} batches are saved.", flush=True)
        subprocess.run(command(broken), check=True, **quiet)
        first, second = (sv.load_model(path).stored()[1] for path in (whole, broken))
        same = all(np.array_equal(first[name], second[name]) for name in first)
    print("The weights are identical." if same else "The weights DIFFER.")
    return int(not same)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", default="demo")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(main(**vars(parser.parse_args())))
