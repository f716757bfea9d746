"""Time the analyses with the fast network, beside scikit-learn's t-SNE, and test the ranking of spikes.

python -m benchmarks.analysis DATA
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE, trustworthiness

import spikeviz as sv
from benchmarks.report import report, scratch_home
from spikeviz import analysis


def seconds(work: Callable[[], Any]) -> float:
    """The median of three calls, after one that compiles."""
    times = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def main(data: str) -> None:
    train, test = sv.load(data), sv.load(data, "test")
    with scratch_home() as folder:
        run = sv.train(train, progress=False)
        model, sample, out = run.model, test[0], Path(folder)
        activity, stack = analysis.hidden_activity(model, test), sv.plots.recording(model.record(sample))
        for what, work in {
            "neuron_shares": lambda: analysis.neuron_shares(model, sample),
            "spike_importance": lambda: analysis.spike_importance(model, sample),
            "through_training": lambda: analysis.through_training(run, sample),
            "diagnose": lambda: analysis.diagnose(run),
            "accuracy_over_time, on the test split": lambda: analysis.accuracy_over_time(model, test, window_ms=200),
            "hidden_activity, on the test split": lambda: analysis.hidden_activity(model, test),
            "robustness to jitter, on the test split": lambda: analysis.robustness(model, test, analysis.Jitter(50)),
            "A recording's plot saved as SVG": lambda: sv.plots.save(stack, out / "a.svg", overwrite=True),
            "save_report": lambda: sv.save_report(run, out / "a.html", overwrite=True),
        }.items():
            report(what, 1000 * seconds(work), "ms")

        features = np.sqrt(activity.rates_hz[-1])
        maps = {"activity_map": lambda: analysis.activity_map(activity).xy}
        maps["scikit-learn's TSNE"] = lambda: TSNE(random_state=0).fit_transform(features)
        times = {name: seconds(work) for name, work in maps.items()}
        for name, work in maps.items():
            report(f"{name}, on the test split", times[name], "s")
            report(f"{name}: trustworthiness", 100 * trustworthiness(features, work()), "%")
        report("Their time over ours", times["scikit-learn's TSNE"] / times["activity_map"], "x", at_least=2)

        started = time.perf_counter()
        print(analysis.removal_curves(model, test))
        report("removal_curves, on the test split", time.perf_counter() - started, "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    main(**vars(parser.parse_args()))
