"""A sweep's trials, by the rank of their settings."""

import holoviews as hv
import numpy as np
import pandas as pd

from spikeviz.analysis import Ranking
from spikeviz.plots.marks import line, markers
from spikeviz.plots.style import ACCENT, INK, SECOND, framed

MOST_RANKS = 20
_ACCURACY, _RANK = hv.Dimension("accuracy", label="Validation accuracy", unit="%"), hv.Dimension("rank", label="Rank")


def ranking(found: Ranking, *, marked: int = -1, height: int | None = None) -> hv.Overlay:
    """A dot for each trial of the best settings, and their mean and spread over seeds. `marked` is a trial to ring."""
    table, trials = found.table[:MOST_RANKS], shown_trials(found)
    mean, spread, ranks = (
        100 * table["mean"].to_numpy(),
        100 * table["spread"].fillna(0).to_numpy(),
        table.index.to_numpy(),
    )
    gap, scores = np.full(len(table), np.nan), 100 * trials["val_accuracy"].to_numpy(float)
    xs = np.stack([mean - spread, mean + spread, gap, mean, mean, gap], axis=1).ravel()
    ys = (ranks[:, None] + np.array([0, 0, 0, -0.3, 0.3, 0])).ravel()
    ring = trials.index == marked
    layers = [
        line(xs, ys, _ACCURACY, _RANK, "", line_color=SECOND, line_width=3),
        markers(scores, trials["rank"], _ACCURACY, _RANK, "trials", ACCENT, 8).opts(fill_alpha=0.6, line_color=None),
        markers(scores[ring], trials["rank"][ring], _ACCURACY, _RANK, "", INK, 15).opts(fill_color=None),
    ]
    known = np.append(scores, xs[np.isfinite(xs)])
    low, high = (5 * np.floor(known.min() / 5 - 0.1), 5 * np.ceil(known.max() / 5 + 0.1)) if len(known) else (0, 100)
    return framed(
        hv.Overlay(layers),
        "Each trial (blue), and the mean and spread over seeds (orange)",
        height=height or 90 + 24 * max(len(table), 4),
        xlim=(float(low), float(high)),
        ylim=(len(table) + 0.6, 0.4),
        xlabel=f"{_ACCURACY.pprint_label}, on {found.data_title}",
        yticks=[(int(rank), str(rank)) for rank in ranks],
    )


def shown_trials(found: Ranking) -> pd.DataFrame:
    return found.trials[(found.trials["status"] == "done") & (found.trials["rank"] <= MOST_RANKS)]
