"""Plain functions and records, from spikes and scores to numbers."""

from spikeviz.analysis.evaluation import Evaluation
from spikeviz.analysis.rasters import BinningCost, binning_cost, class_averages, event_counts
from spikeviz.analysis.recording import Recording, Trace
from spikeviz.analysis.summary import Summary, summarize

__all__ = [
    "BinningCost",
    "Evaluation",
    "Recording",
    "Summary",
    "Trace",
    "binning_cost",
    "class_averages",
    "event_counts",
    "summarize",
]
