"""The product of (time, sample, neuron) spikes with weights, and its gradients."""

from typing import Any

import jax
import jax.numpy as jnp

from spikeviz.engine.events import foreign, loops
from spikeviz.engine.events.listing import WIDTH, layout

_ROWS, _GRADIENT_ROWS = 64, 256
"""How many rows are listed at a time, so that what they touch stays in the cache."""


def project(x: jax.Array, weights: jax.Array, bias: jax.Array) -> jax.Array:
    """x @ weights + bias. Counts that are bytes are read as they are."""
    return _project(x if x.dtype == jnp.uint8 else x.astype(jnp.float32), weights, bias)


def weight_gradient(x: jax.Array, g: jax.Array, lag: int = 0) -> tuple[jax.Array, jax.Array]:
    """x.T @ g and the sum of g, over time and samples. Each step of x meets the step of g that is `lag` later."""
    size, g = g.shape[-1], widened(g)
    depth, width = x.shape[-1], g.shape[-1]
    outputs = {"out": floats(depth, width), "sums": floats(width), "carried": floats(x.shape[1], width)}
    outputs["scratch"] = scratch(depth, _GRADIENT_ROWS, width)
    sizes = {"block": _GRADIENT_ROWS, "lag": lag, **_sizes(x, width)}
    results = foreign.call(loops.weight_gradient, {"x": x, "g": g}, outputs, **sizes)
    return results["out"][:, :size], results["sums"][:size]


def scratch(lines: int, depth: int, width: int) -> jax.ShapeDtypeStruct:
    """Room for a product of a (lines, depth) matrix with a (depth, width) one."""
    return floats(layout(lines, depth, width)[-1])


def widened(x: jax.Array, multiple: int = WIDTH, mode: str = "constant") -> jax.Array:
    """Pad the last axis to a multiple."""
    missing = -x.shape[-1] % multiple
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)], mode) if missing else x


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def _product(x: jax.Array, weights: jax.Array, bias: jax.Array, dense: bool = False) -> jax.Array:
    inputs = {"x": x, "weights": widened(weights), "bias": widened(bias)}
    depth, width = inputs["weights"].shape
    outputs = {"out": floats(*x.shape[:-1], width), "scratch": scratch(_ROWS, depth, width)}
    results = foreign.call(loops.product, inputs, outputs, block=_ROWS, dense=dense, **_sizes(x, width))
    return results["out"][..., : len(bias)]


def _sizes(x: jax.Array, width: int) -> dict[str, Any]:
    return dict(zip(("steps", "samples", "depth"), x.shape, strict=True), itemsize=x.dtype.itemsize, width=width)


def _backward(saved: Any, g: jax.Array) -> Any:
    x, weights = saved
    d_x = None if x.dtype == jnp.uint8 else _product(g, weights.T, jnp.zeros(len(weights), jnp.float32), dense=True)
    return d_x, *weight_gradient(x, g)


_project = jax.custom_vjp(lambda x, weights, bias: _product(x, weights, bias))
_project.defvjp(lambda x, weights, bias: (_product(x, weights, bias), (x, weights)), _backward)
