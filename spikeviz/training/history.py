"""What a run measured. The worker only appends to it, so views can read it at any time."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_EPOCH_COLUMNS = ("epoch", "loss", "accuracy", "val_loss", "val_accuracy", "seconds")
_NO_METRICS = ("samples", "seconds")


@dataclass
class History:
    """Rows of named metrics. A batch's row also holds its `samples` and `seconds`."""

    steps_per_epoch: int = 1
    chance: float = 0.0
    """The accuracy of guessing among the classes that occur."""
    batches: list[dict[str, float]] = field(default_factory=list)
    epochs: list[dict[str, Any]] = field(default_factory=list)

    def close_epoch(self, validation: dict[str, float], validation_seconds: float) -> None:
        rows = self.batches[-self.steps_per_epoch :]
        seconds = sum(row["seconds"] for row in rows) + validation_seconds
        self.epochs.append({"epoch": len(self.epochs) + 1, **means_of(rows), **validation, "seconds": seconds})

    @property
    def metrics(self) -> list[str]:
        """The names of what is measured for each batch. The first leads the curves."""
        names = [name for row in self.batches[-1:] for name in row if name not in _NO_METRICS]
        return sorted(names, key=lambda name: name != "loss")

    def rewind(self, step: int) -> None:
        """Forget what came after `step` updates."""
        del self.batches[step:], self.epochs[step // self.steps_per_epoch :]

    def seconds_left(self, epochs: int) -> float | None:
        recent = [row["seconds"] for row in self.batches[-100:]]
        return float(np.mean(recent)) * (epochs * self.steps_per_epoch - len(self.batches)) if recent else None

    def epoch_table(self) -> "pd.DataFrame":
        import pandas as pd

        table = pd.DataFrame(self.epochs[:])
        return table.reindex(columns=list(dict.fromkeys([*_EPOCH_COLUMNS, *table.columns])))

    def batch_table(self) -> "pd.DataFrame":
        import pandas as pd

        table = pd.DataFrame(self.batches[:] or {"loss": [], "accuracy": []})
        table.insert(0, "epoch", np.arange(1, len(table) + 1) / self.steps_per_epoch)
        return table


def means_of(rows: list[dict[str, float]]) -> dict[str, float]:
    """Of each metric that all the batches have, over their samples."""
    names = [name for name in rows[0] if name in rows[-1] and name not in _NO_METRICS]
    samples = [row["samples"] for row in rows]
    return {name: float(np.average([row[name] for row in rows], weights=samples)) for name in names}
