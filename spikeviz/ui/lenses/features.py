"""What a layer's neurons look for."""

from spikeviz import analysis, plots
from spikeviz.errors import SettingsError
from spikeviz.ui.lenses.lens import Lens
from spikeviz.ui.live_plot import LivePlot
from spikeviz.ui.parts import Text, column
from spikeviz.ui.view import View


class FeaturesLens(Lens):
    title = "Learnt features"

    def __init__(self, deck: View) -> None:
        super().__init__(deck)
        self.picture, self.note = LivePlot(), Text(look="note")
        self.body = column(self.picture, self.note)

    def refresh(self) -> None:
        if self.changed("features", self.subject.model, self.subject.layer):
            try:
                found, self.note.text = analysis.features(self.subject.model, self.subject.layer), ""
            except SettingsError as error:
                found, self.note.text = None, str(error)
            self.offer(self.picture, plots.features, found)
