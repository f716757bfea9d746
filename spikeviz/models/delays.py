"""Axonal delays, with SLAYER's gradient (Shrestha and Orchard, 2018)."""

from typing import Any

import jax
import jax.numpy as jnp


def delayed(x: jax.Array, delays_ms: jax.Array, dt_ms: float) -> jax.Array:
    """Move each neuron of a (time, sample, neuron) signal floor(delay / dt) steps later."""
    return _delayed(x.astype(jnp.float32), delays_ms / dt_ms)


def whole_steps(steps: Any) -> Any:
    """The floor. A delay of exactly three steps must not become two by rounding."""
    return (steps * (1 + 2.0**-21)).astype("int32")


def moved(x: jax.Array, steps: jax.Array) -> jax.Array:
    """Later by each neuron's whole `steps`, or earlier if they are negative. What comes in is zero."""
    source = (jnp.arange(len(x))[:, None] - steps)[:, None]
    taken = jnp.take_along_axis(x, source.clip(0, len(x) - 1), axis=0, mode="promise_in_bounds")
    return jnp.where((source >= 0) & (source < len(x)), taken, 0)


@jax.custom_vjp
def _delayed(x: jax.Array, steps: jax.Array) -> jax.Array:
    return moved(x, whole_steps(steps))


def _forward(x: jax.Array, steps: jax.Array) -> Any:
    return _delayed(x, steps), (x, steps)


def _backward(saved: Any, g: jax.Array) -> Any:
    """-sum of g[t] (y[t] - y[t-1]), with both moved back to the input's time."""
    x, steps = saved
    back = moved(g, -whole_steps(steps))
    return back, jnp.sum(x[:-1] * back[1:], axis=(0, 1)) - jnp.sum(x * back, axis=(0, 1))


_delayed.defvjp(_forward, _backward)
