"""Small files in the SHD layout."""

import h5py
import numpy as np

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
