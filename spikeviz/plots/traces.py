"""The inside of a network during one sample, stacked on one time axis."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models.annotations.geometry import Span
from bokeh.models.tools import BoxZoomTool, CrosshairTool, CustomJSHover, HoverTool, ResetTool

from spikeviz.analysis import Recording, Trace
from spikeviz.errors import SettingsError
from spikeviz.plots.spikes import image
from spikeviz.plots.style import CHANNEL, FAINT, INK, MUTED, TIME, class_color, framed, grid, shades

Limits = dict[str, tuple[float, float]]
NEURON = hv.Dimension("neuron", label="Neuron")
NEURON_COLORS = ("#2457c5", "#d9730d", "#16875b", "#a23bb5", "#b3261e", "#5b6773")
_LABEL_ROOM = 0.13
_PIXELS = 400  # what the narrowest Inspect view leaves for the time axis


def recording(recorded: Recording, *, layer: int = 0, neurons: Sequence[int] | None = None) -> hv.Layout:
    """Input spikes, one layer's spikes, some of its potentials, the readout and its integral.

    Args:
        neurons: Whose potentials to draw. The default is three that fire at a typical rate.
    """
    return grid(stack(recorded, layer, neurons, {}), columns=1, width=820)


def stack(recorded: Recording, layer: int, neurons: Sequence[int] | None, limits: Limits) -> list[Any]:
    """The rows of `recording`.

    `limits` holds the vertical limits of earlier plots. They are widened in place where this
    one needs it, so that scales hold still from sample to sample.
    """
    if not 0 <= layer < len(recorded.layers):
        raise SettingsError(f"layer={layer} must be from 0 to {len(recorded.layers) - 1}.")
    spikes, membrane = recorded.trace("spikes", layer), recorded.trace("membrane", layer)
    neurons = recorded.typical(layer) if neurons is None else list(neurons)
    if not all(0 <= neuron < spikes.values.shape[1] for neuron in neurons):
        raise SettingsError(f"neurons={neurons} must each be from 0 to {spikes.values.shape[1] - 1}.")
    counts, color = recorded.trace("counts").values, class_color(recorded.label)
    rows = [
        (
            _spikes(recorded, counts, recorded.sample.n_channels, CHANNEL, color, 56),
            56,
            f"Input: the {'synthetic ' * recorded.sample.synthetic}sample, as binned",
        ),
        (
            _spikes(recorded, spikes.values, spikes.values.shape[1], NEURON, INK, 128),
            132,
            "Hidden spikes: a row for each neuron",
        ),
        (
            _potentials(recorded, membrane, spikes, neurons, limits),
            100,
            "Membrane potentials before reset: past the dashed threshold, a neuron spikes (ticks)",
        ),
        (
            class_lines(recorded, recorded.trace("readout"), limits),
            78,
            "Readout: the evidence for each class at each moment",
        ),
        (
            class_lines(recorded, recorded.trace("integral"), limits),
            100,
            "Integral: the class that ends highest is the answer",
        ),
    ]
    return on_one_axis(rows, recorded.duration_ms, recorded.class_names)


def on_one_axis(rows: Sequence[tuple[Any, int, str]], end_ms: float, class_names: list[str]) -> list[Any]:
    """Frame plots to stand one above the other. A row is a plot, its height and its title."""
    return [
        framed(
            plot,
            title,
            height=pixels + 30 + 40 * (last := plot is rows[-1][0]),
            xlim=(0, end_ms * (1 + _LABEL_ROOM)),
            xaxis="bottom" if last else None,
            yticks=3,
            hooks=[partial(_join_stack, class_names)],
        )
        for plot, pixels, title in rows
    ]


def _spikes(recorded: Recording, values: np.ndarray, rows: int, y: hv.Dimension, color: str, pixels: int) -> hv.Image:
    plot = image(values, recorded.duration_ms, rows, pixels=(_PIXELS, pixels), y=y)
    return plot.opts(cmap=shades(color), clim=(0, max(1, int(values.max()))), ylim=(-0.5, rows - 0.5), tools=["hover"])


def _potentials(recorded: Recording, membrane: Trace, spikes: Trace, neurons: list[int], limits: Limits) -> hv.Overlay:
    times, threshold, y = membrane.times_ms, membrane.threshold or 0.0, _axis(membrane)
    low, high = _widened(limits, "membrane", np.append(membrane.values[:, neurons], 1.2 * threshold))
    tick = 0.07 * (high - low)
    lines = [_line([0, recorded.duration_ms], [threshold] * 2, y, line_color=MUTED, line_width=1, line_dash="dashed")]
    ends = []
    for i, neuron in enumerate(neurons):
        color, values = NEURON_COLORS[i % len(NEURON_COLORS)], membrane.values[:, neuron]
        fired = times[spikes.values[:, neuron] > 0]
        ticks = np.tile([np.nan, high + i * tick, high + (i + 0.9) * tick], len(fired))
        lines.append(_line(np.r_[times, fired.repeat(3)], np.r_[values, ticks], y, line_color=color, line_width=1.3))
        ends.append((values[-1], f"neuron {neuron}", color))
    return _labelled(lines, ends, y, recorded.duration_ms, (low, high + (len(neurons) + 0.3) * tick))


def class_lines(recorded: Recording, trace: Trace, limits: Limits) -> hv.Overlay:
    """All classes in grey, with the true and the predicted one in front."""
    times, values, y, names = trace.times_ms, trace.values, _axis(trace), recorded.class_names
    # One curve with gaps: HoloViews spends milliseconds on each separate path.
    gaps = np.pad(values, ((0, 1), (0, 0)), constant_values=np.nan)
    which = np.arange(len(names), dtype=np.int32).repeat(len(gaps))
    x = np.tile(np.r_[times, times[-1]].astype(np.float32), len(names))
    everyone = hv.Curve({"time": x, y.name: gaps.T.ravel(), "line": which}, TIME, [y, "line"]).opts(
        line_color=FAINT,
        line_width=1,
        tools=["hover"],
        hover_tooltips=[("Class", "@{line}{custom}"), ("Value", f"@{y.name}{{0.00}}")],
    )
    forward = (recorded.prediction, recorded.label if recorded.label >= 0 else recorded.prediction)
    lines = [everyone, *(_line(times, values[:, i], y, line_color=class_color(i), line_width=2.2) for i in forward)]
    ends = [(values[-1, i], names[i], class_color(i)) for i in set(forward)]
    return _labelled(lines, ends, y, recorded.duration_ms, _widened(limits, trace.kind, values))


def _axis(trace: Trace) -> hv.Dimension:
    return hv.Dimension(trace.kind, label=trace.name)


def _line(times: Any, values: Any, y: hv.Dimension, **style: Any) -> hv.Curve:
    return hv.Curve({"time": np.asarray(times, float), y.name: np.asarray(values, float)}, TIME, y).opts(**style)


def _labelled(
    lines: list[hv.Curve], ends: list[tuple[float, str, str]], y: hv.Dimension, end_ms: float, ylim: tuple[float, float]
) -> hv.Overlay:
    """Add names beside the lines' ends, moved apart and kept inside the frame. An end is (height, text, colour)."""
    heights, texts, colors = ([end[i] for end in sorted(ends)] for i in range(3))
    (low, high), gap = ylim, 0.14 * (ylim[1] - ylim[0])
    steps = gap * np.arange(len(ends))
    lifted = np.maximum.accumulate(np.array(heights, float) - steps).clip(low + gap / 2, high - gap * (len(ends) - 0.5))
    columns = {"time": np.full(len(ends), end_ms * 1.003), y.name: lifted + steps, "text": texts, "text_color": colors}
    labels = hv.Labels(columns, [TIME, y], ["text", "text_color"])
    layers = [*lines, labels.opts(text_color="text_color", text_align="left", text_font_size="11px")]
    return hv.Overlay(layers).opts(ylim=ylim)


def _widened(limits: Limits, key: str, values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    least, most = float(finite.min(initial=0)), float(finite.max(initial=0))
    margin = 0.08 * (most - least) or 1.0
    low, high = limits.get(key, (np.inf, -np.inf))
    limits[key] = (low if low <= least else least - margin, high if high >= most else most + margin)
    return limits[key]


def _join_stack(names: list[str], plot: Any, element: Any) -> None:
    """Give the stacked figures of a page one time range, one cursor, the same tools, and frames that line up."""
    if "cursor" in plot.handles:
        return
    figure = plot.state
    holder = plot.root if plot.root not in (None, figure) else figure.x_range
    if not hasattr(holder, "_time_axes"):
        holder._time_axes = {}
    cursor = Span(dimension="height", line_color=MUTED, line_width=1)
    figure.x_range, cursor = holder._time_axes.setdefault(plot.xlim, (figure.x_range, cursor))
    figure.update(min_border_left=62, min_border_top=0, min_border_bottom=6)
    plot.handles["cursor"] = CrosshairTool(overlay=cursor, visible=False)
    zoom = BoxZoomTool(dimensions="width")
    formatters = {"@{line}": CustomJSHover(args={"names": list(names)}, code="return names[value]")}
    hovers = [tool.clone(visible=False, formatters=formatters) for tool in figure.tools if isinstance(tool, HoverTool)]
    figure.toolbar.update(tools=[zoom, ResetTool(), plot.handles["cursor"], *hovers], active_drag=zoom)
