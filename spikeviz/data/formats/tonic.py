"""A dataset of the tonic library, which is never imported here."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from spikeviz.data.keep import Spikes
from spikeviz.data.naming import Classes, classes_of, numbers_or_names, tidy
from spikeviz.data.options import Options
from spikeviz.data.sensor import channels_of
from spikeviz.data.source import Source


def is_tonic(data: Any) -> bool:
    """tonic's caches and PyTorch's subsets hold the real one as `dataset`."""
    return hasattr(_inner(data), "sensor_size") and hasattr(data, "__getitem__")


def split_of(data: Any) -> str | None:
    split, train = (getattr(_inner(data), name, None) for name in ("split", "train"))
    name = str(getattr(_inner(data), "data_filename", ""))
    by_name = next((split for split in ("train", "valid", "test") if f"_{split}." in name), None)
    return split or by_name or {True: "train", False: "test", None: None}.get(train)


class TonicSource(Source):
    """Asks for each sample once, so a random transform is drawn once. tonic's times are always microseconds."""

    decodes, glimpse_rows = True, 512

    def __init__(self, data: Any, options: Options) -> None:
        inner = _inner(data)
        size = options.sensor_shape or inner.sensor_size
        if size is None:
            raise Source(type(inner).__name__, options).error("its samples differ in size, so give a sensor_shape")
        self._data = data
        self._size: tuple[int, ...] = tuple(map(int, size))
        geometry: Any = {"sensor_shape": self._size} if self._size[1] > 1 else {}
        super().__init__(type(inner).__name__, replace(options, **geometry))
        self.time_unit, self.declared_channels = options.time_unit or "us", options.n_channels or math.prod(self._size)
        self._targets: dict[int, Any] = {}
        targets: Any = getattr(data, "targets", ())
        changed = any(getattr(one, name, None) for one in (data, inner) for name in ("target_transform", "transforms"))
        if changed or len(targets) != len(data):
            self.describe(len(data), None)
            extent = self.extent(np.arange(len(data)))  # the labels come only with the events
            targets = [self._targets[row] for row in range(len(extent.counts))]
        if np.ndim(targets[0]):
            raise self.error("each target must be one class, and these are arrays")
        labels, names = classes_of(targets)
        known = () if changed else tuple(map(tidy, getattr(inner, "classes", ())))
        speakers = getattr(data, "speaker", None)
        classes = Classes(labels, names or known or None)
        self.describe(len(data), classes, None if speakers is None else numbers_or_names(speakers))

    def fetch(self, rows: list[int]) -> Iterable[Spikes]:
        for row in rows:
            events, self._targets[row] = self._data[row]
            fields = getattr(getattr(events, "dtype", None), "names", None) or ()
            if "t" not in fields or "x" not in fields:
                raise self.error("its samples are not events with t and x. Leave out transforms such as ToFrame")
            x, y, p = (events[key].astype(int) if key in fields else np.zeros(len(events), int) for key in "xyp")
            if ((x < 0) | (x >= self._size[0]) | (y < 0) | (y >= self._size[1])).any():
                raise self.error(f"sample {row} has an event outside its sensor_size of {self._size}")
            yield events["t"].copy(), channels_of(x, y, p, self._size).astype(np.int32)


def _inner(data: Any) -> Any:
    return data if hasattr(data, "sensor_size") or not hasattr(data, "dataset") else _inner(data.dataset)
