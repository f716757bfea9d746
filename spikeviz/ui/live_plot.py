"""Plots that follow the user: they change in place, take clicks and boxes, and save themselves."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

import holoviews as hv
import panel as pn
from bokeh.events import SelectionGeometry, Tap
from bokeh.models.callbacks import CustomJS
from bokeh.models.ranges import FactorRange
from bokeh.models.tools import BoxSelectTool, CustomAction, SaveTool

from spikeviz.plots.live import can_patch, make_up, patch
from spikeviz.plots.saving import KINDS, export
from spikeviz.ui.parts import DOWNLOAD, WEB, column

_MENU = (WEB / "save.js").read_text()


class LivePlot:
    """A plot that is updated in place, so that it is quick and keeps its zoom. `pane` shows it.

    `on_tap` gets a click's x and y. With `on_box`, dragging draws a box, and it gets (left, right, bottom, top).
    """

    def __init__(self, on_tap: Any = None, on_box: Any = None) -> None:
        self.plot: Any = None
        self.pane = pn.pane.HoloViews(linked_axes=False, sizing_mode="stretch_width", margin=(0, 4))
        self.on_tap, self.on_box = on_tap, on_box
        self._key: Any = None
        self._pipe: Any = None
        self._figures: WeakSet[Any] = WeakSet()

    def draw(self, plot: Any, key: Any = None) -> None:
        """Show `plot`. The figure is built afresh if `key` or the plot's make-up has changed."""
        old, self.plot = self.plot, plot
        if self._key != (key := (make_up(plot), key)):
            self._key, self._pipe, self._figures = key, hv.streams.Pipe(plot), WeakSet()
            self.pane.object = hv.DynamicMap(self._watched, streams=[self._pipe])
        elif can_patch(plot):
            self._pipe.update(data=plot)  # for figures that are built later
            with self._changing():
                for figure in self._figures:
                    patch(figure, old, plot)
        else:
            self._pipe.send(plot)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with pn.io.unlocked():  # Panel runs some callbacks without the document's lock
            yield
        pn.io.push_notebook(self.pane)

    def _watched(self, data: Any) -> Any:
        hooks = data.opts.get("plot", backend="bokeh").kwargs["hooks"]
        return data.opts(hooks=[*hooks, self._equip], backend="bokeh", clone=True)

    def _equip(self, plot: Any, element: Any) -> None:
        if (figure := plot.state) in self._figures:
            return
        self._figures.add(figure)
        save = CustomAction(icon="save", description="Save as SVG, PNG or CSV", callback=CustomJS(code=_MENU))
        save.js_on_change("tags", CustomJS(code=DOWNLOAD))
        save.on_change("tags", lambda name, old, new: self._save(figure, save))
        tools = [*(tool for tool in figure.tools if not isinstance(tool, SaveTool)), save]
        if self.on_box:
            tools.insert(0, BoxSelectTool(renderers=[], description="Edit a box"))
            figure.toolbar.active_drag = tools[0]
            figure.on_event(SelectionGeometry, self._boxed)
        if self.on_tap:
            figure.on_event(Tap, partial(self._tapped, figure))
        figure.toolbar.tools = tools

    def _save(self, figure: Any, save: Any) -> None:
        """The browser asks by setting the tool's tags to a kind of file, and they are answered with the file."""
        if len(save.tags) == 1 and (kind := save.tags[0]) in KINDS:
            name = "-".join(re.findall(r"\w+", figure.title.text.lower())[:5])[:60]
            content = base64.b64encode(export(self.plot, kind)).decode()
            with self._changing():
                save.tags = [f"{name}.{kind}", content]

    def _tapped(self, figure: Any, event: Any) -> None:
        at = []
        for value, axis in ((event.x, figure.x_range), (event.y, figure.y_range)):
            named = isinstance(axis, FactorRange)
            if value is None or not (0 <= value < len(axis.factors) if named else _within(value, axis)):
                return
            at.append(axis.factors[int(value)] if named else value)
        self.on_tap(*at)

    def _boxed(self, event: Any) -> None:
        box = event.geometry
        if event.final and box["type"] == "rect":
            self.on_box(*sorted([box["x0"], box["x1"]]), *sorted([box["y0"], box["y1"]]))

    def __panel__(self) -> Any:
        return self.pane


class Stack:
    """Plots on one time axis, of which there may be more or fewer from one time to the next."""

    def __init__(self, *first: LivePlot) -> None:
        self.plots, self._last = list(first), LivePlot()
        self.body = column()

    def draw(self, plots: list[Any], key: Any = None) -> None:
        """The last plot has the axis, so it keeps its figure."""
        self.plots += [LivePlot() for _ in plots[len(self.plots) : -1]]
        for live, plot in zip([*self.plots[: len(plots) - 1], self._last], plots, strict=True):
            live.draw(plot, key)
        for i, live in enumerate(self.plots):
            live.pane.visible = i < len(plots) - 1
        if len(self.body) != len(self.plots) + 1:
            self.body.objects = [*self.plots, self._last]


def _within(value: float, axis: Any) -> bool:
    """A click on a title or an axis arrives too."""
    return min(axis.start, axis.end) <= value <= max(axis.start, axis.end)
