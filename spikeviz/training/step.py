"""The compiled training step: gradients for each part of a batch, then one update."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from spikeviz.engine.programs import Program
from spikeviz.models import losses
from spikeviz.models.binned import Activity, Binned, split
from spikeviz.models.method import Params
from spikeviz.training.batches import Batch

DIRECTIONS = {"adam": optax.scale_by_adam(), "amsgrad": optax.scale_by_amsgrad()}


def metric_names(network: Binned) -> list[str]:
    counts = [layer.count_name for layer in network.layers if layer.spiking]
    return ["loss", "accuracy", *((network.own and network.own.metrics) or ()), *["rate_hz"] * bool(counts), *counts]


def objective(network: Binned, params: Params, batch: Batch, whole_hz: Any = None) -> tuple[jax.Array, Any]:
    """The loss, with the metrics and the network's state. Each metric is a weighted sum, so that parts add up.

    The rate penalty is no such sum. A part needs `whole_hz` for it: the sum of all parts' `rates`.
    """
    config = network.config
    activity = network.apply(params, batch.rasters, batch.noise)
    scores = network.logits(activity.readout)
    measures = network.measures(activity, scores, batch.labels)
    loss = _weighted(batch.weights * (1 if batch.importance is None else batch.importance), measures.pop("loss"))
    counts = _counts(network, activity, batch)
    rates_hz = _rates_hz(network, counts, batch)
    if config.rate_penalty:
        fixed = jax.lax.stop_gradient(rates_hz)
        penalty, slope = jax.value_and_grad(losses.rate_penalty, 1)(config, fixed if whole_hz is None else whole_hz)
        loss += batch.weights.sum() * penalty + slope @ (rates_hz - fixed)
    others = [
        _weighted(batch.weights, values) for values in (scores.argmax(axis=1) == batch.labels, *measures.values())
    ]
    firing = [rates_hz.mean(), *map(jnp.sum, counts)] if counts else []
    return loss, (jnp.stack([loss, *others, *firing]), activity.state)


@partial(Program, static=1)
def rates(network: Binned, params: Params, batch: Batch) -> jax.Array:
    return _rates_hz(network, _counts(network, network.apply(params, batch.rasters, batch.noise), batch), batch)


@partial(Program, static=1)
def gradients(network: Binned, params: Params, batch: Batch, whole_hz: Any = None) -> tuple[jax.Array, jax.Array, Any]:
    """With the metrics and the state. The gradient is one vector, because its update then compiles sooner."""
    slope = jax.grad(lambda learnt: objective(network, params | learnt, batch, whole_hz), has_aux=True)
    grads, (metrics, state) = slope(split(params)[0])
    return ravel_pytree(grads)[0], metrics, state or {}


@dataclass(frozen=True)
class Rule:
    """How gradients change a network's parameters. `optimizer` is one of `DIRECTIONS`, or the user's own."""

    network: Binned
    optimizer: str

    @property
    def own(self) -> Any:
        return self.network.own and self.network.own.optimizer

    def first_moments(self, params: Params) -> Any:
        learnt = split(params)[0]
        if self.own:
            return jax.tree.map(lambda x: x if is_key(x) else np.asarray(x), self.own.init(learnt))
        vector = jax.ShapeDtypeStruct((sum(leaf.size for leaf in jax.tree.leaves(learnt)),), np.float32)
        return jax.tree.map(
            lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(DIRECTIONS[self.optimizer].init, vector)
        )


@partial(Program, static=1)
def update(
    rule: Rule, params: Params, moments: Any, parts: list[Any], settings: jax.Array, free: Any
) -> tuple[Params, Any, jax.Array]:
    """Return the new parameters and moments, and the batch's metrics. The loss is NaN if any parameter is.

    `settings` holds the learning rate, the gradient's largest norm and the weight decay. `free` is None, or says of
    each value in the gradient whether it may change.
    """
    learnt, (learning_rate, clip_norm, weight_decay) = split(params)[0], settings
    grads, metrics = jax.tree.map(lambda *values: sum(values), *(part[:2] for part in parts))
    before, unravel = ravel_pytree(learnt)
    grads = grads if free is None else jnp.where(free, grads, 0)
    if rule.own:
        changes, moments = optax.with_extra_args_support(rule.own).update(
            unravel(grads), moments, learnt, value=metrics[0]
        )
        vector = ravel_pytree(optax.apply_updates(learnt, changes))[0]
    else:
        grads, _ = optax.clip_by_global_norm(clip_norm).update(grads.astype(jnp.float32), optax.EmptyState())
        direction, moments = DIRECTIONS[rule.optimizer].update(grads, moments)
        shrunk = jax.tree.map(lambda p: p * (1 - learning_rate * weight_decay) if p.ndim > 1 else p, learnt)
        vector = (ravel_pytree(shrunk)[0] - learning_rate * jnp.asarray(direction)).astype(before.dtype)
    vector = vector if free is None else jnp.where(free, vector, before)
    after = rule.network.constrain(unravel(vector)) | parts[-1][2]
    return after, moments, jnp.where(jnp.isfinite(vector).all(), metrics, jnp.nan)


def is_key(x: Any) -> bool:
    return jax.dtypes.issubdtype(jax.typeof(x).dtype, jax.dtypes.prng_key)


def _weighted(weights: jax.Array, values: jax.Array) -> jax.Array:
    """Padding has no weight, and a user's function may give NaN for it."""
    return weights @ jnp.where(weights > 0, values, 0)


def _counts(network: Binned, activity: Activity, batch: Batch) -> list[jax.Array]:
    each = zip(network.layers, activity.spikes, strict=True)
    return [batch.weights @ spikes.sum(axis=0) for layer, spikes in each if layer.spiking]


def _rates_hz(network: Binned, counts: list[jax.Array], batch: Batch) -> jax.Array:
    seconds = len(batch.rasters) * network.config.dt_ms / 1000
    return jnp.concatenate([jnp.zeros(0), *counts]) / seconds
