"""Learning curves, from a run's `batches` and `history` tables."""

import holoviews as hv
import numpy as np
import pandas as pd

from spikeviz.plots.style import ACCENT, MUTED, SECOND, framed

EPOCH = hv.Dimension("epoch", label="Epoch")
MOST_POINTS = 5000
_BATCH_METRICS = {
    "loss": (
        hv.Dimension("loss", label="Loss"),
        "Loss for each batch (blue) and on validation (orange): it should fall",
    ),
    "rate_hz": (
        hv.Dimension("rate_hz", label="Firing rate", unit="Hz"),
        "Mean firing rate of hidden neurons: at zero, nothing can be learnt",
    ),
}


def batch_curve(
    batches: pd.DataFrame, history: pd.DataFrame, metric: str = "loss", *, epochs: int | None = None, height: int = 280
) -> hv.Overlay:
    """A metric for each batch, and on validation if it is measured there. Very long runs show means of batches."""
    dimension, title = _BATCH_METRICS.get(metric) or (hv.Dimension(metric), f"{metric} for each batch")
    x, y = batches["epoch"].to_numpy(np.float32), np.asarray(batches.get(metric, []), np.float32)
    if (group := len(x) // MOST_POINTS + 1) > 1:
        x, y = (values[: len(x) // group * group].reshape(-1, group).mean(axis=1) for values in (x, y))
    held_out = _column(history, f"val_{metric}")
    top = _round_up(max(y.max(initial=0), held_out[1].max(initial=0)))
    layers = [
        hv.Curve((x, y), EPOCH, dimension).opts(color=ACCENT, line_width=1),
        hv.Scatter((x[-1:], y[-1:]), EPOCH, dimension).opts(color=ACCENT, size=6),
    ]
    if f"val_{metric}" in history:
        layers.append(hv.Scatter(held_out, EPOCH, dimension).opts(color=SECOND, size=8, tools=["hover"]))
    end = epochs or float(x.max(initial=1))
    return framed(hv.Overlay(layers), title, height=height, xlim=(0, end * 1.02), ylim=(0, top))


def accuracy_curve(history: pd.DataFrame, chance: float, *, epochs: int | None = None, height: int = 280) -> hv.Overlay:
    """Accuracy in each epoch, in training and on validation, above the line that guessing reaches."""
    percent, end = hv.Dimension("accuracy", label="Accuracy", unit="%"), epochs or max(len(history), 1)
    layers = [hv.Curve(([0, 2 * end], [100 * chance] * 2), EPOCH, percent).opts(color=MUTED, line_dash="dashed")]
    for column, color in (("accuracy", ACCENT), ("val_accuracy", SECOND)):
        x, y = _column(history, column)
        layers.append(hv.Curve((x, 100 * y), EPOCH, percent).opts(color=color))
        layers.append(hv.Scatter((x, 100 * y), EPOCH, percent).opts(color=color, size=7, tools=["hover"]))
    title = "Right answers in training (blue), on validation (orange) and by chance (dashed)"
    return framed(hv.Overlay(layers), title, height=height, xlim=(0, end * 1.02), ylim=(0, 102))


def _column(history: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(history.get(name, []), float)
    known = np.flatnonzero(np.isfinite(values))
    return known + 1.0, values[known]


def _round_up(value: float) -> float:
    """Coarse steps, so that the axis seldom moves."""
    return float(2 ** (np.ceil(2 * np.log2(value * 1.02)) / 2)) if value > 0 else 1.0
