"""Time a sweep against the same trials run one after another.

python -m benchmarks.sweeps DATA [--epochs 10] [--seeds 2]
"""

import argparse
import time
from dataclasses import replace

from distributed import Client

import spikeviz as sv
from benchmarks.report import report, scratch_home, train_file

RATES = [0.005, 0.01]


def out_of_reach(data: sv.Dataset) -> sv.Dataset:
    return replace(data, origin=replace(data.origin, address=f"{data.origin.address}.elsewhere"))


def main(data: str, epochs: int, seeds: int) -> None:
    path = train_file(data)

    def timed(work: object) -> tuple[float, object]:
        started = time.perf_counter()
        result = work(sv.load(path))
        return time.perf_counter() - started, result

    def directly(data: sv.Dataset) -> None:
        for seed in range(seeds):
            for rate in RATES:
                sv.train(data, epochs=epochs, seed=seed, learning_rate=rate, progress=False)

    def swept(data: sv.Dataset, client: Client | None = None, epochs: int = epochs) -> object:
        return sv.sweep(data, {"learning_rate": RATES}, seeds=seeds, epochs=epochs, client=client, progress=False)

    with scratch_home():
        sv.train(sv.load(path), epochs=1, progress=False), swept(sv.load(path), epochs=1)  # fill the caches
        direct = timed(directly)[0]
        report(f"{len(RATES) * seeds} trials of fast, run directly", direct, "s")
        report("  a sweep's overhead, with no set-up", 100 * (timed(swept)[0] / direct - 1), "%", at_most=15)
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
            seconds = timed(lambda data: swept(data, client))[0]
            report("  on two new worker processes", 100 * (seconds / direct - 1), "%", at_most=15)
            seconds = timed(lambda data: swept(out_of_reach(data), client))[0]
            report("  on the same workers, which are sent the spikes", 100 * (seconds / direct - 1), "%", at_most=15)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=2)
    main(**vars(parser.parse_args()))
