"""Change a figure that is on screen into another plot of the same make-up.

HoloViews can do that too, but it works out every range and style again, and has Bokeh walk
the whole page. That is too slow for a stack of figures that follows each click.
"""

from typing import Any

import holoviews as hv

_QUICK = (hv.Curve, hv.Scatter, hv.Points, hv.Labels, hv.Image, hv.Rectangles)


def can_patch(plot: Any) -> bool:
    return all(type(element) in _QUICK for element in elements_of(plot))


def make_up(plot: Any) -> Any:
    """Plots that differ in this cannot stand in for each other in one figure."""
    parts = [(type(element), *(dimension.name for dimension in element.dimensions())) for element in elements_of(plot)]
    return parts, options_of(plot, "plot")["height"]


def patch(figure: Any, old: Any, new: Any) -> None:
    """Update data, colours, titles and limits. An axis moves only if its limits changed, so a zoom survives."""
    for renderer, element in zip(figure.renderers, elements_of(new), strict=True):
        style, source, glyph = options_of(element, "style"), renderer.data_source, renderer.glyph
        if isinstance(element, hv.Image):
            left, bottom, right, top = element.bounds.lbrt()
            frame = {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
            source.data = {"image": [element.data[::-1].copy()], **frame}
            glyph.color_mapper.update(palette=style["cmap"], high=options_of(element, "plot")["clim"][1])
            continue
        source.data = {dimension.name: element.dimension_values(dimension) for dimension in element.dimensions()}
        if isinstance(element, hv.Labels):
            glyph.text_color = style["text_color"]  # a column, where HoloViews may have put its one value
        glyph.update(**{name: style[name] for name in ("line_color", "fill_color", "size") if name in style})
    before, after = options_of(old, "plot"), options_of(new, "plot")
    figure.title.text = after["title"].format()
    for name, axes in (("xlabel", figure.xaxis), ("ylabel", figure.yaxis)):
        if before.get(name) != after.get(name):
            axes.axis_label = after[name]
    for name, axis in (("xlim", figure.x_range), ("ylim", figure.y_range)):
        if before[name] != after[name]:
            low, high = after[name]
            axis.update(start=low, end=high, reset_start=low, reset_end=high)


def elements_of(plot: Any) -> list[Any]:
    return list(plot.data.values()) if isinstance(plot, hv.Overlay) else [plot]


def options_of(plot: Any, group: str) -> dict[str, Any]:
    return hv.Store.lookup_options("bokeh", plot, group, defaults=False).kwargs
