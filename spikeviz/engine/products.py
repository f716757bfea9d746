"""Products of (time, sample, neuron) arrays with weights."""

import jax


@jax.custom_vjp
def project(x: jax.Array, weights: jax.Array) -> jax.Array:
    """x @ weights, with a gradient that is quicker on a CPU."""
    return x @ weights


def weight_gradient(x: jax.Array, g: jax.Array) -> jax.Array:
    # XLA copies the left operand to transpose it, so that is the narrower one. The barrier keeps it so.
    x, g = x.reshape(-1, x.shape[-1]), g.reshape(-1, g.shape[-1])
    return x.T @ g if x.shape[1] <= g.shape[1] else jax.lax.optimization_barrier(g.T @ x).T


project.defvjp(lambda x, w: (x @ w, (x, w)), lambda saved, g: (g @ saved[1].T, weight_gradient(saved[0], g)))
