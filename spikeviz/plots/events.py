"""A camera's events as pictures."""

import math
from typing import Any

import holoviews as hv
import numpy as np

from spikeviz import analysis
from spikeviz.data.sample import Sample
from spikeviz.errors import DataError, SettingsError
from spikeviz.notebook import load_scripts
from spikeviz.plots.spikes import HEIGHT, data_url
from spikeviz.plots.style import ACCENT, SECOND, TIME, framed

X, Y = hv.Dimension("x", label="x", unit="pixel"), hv.Dimension("y", label="y", unit="pixel")
FRAMES = 15
_LEVELS = 4


def _palette() -> list[str]:
    """A colour for each pair of counts: ON events times `_LEVELS`, plus OFF events."""
    on, off = (np.frombuffer(bytes.fromhex(color[1:]), np.uint8) for color in (SECOND, ACCENT))
    depth = (0, 0.55, 0.8, 1)
    mixes = [
        255 + depth[max(a, b)] * ((a * on.astype(float) + b * off.astype(float)) / max(a + b, 1) - 255)
        for a, b in np.ndindex(_LEVELS, _LEVELS)
    ]
    return ["#" + mix.round().astype(np.uint8).tobytes().hex() for mix in mixes]


PALETTE = _palette()


def camera(sample: Sample, *, at_ms: float | None = None, window_ms: float | None = None) -> Any:
    """The events from `at_ms` for `window_ms`, where they fell on the sensor. Without `at_ms`, it has a slider."""
    if not isinstance(sample, Sample) or sample.sensor_shape is None:
        raise DataError("camera takes one sample of a camera's data. If this is one, load it with its sensor_shape.")
    window_ms = window_for(sample.duration_ms) if window_ms is None else window_ms
    if not window_ms > 0 or (at_ms is None and sample.duration_ms / window_ms > 500):
        raise SettingsError(f"window_ms={window_ms!r} must be positive, and make at most 500 pictures.")
    if at_ms is None:
        starts = np.arange(int(sample.duration_ms // window_ms) + 1) * window_ms
        slider = TIME.clone(values=starts.tolist())
        load_scripts()
        return hv.DynamicMap(lambda time: camera(sample, at_ms=time, window_ms=window_ms), kdims=[slider])
    width, height, polarities = sample.sensor_shape
    codes = _codes(sample, at_ms, window_ms)[::-1].astype(np.float32)
    legend = "ON orange, OFF blue" if polarities > 1 else "events in blue"
    return framed(
        hv.Image(codes, [X, Y], "events", bounds=(-0.5, -0.5, width - 0.5, height - 0.5)),
        f"{at_ms:g} to {at_ms + window_ms:g} ms{' (synthetic)' * sample.synthetic}: {legend}",
        height=HEIGHT - 50,
        cmap=PALETTE,
        clim=(0, len(PALETTE) - 1),
        xlim=(-0.5, width - 0.5),
        ylim=(height - 0.5, -0.5),
        responsive=False,
        width=round((HEIGHT - 120) * min(width / height, 1.6)) + 85,
    )


def window_for(duration_ms: float) -> float:
    """A round window, of which about `FRAMES` cover the duration."""
    rough = (duration_ms or 1) / FRAMES
    return round(rough, -math.floor(math.log10(rough)))


def busiest_ms(sample: Sample, window_ms: float) -> float:
    """The start of the window that holds the most events."""
    windows, counts = np.unique(sample.times_ms // window_ms, return_counts=True)
    return float(windows[counts.argmax()] * window_ms) if len(counts) else 0.0


def snapshot(sample: Sample) -> str:
    """The busiest moment as a small picture, in a data URL."""
    window_ms = window_for(sample.duration_ms)
    return data_url(_codes(sample, busiest_ms(sample, window_ms), window_ms), PALETTE)


def _codes(sample: Sample, at_ms: float, window_ms: float) -> np.ndarray:
    counts = analysis.event_counts(sample, at_ms, at_ms + window_ms).clip(max=_LEVELS - 1)
    return (counts[0] + _LEVELS * counts[1:].sum(axis=0)).astype(np.uint8)
