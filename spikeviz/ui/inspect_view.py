"""Look inside a network, for any sample."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import panel as pn

from spikeviz import plots
from spikeviz.analysis import Evaluation, Recording
from spikeviz.data.dataset import Dataset
from spikeviz.errors import DataError, SettingsError
from spikeviz.plots.traces import NEURON_COLORS, Limits, stack
from spikeviz.training.run import Run
from spikeviz.ui.catalog import open_shared
from spikeviz.ui.chooser import Chooser
from spikeviz.ui.data_view import describe
from spikeviz.ui.loader import scoring_text
from spikeviz.ui.parts import LivePlot, Text, button, column, offer, row, styled
from spikeviz.ui.pretrained import ABOUT, pretrained
from spikeviz.ui.state import Choice, State
from spikeviz.ui.view import View

if TYPE_CHECKING:
    from spikeviz.models.model import Model

FOLLOW_SECONDS = 2.0
"""How often the view takes a run's newest weights."""


class InspectView(View):
    """Traces of one sample, beside the confusion matrix and accuracy by class and speaker.

    Give it a model and a dataset, or a run. It follows a run's weights as they change, and
    shows its validation samples unless `data` is given.
    """

    place = "Inspect"

    def __init__(self, model: "Model | Run | State", data: Dataset | None = None) -> None:
        run = model if isinstance(model, Run) else None
        super().__init__(model if isinstance(model, State) else State(data, run=run, place="Inspect"))
        self._fixed: Any = None if isinstance(model, State | Run) else model
        if self._fixed is not None:
            if data is None or not hasattr(model, "record"):
                raise SettingsError("InspectView takes a model and a dataset, or a run.")
            self._fixed.align(data)
        self.model: Model | None = None
        self.data: Dataset | None = None
        self.evaluation: Evaluation | None = None
        self.recording: Recording | None = None
        self._given, self._asked_at, self._next_at, self._steps = data, 0.0, 0.0, 0
        self._limits: Limits = {}
        self._scored_source = ""
        self._setting = self._source_chosen = False

        self.chooser = Chooser(self.state, columns=2, rows=4)
        self.source = styled(pn.widgets.Select, label="Samples")
        self.cell = button("", self._leave_cell, visible=False)
        self.layer = styled(pn.widgets.Select, label="Layer", width=70)
        self.neurons = styled(pn.widgets.MultiChoice, max_items=len(NEURON_COLORS), placeholder="+ neuron", width=280)
        self.verdict, self.caption, self.score = Text(look="lead line"), Text(look="note line"), Text(look="lead")
        self.traces, self.confusion = [LivePlot(margin=(0, 4)) for _ in range(5)], LivePlot(on_tap=self.open_cell)
        self.by_class, self.by_speaker = LivePlot(), LivePlot()
        self.whose, self._tally = Text(f"This is {ABOUT}. Press Train to make your own.", "note"), ""
        self._scores = column(self.confusion, self.by_class, self.by_speaker)
        self.empty = Text(look="empty", margin=0)
        chooser = self.chooser
        self._main = row(
            column(
                self.source, row(chooser.label, chooser.speaker), self.cell, chooser.gallery, chooser.pager, width=250
            ),
            column(
                row(column(self.verdict, self.caption), self.layer, self.neurons),
                *self.traces,
                styles={"min-width": "560px"},
            ),
            column(self.score, self.whose, self._scores, width=390),
            margin=(4, 8, 0, 8),
            styles={"flex-wrap": "wrap"},
        )
        self.body = column(self.empty, self._main)
        self.on(self.source, lambda value: setattr(self, "_source_chosen", not self._setting))
        for widget in (self.source, self.layer, self.neurons):
            self.on(widget, lambda value: None if self._setting else self.redraw())
        self.follow("run", "ticked", "choice", "dataset", "downloaded")

    @property
    def _run(self) -> Run | None:
        return self.state.shown_run if self._fixed is None else None

    def refresh(self) -> None:
        state, run = self.state, self._run
        if self._fixed is None and not (run and run.has_model):
            self.model = None
            self._drawn.clear()
            self._wait(
                "Getting the network ready…" if run and run.active else "Press Train, and the network shows here."
            )
            return
        if self.changed("run", run):
            self.model = self.data = None
            self.whose.visible = run is pretrained()
        if self.changed("sources", run, state.dataset):
            self._offer_sources(run)
        steps, now = run.steps if run else 0, time.monotonic()
        due = not run or run.status != "running" or now > self._next_at
        newer = due and not state.busy_with("inspect") and self.changed("weights", run, steps)
        if self.changed("source", run, self._sources[self.source.value]) or newer:
            self._ask()
        if state.busy_with("inspect") and self._scored_source != self.source.value:
            self.score.text = scoring_text(state.downloaded)
        elif self.model:
            so_far = f", after {self._steps:,} batches" if run and run.active else ""
            self.score.text = f"{self.evaluation or self._tally}{so_far}"
        if self.model is None:
            self._wait("Running the network…" if state.busy_with("inspect") else "")
        elif state.choice:
            self._show_sample(self.model)

    def open_cell(self, x: Any, y: Any) -> None:
        """List the samples of class `y` that were answered `x`."""
        if self.evaluation is None or self.data is None or not {x, y} <= set(names := self.evaluation.class_names):
            return
        among = self.evaluation.cell(names.index(y), names.index(x))
        with pn.io.hold():
            self.cell.param.update(label=f"“{y}” answered “{x}”  ×", visible=True)
            self.chooser.show(self.data, among, pick=True)

    def _leave_cell(self) -> None:
        self.cell.visible = False
        if self.data is not None:
            self.chooser.show(self.data)

    def _wait(self, message: str) -> None:
        self._main.visible, self.empty.text = False, message

    def _offer_sources(self, run: Run | None) -> None:
        """Each is a dataset, or an origin whose test split is opened when it is chosen."""
        sources: dict[str, Any] = {} if self._given is None else {f"{self._given.split} (given)": self._given}
        browsed, wanted = self.state.dataset, None
        if run is pretrained():
            data = browsed if browsed is not None and pretrained().fits(browsed) else self.state.choice.data
            sources = {"test": data.origin} if "test" in data.origin.now().on_disk else {}
            sources[data.split] = data
        elif run and not sources:
            train, validation, _ = run.parts
            sources |= {"validation": validation} if validation else {}
            sources |= {"training samples": train}
            sources |= {"test (choose to score it)": train.origin} if "test" in train.splits else {}
            wanted = self.source.value if self.model else None
            if browsed is not None and browsed.origin != train.origin and _fits(run.model, browsed):
                sources[wanted := f"{browsed.title}, {browsed.split}"] = browsed
        self._sources, self._setting = sources, True
        offer(self.source, {name: name for name in sources}, wanted)
        self._setting = False

    def _ask(self) -> None:
        """Run the newest weights over the chosen samples, on a thread."""
        run: Any = self._run
        source, self._asked_at = self._sources[self.source.value], time.monotonic()

        def work() -> Any:
            data = source if isinstance(source, Dataset) else open_shared(source, "test", self.state.note_bytes)
            steps, model = run.steps if run else 0, self._fixed or run.model
            return model, steps, data, model.evaluate(data) if data.labelled else model.predict(data)

        self.state.later("inspect", work, lambda result: self._take(run, *result), in_turn=True)

    def _take(self, run: Run | None, model: "Model", steps: int, data: Dataset, result: Any) -> None:
        if run is not self._run:
            return
        self.evaluation, self._scored_source = result if data.labelled else None, self.source.value
        self._scores.visible = data.labelled
        self.chooser.answers = [] if data.labelled else [model.class_names[i] for i in result]
        tally = ", ".join(f"“{name}” {count:,}" for name, count in Counter(self.chooser.answers).most_common(40))
        self._tally = f"Unlabelled, so no answer is right or wrong. It answers: {tally}"
        now = time.monotonic()
        self._next_at = now + max(FOLLOW_SECONDS, 4 * (now - self._asked_at))  # a large split must not starve the run
        fresh, self.model, self._steps = self.model is None, None, steps
        if fresh or self.changed("limits", steps // max(run.log.steps_per_epoch, 1) if run else 0):
            self._limits = {}  # scales hold still for one epoch's weights
        if self.changed("data", run, data):
            self.data, self.cell.visible = model.align(data), False
            self.chooser.show(self.data, pick=self._source_chosen or not self._keeps(self.state.choice))
        elif not data.labelled:
            self.chooser.turn(0)
        self.model, self._source_chosen = model, False
        self._main.visible, self.empty.text = True, ""
        self.redraw()

    def _keeps(self, choice: Choice | None) -> bool:
        """What the user chose elsewhere stays, unless a run has samples of its own from the same data."""
        if choice is None or self.data is None:
            return False
        if self.state.run:
            return choice.data.origin != self.data.origin
        return self._run is pretrained() and choice != Choice.first_of(self.state.dataset)

    def _show_sample(self, model: "Model") -> None:
        choice = self.state.choice
        if self.data is not None and choice.data.origin != self.data.origin and not _fits(model, choice.data):
            self.chooser.show(self.data, pick=True)  # Data has moved on to a dataset that this network is not for
            return
        if self.changed("recording", model, choice):
            self.recording = model.record(sample := choice.data[choice.position])
            self._show_verdict(self.recording, bool(np.isin(np.uint64(sample.digest), model.trained_on)))
        if (recording := self.recording) is None:
            return
        self._offer_neurons(recording)
        layer, neurons = self.layer.value, [int(neuron) for neuron in self.neurons.value]
        if self.changed("traces", recording, layer, neurons):
            key = (recording.duration_ms, model.config.loss, model.class_names, len(neurons))
            for live, plot in zip(self.traces, stack(recording, layer, neurons, self._limits), strict=True):
                live.draw(plot, key)
        if self.evaluation and self.changed("scores", self.evaluation):
            with pn.io.hold(freeze=True):  # Bokeh then walks the page once, and not for each plot
                self._show_scores(self.evaluation)

    def _show_verdict(self, recording: Recording, trained_on: bool) -> None:
        right, answer = recording.prediction == recording.label, recording.class_names[recording.prediction]
        judged = "Right: it" if right else "Wrong: it" if recording.label >= 0 else "It"
        look = "right" if right else "wrong" if recording.label >= 0 else "lead line"
        self.verdict.param.update(text=f"{judged} answers “{answer}”", look=look)
        late = np.mean(recording.sample.times_ms >= recording.duration_ms) if len(recording.sample.times_ms) else 0
        cropped = f"{late:.0%} of its spikes are cropped · " * bool(late >= 0.01)
        self.caption.text = cropped + describe(*self.state.choice) + ", trained on" * trained_on
        self.chooser.mark()

    def _offer_neurons(self, recording: Recording) -> None:
        self._setting = True
        if self.changed("layers", self._run):
            offer(self.layer, {str(i + 1): i for i in range(len(recording.layers))}, 0)
            self.layer.visible = len(recording.layers) > 1
        if self.changed("neurons", self._run, layer := self.layer.value):
            options = [str(i) for i in range(recording.layers[layer].spikes.shape[1])]
            self.neurons.param.update(options=options, value=[str(i) for i in recording.typical(layer)])
        self._setting = False

    def _show_scores(self, evaluation: Evaluation) -> None:
        names = evaluation.class_names
        self.confusion.draw(
            plots.confusion(evaluation, title="Off the diagonal are mistakes: click a cell to open it"), names
        )
        self.by_class.draw(plots.accuracy_by(evaluation, "class"), self.data)
        self.by_speaker.pane.visible = evaluation.speakers is not None
        if evaluation.speakers is not None:
            self.by_speaker.draw(plots.accuracy_by(evaluation, "speaker"), self.data)


def _fits(model: "Model", data: Dataset) -> bool:
    try:
        model.align(data)
    except DataError:
        return False
    return True
