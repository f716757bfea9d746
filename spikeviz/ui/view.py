"""What every view shares."""

from collections.abc import Callable
from typing import Any

import panel as pn

from spikeviz.notebook import load_scripts
from spikeviz.ui.parts import Heartbeat, Text, column
from spikeviz.ui.state import State


class View(pn.viewable.Viewer):
    """A view draws `state` into `body`. While the user is in another place, it does no work."""

    place: str | None = None
    body: Any

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._drawn: dict[str, Any] = {}
        self._page: Any = None

    def refresh(self) -> None:
        """Bring the view up to date with the state."""

    def follow(self, *names: str) -> None:
        """Refresh now, and whenever one of these parameters of the state changes."""
        self.state.param.watch(self.redraw, [*names, "place"])
        self.redraw()

    def redraw(self, *events: Any) -> None:
        if self.place in (None, self.state.place):
            with self.state.reporting(clear=False), pn.io.hold():
                self.refresh()

    def changed(self, name: str, *inputs: Any) -> bool:
        """Whether `inputs` differ from the last call with this name. It keeps each part from being drawn twice."""
        before, self._drawn[name] = self._drawn.get(name), inputs
        return before != inputs

    def on(self, widget: Any, action: Callable[[Any], None]) -> None:
        widget.param.watch(lambda event: action(event.new), "value")

    def header(self) -> list[Any]:
        """What stands above the errors when the view is shown by itself."""
        return []

    def __panel__(self) -> Any:
        if self._page is None:
            state = self.state
            error = Text(state.param.error, "error", margin=0)
            beat = Heartbeat(self._beat, interval_ms=state.param.poll_ms, identify=pn.state.curdoc is not None)
            self._page = column(*self.header(), error, self.body, beat, styles={"background": "white"})
        return self._page

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        load_scripts()
        return super()._repr_mimebundle_(include, exclude)

    def _beat(self, owner: Any) -> None:
        self.state.identify(owner)
        self.state.tick()
