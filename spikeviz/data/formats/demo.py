"""The packing of the demo, which must be small enough to ship in the wheel.

Times lie on a grid of 1 ms, which is the ear's refractory time, so no two spikes share a cell. A sample is the gaps
between the filled cells of its (channel, time) raster. A gap of `SKIP` moves on without a spike.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spikeviz.data import ear
from spikeviz.data.keep import Spikes
from spikeviz.data.naming import Classes
from spikeviz.data.options import Options
from spikeviz.data.sample import Sample
from spikeviz.data.source import Source

FOLDER = Path(__file__).parents[2] / "bundled"
FILES = {split: FOLDER / f"demo_{split}.npz" for split in ("train", "test")}
SKIP = 255


class DemoSource(Source):
    time_unit, synthetic = "ms", True

    def __init__(self, path: Path, name: str, options: Options) -> None:
        super().__init__(name, options)
        self.declared_channels = options.n_channels or ear.CHANNELS
        with np.load(path) as stored:
            self._gaps, self._steps = np.split(stored["gaps"], stored["ends"][:-1]), stored["steps"].tolist()
            classes = Classes(stored["labels"], tuple(stored["names"].tolist()))
            self.describe(len(self._gaps), classes, stored["speakers"])

    def fetch(self, rows: list[int]) -> Iterable[Spikes]:
        for row in rows:
            gaps = self._gaps[row]
            channels, times = np.divmod(np.cumsum(gaps, dtype=np.uint32)[gaps != SKIP], self._steps[row])
            order = np.argsort(times := times.astype(np.uint16), kind="stable")
            yield times[order], channels.astype(np.uint16)[order]


def pack(sample: Sample) -> tuple[np.ndarray, int]:
    """A sample's gaps, and its number of steps."""
    steps = int(sample.duration_ms) + 1
    cells = np.sort(sample.channels * steps + sample.times_ms.astype(int))
    skips, last = np.divmod(np.diff(cells, prepend=0), SKIP)
    gaps = np.full(len(cells) + skips.sum(), SKIP, np.uint8)
    gaps[np.cumsum(skips + 1) - 1] = last
    return gaps, steps
