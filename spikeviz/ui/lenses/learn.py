"""One sample through a run's checkpoints."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from spikeviz import analysis, plots
from spikeviz.training.run import Run
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import Text, column, slider
from spikeviz.ui.view import View

if TYPE_CHECKING:
    from spikeviz.models.model import Model

HOW = "Drag through the run's checkpoints. The traces show this sample with the weights of that moment."
NO_RUN = "This network came without its earlier weights. Train one of your own, and watch it learn here."


class LearnLens(Lens):
    title = "Watch it learn"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.slider, self.curve, self.note = slider("Checkpoint", 0, 1, 1), LivePlot(), Text(look="note")
        self.moment = Text(look="lead")
        self.body = column(self.moment, self.slider, self.note, self.curve)
        self._steps: list[int] = []
        self.bind(self.slider, "checkpoint")

    def model_for(self, model: "Model", run: Run | None) -> "Model":
        self._steps = run.checkpoints if run else []
        if run is None or len(self._steps) < 2:
            return model
        if self.changed("model", run, step := self._steps[self._index]):
            self._model = run.model_at(step)
        return self._model

    @property
    def _index(self) -> int:
        wanted, last = self.state.details.checkpoint, len(self._steps) - 1
        return last if wanted is None else min(wanted, last)

    def refresh(self) -> None:
        run, choice, steps = self.subject.run, self.state.choice, self._steps
        self.moment.visible = self.slider.visible = self.curve.visible = len(steps) > 1
        if run is None or len(steps) < 2:
            self.note.text = "It has a second checkpoint when its first epoch ends." if run and run.active else NO_RUN
            return
        epoch, self.note.text = steps[self._index] / run.log.steps_per_epoch, HOW
        self.slider.end, self.moment.text = len(steps) - 1, f"After epoch {epoch:.4g}" if epoch else "Before training"
        self.fill(checkpoint=self._index)
        work = partial(analysis.through_training, run, self.subject.recording.sample)
        found = self.computed("progression", (run, choice, steps), work, "Running each checkpoint")
        self.offer(self.curve, _marked, found, epoch, key=self.subject.key)


def _marked(found: analysis.Progression, epoch: float) -> object:
    return plots.through_training(found, marked=int(np.abs(found.epochs - epoch).argmin()), height=380)
