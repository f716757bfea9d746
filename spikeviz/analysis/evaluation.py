"""A model's answers on a dataset."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spikeviz.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Classes are numbered as the model's `class_names`.

    Attributes:
        scores: The logits, as (sample, class).
        trained_on: How many of these samples the model was trained on.
    """

    split: str
    class_names: list[str]
    labels: np.ndarray
    speakers: np.ndarray | None
    scores: np.ndarray
    loss: float
    trained_on: int
    synthetic: bool = False

    @property
    def samples(self) -> int:
        return len(self.labels)

    @property
    def predictions(self) -> np.ndarray:
        return self.scores.argmax(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predictions == self.labels))

    @property
    def confusion(self) -> np.ndarray:
        """Numbers of samples, as (true class, predicted class)."""
        n = len(self.class_names)
        return np.bincount(self.labels * n + self.predictions, minlength=n * n).reshape(n, n)

    def cell(self, label: int, prediction: int) -> np.ndarray:
        """The positions of the samples in one cell of `confusion`."""
        return np.flatnonzero((self.labels == label) & (self.predictions == prediction))

    def by_class(self) -> "pd.DataFrame":
        """Accuracy and number of samples for each class that occurs."""
        return self._grouped(self.labels).rename(index=dict(enumerate(self.class_names))).rename_axis("class")

    def by_speaker(self) -> "pd.DataFrame":
        if self.speakers is None:
            raise DataError("This data does not record speakers.")
        return self._grouped(self.speakers).rename_axis("speaker")

    def _grouped(self, keys: Any) -> "pd.DataFrame":
        import pandas as pd

        return pd.Series(self.predictions == self.labels).groupby(keys).agg(accuracy="mean", samples="size")

    def __repr__(self) -> str:
        samples = f"{self.samples:,}{' synthetic' * self.synthetic} samples"
        text = f"{self.accuracy:.1%} right on {samples} of the {self.split!r} split"
        if self.trained_on:
            share = "all" if self.trained_on == self.samples else f"{self.trained_on:,}"
            text += f" (the model was trained on {share} of them)"
        return text
