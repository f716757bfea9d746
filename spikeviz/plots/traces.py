"""The inside of a network during one sample, stacked on one time axis."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models.annotations.geometry import Span
from bokeh.models.tools import CrosshairTool

from spikeviz.analysis import Recording, Trace
from spikeviz.errors import SettingsError
from spikeviz.plots.spikes import image
from spikeviz.plots.style import CHANNEL, FAINT, INK, MUTED, TIME, class_color, framed, shades

Limits = dict[str, tuple[float, float]]
NEURON = hv.Dimension("neuron", label="Neuron")
NEURON_COLORS = ("#2457c5", "#d9730d", "#16875b", "#a23bb5", "#b3261e", "#5b6773")
_LABEL_ROOM = 0.11
_PIXELS = 600


def recording(
    recorded: Recording, *, layer: int = 0, neurons: Sequence[int] | None = None, limits: Limits | None = None
) -> hv.Layout:
    """Input spikes, one layer's spikes, some of its potentials, the readout and its integral.

    Args:
        neurons: Whose potentials to draw. The default is the three that spiked most.
        limits: The vertical limits of earlier plots. They are widened in place where this
            one needs it, so that scales hold still from sample to sample.
    """
    if not 0 <= layer < len(recorded.layers):
        raise SettingsError(f"layer={layer} must be from 0 to {len(recorded.layers) - 1}.")
    spikes, membrane = recorded.trace("spikes", layer), recorded.trace("membrane", layer)
    neurons = recorded.busiest(layer) if neurons is None else list(neurons)
    if not all(0 <= neuron < spikes.values.shape[1] for neuron in neurons):
        raise SettingsError(f"neurons={neurons} must each be from 0 to {spikes.values.shape[1] - 1}.")
    limits = {} if limits is None else limits
    counts, color = recorded.trace("counts").values, class_color(recorded.label)
    rows = [
        (_spikes(recorded, counts, recorded.sample.n_channels, CHANNEL, color, 70), 70, "Input: the sample, as binned"),
        (
            _spikes(recorded, spikes.values, spikes.values.shape[1], NEURON, INK, 128),
            128,
            "Hidden spikes: a row for each neuron",
        ),
        (
            _potentials(recorded, membrane, spikes, neurons, limits),
            105,
            "Membrane potentials before reset: past the dashed threshold, a neuron spikes (ticks)",
        ),
        (
            _classes(recorded, recorded.trace("readout"), limits),
            85,
            "Readout: the evidence for each class at each moment",
        ),
        (
            _classes(recorded, recorded.trace("integral"), limits),
            105,
            "Integral: the class that ends highest is the answer",
        ),
    ]
    frames = [
        framed(
            plot,
            title,
            height=pixels + 30 + 38 * (last := plot is rows[-1][0]),
            xlim=(0, recorded.duration_ms * (1 + _LABEL_ROOM)),
            xaxis="bottom" if last else None,
            yticks=4,
            hooks=[_shared_cursor],
        )
        for plot, pixels, title in rows
    ]
    return hv.Layout(frames).cols(1).opts(sizing_mode="stretch_width", toolbar="right", title="")


def _spikes(recorded: Recording, values: np.ndarray, rows: int, y: hv.Dimension, color: str, pixels: int) -> hv.Image:
    plot = image(values, recorded.duration_ms, rows, pixels=(_PIXELS, pixels), y=y)
    return plot.opts(cmap=shades(color), clim=(0, max(1, int(values.max()))), ylim=(-0.5, rows - 0.5), tools=["hover"])


def _potentials(recorded: Recording, membrane: Trace, spikes: Trace, neurons: list[int], limits: Limits) -> hv.Overlay:
    times, threshold = membrane.times_ms, membrane.threshold or 0.0
    values = membrane.values[:, neurons]
    low, high = _widened(limits, "membrane", np.append(values, [0, 1.2 * threshold]))
    tick = 0.07 * (high - low)
    lines = [_Line([0, recorded.duration_ms], [threshold] * 2, MUTED, 1, dash="dashed")]
    for i, neuron in enumerate(neurons):
        color, fired = NEURON_COLORS[i % len(NEURON_COLORS)], times[spikes.values[:, neuron] > 0]
        lines.append(_Line(times, values[:, i], color, 1.3, name=f"neuron {neuron}", labelled=True))
        if len(fired):
            ticks = np.tile([high + i * tick, high + (i + 0.85) * tick, np.nan], len(fired))
            lines.append(_Line(np.repeat(fired, 3), ticks, color, 1.5, name=f"neuron {neuron}"))
    return _lines(lines, membrane, recorded.duration_ms, (low, high + (len(neurons) + 0.3) * tick))


def _classes(recorded: Recording, trace: Trace, limits: Limits) -> hv.Overlay:
    forward = dict.fromkeys([recorded.label, recorded.prediction])
    lines = [
        _Line(trace.times_ms, trace.values[:, i], FAINT, 1, name=name)
        for i, name in enumerate(recorded.class_names)
        if i not in forward
    ]
    for i in forward:
        lines.append(
            _Line(trace.times_ms, trace.values[:, i], class_color(i), 2.2, recorded.class_names[i], labelled=True)
        )
    return _lines(lines, trace, recorded.duration_ms, _widened(limits, trace.kind, trace.values))


class _Line:
    def __init__(
        self,
        x: Any,
        y: Any,
        color: str,
        width: float,
        name: str = "threshold",
        labelled: bool = False,
        dash: str = "solid",
    ) -> None:
        self.x, self.y, self.labelled = np.asarray(x, np.float32), np.asarray(y, np.float32), labelled
        self.about = {"color": color, "width": width, "name": name, "dash": dash}


def _lines(lines: list[_Line], trace: Trace, end_ms: float, ylim: tuple[float, float]) -> hv.Overlay:
    """All lines as one element, and the names of some beside their ends."""
    y = hv.Dimension(trace.kind, label=trace.name)
    paths = hv.Contours(
        [{"time": line.x, y.name: line.y, **line.about} for line in lines],
        [TIME, y],
        ["name", "color", "width", "dash"],
    ).opts(
        color="color",
        line_width="width",
        line_dash="dash",
        tools=["hover"],
        hover_tooltips=[("", "@name"), ("Value", "$snap_y{0.00}")],
        show_legend=False,
    )
    named = sorted((line for line in lines if line.labelled), key=lambda line: line.y[-1])
    heights = _spread([float(line.y[-1]) for line in named], *ylim)
    texts = [[line.about[key] for line in named] for key in ("name", "color")]
    labels = hv.Labels(([end_ms * 1.003] * len(named), heights, *texts), [TIME, y], ["text", "color"])
    labels = labels.opts(text_color="color", text_align="left", text_font_size="11px")
    return (paths * labels).opts(ylim=ylim)


def _spread(heights: list[float], low: float, high: float) -> list[float]:
    """Move ascending label heights apart, and keep them inside the frame."""
    gap = 0.13 * (high - low)
    steps = gap * np.arange(len(heights))
    return (
        np.clip(np.maximum.accumulate(np.array(heights) - steps), low + gap / 2, high - gap * (len(heights) - 0.5))
        + steps
    ).tolist()


def _widened(limits: Limits, key: str, values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    least, most = float(finite.min(initial=0)), float(finite.max(initial=0))
    margin = 0.08 * (most - least) or 1.0
    low, high = limits.get(key, (np.inf, -np.inf))
    limits[key] = (low if low <= least else least - margin, high if high >= most else most + margin)
    return limits[key]


def _shared_cursor(plot: Any, element: Any) -> None:
    """The stacked figures share their time range, so the one cursor is kept on it."""
    if "cursor" not in plot.handles:
        shared = plot.state.x_range
        if not hasattr(shared, "_cursor"):
            shared._cursor = Span(dimension="height", line_color=MUTED, line_width=1)
        plot.handles["cursor"] = CrosshairTool(overlay=shared._cursor)
        plot.state.add_tools(plot.handles["cursor"])
