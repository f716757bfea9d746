"""A sweep's settings, from the best on validation to the worst."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Settings with a trial that is waiting or has failed come after the others.

    Attributes:
        table: A row for each choice of settings. A seed's accuracy is its mean over folds, and `mean` and `spread` are
            the seeds' mean and standard deviation. `trial` is the first one that is done, or -1.
        trials: The sweep's trials, with the `rank` of their settings.
    """

    table: "pd.DataFrame"
    trials: "pd.DataFrame"
    varied: list[str]
    data_title: str

    @property
    def titles(self) -> list[str]:
        rows = self.table[self.varied].astype(object).to_numpy()
        return [
            ", ".join(f"{name} {short(x)}" for name, x in zip(self.varied, row, strict=True)) or "all" for row in rows
        ]

    def readable(self) -> "pd.DataFrame":
        """`table`, as text."""
        table, shown = self.table, self.table[self.varied].map(short)
        shown["validation"] = [
            (f"{100 * mean:.1f}" + f" ± {100 * spread:.1f}" * (spread == spread) + "%") * (mean == mean)
            for mean, spread in zip(table["mean"], table["spread"], strict=True)
        ]
        shown["trials"] = [
            f"{done} of {count}" + f", {failed} failed" * bool(failed)
            for done, count, failed in table[["done", "trials", "failed"]].itertuples(index=False)
        ]
        return shown

    def __repr__(self) -> str:
        return f"On {self.data_title}:\n{self.readable().to_string(max_rows=40)}"


def ranked(trials: "pd.DataFrame", varied: list[str], data_title: str) -> Ranking:
    import pandas as pd

    groups, rows = pd.factorize(np.array([repr(row) for row in trials[varied].to_numpy(object).tolist()]))[0], []
    for _, group in trials.groupby(groups):
        done = group[group["status"] == "done"]
        by_seed = done["val_accuracy"].astype(float).groupby(done["seed"]).mean()
        counts = {"done": len(done), "failed": int((group["status"] == "failed").sum()), "trials": len(group)}
        scores = {"mean": by_seed.mean(), "spread": by_seed.std(), "trial": min(done.index, default=-1)}
        rows.append({name: group[name].iloc[0] for name in varied} | scores | counts)
    table = pd.DataFrame(rows)
    order = np.lexsort((-table["mean"].fillna(-1), table["done"] < table["trials"]))
    table = table.iloc[order].set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))
    return Ranking(table, trials.assign(rank=np.argsort(order)[groups] + 1), varied, data_title)


def short(value: Any) -> str:
    """A setting's value, as it would be typed."""
    if isinstance(value, tuple):
        return ",".join(map(short, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
