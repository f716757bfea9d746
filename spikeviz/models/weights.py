"""Haiku parameters whose first values come from NumPy, because JAX would compile each draw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from spikeviz.models.method import Params

Shape = tuple[int, ...]
Draw = Callable[[np.random.Generator, Shape], np.ndarray]

UNIT = "_unit"


@dataclass(frozen=True)
class _Initializer:
    draw: Draw

    def __call__(self, shape: Any, dtype: Any) -> jax.Array:
        return jnp.zeros(shape, dtype)  # only ever traced: `initial` draws the values


def parameter(name: str, shape: Shape, draw: Draw) -> jax.Array:
    return hk.get_parameter(name, shape, jnp.float32, init=_Initializer(draw))


def ranged(name: str, size: int, low: float, high: float) -> jax.Array:
    """One value for each neuron, drawn uniformly from a range. `constrain` keeps it there."""
    return low + (high - low) * parameter(name + UNIT, (size,), lambda rng, shape: rng.random(shape))


def constrain(params: Params) -> Params:
    return {
        module: {name: jnp.clip(value, 0, 1) if name.endswith(UNIT) else value for name, value in values.items()}
        for module, values in params.items()
    }


def initial(function: Callable[..., Any], seed: int, *args: Any) -> Params:
    """Draw the parameters that `function(*args)` asks for."""
    rng, params = np.random.default_rng(seed), Params()

    def creator(create: Callable[..., Any], shape: Any, dtype: Any, init: Any, context: Any) -> Any:
        params.setdefault(context.module_name, {})[context.name] = init.draw(rng, tuple(shape)).astype(np.float32)
        return create(shape, dtype, init)

    def traced(*args: Any) -> Any:
        with hk.custom_creator(creator):
            return function(*args)

    jax.eval_shape(lambda *args: hk.transform(traced).init(None, *args), *args)
    return params


def constant(value: float) -> Draw:
    return lambda rng, shape: np.full(shape, value)


def uniform(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Within ±1 / sqrt(fan_in)."""
    return rng.uniform(-1, 1, shape) / np.sqrt(shape[0])


def orthogonal(scale: float) -> Draw:
    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        q, r = np.linalg.qr(rng.normal(size=shape))
        return scale * q * np.sign(np.diag(r))

    return draw


def truncated_normal(deviation: float | None = None) -> Draw:
    """Cut at two deviations. The default deviation is 1 / sqrt(fan_in)."""

    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        values = rng.normal(size=shape)
        while (outside := np.abs(values) > 2).any():
            values[outside] = rng.normal(size=outside.sum())
        return values * (deviation or shape[0] ** -0.5)

    return draw
