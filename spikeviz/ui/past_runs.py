"""Choose among one's saved runs."""

from pathlib import Path

import panel as pn

from spikeviz.ui.parts import offer, styled
from spikeviz.ui.runs import RUNS
from spikeviz.ui.state import State
from spikeviz.ui.view import View


class PastRuns(View):
    def __init__(self, state: State, place: str) -> None:
        super().__init__(state)
        self.place, self._paths = place, list[Path]()
        self.body = styled(pn.widgets.Select, label="Your runs", visible=False, margin=(10, 6, 3, 6))
        self.on(self.body, self._choose)
        self.follow("past", "run", "ticked")
        state.param.watch(lambda event: state.list_runs() if event.new == place else None, "place")
        state.list_runs()

    def refresh(self) -> None:
        """A choice is a number, so that no path reaches the page."""
        state, latest = self.state, RUNS.latest(self.state.owner)
        titles = {one.path: one.title for one in state.past}
        if latest and latest.active:
            titles = {latest.path: ""} | titles | {latest.path: f"Now · {latest.config.preset}"}
        if self.changed("runs", titles, state.run, state.busy_with("run")) and not state.busy_with("run"):
            self._paths, shown = list(titles), state.run and state.run.path
            options = {} if shown in titles else {"Open an earlier run…": -1}
            for i, title in enumerate(titles.values()):
                options[title + f" ({i + 1})" * (title in options)] = i
            offer(self.body, options, self._paths.index(shown) if shown in titles else -1)
            self.body.visible = bool(titles.keys() - {shown})

    def _choose(self, index: int) -> None:
        if index >= 0:
            self.state.open_run(self._paths[index])
            self.redraw()
