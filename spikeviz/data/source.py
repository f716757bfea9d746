"""What a file format must provide to back a dataset."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np


class Extent(NamedTuple):
    """For each sample: its number of spikes, the time of its last one, and its highest channel."""

    counts: np.ndarray
    durations_ms: np.ndarray
    top_channels: np.ndarray


class Source(Protocol):
    """Reads samples on demand. A source can be pickled, and read from several threads."""

    labels: np.ndarray
    speakers: np.ndarray | None
    class_names: tuple[str, ...] | None
    sensor_shape: tuple[int, ...] | None

    @property
    def n_channels(self) -> int: ...

    @property
    def extent(self) -> Extent: ...

    def read(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each row's times in ms (float64, ascending) and channels (int32)."""
        ...
