"""The inside of a network during one sample, stacked on one time axis."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models.annotations.geometry import Span
from bokeh.models.tools import BoxZoomTool, CrosshairTool, CustomJSHover, HoverTool, ResetTool, SaveTool

from spikeviz.analysis import Recording, Trace
from spikeviz.analysis.hidden import index_in
from spikeviz.errors import SettingsError
from spikeviz.plots.marks import Limits, by_class, guide, labelled, line, ticks, widened
from spikeviz.plots.spikes import dots, image
from spikeviz.plots.style import CHANNEL, INK, LINE_COLORS, MUTED, TIME, class_color, framed, grid, shades

Row = tuple[Any, int, str]
"""A plot, its height and its title."""
NEURON = hv.Dimension("neuron", label="Neuron")
MOST_DOTS = 20_000
LABEL_AT, _LABEL_ROOM = 1.003, 0.13
_PIXELS = 400  # what the narrowest Inspect view leaves for the time axis


def recording(recorded: Recording, *, layer: int = 0, neurons: Sequence[int] | None = None) -> hv.Layout:
    """Input spikes, one layer's spikes, some of its potentials, the readout and its integral.

    Args:
        neurons: Whose potentials to draw. The default is three that fire at a typical rate.
    """
    return one_above_another(stack(recorded, layer, neurons, {}))


def what_if(original: Recording, edited: Recording, *, layer: int = 0) -> hv.Layout:
    """An edited sample or network, and its answer beside the original one."""
    rows = what_if_rows(original, edited, layer, {})
    return one_above_another(on_one_axis(rows, edited.duration_ms, edited.class_names))


def stack(recorded: Recording, layer: int, neurons: Sequence[int] | None, limits: Limits, hint: str = "") -> list[Any]:
    """The rows of `recording`.

    `limits` holds the vertical limits of earlier plots. They are widened in place where this
    one needs it, so that scales hold still from sample to sample.
    """
    hidden = hidden_spikes(recorded, layer)
    spikes, membrane = recorded.trace("spikes", layer), recorded.trace("membrane", layer)
    neurons = recorded.typical(layer) if neurons is None else list(neurons)
    if not all(0 <= neuron < spikes.values.shape[1] for neuron in neurons):
        raise SettingsError(f"neurons={neurons} must each be from 0 to {spikes.values.shape[1] - 1}.")
    traces = {f"neuron {i}": (membrane.values[:, i], spikes.values[:, i]) for i in neurons}
    rows = [
        input_row(recorded),
        (hidden, 128, "Hidden spikes: a row for each neuron" + hint),
        (
            potentials(membrane.times_ms, recorded.duration_ms, traces, membrane.threshold or 0.0, limits),
            92,
            "Membrane potentials before reset: past the dashed threshold, a neuron spikes (ticks)",
        ),
        (
            class_lines(recorded, recorded.trace("readout"), limits),
            78,
            "Readout: the evidence for each class at each moment",
        ),
        integral_row(recorded, limits),
    ]
    return on_one_axis(rows, recorded.duration_ms, recorded.class_names)


def what_if_rows(original: Recording, edited: Recording, layer: int, limits: Limits) -> list[Row]:
    sample, rows = edited.sample, []
    widened(limits, "integral", np.append(original.integral, edited.integral))
    for name, one in (("Original", original), ("Edited", edited)):
        lines = class_lines(one, one.trace("integral"), limits, also=original.prediction)
        rows.append((lines, 88, f"{name}: it answers “{one.class_names[one.prediction]}”"))
    every = math.ceil(len(sample.times_ms) / MOST_DOTS) or 1
    spikes = dots({"time": sample.times_ms[::every], "channel": sample.channels[::every]}, edited.label)
    count = f"{len(sample.times_ms):,}{' synthetic' * sample.synthetic} spikes" + f", 1 in {every} drawn" * (every > 1)
    return [
        (spikes.opts(ylim=(-0.5, sample.n_channels - 0.5), tools=[]), 170, f"Edited input: {count}"),
        (hidden_spikes(edited, layer), 132, "Hidden spikes after the edits"),
        *rows,
    ]


def on_one_axis(rows: Sequence[Row], end_ms: float, class_names: Sequence[str] = ()) -> list[Any]:
    """Frame plots to stand one above the other."""
    return [
        framed(
            plot,
            title,
            height=pixels + 30 + 40 * (last := plot is rows[-1][0]),
            xlim=(0, end_ms * (1 + _LABEL_ROOM)),
            xaxis="bottom" if last else None,
            xlabel=TIME.pprint_label,
            yticks=3,
            hooks=[partial(_join_stack, class_names)],
        )
        for plot, pixels, title in rows
    ]


def one_above_another(plots: list[Any]) -> hv.Layout:
    return grid(plots, columns=1, width=820)


def input_row(recorded: Recording) -> Row:
    counts, color = recorded.trace("counts").values, class_color(recorded.label)
    plot = _spikes(recorded, counts, recorded.sample.n_channels, CHANNEL, color, 56)
    return plot, 56, f"Input: the {'synthetic ' * recorded.sample.synthetic}sample, as binned"


def integral_row(recorded: Recording, limits: Limits, also: int | None = None) -> Row:
    lines = class_lines(recorded, recorded.trace("integral"), limits, also)
    return lines, 96, "Integral: the class that ends highest is the answer"


def hidden_spikes(recorded: Recording, layer: int) -> hv.Image:
    spikes = recorded.layers[index_in(len(recorded.layers), "layer", layer)].spikes
    return _spikes(recorded, spikes, spikes.shape[1], NEURON, INK, 128)


def _spikes(recorded: Recording, values: np.ndarray, rows: int, y: hv.Dimension, color: str, pixels: int) -> hv.Image:
    plot = image(values, recorded.duration_ms, rows, pixels=(_PIXELS, pixels), y=y)
    return plot.opts(cmap=shades(color), clim=(0, max(1, int(values.max()))), ylim=(-0.5, rows - 0.5), tools=["hover"])


def potentials(
    times: np.ndarray, end_ms: float, traces: dict[str, tuple[np.ndarray, np.ndarray]], threshold: float, limits: Limits
) -> hv.Overlay:
    """`traces` has each neuron's potential and spikes, by its name."""
    y = hv.Dimension("membrane", label="Potential")
    low, high = widened(limits, "membrane", np.concatenate([[1.2 * threshold], *(u for u, _ in traces.values())]))
    tick, ends = 0.07 * (high - low), []
    lines = [guide([0, end_ms], [threshold] * 2, TIME, y, "threshold")]
    for i, (name, (values, spikes)) in enumerate(traces.items()):
        color = LINE_COLORS[i % len(LINE_COLORS)]
        at, heights = ticks(times[spikes > 0], high + i * tick, high + (i + 0.9) * tick)
        lines.append(line(np.r_[times, at], np.r_[values, heights], TIME, y, name, line_color=color, line_width=1.3))
        lines[-1].cdims = {"series": name, "ticks": len(at)}
        ends.append((values[-1], name, color))
    return labelled(lines, ends, end_ms * LABEL_AT, (low, high + (len(traces) + 0.3) * tick))


def class_lines(recorded: Recording, trace: Trace, limits: Limits, also: int | None = None) -> hv.Overlay:
    """All classes in grey, with the true and the predicted one in front."""
    forward = [recorded.prediction, recorded.label, *([] if also is None else [also])]
    y = hv.Dimension(trace.kind, label=trace.name)
    lines, ends = by_class(trace.times_ms, trace.values, TIME, y, recorded.class_names, forward)
    return labelled(lines, ends, recorded.duration_ms * LABEL_AT, widened(limits, trace.kind, trace.values))


def name_lines(names: Sequence[str], plot: Any, element: Any) -> None:
    """A hook that lets the hover of `by_class` give a line's class."""
    for tool in plot.state.tools:
        if isinstance(tool, HoverTool) and not tool.formatters and "@{line}" in str(tool.tooltips):
            tool.formatters = {"@{line}": CustomJSHover(args={"names": list(names)}, code="return names[value]")}


def _join_stack(names: Sequence[str], plot: Any, element: Any) -> None:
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
    hovers = [tool.clone(visible=False, formatters={}) for tool in figure.tools if isinstance(tool, HoverTool)]
    figure.toolbar.update(tools=[zoom, ResetTool(), SaveTool(), plot.handles["cursor"], *hovers], active_drag=zoom)
    name_lines(names, plot, element)
