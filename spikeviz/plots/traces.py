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
from spikeviz.plots.marks import Limits, by_class, guide, labelled, line, markers, ticks, widened
from spikeviz.plots.spikes import COUNT, dots, image
from spikeviz.plots.style import CHANNEL, INK, LINE_COLORS, MUTED, TIME, both_ways, class_color, framed, grid, shades

Row = tuple[Any, int, str]
"""A plot, its height and its title."""
NEURON = hv.Dimension("neuron", label="Neuron")
CLASS, ACTIVITY = hv.Dimension("class", label="Class"), hv.Dimension("activity", label="Activity")
MOST_DOTS, _MOST_EVENTS = 20_000, 5000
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
    fired = spikes.values * spikes.spiking
    traces = {f"neuron {i}": (membrane.values[:, i], fired[:, i], membrane.threshold_of(i)) for i in neurons}
    lines = potentials(membrane.times_ms, recorded.duration_ms, traces, limits, membrane.name, membrane.by_event)
    rows = [
        input_row(recorded),
        (hidden, 128, spikes.reading + hint),
        (lines, 92, membrane.reading),
        readout_row(recorded, limits),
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
        (
            hidden_spikes(edited, layer),
            132,
            f"{edited.trace('spikes', layer).reading.partition(':')[0]} after the edits",
        ),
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
    counts = recorded.trace("counts")
    return (
        _image(recorded, counts, CHANNEL, class_color(recorded.label), 56, recorded.sample.n_channels),
        56,
        counts.reading,
    )


def readout_row(recorded: Recording, limits: Limits) -> Row:
    readout, names = recorded.trace("readout"), recorded.class_names
    if not readout.spiking:
        return class_lines(recorded, readout, limits), 78, readout.reading
    plot, forward = _image(recorded, readout, CLASS, INK, 78), {recorded.prediction, recorded.label} - {-1}
    ends = [(float(i), names[i], class_color(i)) for i in forward]
    return labelled([plot], ends, recorded.duration_ms * LABEL_AT, (-0.5, len(names) - 0.5)), 78, readout.reading


def integral_row(recorded: Recording, limits: Limits, also: int | None = None) -> Row:
    integral = recorded.trace("integral")
    return class_lines(recorded, integral, limits, also), 96, integral.reading


def hidden_spikes(recorded: Recording, layer: int) -> hv.Image:
    return _image(recorded, recorded.trace("spikes", index_in(len(recorded.layers), "layer", layer)), NEURON, INK, 128)


def _image(recorded: Recording, trace: Trace, y: hv.Dimension, color: str, pixels: int, rows: int = 0) -> hv.Image:
    values, rows = trace.values, rows or trace.values.shape[1]
    if trace.by_event:
        (events, neurons), values = np.nonzero(values), np.zeros((_PIXELS, rows), np.float32)
        np.add.at(values, ((trace.times_ms[events] * _PIXELS / recorded.duration_ms).astype(int) % _PIXELS, neurons), 1)
    top = float(np.abs(np.nan_to_num(values, posinf=0, neginf=0)).max())
    looks = (
        {"cmap": shades(color), "clim": (0, max(1, int(top)))}
        if trace.spiking
        else {"cmap": both_ways(), "clim": (-top or -1, top or 1)}
    )
    plot = image(
        values, recorded.duration_ms, rows, pixels=(_PIXELS, pixels), y=y, value=COUNT if trace.spiking else ACTIVITY
    )
    return plot.opts(ylim=(-0.5, rows - 0.5), tools=["hover"], **looks)


def potentials(
    times: np.ndarray,
    end_ms: float,
    traces: dict[str, tuple[np.ndarray, np.ndarray, float | None]],
    limits: Limits,
    label: str = "Potential",
    dotted: bool = False,
) -> hv.Overlay:
    """`traces` has each neuron's potential, spikes and threshold, by its name. Events' values are `dotted`."""
    y, levels = hv.Dimension("membrane", label=label), {level for *_, level in traces.values() if level is not None}
    heights: Any = [[(1 if dotted else 1.2) * level for level in levels], *(values for values, *_ in traces.values())]
    low, high = widened(limits, "membrane", np.concatenate(heights))
    tick, ends, lines, every = 0.07 * (high - low), [], [], len(times) // _MOST_EVENTS + 1
    shared: Any = [min(levels) if len(levels) == 1 else np.nan] * 2
    guides = [guide([0, end_ms], shared, TIME, y, "threshold")]
    for i, (name, (values, spikes, level)) in enumerate(traces.items()):
        color = LINE_COLORS[i % len(LINE_COLORS)]
        at, tops = ticks(times[spikes > 0], high + i * tick, high + (i + 0.9) * tick)
        drawn = slice(0) if dotted else slice(None)
        lines.append(
            line(np.r_[times[drawn], at], np.r_[values[drawn], tops], TIME, y, name, line_color=color, line_width=1.3)
        )
        lines[-1].cdims = {"series": name, "ticks": len(at)}
        if dotted:
            lines.append(
                markers(times[::every], values[::every], TIME, y, name, color, 2).opts(line_color=None, fill_alpha=0.5)
            )
        if len(levels) > 1 and level is not None:
            guides.append(guide([0, end_ms], [level] * 2, TIME, y, f"{name}: threshold").opts(line_color=color))
        ends.append((level if dotted and level else values[-1:].sum(), name, color))
    marks = [*lines, *guides] if dotted else [*guides, *lines]
    return labelled(marks, ends, end_ms * LABEL_AT, (low, high + (len(traces) + 0.3) * tick))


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
