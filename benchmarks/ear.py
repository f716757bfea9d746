"""Time the ear, score a network that others trained on the official SHD, and compare spike counts with lauscher's.

python -m benchmarks.ear AUDIO NETWORK.npz [--clips N]        (lauscher takes minutes for each clip)

AUDIO has a folder for each of SHD's words, of recordings at 48 kHz.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import soundfile

import spikeviz as sv
from benchmarks.report import report, run_python, scratch_home


def reference_accuracy(data: sv.Dataset, network: Path) -> float:
    """The 700-256-20 network of neworderofjamie/riscv_ise, in steps of 1 ms."""
    weights, rasters = dict(np.load(network)), sv.rasterize(data, dt_ms=1, duration_ms=1170, binary=True)
    a, b = np.exp(-1 / 20), np.exp(-1 / 5)
    gain = 5 * (1 - b) * (1 - a)
    (current, potential, spikes), (drive, readout, total) = np.zeros((3, len(data), 256)), np.zeros((3, len(data), 20))
    for inputs in rasters.swapaxes(0, 1):
        current, drive = (
            current + inputs @ weights["w_in"] + spikes @ weights["w_rec"],
            drive + spikes @ weights["w_out"],
        )
        potential, readout = a * potential + gain * current, a * readout + gain * drive
        spikes = potential >= 1
        current, drive, potential, total = b * current, b * drive, potential * ~spikes, total + readout
    answers = np.array(sv.load("demo").class_names)[total.argmax(axis=1)]
    return float(np.mean(answers == np.array(data.class_names)[data.labels]))


def with_lauscher(path: Path) -> np.ndarray:
    """Each spike's channel, with the fades that SHD has."""
    from lauscher import transformations as steps
    from lauscher.audiowaves import FileMonoAudioWave
    from lauscher.helpers import CommandLineArguments

    CommandLineArguments().num_concurrent_jobs = os.cpu_count()
    signal = FileMonoAudioWave(str(path)).transform(steps.RmsNormalizer(0.3)).transform(steps.HanningWindow(0.03, 0.03))
    for step in (steps.BasilarMembrane(channels=700), steps.HairCell(), steps.BushyCell()):
        signal = signal.transform(step)
    return signal.spike_labels


def main(audio: Path, network: Path, clips: int) -> None:
    files = [audio / name for name in sv.load(audio).ids]
    with scratch_home() as scratch:
        run_python("-m", "spikeviz", "encode", str(files[0]), "--out", f"{scratch}/warm.h5", "--json")
        _, seconds = run_python("-m", "spikeviz", "encode", str(audio), "--out", f"{scratch}/all.h5", "--json")
        heard = sum(soundfile.info(file).duration for file in files)
        report(f"spikeviz encode on {len(files)} files: sound over time taken", heard / seconds, "×", at_least=5)
        data = sv.load(f"{scratch}/all.h5")
        report("The network trained on the official SHD", 100 * reference_accuracy(data, network), "%", at_least=80)

        speech = np.concatenate([soundfile.read(file)[0] for file in files])
        for length in (30, 300):
            soundfile.write(clip := f"{scratch}/{length}.wav", np.resize(speech, length * 48_000), 48_000)
            code = f"n = len(sv.encode({clip!r})[0].channels); print([n, peak_gb()])"
            (count, peak), seconds = run_python("-c", f"from benchmarks.report import sv, peak_gb; {code}")
            report(f"One clip of {length} s: sound over time taken", length / seconds, "×", at_least=5)
            report(f"Its peak memory, with its {count:,} spikes", peak, "GB")

        for row in np.random.default_rng(0).choice(len(files), clips, replace=False):
            started = time.perf_counter()
            theirs, middle = with_lauscher(files[row]), time.perf_counter()
            ours, ended = sv.encode(files[row])[0].channels, time.perf_counter()
            print(f"{data.ids[row]}: {len(ours):,} spikes, and {len(theirs):,} from lauscher")
            report("The difference in their number", 100 * abs(len(ours) / len(theirs) - 1), "%", at_most=5)
            profiles = (np.bincount(np.int64(channels) // 10, minlength=70) for channels in (ours, theirs))
            report("The correlation of counts in bands of 10 channels", 100 * np.corrcoef(*profiles)[0, 1], "%")
            report("lauscher's time over ours", (middle - started) / (ended - middle), "×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("audio", type=Path)
    parser.add_argument("network", type=Path)
    parser.add_argument("--clips", type=int, default=4)
    main(**vars(parser.parse_args()))
