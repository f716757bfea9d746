"""Spikes whose gradient is a smooth stand-in. x is the potential minus the threshold."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

SURROGATES: dict[str, Callable[[jax.Array], jax.Array]] = {
    "arctan": lambda x: 1 / (jnp.pi * (1 + (2 * jnp.pi * x) ** 2)),
    "boxcar": lambda x: (jnp.abs(x) < 0.5).astype(x.dtype),
    "exponential": lambda x: jnp.exp(-5 * jnp.abs(x)),
    "slayer": lambda x: jnp.exp(-jnp.abs(x)),
    "superspike": lambda x: 1 / (1 + 10 * jnp.abs(x)) ** 2,
}


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def spike(surrogate: str, x: jax.Array) -> jax.Array:
    """1 where x > 0, and otherwise 0."""
    return (x > 0).astype(x.dtype)


@spike.defjvp
def _slope(surrogate: str, values: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    return spike(surrogate, values[0]), SURROGATES[surrogate](values[0]) * tangents[0]
