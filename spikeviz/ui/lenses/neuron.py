"""One hidden neuron."""

import panel as pn

from spikeviz import analysis, plots
from spikeviz.analysis.hidden import constant_title
from spikeviz.plots.marks import Limits
from spikeviz.plots.neurons import neuron_rows
from spikeviz.plots.traces import input_row, on_one_axis
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot, Stack
from spikeviz.ui.parts import Table, button, column, row, styled
from spikeviz.ui.view import View


class NeuronLens(Lens):
    title = "One neuron"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.detail: analysis.NeuronDetail | None = None
        self.stack, self.weights, self.rates = Stack(), LivePlot(), LivePlot()
        self.unit, self.constants = styled(pn.widgets.IntInput, label="Neuron", start=0, width=90), Table()
        self._limits: Limits = {}
        self.bind(self.unit, "unit")
        self.centre = self.stack.body
        self.silence = button("What if it were silent?", self._silence, align="end")
        self.body = column(row(self.unit, self.silence), self.constants, self.weights, self.rates)

    def refresh(self) -> None:
        model, _, data, recording, layer, _ = self.subject
        self.unit.end = last = model.layers[layer].size - 1
        self.fill(unit=(unit := min(self.state.details.unit, last)))
        if other := self.changed("unit", model, layer, unit):
            self._limits = {}
        if self.changed("detail", recording, layer, unit):
            self.detail = detail = analysis.neuron_detail(model, recording.sample, unit, layer=layer)
            stack = [input_row(recording), *neuron_rows(detail, self._limits, 320 // max(len(detail.currents) + 1, 2))]
            self.stack.draw(on_one_axis(stack, recording.duration_ms), self.subject.key)
            if other:
                rows = [[constant_title(name), f"{value:.4g}"] for name, value in detail.constants.items()]
                self.constants.rows = [["", detail.name], *sorted(rows, key=lambda row: "(ms)" not in row[0])]
                self.offer(self.weights, plots.input_weights, None if detail.weights is None else detail)
                self.silence.disabled = not model.offers("thresholds")
        self.offer(self.rates, _rates, self.activity(), unit, layer, key=data)

    def _silence(self) -> None:
        neuron = self.subject.layer, self.unit.value, self.unit.value
        self.choose(lens="what-if", silenced=(*self.state.details.silenced, neuron))


def _rates(activity: analysis.HiddenActivity, unit: int, layer: int) -> object:
    return plots.class_rates(activity, unit, layer=layer)
