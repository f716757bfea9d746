"""The small components that views are built from."""

from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import holoviews as hv
import panel as pn
import param
from panel.custom import JSComponent

from spikeviz.plots.live import can_patch, patch

WEB = Path(__file__).parent / "web"
_STYLE = (WEB / "style.css").read_text()
_Part = TypeVar("_Part")


class Text(JSComponent):
    """Plain text. Panel's own panes pass HTML through, and make the page lay itself out again."""

    text = param.String()
    look = param.String(doc="Classes in style.css.")
    progress = param.Number(0)

    _esm = (WEB / "text.js").read_text()

    def __init__(self, text: Any = "", look: str = "", **params: Any) -> None:
        super().__init__(text=text, look=look, **in_style(params))


class Gallery(JSComponent):
    """A grid of pictures. A click calls `on_pick` with its card's key."""

    cards = param.List(doc="Each has a key, an image, a title, a note, a color and whether it is square.")
    columns = param.Integer(10)
    selected = param.Integer(-1)

    _esm = (WEB / "gallery.js").read_text()

    def __init__(self, on_pick: Any, **params: Any) -> None:
        super().__init__(**in_style({"margin": (4, 8), **params}))
        self._on_pick = on_pick

    def _handle_msg(self, key: Any) -> None:
        if isinstance(key, int) and any(card["key"] == key for card in self.cards):
            self._on_pick(key)


class Heartbeat(JSComponent):
    """The browser asks for updates. So polling ends with the page, and worker threads never draw."""

    interval_ms = param.Integer(doc="0 is never.")
    answered = param.Integer()
    identify = param.Boolean(doc="Whether the browser sends its owner token.")

    _esm = (WEB / "heartbeat.js").read_text()

    def __init__(self, on_beat: Any, **params: Any) -> None:
        super().__init__(margin=0, width=0, height=0, **params)
        self._on_beat = on_beat

    def _handle_msg(self, message: Any) -> None:
        try:
            self._on_beat(message.get("owner"))
        finally:
            self.answered += 1


class LivePlot:
    """A plot that is updated in place, so that it is quick and keeps its zoom. `pane` shows it."""

    def __init__(self, on_tap: Any = None, margin: Any = (2, 4)) -> None:
        self.plot: Any = None
        self.pane = pn.pane.HoloViews(linked_axes=False, sizing_mode="stretch_width", margin=margin)
        self._on_tap = on_tap
        self._key: Any = None
        self._pipe: Any = None
        self._figures: WeakSet[Any] = WeakSet()

    def draw(self, plot: Any, key: Any = None) -> None:
        """Show `plot`. The figure is built afresh if `key` or the kind of plot has changed."""
        old, self.plot = self.plot, plot
        if self._key != (type(plot), key):
            self._key, self._pipe, self._figures = (type(plot), key), hv.streams.Pipe(plot), WeakSet()
            live = hv.DynamicMap(self._watched, streams=[self._pipe])
            if self._on_tap:
                self._tap = hv.streams.Tap(source=live)
                self._tap.add_subscriber(self._on_tap)
            self.pane.object = live
        elif can_patch(plot):
            self._pipe.update(data=plot)  # for figures that are built later
            with pn.io.unlocked():  # Panel runs some callbacks without the document's lock
                for figure in self._figures:
                    patch(figure, old, plot)
            pn.io.push_notebook(self.pane)
        else:
            self._pipe.send(plot)

    def _watched(self, data: Any) -> Any:
        hooks = data.opts.get("plot", backend="bokeh").kwargs["hooks"]
        return data.opts(
            hooks=[*hooks, lambda plot, element: self._figures.add(plot.state)], backend="bokeh", clone=True
        )

    def __panel__(self) -> Any:
        return self.pane


def styled(kind: type[_Part], **params: Any) -> _Part:
    """A Panel widget or layout in the explorer's style."""
    return kind(**in_style(params))


def in_style(params: dict[str, Any]) -> dict[str, Any]:
    """A part fills its parent's width, unless it is given one."""
    sizing = {} if "width" in params else {"sizing_mode": "stretch_width"}
    return {"margin": (3, 6), "stylesheets": [_STYLE], **sizing, **params}


def button(label: str, action: Any, **params: Any) -> pn.widgets.Button:
    return styled(pn.widgets.Button, label=label, on_click=lambda event: action(), **params)


def heading(text: str) -> Text:
    return Text(text, "heading", margin=(12, 6, 0, 6))


def row(*items: Any, **params: Any) -> pn.Row:
    return _box(pn.Row, items, **params)


def column(*items: Any, **params: Any) -> pn.Column:
    return _box(pn.Column, items, **params)


def _box(kind: type[_Part], items: Any, margin: Any = 0, styles: dict[str, str] | None = None, **params: Any) -> _Part:
    # Panel makes a box as wide as its children side by side, which would keep a row from wrapping.
    return styled(kind, objects=list(items), margin=margin, styles={"min-width": "0"} | (styles or {}), **params)


def offer(select: Any, options: dict[str, Any], value: Any) -> None:
    """Change a Select's options, and keep to `value` if it is among them."""
    values = list(options.values())
    select.param.update(options=options, value=value if value in values else next(iter(values), None))
