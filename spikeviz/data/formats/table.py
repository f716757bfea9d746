"""A table with a row for each spike."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from spikeviz.data.formats.arrays import ArraySource
from spikeviz.data.formats.columns import is_header, recognise
from spikeviz.data.naming import classes_of, in_order, numbers_or_names
from spikeviz.data.options import MAX_CHANNELS, Options
from spikeviz.data.sensor import channels_of
from spikeviz.errors import DataError, TimeUnitError

MAX_NAME = 255


class Table:
    """Finds the columns and checks them. Messages name a row by `row_word` and its index."""

    def __init__(self, frame: pd.DataFrame, name: str, row_word: str = "row") -> None:
        self.name, self.row_word = name, row_word
        if not is_header(frame.columns):
            self.fail(f"it needs a time and a channel column (or x and y), and has {list(map(str, frame))[:12]}")
        found = recognise(frame.columns)
        if "channel" not in found and "y" not in found:
            found["channel"] = found["x"]
        for role, columns in found.items():
            if len(columns) > 1:
                self.fail(f"both {columns[0].name!r} and {columns[1].name!r} could be the {role}. Keep one")
        self.time_unit = found["time"][0].time_unit
        self.columns = {role: frame.iloc[:, columns[0].position] for role, columns in found.items()}
        if self.columns["time"].dtype.kind == "m":
            self.columns["time"], self.time_unit = self.columns["time"] / pd.Timedelta(1, "ns"), "ns"

    def source(self, options: Options) -> ArraySource:
        columns = self.columns
        if self.time_unit and options.time_unit not in (None, self.time_unit):
            self.fail(f"its header says that times are in {self.time_unit}, not {options.time_unit}")
        if not len(columns["time"]):
            self.fail("it holds no spikes")
        which, ids = self._samples()
        labels, speakers = (self._for_each_sample(role, which, ids) for role in ("label", "speaker"))
        # A row with a sample and nothing else is how a table holds an empty sample.
        spiking = (columns["time"].notna() | columns["channel" if "channel" in columns else "x"].notna()).to_numpy()
        times = self._numbers("time", spiking, whole=False)
        if "channel" in columns:
            channels = self._numbers("channel", spiking)
        else:
            channels, options = self._pixels(spiking, options)
        if not (unit := self.time_unit or options.time_unit):
            span = f"they run to {times.max(initial=0):,.6g}, and no header such as time_ms says"
            raise TimeUnitError(f"In what unit are the times of {self.name}? {span.capitalize()}.")
        order = np.argsort(which[spiking], kind="stable")
        ends = np.cumsum(np.bincount(which[spiking], minlength=which.max() + 1))[:-1]
        rows = list(zip(np.split(times[order], ends), np.split(channels[order], ends), strict=True))
        classes = None if labels is None else classes_of(labels)
        speakers = None if speakers is None else numbers_or_names(speakers)
        return ArraySource(rows, self.name, replace(options, time_unit=unit), classes, speakers, ids)

    def fail(self, cause: str) -> NoReturn:
        raise DataError(f"Cannot read {self.name}: {cause}.")

    def refuse(self, role: str, wrong: np.ndarray, cause: str) -> None:
        """Fail on the first row that is `wrong`, if there is one."""
        if wrong.any():
            column, row = self.columns[role], int(wrong.argmax())
            value = "blank or NaN" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row])[:40])
            self.fail(f"the {role} in {self.row_word} {column.index[row]} is {value}; {cause}")

    def _numbers(self, role: str, rows: np.ndarray, *, whole: bool = True) -> np.ndarray:
        column = self.columns[role]
        if column.dtype.kind not in "biuf" or not isinstance(column.dtype, np.dtype):
            column = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
        values = column.to_numpy()
        if role == "polarity":
            self.refuse(role, rows & ~np.isin(values, (-1, 0, 1)), "it must be 1 for ON, and 0 or -1 for OFF")
        elif whole:
            fits = (values >= 0) & (values < np.float64(MAX_CHANNELS)) & (values == values.round())
            self.refuse(role, rows & ~fits, f"it must be a whole number from 0 to {MAX_CHANNELS - 1:,}")
        else:
            self.refuse(role, rows & ~(np.isfinite(values) & (values >= 0)), "it must be a number, and not negative")
        return values[rows].astype(np.int32) if whole else values[rows]

    def _pixels(self, rows: np.ndarray, options: Options) -> tuple[np.ndarray, Options]:
        x, y = self._numbers("x", rows), self._numbers("y", rows)
        polar = "polarity" in self.columns
        polarity = self._numbers("polarity", rows) if polar else np.zeros_like(x)
        shape = options.sensor_shape or (int(x.max(initial=0)) + 1, int(y.max(initial=0)) + 1, 1 + polar)
        if x.max(initial=0) >= shape[0] or y.max(initial=0) >= shape[1] or shape[0] * shape[1] > MAX_CHANNELS / 2:
            self.fail(f"its pixels must fit a sensor of {shape[0]} × {shape[1]}, with {MAX_CHANNELS // 2:,} at most")
        return channels_of(x, y, polarity, shape), replace(options, sensor_shape=shape)

    def _samples(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's sample, and the samples' ids, in their natural order."""
        if "sample" not in self.columns:
            return np.zeros(len(self.columns["time"]), int), None
        codes, values = self._coded("sample")
        self.refuse("sample", codes < 0, "every spike needs one")
        ids = np.unique(values) if values.dtype.kind == "i" else np.array(in_order(set(values.tolist())))
        return pd.Index(ids).get_indexer(values)[codes], ids.astype(str)

    def _for_each_sample(self, role: str, which: np.ndarray, ids: np.ndarray | None) -> np.ndarray | None:
        """A sample's label or speaker may stand in any of its rows."""
        if role not in self.columns or self.columns[role].isna().all():
            return None
        codes, values = self._coded(role)
        codes = np.where(codes < 0, -1, np.unique(values, return_inverse=True)[1][codes])
        first, given = np.full(which.max() + 1, -1), np.flatnonzero(codes >= 0)[::-1]
        first[which[given]] = codes[given]
        self.refuse(role, first[which] < 0, "give one to every sample, or to none")
        why = "with no sample column, the table is one sample" if ids is None else "its sample has another"
        self.refuse(role, (codes >= 0) & (codes != first[which]), f"{why}, and a sample can have only one")
        return np.unique(values)[first]

    def _coded(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        codes, values = pd.factorize(self.columns[role])
        if values.dtype.kind == "O" and (long := [i for i, value in enumerate(values) if len(str(value)) > MAX_NAME]):
            self.refuse(role, codes == long[0], f"a name can have at most {MAX_NAME} letters")
        return codes, numbers_or_names(np.asarray(values))
