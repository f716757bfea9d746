"""Lenses on all the listed samples. The traces stay, so that a sample which is opened shows beside them."""

from functools import partial

import numpy as np
import panel as pn

from spikeviz import analysis, plots
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import Text, column, round_step, slider, styled
from spikeviz.ui.state import Choice
from spikeviz.ui.view import View


class MapLens(Lens):
    title = "Map of the samples"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.found: analysis.ActivityMap | None = None
        self.map, self.note = LivePlot(self.open_sample), Text(look="note")
        self.color = styled(pn.widgets.RadioButtonGroup, options={"By class": "class", "By speaker": "speaker"})
        self.bind(self.color, "color")
        self.body = column(self.color, self.map, self.note)

    def refresh(self) -> None:
        data, layer, activity = self.subject.data, self.subject.layer, self.activity()
        self.color.disabled, self.found = data.speakers is None, None
        self.fill(color=(color := "class" if self.color.disabled else self.state.details.color))
        if activity:
            work = partial(analysis.activity_map, activity, layer=layer)
            self.found = self.computed("map", (activity, layer), work, "Placing the samples")
        marked = self.state.choice.position_in(self.found.data) if self.found else -1
        self.offer(self.map, _map, self.found, color, marked)
        some = (
            f"It shows {len(activity.data):,} of {len(data):,}. " if activity and len(activity.data) < len(data) else ""
        )
        self.note.text = f"Click a dot to open its sample. {some}Only nearness means something." if self.found else ""

    def open_sample(self, x: float, y: float) -> None:
        if self.found:
            xy, data = self.found.xy, self.subject.data
            nearest = int((((xy - [x, y]) / (np.ptp(xy, axis=0) + 1e-9)) ** 2).sum(axis=1).argmin())
            self.state.choice = Choice(data, Choice(self.found.data, nearest).position_in(data))


class TimeLens(Lens):
    title = "Accuracy over time"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.window, self.curves = slider("Sliding window (ms)", 1, 1000, 1), LivePlot()
        self.bind(self.window, "window_ms")
        note = "Blue counts all the evidence so far. Orange counts only the readout of the latest window."
        self.body = column(self.window, self.curves, Text(note, "note"))

    def refresh(self) -> None:
        model, _, data, recording, *_ = self.subject
        step = max(model.config.dt_ms, round_step(recording.duration_ms / 100))
        self.window.param.update(start=step, end=recording.duration_ms, step=step)
        self.fill(window_ms=(window_ms := self.window_ms()))
        work = partial(analysis.accuracy_over_time, model, data, window_ms=window_ms)
        found = self.computed("time", (model, data, window_ms), work, self.title) if data.labelled else None
        self.offer(self.curves, partial(plots.score_curves, height=380), found)


def _map(found: analysis.ActivityMap, color: str, marked: int) -> object:
    return plots.activity_map(found, "speaker" if color == "speaker" else "class", marked=marked)
