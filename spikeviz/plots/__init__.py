"""Data in, HoloViews object out."""

from spikeviz.plots.curves import accuracy_curve, batch_curve
from spikeviz.plots.events import camera
from spikeviz.plots.scores import accuracy_by, confusion
from spikeviz.plots.spikes import binned, class_averages, distribution, raster
from spikeviz.plots.traces import recording

__all__ = [
    "accuracy_by",
    "accuracy_curve",
    "batch_curve",
    "binned",
    "camera",
    "class_averages",
    "confusion",
    "distribution",
    "raster",
    "recording",
]
