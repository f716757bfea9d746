"""Draw spikeviz's plots with Matplotlib, from their elements and Bokeh options. No global setting is touched."""

from typing import Any

import holoviews as hv
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from spikeviz.plots.live import elements_of, options_of
from spikeviz.plots.style import ACCENT, FAINT, INK, MUTED

_POINTS = 0.72  # in a pixel, at 100 pixels to the inch
_MOST_VECTORS = 3000
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def draw(panels: list[Any], columns: int, rows: int, width: int) -> Figure:
    heights = [options_of(panel, "plot")["height"] for panel in panels[::columns]]
    width = options_of(panels[0], "plot").get("width", width) * columns
    figure = Figure(figsize=(width / 100, sum(heights) / 100), layout="constrained")
    frames = [
        height - 30 - 40 * (options_of(panel, "plot").get("xaxis", True) is not None)
        for height, panel in zip(heights, panels[::columns], strict=True)
    ]
    cells = figure.add_gridspec(rows, columns, height_ratios=frames)
    for i, panel in enumerate(panels):
        axes = figure.add_subplot(cells[i])
        for order, element in enumerate(elements_of(panel)):
            _mark(axes, element, order)
        _frame(axes, panel)
    return figure


def _mark(axes: Any, element: Any, order: int) -> None:
    style, values = options_of(element, "style"), [element.dimension_values(i) for i in range(2)]
    common: dict[str, Any] = {
        "zorder": order,
        "rasterized": len(values[0]) > _MOST_VECTORS and not isinstance(element, hv.Curve),
    }

    def color(name: str) -> Any:
        value = style.get(name, style.get("color", ACCENT))
        return list(element.dimension_values(value)) if value in element.vdims else value or "none"

    if isinstance(element, hv.Image | hv.HeatMap):
        low, high = options_of(element, "plot")["clim"]
        looks = {"cmap": ListedColormap(style["cmap"]), "vmin": low, "vmax": high, "interpolation": "none"}
        if isinstance(element, hv.Image):
            left, bottom, right, top = element.bounds.lbrt()
            axes.imshow(element.data, extent=(left, right, bottom, top), aspect="auto", **looks)
        else:
            names = element.kdims[0].values
            axes.imshow(element.dimension_values(2).reshape(len(names), -1), aspect="auto", **looks)
            _name_ticks(axes.xaxis, names)
            _name_ticks(axes.yaxis, names)
    elif isinstance(element, hv.Histogram):
        axes.stairs(values[1], element.edges, fill=True, color=color("fill_color"))
    elif isinstance(element, hv.Bars):
        axes.bar(range(len(values[0])), values[1], color=color("color"))
        _name_ticks(axes.xaxis, values[0])
    elif isinstance(element, hv.Rectangles):
        corners = element.array(element.kdims)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        axes.add_collection(PolyCollection(corners, facecolors=color("fill_color"), linewidths=0, **common))
    elif isinstance(element, hv.Labels):
        for x, y, text, ink in zip(*values, element.dimension_values("text"), color("text_color"), strict=True):
            axes.text(
                x, y, text, color=ink, size=8, ha=style["text_align"], va="center", clip_on=True, zorder=order, **_PLAIN
            )
    elif isinstance(element, hv.Curve):
        width, dashes = _POINTS * style.get("line_width", 2), style.get("line_dash", "solid")
        axes.plot(*values, color=color("line_color"), linewidth=width, linestyle=dashes, **common)
    elif len(values[0]):
        marker, area = "s" if style.get("marker") == "square" else "o", (_POINTS * style["size"]) ** 2
        colors = {"facecolors": color("fill_color"), "edgecolors": color("line_color")}
        axes.scatter(*values, s=area, marker=marker, alpha=style.get("fill_alpha"), linewidths=1, **colors, **common)


def _frame(axes: Any, panel: Any) -> None:
    first = elements_of(panel)[0]
    options = options_of(first, "plot") | options_of(panel, "plot")
    axes.set_title(_plain(options["title"].format()), loc="left", size=8.5, color=INK, **_PLAIN)
    if isinstance(ticks := options.get("xticks"), list):
        axes.set_xticks([at for at, _ in ticks], [_plain(text) for _, text in ticks], **_PLAIN)
    axes.tick_params(labelsize=7.5, color=FAINT, labelcolor=MUTED, length=2)
    axes.tick_params("x", labelrotation=options.get("xrotation", 0))
    axes.spines[:].set_color(FAINT)
    for name, axis, dimension in zip("xy", (axes.xaxis, axes.yaxis), first.dimensions(), strict=False):
        axis.set_label_text(_plain(options.get(f"{name}label", dimension.pprint_label)), size=8, color=MUTED, **_PLAIN)
        axis.set_visible(options.get(f"{name}axis", True) not in (None, "bare"))
        if f"{name}lim" in options:
            axes.set(**{f"{name}lim": options[f"{name}lim"]})


def _name_ticks(axis: Any, names: Any) -> None:
    axis.set_ticks(np.arange(len(names)), [name if len(name) <= 11 else name[:10] + "…" for name in names], **_PLAIN)


def _plain(text: str) -> str:
    return text.replace("\u200b", "")
