"""Build a file of SSC's size from SHD, and one a quarter as large. Time opening, browsing and training on both.

python -m benchmarks.large DATA FOLDER        (FOLDER gets 3 GB, which is used again if it is there)
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

import spikeviz as sv
from benchmarks.browser import chromium, go_to, new_page, press, server, wait_for_points
from benchmarks.report import peak_gb, peak_gb_of, report, run_python, scratch_home, train_file

SAMPLES, CLASSES, SPEAKERS = 75_466, 35, 2000


def build(source: str, path: Path, count: int) -> str:
    """Words are used again and again. Fifteen of them also stand for a second class, with their channels reversed."""
    if not path.exists():
        with h5py.File(source) as shd, h5py.File(partial := path.with_suffix(".partial"), "w") as file:
            times, units, words = shd["spikes/times"][:], shd["spikes/units"][:], shd["labels"][:]
            rng, sizes = np.random.default_rng(0), np.array([len(row) for row in times])
            rows = rng.choice(len(words), count, p=sizes**0.8 / (sizes**0.8).sum())  # SSC's samples are a little larger
            flipped = (rng.random(count) < 0.5) & (words[rows] < CLASSES - 20)
            columns = [
                file.create_dataset(f"spikes/{k}", (count,), shd[f"spikes/{k}"].dtype) for k in ("times", "units")
            ]
            for i, (row, flip) in enumerate(zip(rows, flipped, strict=True)):
                columns[0][i], columns[1][i] = times[row], 699 - units[row] if flip else units[row]
            file["labels"] = (words[rows] + 20 * flipped).astype("u2")
            file["extra/keys"] = np.array([f"word {i}" for i in range(CLASSES)], "S")
            file["extra/speaker"] = rng.integers(SPEAKERS, size=count).astype("u2")
        partial.rename(path)
    return str(path)


def first_raster(path: str) -> None:
    import holoviews as hv

    hv.render(sv.plots.raster(sv.load(path)[0]), backend="bokeh")
    print(json.dumps({}))


def train(path: str) -> None:
    run = sv.train(sv.load(path), epochs=1, progress=False)
    print(json.dumps({"peak_gb": peak_gb(), "accuracy": run.history["val_accuracy"].iloc[-1]}))


def plain_raster(path: str) -> None:
    import holoviews as hv

    with h5py.File(path) as file:
        hv.render(hv.Points((file["spikes/times"][0].astype(float), file["spikes/units"][0])), backend="bokeh")
    print(json.dumps({}))


def in_the_app(path: str, name: str) -> None:
    command, started = [sys.executable, "-m", "spikeviz", "explore", "--no-browser"], []
    with chromium() as browser, server(command, stdout=subprocess.DEVNULL, started=started.append) as address:
        (page := new_page(browser)).goto(address)
        wait_for_points(page, "one dot for each")
        page.get_by_placeholder("path").fill(path)
        began = time.perf_counter()
        page.keyboard.press("Enter")
        wait_for_points(page, "“word 0”: one dot")
        report(f"{name}: path entered in the app to the first raster", time.perf_counter() - began, "s", at_most=3)
        press(page, "Summary")
        page.get_by_text("are empty").wait_for(timeout=600_000)
        press(page, "Class averages")
        page.wait_for_function("figure('on average')", timeout=600_000)
        go_to(page, "Train")
        page.get_by_label("Epochs").fill("1")
        page.keyboard.press("Enter")
        page.get_by_text("epochs = 1").wait_for()
        press(page, "Train")
        page.get_by_text("Done:").wait_for(timeout=900_000)
        go_to(page, "Inspect")
        wait_for_points(page, "Integral:")
        report(f"{name}: the server's peak memory, through every view", peak_gb_of(started[0].pid), "GB", at_most=3)


def main(data: str, folder: Path) -> None:
    source, figures = train_file(data), []
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_home():
        for name, count in (("Quarter", SAMPLES // 4), ("Full", SAMPLES)):
            path = build(source, folder / f"{name.lower()}_train.h5", count)

            def call(function: str, path: str = path) -> tuple[dict, float]:
                return run_python("-c", f"from benchmarks.large import *; {function}({path!r})")

            summary, info_s = run_python("-m", "spikeviz", "info", path, "--json")
            print(f"{name}: {summary['samples']:,} samples, {summary['spikes']:,} spikes, {summary['classes']} classes")
            ours, plain = (min(call(function)[1] for _ in range(3)) for function in ("first_raster", "plain_raster"))
            report(f"{name}: Python's start to the first raster", ours, "s", at_most=3)
            report(f"{name}: the same with h5py and HoloViews alone", plain, "s")
            report(f"{name}: spikeviz info", info_s, "s")
            trained, train_s = call("train")
            report(f"{name}: one epoch of fast, from Python's start", train_s, "s")
            report(f"{name}: its peak memory", trained["peak_gb"], "GB", at_most=3)
            figures.append([info_s, train_s, trained["peak_gb"]])
        for what, growth in zip(
            ("info's time", "training's time", "its memory"), np.divide(*figures[::-1]), strict=True
        ):
            report(f"Four times the data multiplies {what} by", growth, "×", at_most=4)
        in_the_app(path, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
