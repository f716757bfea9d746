"""Tell a user's callbacks, and the logger "spikeviz", how a run is doing."""

import logging
from typing import TYPE_CHECKING

from spikeviz.training.extras import Extras
from spikeviz.training.history import means_of

if TYPE_CHECKING:
    from spikeviz.training.run import Run


def call_back(run: "Run", extras: Extras, *, epoch_ended: bool) -> None:
    """After a batch, with the means since the last interval. After an epoch, with its row of the history."""
    log, every = run.log, extras.log_every
    if epoch_ended:
        metrics = log.epochs[-1]
    elif every and run.steps % every == 0:
        metrics = {"epoch": run.steps / log.steps_per_epoch, **means_of(log.batches[-every:])}
    else:
        return
    metrics = {"step": run.steps, **metrics}
    logging.getLogger("spikeviz").info("%s", ", ".join(f"{name} {value:.6g}" for name, value in metrics.items()))
    for callback in extras.callbacks:
        callback(run, dict(metrics))
