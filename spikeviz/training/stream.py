"""Batches that a user makes, in place of a dataset's."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.loading import load
from spikeviz.errors import DataError, SettingsError, SpikevizError, TrainingError
from spikeviz.training.batches import Batch
from spikeviz.training.extras import checked_weights

_FORM = "Each batch must be (rasters, labels) or (rasters, labels, weights)"


class Stream:
    """The first batch fixes the shape. As a dataset, it stands for the training samples wherever views need those.

    Attributes:
        settings: What the batches say about the run.
    """

    def __init__(self, batches: Any, class_names: Any, validation: Dataset | None, settings: dict[str, Any]) -> None:
        if isinstance(batches, str | bytes | np.ndarray) or not isinstance(batches, Iterable):
            raise SettingsError(
                f"train takes a dataset or batches, not {type(batches).__name__}. Open a dataset with spikeviz.load."
            )
        known: dict[str, Any] = {
            "class_names": class_names if class_names is not None else validation and validation.class_names
        }
        known |= {"steps_per_epoch": len(batches) if isinstance(batches, Sized) else None, "pool": 1}
        known |= {
            name: settings[name] for name in ("dt_ms", "pool", "steps_per_epoch") if settings.get(name) is not None
        }
        if missing := [name for name in ("dt_ms", "class_names", "steps_per_epoch") if known.get(name) is None]:
            raise SettingsError(
                f"To train on batches, pass {' and '.join(missing)}. If this is a dataset, open it with spikeviz.load."
            )
        names = known.pop("class_names")
        self._batches, self._classes = _again_and_again(batches), len(names)
        self._shape: tuple[int, ...] = ()
        self._last: Any = self._next()
        self._batches, self._step = chain([self._last], self._batches), -1
        rasters, labels, _ = self._last
        self._shape, pool = rasters.shape, known["pool"]
        spikes = load(rasters.round().clip(min=0), dt_ms=known["dt_ms"], labels=labels, class_names=names)
        if not (isinstance(pool, int) and pool > 0):
            raise SettingsError(f"pool={pool!r} must be a whole number of channels, at least 1.")
        channels = validation.n_channels if validation else rasters.shape[2] * pool
        if -(-channels // pool) != rasters.shape[2]:
            raise SettingsError(
                f"The batches have {rasters.shape[2]} channels, and the validation data has {channels}. "
                "Pass the pool that they were binned with."
            )
        spread = [(sample.times_ms, sample.channels * pool) for sample in spikes]
        self.first = load(spread, time_unit="ms", n_channels=channels, labels=labels, class_names=names)
        self.settings = known | {"batch_size": len(labels), "duration_ms": rasters.shape[1] * known["dt_ms"]}
        self.settings["validation"] = "none"

    def fit(self, binary: bool, class_names: list[str]) -> None:
        """Clip the rasters, and number the classes, as a model does."""
        if strangers := set(self.first.class_names) - set(class_names):
            raise DataError(f"The model does not know the class {min(strangers)!r} of the batches.")
        self._binary, self._numbers = binary, np.array(list(map(class_names.index, self.first.class_names)), np.int32)

    def plan(self, step: int, parts: int, size: int, rng: np.random.Generator) -> tuple[list[Callable[[], Batch]], int]:
        """As `Feed.plan`, with the number of samples. A fault shows only when a part is made, which is a step later."""
        if step != self._step:
            try:
                self._step, self._last = step, self._next()
            except SpikevizError as error:
                return [partial(_raise, error)] * parts, 0
        rasters, labels, importance = self._last
        count, labels, rasters = len(labels), self._numbers[labels], rasters.clip(max=1) if self._binary else rasters
        weights, noise = np.full(count, 1 / count, np.float32), rng.integers(2**32, size=count, dtype=np.uint32)

        def make(start: int) -> Batch:
            padded = [_padded(x[start : start + size], size) for x in (rasters, labels, weights, noise, importance)]
            return Batch(padded[0].swapaxes(0, 1).copy(), *padded[1:])

        return [partial(make, start) for start in range(0, parts * size, size)], count

    def _next(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if (batch := next(self._batches, None)) is None:
            raise TrainingError("The batches ran out before epochs × steps_per_epoch of them had come.")
        try:
            rasters, labels, *rest = map(np.asarray, batch)
        except (TypeError, ValueError) as error:
            raise DataError(f"{_FORM}, and not {type(batch).__name__}.") from error
        if len(rest) > 1 or rasters.ndim != 3 or rasters.dtype.kind not in "biuf" or not rasters.size:
            raise DataError(f"{_FORM}, with rasters of shape (sample, time, channel), not {rasters.shape}.")
        if self._shape and (rasters.shape[1:] != self._shape[1:] or len(rasters) > self._shape[0]):
            raise DataError(f"A batch has the shape {rasters.shape}. The first had {self._shape}, and is the largest.")
        if (
            labels.shape != rasters.shape[:1]
            or labels.dtype.kind not in "iu"
            or not np.isin(labels, range(self._classes)).all()
        ):
            raise DataError(f"A batch needs a label for each sample: a whole number from 0 to {self._classes - 1}.")
        if not np.isfinite(rasters).all():
            raise DataError("A batch's rasters hold values that are not finite.")
        weights = checked_weights(rest[0] if rest else np.ones(len(labels)), len(labels))
        return rasters.astype(np.uint8 if rasters.dtype in (np.uint8, bool) else np.float32), labels.copy(), weights


def _again_and_again(batches: Iterable[Any]) -> Iterator[Any]:
    """A list or a loader starts over. A generator then has no more."""
    while (first := next(each := iter(batches), None)) is not None:
        yield from chain([first], each)  # a chain does not close the user's generator when it goes


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    return np.pad(values, [(0, size - len(values))] + [(0, 0)] * (values.ndim - 1))


def _raise(error: Exception) -> Batch:
    raise error
