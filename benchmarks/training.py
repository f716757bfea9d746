"""Time the presets from the command's start, score them, and time an epoch of `spyx` beside Spyx.

python -m benchmarks.training DATA [--seeds 3]
"""

import argparse
import statistics
import tempfile

from benchmarks.report import report, run_python, train_file

TEST_TARGETS = {"fast": 92, "lif": 80}


def main(data: str, seeds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def train(out: str, *flags: str) -> tuple[dict, float]:
            return run_python("-m", "spikeviz", "train", data, "--out", f"{folder}/{out}", "--json", *flags)

        for preset, target in TEST_TARGETS.items():
            for seed in range(seeds):
                run, seconds = train(f"{preset}-{seed}", "--preset", preset, "--seed", str(seed))
                score = run_python("-m", "spikeviz", "evaluate", run["path"], data, "--split", "test", "--json")[0]
                report(f"{preset}, seed {seed}: the whole command", seconds, "s", at_most=60)
                report(f"{preset}, seed {seed}: validation accuracy", 100 * run["history"][-1]["val_accuracy"], "%")
                report(f"{preset}, seed {seed}: test accuracy", 100 * score["accuracy"], "%", at_least=target)

        peer = run_python("-m", "benchmarks.spyx_peer", train_file(data))[0]["epoch_seconds"]
        run = train("spyx", "--preset", "spyx", "--epochs", "3", "--validation", "none")[0]
        ours = statistics.median(run["epoch_seconds"])
        report("An epoch of spyx", ours, "s")
        report("The same in Spyx 0.1.20", peer, "s")
        report("Spyx's time over ours", peer / ours, "×", at_least=1.7)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
