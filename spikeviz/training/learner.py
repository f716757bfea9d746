"""Gradient descent as a generator of named metrics."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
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
from spikeviz.training.batches import Batch, make_batch
from spikeviz.training.step import METRICS, gradients, moments_at, update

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
        """Compile the step's two programs at once, and change nothing."""
        _, params, moments = self._state
        part = moments.mu, dict.fromkeys(METRICS, np.float32(0))
        jobs = [
            lambda: gradients(self._model.network, params, self._batches(0)[0]),
            lambda: update(params, moments, [part] * self._parts, 0.0, 1.0),
        ]
        list(side_by_side(lambda job: job(), jobs))

    def steps(self) -> Iterator[dict[str, float]]:
        """Update the model batch by batch, and yield each batch's size and metrics."""
        config, total = self.config, self.config.epochs * self.steps_per_epoch
        last_good, batches = self._state, self._batches(self.step)
        while True:
            step, params, moments = self._state
            parts = side_by_side(partial(gradients, self._model.network, params), batches)
            samples = sum(np.count_nonzero(batch.weights) for batch in batches)
            batches = self._batches(step + 1)  # made while the gradients are worked out
            rate = learning_rate(config, (step + 0.5) / total)
            params, moments, metrics, finite = update(params, moments, list(parts), rate, config.clip_norm or math.inf)
            if not finite:
                self._give_up(last_good)
            if step == total:  # this pass only made sure that the final weights are good
                return
            last_good, self._state = self._state, _State(step + 1, params, moments)
            yield {"samples": int(samples), **{name: float(value) for name, value in metrics.items()}}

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

    def _batches(self, step: int) -> list[Batch]:
        """The parts of one step's batch."""
        config, (epoch, position) = self.config, divmod(step, self.steps_per_epoch)
        chosen = _shuffled(len(self.data), config.seed, epoch)[position * config.batch_size :][: config.batch_size]
        size = math.ceil(min(config.batch_size, len(self.data)) / self._parts)
        rng = np.random.default_rng([config.seed, 2, step])
        shares = np.array_split(chosen, self._parts)
        return [make_batch(self.data[share], size, 1 / len(chosen), config, rng) for share in shares]


@lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 1, epoch]).permutation(count)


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
