"""Plots of an evaluation."""

from typing import Any, Literal

import holoviews as hv
import numpy as np
from bokeh.models.formatters import CustomJSTickFormatter
from bokeh.models.ranges import FactorRange

from spikeviz.analysis import Evaluation
from spikeviz.plots.style import ACCENT, class_color, framed, shades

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
        toolbar=None,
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
        toolbar=None,
        hooks=[_short_names],
    )


def _short_names(plot: Any, element: Any) -> None:
    """A long name would squeeze the plot out of its frame. Hovering shows it whole."""
    figure = plot.state
    for axis, axis_range in ((figure.xaxis[0], figure.x_range), (figure.yaxis[0], figure.y_range)):
        if isinstance(axis_range, FactorRange) and not isinstance(axis.formatter, CustomJSTickFormatter):
            axis.formatter = CustomJSTickFormatter(code="return tick.length > 11 ? tick.slice(0, 10) + '…' : tick")
