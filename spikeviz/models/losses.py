"""From a readout over time to logits, and from logits and firing rates to a loss."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from spikeviz.models.config import Config


class Accumulator(NamedTuple):
    label: str
    evidence: Callable[[jax.Array], jax.Array]
    total: Callable[..., jax.Array]
    running: Callable[..., jax.Array]


ACCUMULATORS = {
    "integral": Accumulator("Summed readout", jnp.asarray, jnp.sum, jax.lax.cumsum),
    "softmax": Accumulator("Summed softmax", jax.nn.softmax, jnp.sum, jax.lax.cumsum),
    "max": Accumulator("Maximum so far", jnp.asarray, jnp.max, jax.lax.cummax),
}


def logits(config: Config, readout: jax.Array) -> jax.Array:
    """(time, sample, class) to (sample, class)."""
    return ACCUMULATORS[config.loss].total(_evidence(config, readout), axis=0)


def integral(config: Config, readout: jax.Array) -> jax.Array:
    """The logits so far, at every step. They are zero in the steps that the loss skips."""
    running = ACCUMULATORS[config.loss].running(_evidence(config, readout), axis=0)
    return jnp.pad(running, ((len(readout) - len(running), 0), (0, 0), (0, 0)))


def cross_entropy(config: Config, scores: jax.Array, labels: jax.Array) -> jax.Array:
    """One loss for each sample."""
    targets = optax.smooth_labels(jax.nn.one_hot(labels, scores.shape[-1]), config.label_smoothing)
    return optax.softmax_cross_entropy(scores, targets)


def rate_penalty(config: Config, rates_hz: jax.Array) -> jax.Array:
    """The mean over neurons of the squared distance from the band."""
    nearest = jnp.clip(rates_hz, config.rate_min_hz, config.rate_max_hz)
    return config.rate_penalty * jnp.mean((rates_hz - nearest) ** 2)


def skipped(config: Config, steps: int) -> int:
    """How many of the readout's first steps the loss leaves out."""
    return min(round(config.skip_ms / config.dt_ms), steps // 4)


def _evidence(config: Config, readout: jax.Array) -> jax.Array:
    return ACCUMULATORS[config.loss].evidence(readout[skipped(config, len(readout)) :])
