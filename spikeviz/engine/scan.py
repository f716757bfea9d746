"""The engine in plain JAX, for any device and any neuron. Arrays here are (time, sample, neuron)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

Step = Callable[[Any, Any, jax.Array], tuple[Any, jax.Array, jax.Array]]
"""(constants, state, input current) to (next state, spikes, membrane potential)."""


def project(x: jax.Array, weights: jax.Array, bias: jax.Array) -> jax.Array:
    return x.astype(jnp.float32) @ weights + bias


def run_layer(
    step: Step, constants: Any, n_states: int, drive: jax.Array, recurrent: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """Return spikes and potentials. A step's current is `drive` plus the last step's spikes times `recurrent`."""
    state = (jnp.zeros_like(drive[0]),) * n_states
    # Constants of the state's shape have their gradients summed over samples once, and not in every step.
    constants = jax.tree.map(lambda value: jnp.broadcast_to(value, drive.shape[1:]), constants)
    if recurrent is None:
        spikes, membrane = _scan(step, jnp.zeros_like, constants, state, drive)
    else:
        spikes, membrane = _recurrent_scan(step, constants, state, drive, recurrent)
    return spikes, jax.lax.stop_gradient(membrane)


def _scan(step: Step, feedback: Callable[..., Any], constants: Any, state: Any, drive: jax.Array) -> Any:
    # Working a step out again is quicker than storing its intermediate values.
    neurons = jax.checkpoint(step, prevent_cse=False)

    def body(carry: tuple[Any, jax.Array], current: jax.Array) -> Any:
        state, spikes, membrane = neurons(constants, carry[0], current + feedback(carry[1]))
        return (tuple(state), spikes), (spikes, membrane)

    return jax.lax.scan(body, (state, jnp.zeros_like(drive[0])), drive)[1]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recurrent_scan(step: Step, constants: Any, state: Any, drive: jax.Array, recurrent: jax.Array) -> Any:
    """Its gradient transposes the weights once, and finds theirs in one product, where JAX would in each step."""
    return _scan(step, lambda spikes: spikes @ recurrent, constants, state, drive)


def _forward(step: Step, constants: Any, state: Any, drive: jax.Array, recurrent: jax.Array) -> Any:
    transposed = jax.lax.optimization_barrier(recurrent.T)
    run = partial(_scan, step, lambda spikes: _feedback(spikes, recurrent, transposed))
    spikes, pull_back, membrane = jax.vjp(run, constants, state, drive, has_aux=True)
    return (spikes, membrane), (pull_back, spikes)


def _backward(step: Step, saved: Any, gradients: Any) -> Any:
    pull_back, spikes = saved
    d_constants, d_state, d_drive = pull_back(gradients[0])
    return d_constants, d_state, d_drive, jnp.tensordot(spikes[:-1], d_drive[1:], ((0, 1), (0, 1)))


@jax.custom_vjp
def _feedback(spikes: jax.Array, weights: jax.Array, transposed: jax.Array) -> jax.Array:
    return spikes @ weights


_recurrent_scan.defvjp(_forward, _backward)
_feedback.defvjp(lambda z, w, transposed: (z @ w, transposed), lambda transposed, g: (g @ transposed, None, None))
