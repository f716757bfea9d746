"""The compiled training step: gradients for each part of a batch, then one Adam update."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from spikeviz.engine.device import compiled
from spikeviz.models import losses
from spikeviz.models.network import Network
from spikeviz.models.weights import Params, constrain
from spikeviz.training.batches import Batch

Metrics = dict[str, Any]
METRICS = ("loss", "accuracy", "rate_hz")


def objective(network: Network, params: Params, batch: Batch) -> tuple[jax.Array, Metrics]:
    """The loss and the metrics, each a sum over samples by their weights, so that parts add up."""
    config = network.config
    activity = network.apply(params, batch.rasters, batch.kept)  # type: ignore[arg-type]
    scores = losses.logits(config, activity.readout)
    loss = batch.weights @ losses.cross_entropy(config, scores, batch.labels)  # type: ignore[arg-type]
    rates_hz = jnp.concatenate([batch.weights @ z.mean(axis=0) for z in activity.spikes]) * (1000 / config.dt_ms)
    if config.rate_penalty:
        loss += losses.rate_penalty(config, rates_hz)
    accuracy = batch.weights @ (scores.argmax(axis=1) == batch.labels)
    return loss, dict(zip(METRICS, (loss, accuracy, rates_hz.mean()), strict=True))


@partial(compiled, static=1)
def gradients(network: Network, params: Params, batch: Batch) -> tuple[jax.Array, Metrics]:
    """The gradient is one vector: an update of one array compiles sooner than an update of many."""
    grads, metrics = jax.grad(objective, argnums=1, has_aux=True)(network, params, batch)
    return ravel_pytree(grads)[0], metrics


@compiled
def update(
    params: Params, moments: Any, parts: list[tuple[Any, Metrics]], learning_rate: float, clip_norm: float
) -> tuple[Params, Any, Metrics, jax.Array]:
    """Return the new parameters and moments, the batch's metrics, and whether all of them are finite."""
    grads, metrics = jax.tree.map(lambda *values: sum(values), *parts)
    grads, _ = optax.clip_by_global_norm(clip_norm).update(grads, optax.EmptyState())
    direction, moments = optax.scale_by_adam().update(grads, moments)
    vector, unravel = ravel_pytree(params)
    vector -= learning_rate * jnp.asarray(direction)
    finite = jnp.isfinite(vector).all() & jnp.isfinite(metrics["loss"])
    return constrain(unravel(vector)), moments, metrics, finite


def moments_at(step: int, mean: np.ndarray, variance: np.ndarray) -> Any:
    return optax.ScaleByAdamState(count=np.int32(step), mu=mean, nu=variance)
