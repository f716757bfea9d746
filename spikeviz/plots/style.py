"""What all plots share: colours, axes and the look of the frame."""

import colorsys
import re
from functools import cache
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from spikeviz.notebook import load_scripts

INK, MUTED, FAINT, ACCENT, SECOND = "#1f2933", "#5b6773", "#c8cfd6", "#2457c5", "#d9730d"
LINE_COLORS = (ACCENT, SECOND, "#16875b", "#a23bb5", "#b3261e", MUTED)
TIME = hv.Dimension("time", label="Time", unit="ms")
CHANNEL = hv.Dimension("channel", label="Channel")


def class_color(label: int) -> str:
    """The same colour for a class everywhere. Hues step by the golden angle, so neighbours differ."""
    if label < 0:
        return "#3e4c59"
    rgb = colorsys.hls_to_rgb((0.6 + label * 0.381966) % 1, (0.42, 0.33, 0.38)[label % 3], 0.72)
    return "#" + bytes(round(255 * value) for value in rgb).hex()


@cache
def shades(color: str, count: int = 256) -> list[str]:
    """From white to `color`, quickly at first, so that a single spike shows beside a burst."""
    depth = np.linspace(0, 1, count)[:, None] ** 0.6
    rgb = 255 + depth * (np.frombuffer(bytes.fromhex(color[1:]), np.uint8) - 255.0)
    return ["#" + row.tobytes().hex() for row in rgb.round().astype(np.uint8)]


def both_ways() -> list[str]:
    """Blue below zero, and orange above."""
    return [*shades(ACCENT, 128)[::-1], *shades(SECOND, 128)]


def literal(text: str) -> str:
    """Keep Bokeh from reading a user's text as mathematics."""
    return re.sub(r"([$\\])", "\\1\u200b", text)


def plain(text: str) -> str:
    """Undo `literal`."""
    return text.replace("\u200b", "")


def framed(plot: Any, title: str, *, height: int, hooks: Any = (), **options: Any) -> Any:
    """Give `plot` the common frame. `title` is the one line on how to read it."""
    load_scripts()
    common = {
        "title": literal(title).replace("{", "{{").replace("}", "}}"),
        "responsive": True,
        "height": height,
        "toolbar": "right",
        "show_legend": False,
        "active_tools": ["box_zoom"],
        "hooks": [_dress, *hooks],
    }
    labels = {name: literal(options[name]) for name in ("xlabel", "ylabel") if name in options}
    return plot.opts(backend="bokeh", **(common | options | labels))


def grid(plots: list[Any], *, columns: int, width: int) -> hv.Layout:
    """Bokeh's grid gives a responsive figure no room, so here each has a width."""
    fixed = [plot.opts(backend="bokeh", responsive=False, width=width) for plot in plots]
    return hv.Layout(fixed).cols(columns).opts(backend="bokeh", toolbar="right")


def _dress(plot: Any, element: Any) -> None:
    figure = plot.state
    if plot.handles.setdefault("dressed", None) is figure:
        return
    plot.handles["dressed"] = figure
    figure.toolbar.update(logo=None, autohide=True)
    figure.update(outline_line_color=FAINT, output_backend="canvas")  # WebGL is slower where there is no GPU
    if figure.title:
        figure.title.update(text_font_size="12px", text_font_style="normal", text_color=INK)
    for axis in figure.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="11px", axis_label_text_color=MUTED)
        axis.update(major_label_text_color=MUTED, axis_line_color=None, major_tick_line_color=FAINT)
        axis.update(minor_tick_line_color=None, major_tick_in=0, major_tick_out=3)
