"""Data in, HoloViews object out."""

from spikeviz.plots.curves import accuracy_curve, batch_curve, diagnosis, through_training
from spikeviz.plots.events import camera
from spikeviz.plots.learnt import delays, features
from spikeviz.plots.neurons import activity_map, class_rates, input_weights, neuron, surrogates
from spikeviz.plots.ranking import ranking
from spikeviz.plots.reasons import decision, neuron_shares, spike_importance
from spikeviz.plots.saving import numbers, save
from spikeviz.plots.scores import accuracy_by, confusion, mistakes, score_curves
from spikeviz.plots.spikes import binned, class_averages, distribution, raster
from spikeviz.plots.traces import recording, what_if

__all__ = [
    "accuracy_by",
    "accuracy_curve",
    "activity_map",
    "batch_curve",
    "binned",
    "camera",
    "class_averages",
    "class_rates",
    "confusion",
    "decision",
    "delays",
    "diagnosis",
    "distribution",
    "features",
    "input_weights",
    "mistakes",
    "neuron",
    "neuron_shares",
    "numbers",
    "ranking",
    "raster",
    "recording",
    "save",
    "score_curves",
    "spike_importance",
    "surrogates",
    "through_training",
    "what_if",
]
