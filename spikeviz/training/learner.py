"""Gradient descent as a generator of named metrics."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.engine.device import CORES, default_engine, device_name, side_by_side
from spikeviz.errors import TrainingError
from spikeviz.models.config import Config
from spikeviz.models.container import read_container, reading, write_container
from spikeviz.models.model import Model
from spikeviz.models.own import OwnNeuron
from spikeviz.models.weights import Params
from spikeviz.training.batches import Batch, Feed
from spikeviz.training.resident import ResidentFeed
from spikeviz.training.step import METRICS, gradients, moments_at, rates, update

WARM_UP = 0.05
PART_SAMPLES, PART_WORK, PART_BYTES, MAX_PARTS = 4, 3e7, 26 * 2**20, 32


class _State(NamedTuple):
    step: int
    params: Params
    moments: Any


class Learner:
    """Trains one model. Its randomness depends only on the seed and the step."""

    def __init__(self, config: Config, data: Dataset, own: OwnNeuron | None = None) -> None:
        self.config, self.data = config, data
        self.device = device_name()
        self.steps_per_epoch = math.ceil(len(data) / config.batch_size)
        self._model = Model.untrained(config, data, own)
        zeros = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(self._model.params)), np.float32)
        self._state = _State(0, self._model.params, moments_at(0, zeros, zeros))
        self._parts = count_parts(config, self._model.network.n_inputs) if self.device == "CPU" else 1
        resident = self.device != "CPU" and ResidentFeed.fits(data, config.batch_size)
        self._feed = (ResidentFeed if resident else Feed)(data, config)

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
        part = moments.mu, np.zeros(len(METRICS), np.float32)
        updating = side_by_side(partial(update, params, moments, [part] * self._parts), [np.ones(3, np.float32)])
        jax.block_until_ready([*self._gradients(params, self._batches(0)[:1]), *updating])

    def steps(self) -> Iterator[dict[str, float]]:
        """Update the model batch by batch, and yield each batch's size and metrics."""
        config, total = self.config, self.config.epochs * self.steps_per_epoch
        last_good, batches = self._state, self._batches(self.step)
        while True:
            step, params, moments = self._state
            parts = self._gradients(params, batches)
            samples = min(config.batch_size, len(self.data) - step % self.steps_per_epoch * config.batch_size)
            batches = self._batches(step + 1)  # drawn while the gradients are worked out
            rate = learning_rate(config, (step + 0.5) / total)
            settings = np.array([rate, config.clip_norm or math.inf, config.weight_decay], np.float32)
            params, moments, metrics = update(params, moments, list(parts), settings)
            metrics = dict(zip(METRICS, np.asarray(metrics).tolist(), strict=True))
            if not math.isfinite(metrics["loss"]):
                self._give_up(last_good)
            if step == total:  # this pass only made sure that the final weights are good
                return
            last_good, self._state = self._state, _State(step + 1, params, moments)
            yield {"samples": samples, **metrics}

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
        self._state = _State(header["step"], Model.load(path, self._model.own).params, moments)

    def _gradients(self, params: Params, parts: list[Callable[[], Batch]]) -> Iterator[Any]:
        network, whole_hz = self._model.network, None
        if self.config.rate_penalty and self._parts > 1:
            whole_hz = np.sum(list(side_by_side(lambda make: rates(network, params, make()), parts)), axis=0)

        def work(make: Callable[[], Batch]) -> Any:
            return gradients(network, params, make(), whole_hz)

        # JAX does not wait for the last part, so this thread goes on as soon as all have started.
        return chain(side_by_side(work, parts[:-1]), [work(parts[-1])])

    def _give_up(self, last_good: _State) -> NoReturn:
        self._state = last_good  # the present weights are the ones that gave the NaN
        raise TrainingError(
            f"The loss or its gradient became NaN or infinite in epoch {self.step // self.steps_per_epoch + 1}, so the "
            f"run stopped and kept the last good weights. Try a learning_rate below {self.config.learning_rate:g}, "
            "a lower input_gain, or a clip_norm of 1.5."
        )

    def _batches(self, step: int) -> list[Callable[[], Batch]]:
        """The parts of one step's batch."""
        config, (epoch, position) = self.config, divmod(step, self.steps_per_epoch)
        chosen = _shuffled(len(self.data), config.seed, epoch)[position * config.batch_size :][: config.batch_size]
        size = math.ceil(min(config.batch_size, len(self.data)) / self._parts)
        rng = np.random.default_rng([config.seed, 2, step])
        return self._feed.plan(chosen, self._parts, size, rng)


def warm_up() -> None:
    """Load what every run on this device needs."""
    if default_engine() == "events":
        from spikeviz.engine.events import foreign, loops

        foreign.load(loops.product, loops.forward, loops.weight_gradient, loops.backward)


@lru_cache(maxsize=8)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 1, epoch]).permutation(count)


def count_parts(config: Config, n_inputs: int) -> int:
    """Into how many parts a batch is cut, which the cores then work on side by side.

    Each core gets one, if that is worth a call. Parts are kept under `PART_BYTES` where they can
    be, because the system must map larger ones afresh in every step.
    """
    cells, most = config.binning().n_steps * sum(config.hidden), max(config.batch_size // PART_SAMPLES, 1)
    cores = min(CORES, most, math.ceil(config.batch_size * cells * (n_inputs + max(config.hidden)) / PART_WORK))
    size = max(PART_BYTES // (24 * cells * PART_SAMPLES), 1) * PART_SAMPLES
    return min(cores * math.ceil(config.batch_size / (cores * size)), most, max(cores, MAX_PARTS))


def learning_rate(config: Config, progress: float) -> float:
    """The rate when `progress`, from 0 to 1, of the run is done."""
    if config.schedule == "constant":
        return config.learning_rate
    decay = (1 + math.cos(math.pi * max(progress - WARM_UP, 0) / (1 - WARM_UP))) / 2
    return config.learning_rate * min(progress / WARM_UP, decay)
