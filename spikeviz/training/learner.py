"""Gradient descent as a generator of named metrics."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.engine.device import device_name, side_by_side
from spikeviz.errors import TrainingError
from spikeviz.models.config import Config
from spikeviz.models.container import read_container, reading, write_container
from spikeviz.models.model import Model
from spikeviz.models.weights import Params
from spikeviz.training.batches import make_batch
from spikeviz.training.step import METRICS, Metrics, gradients, moments_at, update

WARM_UP = 0.05
PART_BYTES = 24 * 2**20


class _State(NamedTuple):
    step: int
    params: Params
    moments: Any


class Learner:
    """Trains one model. Its randomness depends only on the seed and the step."""

    def __init__(self, config: Config, data: Dataset) -> None:
        self.config, self.data = config, data
        self.device = device_name()
        self.steps_per_epoch = math.ceil(len(data) / config.batch_size)
        self._model = Model.untrained(config, data)
        zeros = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(self._model.params)), np.float32)
        self._state = _State(0, self._model.params, moments_at(0, zeros, zeros))
        self._parts = count_parts(config, self._model.network.n_inputs) if self.device == "CPU" else 1

    @property
    def step(self) -> int:
        """How many updates the model has had."""
        return self._state.step

    @property
    def model(self) -> Model:
        return replace(self._model, params=self._state.params)

    def compile(self) -> None:
        """Compile the step, and change nothing."""
        _, params, moments = self._state
        part = moments.mu, dict.fromkeys(METRICS, np.float32(0))
        jobs = [
            lambda: self._gradients(self.data[:1], 1.0, 0),
            lambda: update(params, moments, [part] * self._parts, 0.0, 1.0),
        ]
        list(side_by_side(lambda job: job(), jobs))

    def steps(self) -> Iterator[dict[str, float]]:
        """Update the model batch by batch, and yield each batch's size and metrics."""
        config, last_good = self.config, self._state
        while self.step < config.epochs * self.steps_per_epoch:
            epoch, position = divmod(self.step, self.steps_per_epoch)
            order = np.random.default_rng([config.seed, 1, epoch]).permutation(len(self.data))
            for start in range(position * config.batch_size, len(order), config.batch_size):
                chosen = order[start : start + config.batch_size]
                state, metrics, finite = self._updated(chosen)
                if not finite:
                    self._give_up(last_good)
                last_good, self._state = self._state, state
                yield {"samples": len(chosen), **{name: float(value) for name, value in metrics.items()}}
        if not self._updated(np.arange(min(config.batch_size, len(self.data))))[2]:  # no step has tried these weights
            self._give_up(last_good)

    def validate(self, data: Dataset | None) -> dict[str, float]:
        if data is None:
            return {}
        evaluation = self.model.evaluate(data)
        return {"val_loss": evaluation.loss, "val_accuracy": evaluation.accuracy}

    def save(self, path: Path) -> None:
        """Write a checkpoint: the model's file, with the optimiser's state added."""
        header, arrays = self.model.stored()
        moments = {"adam_mean": self._state.moments.mu, "adam_variance": self._state.moments.nu}
        write_container(path, header | {"step": self.step}, arrays | moments)

    def restore(self, path: Path) -> None:
        with reading(path, "spikeviz checkpoint"):
            header, arrays = read_container(path)
            moments = moments_at(header["step"], arrays["adam_mean"], arrays["adam_variance"])
        self._state = _State(header["step"], Model.load(path).params, moments)

    def _give_up(self, last_good: _State) -> NoReturn:
        self._state = last_good  # the present weights are the ones that gave the NaN
        raise TrainingError(
            f"The loss or its gradient became NaN or infinite in epoch {self.step // self.steps_per_epoch + 1}, so the "
            f"run stopped and kept the last good weights. Try a learning_rate below {self.config.learning_rate:g}, "
            "a lower input_gain, or a clip_norm of 1.5."
        )

    def _updated(self, chosen: np.ndarray) -> tuple[_State, Metrics, Any]:
        shares = np.array_split(chosen, self._parts)
        parts = side_by_side(lambda i: self._gradients(self.data[shares[i]], 1 / len(chosen), i), range(self._parts))
        rate = learning_rate(self.config, (self.step + 0.5) / (self.config.epochs * self.steps_per_epoch))
        params, moments, metrics, finite = update(
            self._state.params, self._state.moments, list(parts), rate, self.config.clip_norm or math.inf
        )
        return _State(self.step + 1, params, moments), metrics, finite

    def _gradients(self, samples: Dataset, weight: float, part: int) -> Any:
        rng = np.random.default_rng([self.config.seed, 2, self.step, part])
        size = math.ceil(min(self.config.batch_size, len(self.data)) / self._parts)
        batch = make_batch(samples, size, weight, self.config, rng)
        return gradients(self._model.network, self._state.params, batch)


def count_parts(config: Config, n_inputs: int) -> int:
    """Into how many parts a batch is cut, to keep several cores busy.

    The number of cores does not enter, so it cannot change a result. Parts are kept under
    `PART_BYTES` where they can be, because the system must map larger ones afresh in every step.
    """
    if config.rate_penalty or config.batch_size == 1:
        return 1  # the penalty is on a mean over the whole batch, which parts cannot add up to
    needed = 4 * config.batch_size * config.binning().n_steps * (n_inputs + 8 * sum(config.hidden))
    parts = 2 * math.ceil(needed / (2 * PART_BYTES))
    return parts if parts <= min(config.batch_size // 8, 32) else 2


def learning_rate(config: Config, progress: float) -> float:
    """The rate when `progress`, from 0 to 1, of the run is done."""
    if config.schedule == "constant":
        return config.learning_rate
    decay = (1 + math.cos(math.pi * max(progress - WARM_UP, 0) / (1 - WARM_UP))) / 2
    return config.learning_rate * min(progress / WARM_UP, decay)
