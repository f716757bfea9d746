"""Check NIR in both directions: others' network here, and ours in Norse.

python -m benchmarks.exchange DATA shd-network.npz [--python PYTHON_WITH_NORSE]
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import nir
import numpy as np

import spikeviz as sv
from benchmarks.report import report, scratch_home

SAMPLES = 512


def reference_as_nir(network: Path, path: Path) -> sv.Model:
    """The 700-256-20 network of neworderofjamie/riscv_ise, with its own time constants of 20 and 5 ms."""
    weights = dict(np.load(network))

    def leaky(size: int) -> dict[str, np.ndarray]:
        return {
            name: np.full(size, x) for name, x in {"tau_syn": 0.005, "tau_mem": 0.02, "r": 5.0, "v_leak": 0.0}.items()
        }

    nodes = {"input": nir.Input(np.array([700])), "w_in": nir.Linear(weights["w_in"].T)}
    nodes |= {"hidden": nir.CubaLIF(**leaky(256), v_threshold=np.ones(256)), "w_out": nir.Linear(weights["w_out"].T)}
    nodes |= {"readout": nir.CubaLI(**leaky(20)), "output": nir.Output(np.array([20]))}
    edges = [*itertools.pairwise(nodes), ("hidden", "w_rec"), ("w_rec", "hidden")]
    nir.write(path, nir.NIRGraph(nodes | {"w_rec": nir.Linear(weights["w_rec"].T)}, edges, {}))
    return sv.load_model(path, dt_ms=1, duration_ms=1170, binary=True, class_names=sv.load("demo").class_names)


def in_norse(train: sv.Dataset, test: sv.Dataset, dt_ms: float, folder: Path, python: str) -> None:
    model = sv.train(train, "lif", dt_ms=dt_ms, epochs=3, progress=False).model
    model.export(graph := folder / "ours.nir", overwrite=True)
    again = sv.load_model(graph)
    np.save(rasters := folder / "rasters.npy", sv.rasterize(test, dt_ms, model.config.duration_ms))
    command = [python, Path(__file__).with_name("norse_peer.py"), graph, rasters, str(dt_ms), folder / "out.npy"]
    seconds, theirs = json.loads(subprocess.check_output(command).splitlines()[-1]), np.load(folder / "out.npy")
    kept, close, answers, skipped = [], [], [], model.record(test[0]).skipped
    for ours, back, readout in zip(model.recordings(test), again.recordings(test), theirs, strict=True):
        kept.append(np.array_equal(ours.layers[0].spikes, back.layers[0].spikes))
        close.append(np.abs(readout - ours.readout).max() < 1e-3)
        answers.append(sv.analysis.recording.softmax(readout[skipped:]).sum(axis=0).argmax() == ours.prediction)
    started = time.perf_counter()
    accuracy = again.evaluate(test).accuracy
    ratio = seconds / (time.perf_counter() - started)
    report(f"dt {dt_ms:g} ms: accuracy on {len(test)} test samples", 100 * accuracy, "%")
    report("  samples whose every spike survives a round trip", 100 * np.mean(kept), "%")
    report("  samples whose readout in Norse is within 0.001", 100 * np.mean(close), "%")
    report("  samples that Norse answers alike", 100 * np.mean(answers), "%")
    report("  Norse's time for the file, over ours with binning", ratio, "x", at_least=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("network", type=Path)
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    train, test = sv.load(arguments.data), sv.load(arguments.data, "test")
    with scratch_home() as folder:
        model, started = reference_as_nir(arguments.network, Path(folder, "theirs.nir")), time.perf_counter()
        report("shd-network.npz as NIR, on the test split", 100 * model.evaluate(test).accuracy, "%")
        report("  with compiling, in", time.perf_counter() - started, "s")
        for dt_ms in (1, 5):
            in_norse(train, test.select(limit=SAMPLES), dt_ms, Path(folder), arguments.python)


if __name__ == "__main__":
    main()
