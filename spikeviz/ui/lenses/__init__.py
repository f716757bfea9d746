"""Closer looks that open inside the Inspect view, from the answer, a neuron or the score."""

from spikeviz.ui.lenses.dataset import MapLens, TimeLens
from spikeviz.ui.lenses.learn import LearnLens
from spikeviz.ui.lenses.lens import Lens, Subject
from spikeviz.ui.lenses.neuron import NeuronLens
from spikeviz.ui.lenses.what_if import WhatIfLens
from spikeviz.ui.lenses.why import WhyLens

LENSES: dict[str, type[Lens]] = {
    "why": WhyLens,
    "what-if": WhatIfLens,
    "learn": LearnLens,
    "neuron": NeuronLens,
    "map": MapLens,
    "time": TimeLens,
}

__all__ = ["LENSES", "Lens", "Subject"]
