"""A spoken word, from its waveform to a network's answer, on one time axis."""

from typing import Any

import holoviews as hv
import numpy as np

from spikeviz.analysis import Recording
from spikeviz.plots.spikes import dots
from spikeviz.plots.style import ACCENT, TIME
from spikeviz.plots.traces import class_lines, on_one_axis

PRESSURE = hv.Dimension("pressure", label="Sound")
_COLUMNS = 1500


def speech_stack(wave: np.ndarray, rate_hz: float, recorded: Recording) -> list[Any]:
    sample, end_ms = recorded.sample, max(recorded.duration_ms, 1000 * len(wave) / rate_hz)
    spikes = dots({"time": sample.times_ms, "channel": sample.channels}, sample.label)
    rows = [
        (_waveform(wave, rate_hz), 100, "Waveform: the word, without the silence around it"),
        (
            spikes.opts(ylim=(-0.5, sample.n_channels - 0.5)),
            250,
            f"What the ear makes of it: {len(sample.times_ms):,} spikes, with low pitches at the top",
        ),
        (
            class_lines(recorded, recorded.trace("integral"), {}),
            140,
            "The network's evidence for each class: the one that ends highest is the answer",
        ),
    ]
    return on_one_axis(rows, end_ms, recorded.class_names)


def _waveform(wave: np.ndarray, rate_hz: float) -> hv.Curve:
    """A line through each column's least and greatest value, which looks as the whole wave does."""
    starts = np.unique(np.arange(_COLUMNS) * len(wave) // _COLUMNS)
    extremes = np.stack([np.minimum.reduceat(wave, starts), np.maximum.reduceat(wave, starts)], axis=1).ravel()
    columns = {"time": starts.repeat(2) * (1000 / rate_hz), "pressure": extremes / (np.abs(extremes).max() or 1)}
    return hv.Curve(columns, TIME, PRESSURE).opts(line_color=ACCENT, line_width=1, ylim=(-1.05, 1.05))
