"""Plots of scores over a dataset."""

import textwrap
from typing import Any, Literal

import holoviews as hv
import numpy as np
from bokeh.models.formatters import CustomJSTickFormatter
from bokeh.models.ranges import FactorRange

from spikeviz.analysis import Evaluation, ScoreCurves
from spikeviz.data.dataset import Dataset
from spikeviz.errors import DataError
from spikeviz.plots.marks import guide, labelled, line, widened
from spikeviz.plots.spikes import raster
from spikeviz.plots.style import ACCENT, LINE_COLORS, TIME, class_color, framed, grid, shades

TRUE, ANSWER = hv.Dimension("true", label="True class"), hv.Dimension("answer", label="Answer")


def confusion(
    evaluation: Evaluation, *, title: str = "Each row is a class; off the diagonal are mistakes"
) -> hv.HeatMap:
    """How often each class got each answer. Colour is the share of the row."""
    counts, names = evaluation.confusion, np.array(evaluation.class_names, object)
    true, answer = np.indices(counts.shape).reshape(2, -1)
    share = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    plot = hv.HeatMap(
        (names[answer], names[true], share.ravel(), counts.ravel()),
        [ANSWER.clone(values=list(names)), TRUE.clone(values=list(names))],
        ["share", "samples"],
    )
    return framed(
        plot,
        title,
        xlabel="Answer" + " (to synthetic samples)" * evaluation.synthetic,
        height=390,
        cmap=shades(ACCENT),
        clim=(0, 1),
        invert_yaxis=True,
        xrotation=90,
        fontsize={"ticks": "10px" if len(names) <= 24 else "8px"},
        tools=["hover"],
        hover_tooltips=[("True class", "@true"), ("Answer", "@answer"), ("Samples", "@samples")],
        active_tools=[],
        default_tools=["save"],
        hooks=[_short_names],
    )


def accuracy_by(evaluation: Evaluation, key: Literal["class", "speaker"] = "class") -> hv.Bars:
    """A bar for each class or speaker."""
    table = evaluation.by_class() if key == "class" else evaluation.by_speaker()
    colors = [class_color(label) for label in np.unique(evaluation.labels)] if key == "class" else [ACCENT] * len(table)
    plot = hv.Bars(
        (
            table.index.astype(str).to_numpy(object),
            100 * table["accuracy"].to_numpy(),
            table["samples"].to_numpy(),
            colors,
        ),
        hv.Dimension("group", label=key.capitalize() + " (synthetic)" * evaluation.synthetic),
        [hv.Dimension("accuracy", label="Accuracy", unit="%"), "samples", "color"],
    )
    return framed(
        plot,
        f"Accuracy for each {key}: short bars are the hard ones",
        height=220,
        ylim=(0, 100),
        color="color",
        line_color=None,
        bar_width=min(0.8, 0.15 * len(table)),
        xrotation=90 if key == "class" else 0,
        fontsize={"ticks": "10px"},
        xaxis="bottom" if len(table) <= 40 else "bare",  # too many names to read; hovering shows each
        tools=["hover"],
        hover_tooltips=[(key.capitalize(), "@group"), ("Accuracy", "@accuracy{0.0}%"), ("Samples", "@samples")],
        active_tools=[],
        default_tools=["save"],
        hooks=[_short_names],
    )


def score_curves(curves: ScoreCurves, *, height: int = 290) -> hv.Overlay:
    """The result of `accuracy_over_time`, `removal_curves` or `robustness`. A dashed line is chance, or zero."""
    table, percent = curves.table, curves.chance is not None
    x = hv.Dimension("x", label=table.index.name)
    y = hv.Dimension("y", label=table.columns.name, unit="%" if percent else None)
    at, values = table.index.to_numpy(float), table.to_numpy(float) * (100 if percent else 1)
    first, last = 0.0 if x.label == TIME.pprint_label else at[0], at[-1]
    lines = [guide([first, last], [100 * (curves.chance or 0)] * 2, x, y, "chance" if percent else "")]
    colors, span = [LINE_COLORS[i % len(LINE_COLORS)] for i in range(values.shape[1])], (last - first) or 1
    for name, column, color in zip(table.columns, values.T, colors, strict=True):
        lines.append(line(at, column, x, y, name, line_color=color, line_width=2))
    ends, ylim = (
        list(zip(values[-1], table.columns, colors, strict=True)),
        (0, 102) if percent else widened({}, "", values),
    )
    room = 0.06 + 0.027 * max(map(len, table.columns))
    return framed(
        labelled(lines, ends, last + 0.015 * span, ylim, gap=0.08),
        f"{curves.title}\n{textwrap.fill(f'on {curves.scope}', 58)}",
        height=height,
        xlim=(first, last + room * span),
        ylabel=y.pprint_label,
        xticks=[(tick, f"{tick:g}") for tick in np.linspace(first, first + span, 5).round(6).tolist()],
    )


def mistakes(evaluation: Evaluation, data: Dataset, *, count: int = 6) -> hv.Layout:
    """The most confident wrong answers among `data`, which is what was evaluated."""
    worst, plots = evaluation.mistakes()[:count], []
    if len(data) != evaluation.samples or worst.empty:
        raise DataError("There are no mistakes to show." if worst.empty else "This is not the data that was evaluated.")
    for position, answer, confidence in worst[["answer", "confidence"]].itertuples():
        title = f"#{position}: {data[position].title} answered “{answer}”, {confidence:.0%}"
        plots.append(framed(raster(data[position], until_ms=data.glimpse.typical_ms), title, height=220))
    return grid(plots, columns=3, width=320)


def _short_names(plot: Any, element: Any) -> None:
    """A long name would squeeze the plot out of its frame. Hovering shows it whole."""
    figure = plot.state
    for axis, axis_range in ((figure.xaxis[0], figure.x_range), (figure.yaxis[0], figure.y_range)):
        if isinstance(axis_range, FactorRange) and not isinstance(axis.formatter, CustomJSTickFormatter):
            axis.formatter = CustomJSTickFormatter(code="return tick.length > 11 ? tick.slice(0, 10) + '…' : tick")
