"""Small files of each format."""

import zipfile

import h5py
import numpy as np
import soundfile

NAMES = ["zero", "one", "seven", "<img src=x onerror=alert(1)> {x} $$y$$"]
CHANNELS = 40


def write_h5(path, times, units, labels=None, *, speakers=None, names=None, time_type="f2", unit_type="u2"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for key, rows, kind in (("spikes/times", times, time_type), ("spikes/units", units, unit_type)):
            column = file.create_dataset(key, (len(rows),), dtype=h5py.vlen_dtype(kind))
            cells = np.empty(len(rows), object)
            for i, row in enumerate(rows):
                cells[i] = np.asarray(row, kind)
            column.write_direct(cells.astype(column.dtype))
        file["labels"] = np.asarray([0] * len(times) if labels is None else labels, "u2")
        if speakers is not None:
            file["extra/speaker"] = np.asarray(speakers, "u2")
        if names is not None:
            file["extra/keys"] = np.array([name.encode() for name in names])
    return path


def write_toy(path, count=240, *, seed=0, order=(0, 1, 2, 3), named=True, speakers=True):
    """Class k is a burst on its own ten channels, in noise. `order` lists the classes as the file numbers them."""
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % 4
    times = [np.sort(rng.uniform(0, 0.29, 300)) for _ in classes]
    units = [
        np.where(rng.random(300) < 0.6, 10 * k + rng.integers(10, size=300), rng.integers(40, size=300))
        for k in classes
    ]
    keep = [i for i, k in enumerate(classes) if k in order]
    return write_h5(
        path,
        [times[i] for i in keep],
        [units[i] for i in keep],
        [order.index(classes[i]) for i in keep],
        speakers=[i // 4 % 6 for i in keep] if speakers else None,
        names=[NAMES[k] for k in order] if named else None,
    )


def write_events(path, events):
    """Rows of (x, y, polarity, microseconds), in N-MNIST's five bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(((x << 32) + (y << 24) + (p << 23) + t).to_bytes(5, "big") for x, y, p, t in events))
    return path


def write_camera(folder, count=6, splits=("Train", "Test")):
    """Digit d is a vertical bar at x = 5 + 10 d."""
    rng = np.random.default_rng(0)
    for split in splits:
        for digit, i in np.ndindex(3, count):
            columns = rng.integers([4 + 10 * digit, 0, 0, 0], [7 + 10 * digit, 34, 2, 100_000], (300, 4))
            write_events(folder / split / str(digit) / f"{i:05d}.bin", columns[columns[:, 3].argsort()].tolist())
    return folder


def vowel(hz=500, rate=48_000, seconds=0.3):
    time = np.arange(round(seconds * rate)) / rate
    return 0.3 * np.sin(2 * np.pi * hz * time) + 0.1 * np.sin(2 * np.pi * 2 * hz * time)


def write_sound(path, wave, rate=48_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate, **options)
    return path


def write_zip(path, folder, prefix=""):
    """As macOS would."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, f"{prefix}{file.relative_to(folder)}")
            archive.writestr(f"__MACOSX/{prefix}{file.relative_to(folder).parent}/._{file.name}", "junk")
    return path


def spikes(data):
    return [(sample.times_ms.tolist(), sample.channels.tolist()) for sample in data]


def write_awkward(path):
    """Unsorted with simultaneous spikes, minutes long, and with a name that is not UTF-8."""
    times, units = [[70, 1, 1, 1], [2, 80, 2]] * 4, [[0, 3, 2, 1], [2, 1, 0]] * 4
    with h5py.File(write_h5(path, times, units, [0, 1] * 4), "a") as file:
        file["extra/keys"] = np.array([b"f\xfcnf", b"eins"])
    return path
