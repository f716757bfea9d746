"""Why this answer?"""

from functools import partial

from spikeviz import analysis, plots
from spikeviz.analysis.causes import NO_SHARES
from spikeviz.plots.reasons import decision_row, importance_row, largest
from spikeviz.plots.traces import integral_row, on_one_axis
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot, Stack
from spikeviz.ui.parts import Text, column
from spikeviz.ui.view import View


class WhyLens(Lens):
    title = "Why this answer?"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.stack, self.shares, self.removal = Stack(), LivePlot(self._open_neuron), LivePlot()
        self.method, self._neurons = Text(look="note"), [0]
        self.centre, self.body = self.stack.body, column(self.shares, self.method, self.removal)

    def refresh(self) -> None:
        model, _, _, recording, _, limits = self.subject
        if not self.changed("why", recording, window_ms := self.window_ms()):
            return
        sample = recording.sample
        importance = analysis.spike_importance(model, sample)
        shares = analysis.neuron_shares(model, sample) if model.offers("shares") else None
        decisions = analysis.decision(recording), analysis.decision(recording, window_ms=window_ms)
        rows = [importance_row(importance), decision_row(*decisions), integral_row(recording, limits, importance.rival)]
        self.stack.draw(on_one_axis(rows, recording.duration_ms, model.class_names), self.subject.key)
        self.offer(self.shares, partial(plots.neuron_shares, height=270), shares)
        self.method.text = f"Click a bar to open its neuron. {shares.method}" if shares else NO_SHARES
        self._neurons = largest(shares) if shares else []
        self.removal.draw(plots.score_curves(analysis.removal_curves(model, importance), height=270))

    def _open_neuron(self, x: float, y: float) -> None:
        if 0 <= round(y) < len(self._neurons):
            self.choose(lens="neuron", unit=self._neurons[round(y)], layer=len(self.subject.recording.layers) - 1)
