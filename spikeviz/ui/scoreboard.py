"""A network's score on the listed samples, beside the traces in the Inspect view."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import panel as pn

from spikeviz import plots
from spikeviz.analysis import Evaluation
from spikeviz.data.dataset import Dataset
from spikeviz.ui.chooser import Chooser
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import Text, button, column, row
from spikeviz.ui.pretrained import ABOUT
from spikeviz.ui.view import View

if TYPE_CHECKING:
    from spikeviz.models.model import Model


class Scoreboard(View):
    """It narrows `chooser` to a cell of the confusion matrix, or to the mistakes. `narrowed` undoes that."""

    def __init__(self, chooser: Chooser, links: list[Any]) -> None:
        super().__init__(chooser.state)
        self.evaluation: Evaluation | None = None
        self.data: Dataset | None = None
        self.summary, self.seconds = "", 0.0
        self._chooser = chooser
        self.score, self.whose = Text(look="lead"), Text(f"This is {ABOUT}. Press Train to make your own.", "note")
        self.confusion, self.by_class, self.by_speaker = LivePlot(on_tap=self.open_cell), LivePlot(), LivePlot()
        self.mistakes = button("Mistakes", self._open_mistakes, link=True, width=80)
        self.narrowed = button("", self._widen, visible=False)
        self._plots = column(self.confusion, self.by_class, self.by_speaker)
        self.body = column(self.score, row(self.mistakes, *links), self.whose, self._plots)

    def clear(self, data: Dataset) -> None:
        self.data, self.evaluation, self.summary, self._chooser.answers = data, None, "", []
        self.narrowed.visible = False

    def ask(self, model: "Model", data: Dataset, then: Callable[[], None]) -> None:
        """Score on a thread. The last score stays meanwhile."""
        work = partial(model.evaluate if data.labelled else model.predict, data)
        take = partial(self._take, model, time.monotonic(), then)
        self.state.later("scores", work, take, label="" if self.summary else "Scoring")

    def refresh(self) -> None:
        self._plots.visible = (evaluation := self.evaluation) is not None
        self.mistakes.disabled = evaluation is None or evaluation.accuracy == 1
        if evaluation is None or not self.changed("scores", evaluation):
            return
        with pn.io.hold(freeze=True):  # Bokeh then walks the page once, and not for each plot
            title = "Off the diagonal are mistakes: click a cell to open it"
            self.confusion.draw(plots.confusion(evaluation, title=title), self.data)
            self.by_class.draw(plots.accuracy_by(evaluation, "class"), self.data)
            self.by_speaker.visible = evaluation.speakers is not None
            if evaluation.speakers is not None:
                self.by_speaker.draw(plots.accuracy_by(evaluation, "speaker"), self.data)

    def open_cell(self, x: float, y: float) -> None:
        """List the samples of the class at `y` that were answered as the one at `x`."""
        if self.evaluation:
            names = self.evaluation.class_names
            true, answer = np.clip(np.round([y, x]), 0, len(names) - 1).astype(int)
            self._narrow(f"“{names[true]}” answered “{names[answer]}”", self.evaluation.cell(true, answer))

    def _open_mistakes(self) -> None:
        if self.evaluation:
            table = self.evaluation.mistakes()
            notes = {at: f"{answer}? {sure:.0%}" for at, answer, sure in table[["answer", "confidence"]].itertuples()}
            self._narrow("Mistakes, most confident first", table.index.to_numpy(), notes)

    def _narrow(self, label: str, among: np.ndarray, notes: dict[int, str] | None = None) -> None:
        if self.data is not None:
            with pn.io.hold():
                self.narrowed.param.update(label=f"{label}  ×", visible=True)
                self._chooser.show(self.data, among, pick=True, notes=notes)

    def _widen(self) -> None:
        self.narrowed.visible = False
        if self.data is not None:
            self._chooser.show(self.data)

    def _take(self, model: "Model", asked_at: float, then: Callable[[], None], result: Any) -> None:
        self.seconds = time.monotonic() - asked_at
        if isinstance(result, Evaluation):
            self.evaluation, self.summary = result, repr(result)
        else:
            self._chooser.answers = answers = [model.class_names[i] for i in result]
            tally = ", ".join(f"“{name}” {count:,}" for name, count in Counter(answers).most_common(40))
            self.summary = f"Unlabelled, so no answer is right or wrong. It answers: {tally}"
            self._chooser.turn(0)
        then()
