"""Plots that follow the user: they change in place, take clicks and boxes, and save themselves."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import panel as pn
from bokeh.events import SelectionGeometry, Tap

from spikeviz.plots.live import bk, build, make_up, patch
from spikeviz.plots.saving import KINDS, export
from spikeviz.ui.parts import DOWNLOAD, WEB, column

_MENU = (WEB / "save.js").read_text()


class LivePlot(pn.reactive.Reactive):
    """A plot that is updated in place, so that it is quick and keeps its zoom.

    `on_tap` gets a click's x and y. With `on_box`, dragging draws a box, and it gets (left, right, bottom, top).
    """

    def __init__(self, on_tap: Any = None, on_box: Any = None) -> None:
        super().__init__(sizing_mode="stretch_width")
        self.plot: Any = None
        self._on_tap, self._on_box = on_tap, on_box
        self._key: Any = None
        self._islands: dict[str, tuple[Any, Any]] = {}

    def draw(self, plot: Any, key: Any = None) -> None:
        """Show `plot`. The figure is built afresh if `key` or the plot's make-up has changed."""
        old, self.plot = self.plot, plot
        same, self._key = self._key == (key := (make_up(plot), key)), key
        with self._sending():
            for island, page in self._islands.values():
                if same:
                    patch(island.elements[0], old, plot)
                else:
                    island.elements = [self._figure(page)]

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        """Any change of layout has Bokeh measure every figure on the page. It does not look inside a Pane."""
        island = bk.Pane(styles={"width": "100%"}, syncable=False)
        box = bk.Column(children=[island], sizing_mode="stretch_width", margin=(0, 4), visible=self.visible)
        box.styles, root = {"min-width": "0"}, root or box
        island.elements = [] if self.plot is None else [self._figure(root)]
        self._models[root.ref["id"]], self._islands[root.ref["id"]] = (box, parent), (island, root)
        return box

    def _cleanup(self, root: Any = None) -> None:
        super()._cleanup(root)
        self._islands.pop(root and root.ref["id"], None)

    @contextmanager
    def _sending(self) -> Iterator[None]:
        with pn.io.unlocked():  # Panel runs some callbacks without the document's lock
            yield
        pn.io.push_notebook(self)

    def _figure(self, page: Any) -> Any:
        figure = build(self.plot, page)
        save = bk.CustomAction(icon="save", description="Save as SVG, PNG or CSV", callback=bk.CustomJS(code=_MENU))
        save.js_on_change("tags", bk.CustomJS(code=DOWNLOAD))
        save.on_change("tags", lambda name, old, new: self._save(figure, save))
        tools = [*(tool for tool in figure.tools if not isinstance(tool, bk.SaveTool)), save]
        if self._on_box:
            tools.insert(0, bk.BoxSelectTool(renderers=[], description="Edit a box"))
            figure.toolbar.active_drag = tools[0]
            figure.on_event(SelectionGeometry, self._boxed)
        if self._on_tap:
            figure.on_event(Tap, partial(self._tapped, figure))
        figure.toolbar.tools = tools
        return figure

    def _save(self, figure: Any, save: Any) -> None:
        """The browser asks by setting the tool's tags to a kind of file, and they are answered with the file."""
        if len(save.tags) == 1 and (kind := save.tags[0]) in KINDS:
            name = "-".join(re.findall(r"\w+", figure.title.text.lower())[:5])[:60]
            content = base64.b64encode(export(self.plot, kind)).decode()
            with self._sending():
                if not save.document.session_context:  # a notebook sends only what is held, and let go to call this
                    save.document.hold("combine")
                save.tags = [f"{name}.{kind}", content]

    def _tapped(self, figure: Any, event: Any) -> None:
        """A click on a title or an axis arrives too."""
        ranges = ((event.x, figure.x_range), (event.y, figure.y_range))
        if all(at is not None and (at - limits.start) * (at - limits.end) <= 0 for at, limits in ranges):
            self._on_tap(event.x, event.y)

    def _boxed(self, event: Any) -> None:
        box = event.geometry
        if event.final and box["type"] == "rect":
            self._on_box(*sorted([box["x0"], box["x1"]]), *sorted([box["y0"], box["y1"]]))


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
            live.visible = i < len(plots) - 1
        if len(self.body) != len(self.plots) + 1:
            self.body.objects = [*self.plots, self._last]
