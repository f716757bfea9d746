"""The compiled training step: gradients for each part of a batch, then one Adam update."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from spikeviz.engine.programs import Program
from spikeviz.models import losses
from spikeviz.models.network import Activity, Network
from spikeviz.models.weights import Params, constrain
from spikeviz.training.batches import Batch

METRICS = ("loss", "accuracy", "rate_hz")


def objective(network: Network, params: Params, batch: Batch, whole_hz: Any = None) -> tuple[jax.Array, jax.Array]:
    """The loss and the `METRICS`, each a sum over samples by their weights, so that parts add up.

    The rate penalty is no such sum. A part needs `whole_hz` for it: the sum of all parts' `rates`.
    """
    config = network.config
    activity = network.apply(params, batch.rasters, batch.noise)
    scores = losses.logits(config, activity.readout)
    loss = batch.weights @ losses.cross_entropy(config, scores, batch.labels)
    rates_hz = _rates_hz(network, activity, batch)
    if config.rate_penalty:
        fixed = jax.lax.stop_gradient(rates_hz)
        penalty, slope = jax.value_and_grad(losses.rate_penalty, 1)(config, fixed if whole_hz is None else whole_hz)
        loss += batch.weights.sum() * penalty + slope @ (rates_hz - fixed)
    accuracy = batch.weights @ (scores.argmax(axis=1) == batch.labels)
    return loss, jnp.stack([loss, accuracy, rates_hz.mean()])


@partial(Program, static=1)
def rates(network: Network, params: Params, batch: Batch) -> jax.Array:
    return _rates_hz(network, network.apply(params, batch.rasters, batch.noise), batch)


@partial(Program, static=1)
def gradients(network: Network, params: Params, batch: Batch, whole_hz: Any = None) -> tuple[jax.Array, jax.Array]:
    """The gradient is one vector: an update of one array compiles sooner than an update of many."""
    grads, metrics = jax.grad(objective, argnums=1, has_aux=True)(network, params, batch, whole_hz)
    return ravel_pytree(grads)[0], metrics


@Program
def update(
    params: Params, moments: Any, parts: list[tuple[jax.Array, jax.Array]], settings: jax.Array
) -> tuple[Params, Any, jax.Array]:
    """Return the new parameters and moments, and the batch's `METRICS`. The loss is NaN if any parameter is.

    `settings` holds the learning rate, the gradient's largest norm and the weight decay.
    """
    learning_rate, clip_norm, weight_decay = settings
    grads, metrics = jax.tree.map(lambda *values: sum(values), *parts)
    grads, _ = optax.clip_by_global_norm(clip_norm).update(grads, optax.EmptyState())
    direction, moments = optax.scale_by_adam().update(grads, moments)
    shrunk = jax.tree.map(lambda p: p * (1 - learning_rate * weight_decay) if p.ndim == 2 else p, params)
    vector, unravel = ravel_pytree(shrunk)
    vector -= learning_rate * jnp.asarray(direction)
    return constrain(unravel(vector)), moments, jnp.where(jnp.isfinite(vector).all(), metrics, jnp.nan)


def moments_at(step: int, mean: np.ndarray, variance: np.ndarray) -> Any:
    return optax.ScaleByAdamState(count=np.int32(step), mu=mean, nu=variance)


def _rates_hz(network: Network, activity: Activity, batch: Batch) -> jax.Array:
    return jnp.concatenate([batch.weights @ z.mean(axis=0) for z in activity.spikes]) * (1000 / network.config.dt_ms)
