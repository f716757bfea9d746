"""A plot as a Bokeh figure that can be changed into another plot of the same make-up.

HoloViews can do both, but it works out every range and style again, and has Bokeh walk the
whole page. That is too slow for a stack of figures that follows each click.
"""

from types import SimpleNamespace
from typing import Any

import holoviews as hv
import numpy as np
from bokeh import models
from bokeh.plotting import figure as Figure

from spikeviz.plots.marks import elements_of, frame_of, options_of
from spikeviz.plots.style import FAINT

bk: Any = models
_GLYPHS = {hv.Curve: bk.Line, hv.Scatter: bk.Scatter, hv.Points: bk.Scatter, hv.Labels: bk.Text, hv.Rectangles: bk.Quad}


def make_up(plot: Any) -> Any:
    """Plots that differ in this cannot stand in for each other in one figure."""
    parts = [(type(element), *(dimension.name for dimension in element.dimensions())) for element in elements_of(plot)]
    frame = options_of(plot, "plot")
    return parts, [frame.get(name, ...) for name in ("height", "width", "xaxis", "yaxis")]


def build(plot: Any, page: Any = None) -> Any:
    """Stacked figures that have the same `page` share their time axis."""
    frame = frame_of(plot)
    size: Any = {"sizing_mode": "stretch_width"} if frame["responsive"] else {"width": frame["width"]}
    bare: Any = {"x_axis_type": None, "y_axis_type": None, "x_range": (0, 1), "y_range": (0, 1), "tools": []}
    figure: Any = Figure(height=frame["height"], title="", toolbar_location="right", min_border=10, **size, **bare)
    for name, side in (("x", "below"), ("y", "left")):
        angle = np.radians(frame.get(f"{name}rotation", 0)).item() or "horizontal"
        axis = bk.LinearAxis(visible=frame.get(f"{name}axis", True) is not None, major_label_orientation=angle)
        axis.major_label_text_font_size = frame.get("fontsize", {}).get("ticks", "11px")
        setattr(figure, side, [axis])
    figure.renderers = list(map(_renderer, elements_of(plot)))
    figure.toolbar.tools = [
        bk.HoverTool(renderers=[renderer], tooltips=options["hover_tooltips"], visible=False)
        for renderer, element in zip(figure.renderers, elements_of(plot), strict=True)
        if (options := options_of(element, "plot")).get("tools")
    ]
    # In a notebook, Panel 1.9 sends each change back to Python, where Bokeh refuses a line's colour in that form.
    for part in (figure.title, *figure.axis, *(p for one in figure.renderers for p in (one.glyph, one.data_source))):
        part.syncable = False
    patch(figure, None, plot)
    for hook in frame["hooks"]:
        hook(SimpleNamespace(state=figure, handles={}, root=page, xlim=frame["xlim"]), plot)
    if frame["active_tools"] and figure.toolbar.active_drag == "auto":
        zoom = bk.BoxZoomTool()
        figure.toolbar.update(tools=[zoom, bk.PanTool(), bk.ResetTool(), *figure.tools], active_drag=zoom)
    return figure


def patch(figure: Any, old: Any, new: Any) -> None:
    """Update data, colours, titles and axes. An axis moves only if its limits changed, so a zoom survives."""
    for renderer, element in zip(figure.renderers, elements_of(new), strict=True):
        style, source, glyph = options_of(element, "style"), renderer.data_source, renderer.glyph
        if isinstance(element, hv.Image):
            left, bottom, right, top = element.bounds.lbrt()
            frame = {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
            source.data = {"image": [element.data[::-1].copy()], **frame}
            low, high = options_of(element, "plot")["clim"]
            glyph.color_mapper.update(palette=style["cmap"], low=low, high=high)
        else:
            source.data = {dimension.name: element.dimension_values(dimension) for dimension in element.dimensions()}
            glyph.update(**style)
    before, after = frame_of(old) if old is not None else {}, frame_of(new)
    figure.title.text = after["title"].format()
    for name, axis, limits in (("x", figure.below[0], figure.x_range), ("y", figure.left[0], figure.y_range)):
        axis.axis_label = after[f"{name}label"]
        if before.get(f"{name}lim") != after[f"{name}lim"]:
            low, high = after[f"{name}lim"]
            limits.update(start=low, end=high, reset_start=low, reset_end=high)
        if isinstance(ticks := after.get(f"{name}ticks"), int):
            axis.ticker.desired_num_ticks = ticks
        elif ticks != before.get(f"{name}ticks"):
            axis.update(ticker=[at for at, _ in ticks or ()], major_label_overrides=dict(ticks or ()))


def _renderer(element: Any) -> Any:
    names = [dimension.name for dimension in element.dimensions()]
    if isinstance(element, hv.Image):
        glyph = bk.Image(
            image="image", x="x", y="y", dw="dw", dh="dh", color_mapper=bk.LinearColorMapper(nan_color=FAINT)
        )
    else:
        glyph = _GLYPHS[type(element)](**({} if isinstance(element, hv.Rectangles) else {"x": names[0], "y": names[1]}))
    return bk.GlyphRenderer(data_source=bk.ColumnDataSource(), glyph=glyph)
