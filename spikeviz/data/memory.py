"""From Python objects to a source: arrays, rasters, samples, tables and tonic's datasets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from spikeviz.data.formats.arrays import ArraySource
from spikeviz.data.formats.columns import recognise
from spikeviz.data.formats.tonic import TonicSource, is_tonic
from spikeviz.data.keep import Spikes
from spikeviz.data.naming import UNLABELLED, Classes, classes_named, classes_of, numbers_or_names, tidy, whole_numbers
from spikeviz.data.options import Options
from spikeviz.data.sample import Sample
from spikeviz.data.source import Source
from spikeviz.errors import DataError, SettingsError

NAME = "arrays"
MAX_RASTER_SPIKES = 200_000_000


def source_of(data: Any, options: Options, dt_ms: float | None) -> Source:
    if is_tonic(data):
        return TonicSource(data, options)
    if dt_ms is not None:
        return _from_rasters(np.asarray(data), dt_ms, options)
    if isinstance(data, Sample) or (isinstance(data, list | tuple) and data and isinstance(data[0], Sample)):
        return _from_samples([data] if isinstance(data, Sample) else data, options)
    if isinstance(data, list) and data and all(isinstance(pair, tuple) and len(pair) == 2 for pair in data):
        data = tuple(zip(*data, strict=True))
    if isinstance(data, tuple) and len(data) == 2:
        return _from_rows(*data, options)
    if isinstance(data, Mapping) and any(map(_is_nested, data.values())):
        return _from_mapping(data, options)
    return _from_table(data, options)


def relabel(source: Source, labels: Any, class_names: Any, speakers: Any) -> None:
    """Put the user's own labels, names and speakers, where given, in place of the source's."""
    classes = None
    if labels is not None:
        classes = classes_of(_column(labels, "labels"))
    elif source.class_names:
        classes = Classes(source.labels, source.class_names if source.named else None)
    if class_names is not None:
        if classes is None:
            raise SettingsError("class_names name the labels, and there are none. Pass labels as well.")
        names = tuple(map(tidy, _column(class_names, "class_names")))
        if strangers := [name for name in classes.names or () if name not in names]:
            raise source.error(f"the label {strangers[0]!r} has no class among class_names")
        numbers = np.array([names.index(name) for name in classes.names])[classes.labels] if classes.names else None
        classes = Classes(classes.labels if numbers is None else numbers, names)
    speakers = source.speakers if speakers is None else numbers_or_names(_column(speakers, "speakers"))
    source.describe(len(source.labels), classes, speakers, source.ids)


def _column(values: Any, name: str) -> np.ndarray:
    values = np.atleast_1d(values)
    if values.ndim > 1 or any(value is None or value != value for value in values.tolist()):
        raise SettingsError(f"{name} must be a flat list, with no None or NaN.")
    return values


def _is_nested(values: Any) -> bool:
    return np.iterable(values) and not isinstance(values, str) and bool(np.ndim(next(iter(values), 0)))


def _from_rows(times: Any, channels: Any, options: Options) -> Source:
    """One sample's two arrays, or two lists of them."""
    if not _is_nested(times):
        times, channels = [times], [channels]
    if len(times) != len(channels):
        raise DataError(f"Cannot read the {NAME}: {len(times)} samples have times, and {len(channels)} have channels.")
    return ArraySource([_row(i, *row) for i, row in enumerate(zip(times, channels, strict=True))], NAME, options)


def _row(index: int, times: Any, channels: Any) -> Spikes:
    times, channels = np.array(times), whole_numbers(channels)
    if times.dtype.kind not in "fiu" or times.itemsize > 8 or channels is None or (times.ndim, channels.ndim) != (1, 1):
        raise DataError(f"Cannot read the {NAME}: sample {index} needs a row of times, and one of whole channels.")
    return times, channels


def _from_mapping(data: Mapping[Any, Any], options: Options) -> Source:
    """Columns with an entry for each sample, and not for each spike."""
    found = {role: columns[0] for role, columns in recognise(data).items()}
    values = {role: list(data.values())[column.position] for role, column in found.items()}
    if "time" not in found or "channel" not in found:
        raise DataError(f"Cannot read the {NAME}: they need times and channels, and have {list(data)}.")
    if (unit := found["time"].time_unit) and options.time_unit not in (None, unit):
        raise SettingsError(f"{found['time'].name!r} says that times are in {unit}, not {options.time_unit}.")
    source = _from_rows(values["time"], values["channel"], replace(options, time_unit=unit or options.time_unit))
    relabel(source, values.get("label"), None, values.get("speaker"))
    return source


def _from_rasters(counts: np.ndarray, dt_ms: float, options: Options) -> Source:
    """Each spike is put at the start of its bin."""
    if not (isinstance(dt_ms, Real) and 0 < dt_ms < math.inf):
        raise SettingsError(f"dt_ms={dt_ms!r} must be a positive number of milliseconds.")
    if counts.ndim not in (2, 3) or counts.dtype.kind not in "biuf" or not counts.size:
        raise DataError(f"With dt_ms, data is counts of shape (sample, time, channel), not {counts.shape}.")
    if counts.sum(dtype=float) > MAX_RASTER_SPIKES:
        raise DataError(f"These rasters hold more than the limit of {MAX_RASTER_SPIKES:,} spikes.")
    rows = []
    for raster in counts.reshape(-1, *counts.shape[-2:]):
        steps, channels = np.nonzero(raster)
        if (repeats := whole_numbers(raster[steps, channels])) is None or (repeats < 0).any():
            raise DataError("Rasters must hold counts of spikes: whole numbers that are not negative.")
        rows.append((steps.repeat(repeats) * float(dt_ms), channels.astype(np.int32).repeat(repeats)))
    return ArraySource(rows, NAME, replace(options, time_unit="ms", n_channels=options.n_channels or counts.shape[-1]))


def _from_samples(samples: Sequence[Sample], options: Options) -> Source:
    first = samples[0]
    kinds = {(s.n_channels, s.sensor_shape, s.named, s.label == UNLABELLED) for s in samples if isinstance(s, Sample)}
    if len(kinds) > 1 or not all(isinstance(sample, Sample) for sample in samples):
        raise DataError("Samples can be joined only if their channels are the same, and they are labelled alike.")
    classes = None if first.label == UNLABELLED else Classes(np.array([sample.label for sample in samples]), None)
    if classes and first.named:
        names = dict(sorted({(sample.label, sample.class_name) for sample in samples}))
        agree = list(names) == list(range(len(set(names.values())))) and all(
            names[sample.label] == sample.class_name for sample in samples
        )
        classes = (
            classes._replace(names=(*names.values(),)) if agree else classes_named([s.class_name for s in samples])
        )
    speakers: list[Any] = [sample.speaker for sample in samples]
    geometry: Any = {"n_channels": options.n_channels or first.n_channels, "sensor_shape": first.sensor_shape}
    source = ArraySource(
        [(sample.times_ms.copy(), sample.channels.copy()) for sample in samples],
        "samples",
        replace(options, time_unit="ms", **geometry),
        classes,
        None if None in speakers else numbers_or_names(speakers),
    )
    source.synthetic = any(sample.synthetic for sample in samples)
    return source


def _from_table(data: Any, options: Options) -> Source:
    import pandas as pd

    from spikeviz.data.formats.table import Table

    if isinstance(data, np.ndarray) and not data.dtype.names:
        if data.shape[1:] != (2,):
            raise DataError(
                f"An array of shape {data.shape} is not rows of time and channel. If it is rasters, give their dt_ms."
            )
        data = {"time": data[:, 0], "channel": data[:, 1]}
    if not isinstance(data, pd.DataFrame | np.ndarray | Mapping):
        raise SettingsError(
            "data must be a dataset's name, a file, a folder, a tuple (times, channels), a table "
            f"or a tonic dataset, not {type(data).__name__}."
        )
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise DataError(f"Cannot read the table: its columns differ in length ({error}).") from error
    named_levels = [level for level in frame.index.names if level is not None and level not in frame]
    return Table(frame.reset_index(named_levels) if named_levels else frame, "the table").source(options)
