"""A layer of neurons over time, with loops derived from its `step`. Arrays are (time, sample, neuron)."""

import logging
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from spikeviz.engine import scan
from spikeviz.engine.events import elementwise, foreign, loops
from spikeviz.engine.events.elementwise import Operand, Unsupported
from spikeviz.engine.events.listing import WIDTH
from spikeviz.engine.events.projection import floats, scratch, weight_gradient, widened


def run_layer(
    step: scan.Step, constants: Any, n_states: int, drive: jax.Array, recurrent: jax.Array | None
) -> tuple[jax.Array, jax.Array]:
    """As `scan.run_layer`, which also runs any `step` that cannot be compiled."""
    size, multiple = drive.shape[-1], elementwise.LANES if recurrent is None else WIDTH
    try:
        layer = _Layer(step, constants, n_states, drive.shape, size + -size % multiple)
    except Unsupported as reason:
        name = getattr(step, "__qualname__", step)
        logging.getLogger(__name__).warning("%s runs on the slower JAX scan, because %s.", name, reason)
        return scan.run_layer(step, constants, n_states, drive, recurrent)
    rows = [jnp.broadcast_to(jnp.asarray(leaf, jnp.float32), (size,)) for leaf in jax.tree.leaves(constants) or [0]]
    # The neurons that fill a vector up are copies of the last, so that their arithmetic stays finite.
    table = widened(jnp.stack(rows), multiple, "edge")
    square = jnp.zeros((0, 0), jnp.float32) if recurrent is None else jnp.pad(recurrent, (0, layer.width - size))
    spikes, membrane = _run(layer, table, widened(drive, multiple), square)
    return spikes[..., :size], jax.lax.stop_gradient(membrane[..., :size])


class _Layer:
    """The code for one layer, and the calls that run it. A `table` has a row for each constant."""

    def __init__(self, step: scan.Step, constants: Any, n_states: int, shape: tuple[int, ...], width: int) -> None:
        self.tree: Any
        leaves, self.tree = jax.tree.flatten(constants)
        self.step, self.n_states, (self.steps, self.samples, self.size), self.width = step, n_states, shape, width
        if any(jnp.shape(leaf) not in ((), (1,), (self.size,)) or jnp.iscomplexobj(leaf) for leaf in leaves):
            raise Unsupported("its constants are not one real number for each neuron")
        self.n_constants = max(len(leaves), 1)
        self.state, self.trace = (n_states, self.samples, width), (self.steps, self.samples, width)
        # The buffers are numbered as `forward` and `backward` pass them.
        table, state, current = self._rows(0), self._states(1), self._trace(2)
        reads, writes = [*table, *state, current], [*state, self._trace(6)]
        self.running = self._write(self._neurons, reads, [*writes, self._trace(7)])
        self.keeping = self._write(self._keep, reads, [*writes, *self._states(7, kept=True)])
        gradients = [*self._rows(3), *self._states(4), self._trace(5)]
        self.returning = self._write(self._back, [*table, *self._states(1, kept=True), current, *gradients], gradients)

    def forward(self, table: Any, drive: Any, recurrent: Any, *, keep: bool) -> dict[str, jax.Array]:
        """`extra` is the potential, or with `keep` the state before each step."""
        inputs = {"table": table, "state": jnp.zeros(self.state, jnp.float32), "current": drive, "recurrent": recurrent}
        outputs = {"state": floats(*self.state), "current": floats(*self.trace), "spikes": floats(*self.trace)}
        outputs |= {"extra": floats(self.steps, *self.state) if keep else floats(*self.trace)}
        outputs |= {"feedback": floats(*self.trace[1:]), "scratch": scratch(self.samples, len(recurrent), self.width)}
        step = self.keeping if keep else self.running
        return foreign.call(loops.forward, inputs, outputs, step=step, **self._sizes(recurrent))

    def backward(self, table: Any, states: Any, current: Any, recurrent: Any, d_spikes: Any) -> tuple[Any, Any]:
        """The gradients of the table and of the current."""
        sums = {"d_table": jnp.zeros_like(table), "d_state": jnp.zeros(self.state, jnp.float32), "gradient": d_spikes}
        inputs = {"table": table, "states": states, "current": current, **sums, "transposed": recurrent.T}
        outputs = {name: floats(*value.shape) for name, value in sums.items()} | {"panels": floats(*recurrent.shape)}
        results = foreign.call(loops.backward, inputs, outputs, step=self.returning, **self._sizes(recurrent))
        return results["d_table"], results["gradient"]

    def _neurons(self, *values: jax.Array) -> list[jax.Array]:
        """(*constants, *state, current) to (*state, spikes, potential)."""
        constants = self.tree.unflatten(values[: self.tree.num_leaves])
        state, *traces = self.step(constants, values[self.n_constants : -1], values[-1])
        return [jnp.broadcast_to(jnp.asarray(value, jnp.float32), values[-1].shape) for value in (*state, *traces)]

    def _keep(self, *values: jax.Array) -> list[jax.Array]:
        return [*self._neurons(*values)[:-1], *values[self.n_constants : -1]]

    def _back(self, *values: jax.Array) -> list[jax.Array]:
        """(what `_neurons` took, then a gradient for each) to the gradients one step earlier. The constants' add up."""
        n = self.n_constants
        given, later = values[: len(values) // 2], values[len(values) // 2 :]
        gradients = jax.vjp(lambda *given: self._neurons(*given)[:-1], *given)[1](list(later[n:]))
        return [*map(jnp.add, later[:n], gradients[:n]), *gradients[n:]]

    def _write(self, function: Any, reads: list[Operand], writes: list[Operand]) -> str:
        return elementwise.write(function, reads, writes, (self.samples, self.size), self.width)

    def _rows(self, buffer: int) -> list[Operand]:
        return [Operand(buffer, 0, 0, i * self.width) for i in range(self.n_constants)]

    def _states(self, buffer: int, kept: bool = False) -> list[Operand]:
        per_step, size = kept * math.prod(self.state), self.samples * self.width
        return [Operand(buffer, per_step, self.width, i * size) for i in range(self.n_states)]

    def _trace(self, buffer: int) -> Operand:
        return Operand(buffer, self.samples * self.width, self.width)

    def _sizes(self, recurrent: jax.Array) -> dict[str, Any]:
        return {"steps": self.steps, "samples": self.samples, "width": self.width, "fed_back": len(recurrent)}


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _run(layer: _Layer, table: jax.Array, drive: jax.Array, recurrent: jax.Array) -> Any:
    results = layer.forward(table, drive, recurrent, keep=False)
    return results["spikes"], results["extra"]


def _forward(layer: _Layer, table: jax.Array, drive: jax.Array, recurrent: jax.Array) -> Any:
    results = layer.forward(table, drive, recurrent, keep=True)
    spikes, states, current = results["spikes"], results["extra"], results["current"]
    membrane = layer._neurons(*table, *states.swapaxes(0, 1), current)[-1]  # XLA drops this unless it is used
    return (spikes, membrane), (table, states, current, recurrent, spikes)


def _backward(layer: _Layer, saved: Any, gradients: Any) -> Any:
    table, states, current, recurrent, spikes = saved
    d_table, d_current = layer.backward(table, states, current, recurrent, gradients[0])
    return d_table, d_current, weight_gradient(spikes, d_current, lag=1)[0] if len(recurrent) else recurrent


_run.defvjp(_forward, _backward)
