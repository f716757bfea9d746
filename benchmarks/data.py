"""Time reading and binning (10 ms, 5 channels to one) beside tonic and plain h5py, and `spikeviz info`.

python -m benchmarks.data DATA
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import h5py
import numpy as np

import spikeviz as sv
from benchmarks.report import peak_gb, report, run_python, train_file

STEPS, INPUTS = 100, 140


def with_spikeviz(path: str) -> np.ndarray:
    return sv.rasterize(sv.load(path), dt_ms=10, duration_ms=1000, pool=5)


def with_h5py(path: str) -> np.ndarray:
    with h5py.File(path) as file:
        times, units = file["spikes/times"][:], file["spikes/units"][:]
    rasters = np.zeros((len(times), STEPS * INPUTS), np.uint8)
    for raster, seconds, channels in zip(rasters, times, units, strict=True):
        cells = (seconds.astype(float) * 100).astype(int) * INPUTS + channels // 5
        raster[:] = np.bincount(cells, minlength=len(raster))[: len(raster)]
    return rasters


def with_tonic(path: str) -> np.ndarray:
    import tonic

    class OnDisk(tonic.datasets.SHD):
        def _check_exists(self) -> bool:
            self.location_on_system, self.data_filename = str(Path(path).parent), Path(path).name
            return True  # so that it never downloads

    steps = [
        tonic.transforms.Downsample(spatial_factor=0.2),
        tonic.transforms.ToFrame((INPUTS, 1, 1), time_window=10_000, start_time=0, end_time=1_000_000),
    ]
    data = OnDisk(str(Path(path).parent), transform=tonic.transforms.Compose(steps))
    rasters = np.zeros((len(data), STEPS, INPUTS), np.uint8)
    for i, raster in enumerate(rasters):
        frames = data[i][0][:STEPS, 0]
        raster[: len(frames)] = frames
    return rasters


def measure(reader: str, path: str, repeats: int) -> None:
    if reader == "tonic":
        import tonic  # noqa: F401  (its import is not counted; ours is)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        rasters = globals()[f"with_{reader}"](path)
        seconds.append(time.perf_counter() - started)
        spikes = int(rasters.sum())
        del rasters
    print(json.dumps({"seconds": seconds, "spikes": spikes, "peak_gb": peak_gb()}))


def main(data: str) -> None:
    path = train_file(data)

    def timed(reader: str, repeats: int) -> dict:
        return run_python("-c", f"from benchmarks.data import measure; measure({reader!r}, {path!r}, {repeats})")[0]

    timed("spikeviz", 1)  # fills the system's file cache, for the peers too
    ours, plain, tonic = timed("spikeviz", 4), timed("h5py", 4), timed("tonic", 1)
    print(f"Spikes binned: spikeviz {ours['spikes']:,}, h5py {plain['spikes']:,}, tonic {tonic['spikes']:,}")
    first, again = ours["seconds"][0], statistics.median(ours["seconds"][1:])
    report("Load and bin, first in a process, with imports", first, "s")
    report("Load and bin, again from the file", again, "s")
    report("tonic's time over our first", tonic["seconds"][0] / first, "×", at_least=10)
    report("Plain h5py and NumPy's time over our first", plain["seconds"][0] / first, "×")
    report("Plain h5py and NumPy's time over ours, again", statistics.median(plain["seconds"][1:]) / again, "×")
    report("Peak memory", ours["peak_gb"], "GB", at_most=1.5)
    info = statistics.median(run_python("-m", "spikeviz", "info", path, "--json")[1] for _ in range(5))
    report("spikeviz info", info, "s", at_most=1.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    main(parser.parse_args().data)
