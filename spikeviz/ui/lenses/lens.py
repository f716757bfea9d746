"""What every lens shares."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from spikeviz import analysis
from spikeviz.data.dataset import Dataset
from spikeviz.plots.marks import Limits
from spikeviz.training.run import Run
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.view import View

if TYPE_CHECKING:
    from spikeviz.models.model import Model


class Subject(NamedTuple):
    """What the Inspect view shows: a model, the listed samples, and the recording of the chosen one."""

    model: "Model"
    run: Run | None
    data: Dataset
    recording: analysis.Recording
    layer: int
    limits: Limits

    @property
    def key(self) -> Any:
        """What a figure on the time axis cannot change in place."""
        return self.recording.duration_ms, self.model.config.loss, self.model.class_names


class Lens(View):
    """Its `body` stands in for the scores. Its `centre`, if it has one, stands in for the traces."""

    title: ClassVar[str]
    centre: Any = None
    subject: Subject

    def __init__(self, deck: View) -> None:
        super().__init__(deck.state)
        self._deck = deck

    def model_for(self, model: "Model", run: Run | None) -> "Model":
        """The weights to show."""
        return model

    def activity(self) -> analysis.HiddenActivity | None:
        model, _, data, *_ = self.subject
        work = partial(analysis.hidden_activity, model, data)
        return self._deck.computed("activity", (model, data), work, "Running every sample")

    def offer(self, live: LivePlot, plot: Callable[..., Any], result: Any, *more: Any, key: Any = None) -> None:
        """Draw a result, or hide the last one while this one is on its way."""
        live.visible = result is not None
        if result is not None and self.changed(str(id(live)), result, more):
            live.draw(plot(result, *more), key)

    def window_ms(self) -> float:
        return self.state.details.window_ms or float(f"{self.subject.recording.duration_ms / 5:.1g}")
