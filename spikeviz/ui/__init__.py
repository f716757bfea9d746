"""The explorer and its panels. Each shows by itself in a notebook cell."""

from spikeviz.ui.data_view import DataView
from spikeviz.ui.explorer import Explorer, explore
from spikeviz.ui.inspect_view import InspectView
from spikeviz.ui.lab_view import NeuronLab
from spikeviz.ui.run_view import RunView
from spikeviz.ui.speak_view import SpeakView
from spikeviz.ui.sweep_view import SweepView
from spikeviz.ui.train_view import TrainView

__all__ = [
    "DataView",
    "Explorer",
    "InspectView",
    "NeuronLab",
    "RunView",
    "SpeakView",
    "SweepView",
    "TrainView",
    "explore",
]
