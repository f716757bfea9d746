"""Spikes that are already in memory."""

from collections.abc import Iterable

import numpy as np

from spikeviz.data.keep import Spikes
from spikeviz.data.naming import Classes
from spikeviz.data.options import Options
from spikeviz.data.source import Source
from spikeviz.errors import TimeUnitError


class ArraySource(Source):
    """Takes the arrays over, and checks all of them at once."""

    def __init__(
        self,
        rows: list[Spikes],
        name: str,
        options: Options,
        classes: Classes | None = None,
        speakers: np.ndarray | None = None,
        ids: np.ndarray | None = None,
    ) -> None:
        super().__init__(name, options)
        if options.time_unit is None:
            raise TimeUnitError(f"In what unit are the times of {name}?")
        self._rows, self.time_unit = rows, options.time_unit
        self.describe(len(rows), classes, speakers, ids)
        self.extent(np.arange(len(rows)))

    def fetch(self, rows: list[int]) -> Iterable[Spikes]:
        return (self._rows[row] for row in rows)
