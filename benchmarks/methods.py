"""Measure the other ways to learn: SLAYER and ODESA on N-MNIST, and delays and a GRU on SHD.

python -m benchmarks.methods SHD NMNIST [--trials 3] [--only slayer odesa delays gru]
"""

import argparse
import time
from pathlib import Path
from typing import Any

import haiku as hk
import jax
import numpy as np
import optax

import spikeviz as sv
from benchmarks.report import report, scratch_home
from benchmarks.training import train
from spikeviz.data.download import folder_of
from tests.plain_odesa import Plain, plain_loop

FEED_FORWARD = "--preset", "lif", "--neuron", "lif", "--no-recurrent", "--hidden", "128,128"


def scored(title: str, data: str, trials: int, *flags: str, **target: float) -> list[Any]:
    """Each trial is the whole command, with its own seed. The last epoch's weights are scored."""
    found, test = [train(data, "--seed", str(seed), *flags) for seed in range(trials)], sv.load(data, "test")
    runs = [sv.load_run(result["path"]) for result, _ in found]
    report(f"{title}: test accuracy", [100 * run.model.evaluate(test).accuracy for run in runs], "%", **target)
    report("  validation accuracy", [100 * run.history["val_accuracy"].iloc[-1] for run in runs], "%")
    report("  the whole command", [seconds for _, seconds in found], "s")
    return runs


def slayer(shd: str, nmnist: str, trials: int) -> None:
    scored("slayer", nmnist, trials, "--preset", "slayer", at_least=88)


def odesa(shd: str, nmnist: str, trials: int) -> None:
    runs = scored("odesa", nmnist, trials, "--preset", "odesa", at_least=80)
    report("  an epoch", [run.history["seconds"].mean() for run in runs], "s", at_most=60)
    rates = [(run.batches["events"] * run.batches["samples"]).sum() / run.batches["seconds"].sum() for run in runs]
    report("  thousand events a second, in learning", [rate / 1000 for rate in rates], "")
    model, samples = runs[0].model, list(sv.load(nmnist, limit=5))
    layers = list(map(Plain, model.network.build(model.params, model.network.thresholds(model.params))))
    started = time.perf_counter()
    for sample in samples:
        asked = np.diff(sample.times_ms // model.config.label_ms, append=np.inf) > 0
        plain_loop(layers, sample.times_ms, sample.channels, asked, model.config.per_class, sample.label)
    plain = sum(len(sample.times_ms) for sample in samples) / (time.perf_counter() - started)
    report("  against the same rules in NumPy", np.mean(rates) / plain, "x", at_least=4)


def delays(shd: str, nmnist: str, trials: int) -> None:
    scored("feed-forward LIF", shd, trials, *FEED_FORWARD)
    scored("the same with delays up to 250 ms", shd, trials, *FEED_FORWARD, "--delay-ms", "250")


def gru_128(rasters: jax.Array, n_classes: int) -> jax.Array:
    core = hk.GRU(128)
    return hk.Linear(n_classes)(hk.dynamic_unroll(core, rasters, core.initial_state(len(rasters)), time_major=False)[0])


def gru(shd: str, nmnist: str, trials: int) -> None:
    data, test = sv.load(shd), sv.load(shd, "test")
    runs = [sv.train(data, network=gru_128, seed=seed, progress=False) for seed in range(trials)]
    report(
        "a GRU of 128, with fast's settings: test accuracy",
        [100 * run.model.evaluate(test).accuracy for run in runs],
        "%",
    )
    report(
        "  an epoch, with binning and augmentation",
        ours := [run.batches["seconds"].sum() / run.config.epochs for run in runs],
        "s",
    )
    config, data = runs[0].config, runs[0].parts.train
    rasters = np.sqrt(sv.rasterize(data, config.dt_ms, config.duration_ms, config.pool), dtype=np.float32)
    network, optimizer = hk.without_apply_rng(hk.transform(lambda x: gru_128(x, 20))), optax.adam(0.01)

    @jax.jit
    def step(params: Any, state: Any, x: Any, labels: Any) -> Any:
        def loss(params: Any) -> Any:
            scores = jax.nn.softmax(network.apply(params, x)).sum(axis=1)
            return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

        changes, state = optimizer.update(jax.grad(loss)(params), state)
        return optax.apply_updates(params, changes), state

    params = network.init(jax.random.key(0), rasters[:32])
    carried = step(params, optimizer.init(params), rasters[:32], data.labels[:32])
    started = time.perf_counter()
    for first in range(0, len(data) - 31, 32):
        carried = step(*carried, rasters[first : first + 32], data.labels[first : first + 32])
    jax.block_until_ready(carried)
    report(
        "  against a plain Haiku loop on ready rasters",
        (time.perf_counter() - started) / np.mean(ours),
        "x",
        at_least=4,
    )


def _on_disk(data: str) -> str:
    """The folder of both splits, which is found or downloaded before SPIKEVIZ_HOME moves."""
    origin = sv.load(data).sibling("test").origin
    return data if Path(data).exists() else str(folder_of(origin.name))


def main() -> None:
    parts = {part.__name__: part for part in (slayer, odesa, delays, gru)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shd")
    parser.add_argument("nmnist")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    shd, nmnist = (_on_disk(name) for name in (arguments.shd, arguments.nmnist))
    with scratch_home():
        for name in arguments.only:
            parts[name](shd, nmnist, arguments.trials)


if __name__ == "__main__":
    main()
