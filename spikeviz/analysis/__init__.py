"""Plain functions and records, from spikes and scores to numbers."""

from spikeviz.analysis.causes import NeuronShares, SpikeImportance, neuron_shares, removal_curves, spike_importance
from spikeviz.analysis.edits import Edit, Erase, Jitter, Reverse, Shift, ShiftChannels, Silence, Thin, Threshold
from spikeviz.analysis.evaluation import Evaluation
from spikeviz.analysis.health import Diagnosis, Finding, diagnose
from spikeviz.analysis.hidden import (
    ActivityMap,
    HiddenActivity,
    NeuronDetail,
    NeuronTrace,
    NeuronTrial,
    activity_map,
    hidden_activity,
    neuron_detail,
)
from spikeviz.analysis.learning import Progression, compare_runs, through_training
from spikeviz.analysis.learnt import Delays, Features, delays, features
from spikeviz.analysis.ranking import Ranking
from spikeviz.analysis.rasters import BinningCost, binning_cost, class_averages, event_counts
from spikeviz.analysis.recording import Recording, Trace
from spikeviz.analysis.scoring import ScoreCurves, robustness
from spikeviz.analysis.summary import Summary, summarize
from spikeviz.analysis.timing import Decision, accuracy_over_time, decision, predictions_over_time

__all__ = [
    "ActivityMap",
    "BinningCost",
    "Decision",
    "Delays",
    "Diagnosis",
    "Edit",
    "Erase",
    "Evaluation",
    "Features",
    "Finding",
    "HiddenActivity",
    "Jitter",
    "NeuronDetail",
    "NeuronShares",
    "NeuronTrace",
    "NeuronTrial",
    "Progression",
    "Ranking",
    "Recording",
    "Reverse",
    "ScoreCurves",
    "Shift",
    "ShiftChannels",
    "Silence",
    "SpikeImportance",
    "Summary",
    "Thin",
    "Threshold",
    "Trace",
    "accuracy_over_time",
    "activity_map",
    "binning_cost",
    "class_averages",
    "compare_runs",
    "decision",
    "delays",
    "diagnose",
    "event_counts",
    "features",
    "hidden_activity",
    "neuron_detail",
    "neuron_shares",
    "predictions_over_time",
    "removal_curves",
    "robustness",
    "spike_importance",
    "summarize",
    "through_training",
]
