"""An imported graph, as a network. `Config.graph` has its nodes and edges, and its parameters are for one step."""

import json
from collections.abc import Callable
from functools import cached_property
from graphlib import TopologicalSorter
from importlib import import_module
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from spikeviz.analysis.recording import LayerInfo
from spikeviz.engine.device import default_engine
from spikeviz.models.binned import Activity, Binned, Taps
from spikeviz.models.delays import moved
from spikeviz.models.method import Offer, Params
from spikeviz.models.surrogates import spike

INPUT, OUTPUT = "/input", "/output"
"""No node of a file can have these names."""
_NEURON = ("synapse", "w_in", "decay", "gain", "rest", "reset", "threshold")
FIELDS = {"linear": ("w", "bias"), "scale": ("scale",), "step": ("threshold",), "delay": ("steps",), "wire": ()}
FIELDS |= {"spiking": _NEURON, "leaky": _NEURON}
Edge = tuple[str, str]


class Node(NamedTuple):
    kind: str
    """One of `FIELDS`."""
    inputs: int
    size: int
    longest: int = 0
    """A delay's most steps."""


class Graph(Binned):
    """A node's input is the sum of what its edges bring. Going once round a loop takes a step, or its delay."""

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {name: Node(*node) for name, node in json.loads(self.config.graph)["nodes"].items()}

    @cached_property
    def edges(self) -> list[Edge]:
        return [(source, target) for source, target in json.loads(self.config.graph)["edges"]]

    @cached_property
    def layers(self) -> list[LayerInfo]:
        """Its spiking neurons, or else its leaky ones."""
        kinds = {name: self.nodes[name].kind for name in self._plan[0]}
        names = [name for name, kind in kinds.items() if kind == "spiking"]
        names = names or [name for name, kind in kinds.items() if kind == "leaky"] or [OUTPUT]
        last = OUTPUT, *self._sources(OUTPUT, self.edges)
        return [LayerInfo(name, self.nodes[name].size, kinds[name] == "spiking", name in last) for name in names]

    @property
    def title(self) -> str:
        return "from NIR"

    @property
    def spiking_outputs(self) -> bool:
        return all(self.nodes[name].kind == "spiking" for name in self._sources(OUTPUT, self.edges))

    def offers(self, what: Offer) -> bool:
        return what == "gradients" or (what == "thresholds" and self.layers[0].spiking)

    def thresholds(self, params: Params) -> list[np.ndarray]:
        spiking = self.layers[0].spiking
        return [params[layer.name]["threshold"] for layer in self.layers] if spiking else super().thresholds(params)

    def features(self, params: Params, layer: int) -> np.ndarray | None:
        name = self.layers[layer].name
        sources = [s for s in self._sources(name, self.edges) if (s, name) not in self._plan[1]]
        if len(sources) != 1 or self.nodes[sources[0]].kind != "linear":
            return None
        return params[sources[0]]["w"].T[:, None, None]

    def init(self, seed: int) -> Params:
        """Only the shapes."""
        return {
            name: {
                field: np.zeros((node.inputs, node.size) if field == "w" else node.size, np.float32) for field in fields
            }
            for name, node in self.nodes.items()
            if (fields := FIELDS[node.kind])
        }

    def apply(
        self, params: Params, rasters: jax.Array, noise: jax.Array | None = None, taps: Taps | None = None
    ) -> Activity:
        if taps and self.layers[0].spiking:
            each = zip(self.layers, taps.thresholds, strict=True)
            params = params | {layer.name: params[layer.name] | {"threshold": levels} for layer, levels in each}
        x, gain = self.scaled(rasters)
        run = self._step_by_step if self._own_loops is None else self._node_by_node
        outputs, potentials = run(params, x if gain == 1 else gain * x.astype(jnp.float32))
        spikes = [outputs[layer.name].astype(jnp.float32) for layer in self.layers]
        membranes = [potentials.get(layer.name, z) for layer, z in zip(self.layers, spikes, strict=True)]
        levels = [params[layer.name]["threshold"] if layer.spiking else None for layer in self.layers]
        constants = [self._constants(params.get(layer.name, {})) for layer in self.layers]
        return Activity(spikes, membranes, outputs[OUTPUT].astype(jnp.float32), constants, levels)

    def _node_by_node(self, params: Params, x: jax.Array) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each node runs over all of time, on the quickest engine."""
        engine, loops = import_module(f"spikeviz.engine.{default_engine()}"), self._own_loops or {}
        outputs, potentials = {INPUT: x}, {}
        for name in [name for name in self._plan[0] if name not in (INPUT, *loops.values())]:
            kind, values = self.nodes[name].kind, params.get(name, {})
            x = _total([outputs[source] for source in self._sources(name, self.edges) if source != loops.get(name)])
            if kind == "linear":
                outputs[name] = engine.project(x, values["w"], values["bias"])
            elif kind == "delay":
                outputs[name] = moved(x, values["steps"].astype(jnp.int32))
            elif kind in _STEPS:
                back = params[loops[name]] if name in loops else {"w": None, "bias": 0}
                drive = x.astype(jnp.float32) + back["bias"]
                outputs[name], potentials[name] = engine.run_layer(_STEPS[kind], values, 2, drive, back["w"])
            else:
                outputs[name] = _at_once(kind, values, x)
        return outputs, potentials

    def _step_by_step(self, params: Params, x: jax.Array) -> tuple[dict[str, Any], dict[str, Any]]:
        order, late, held = self._plan
        zeros = {name: jnp.zeros((x.shape[1], node.size), jnp.float32) for name, node in self.nodes.items()}

        def step(carry: Any, x: jax.Array) -> Any:
            (before, states), outputs, potentials = carry, {INPUT: x.astype(jnp.float32)}, {}
            states = dict(states)

            def arriving(name: str) -> jax.Array:
                return _total([(before if (s, name) in late else outputs)[s] for s in self._sources(name, self.edges)])

            for name in [name for name in order if name != INPUT]:
                kind, values = self.nodes[name].kind, params.get(name, {})
                if kind == "delay":
                    recent = jnp.concatenate([(zeros[name] if name in held else arriving(name))[None], states[name]])
                    steps = values["steps"].astype(jnp.int32).clip(int(name in held), len(recent) - 1)
                    outputs[name] = jnp.take_along_axis(recent, steps[None, None], axis=0)[0]
                elif kind in _STEPS:
                    states[name], outputs[name], potentials[name] = _STEPS[kind](values, states[name], arriving(name))
                else:
                    outputs[name] = _at_once(kind, values, arriving(name))
            for name in [name for name in order if self.nodes[name].kind == "delay"]:
                states[name] = jnp.concatenate([arriving(name)[None], states[name][:-1]])
            return (outputs, states), (outputs, potentials)

        states: dict[str, Any] = {n: (zeros[n],) * 2 for n, node in self.nodes.items() if node.kind in _STEPS}
        for name, node in self.nodes.items():
            if node.kind == "delay":
                states[name] = jnp.zeros((min(max(node.longest, 1), len(x)), *zeros[name].shape), jnp.float32)
        biases = {name: value + params.get(name, {}).get("bias", 0) for name, value in zeros.items()}
        return jax.lax.scan(step, (biases, states), x)[1]

    def _constants(self, values: dict[str, Any]) -> dict[str, Any]:
        names = {"tau_mem": "decay", "tau_syn": "synapse"}
        return {name: self.config.dt_ms / (1 - values[field]) for name, field in names.items() if field in values}

    @staticmethod
    def _sources(name: str, edges: list[Edge]) -> list[str]:
        return [source for source, target in edges if target == name]

    @cached_property
    def _plan(self) -> tuple[list[str], set[Edge], set[str]]:
        """The order of the nodes, the edges that bring the last step's value, and the delays that lie in a loop."""
        delays = [name for name, node in self.nodes.items() if node.kind == "delay"]
        held = {name for name in delays if any(target == name for _, target in _closing(self.edges, [name]))}
        edges = [edge for edge in self.edges if edge[1] not in held]
        late = _closing(edges, [INPUT, *sorted(held)])
        now = [edge for edge in edges if edge not in late]
        return (
            list(TopologicalSorter({name: self._sources(name, now) for name in self.nodes}).static_order()),
            late,
            held,
        )

    @cached_property
    def _own_loops(self) -> dict[str, str] | None:
        """Each recurrent layer's weights, if those are the only loops."""
        _, late, held = self._plan
        simple = all(
            (self.nodes[weights].kind, self.nodes[layer].kind) == ("linear", "spiking")
            and sorted(edge for edge in self.edges if weights in edge) == sorted([(weights, layer), (layer, weights)])
            for weights, layer in late
        )
        loops = {layer: weights for weights, layer in late}
        return loops if simple and not held and len(loops) == len(late) else None


def _closing(edges: list[Edge], roots: list[str]) -> set[Edge]:
    """The edges that close a loop, for a walk that goes deep from each root in turn."""
    closing, seen = set[Edge](), set[str]()

    def walk(path: list[str]) -> None:
        seen.add(path[-1])
        for target in sorted(target for source, target in edges if source == path[-1]):
            if target in path:
                closing.add((path[-1], target))
            elif target not in seen:
                walk([*path, target])

    for root in roots:
        walk([root])
    return closing


def _total(parts: list[jax.Array]) -> Any:
    return parts[0] if len(parts) == 1 else sum(part.astype(jnp.float32) for part in parts)


def _at_once(kind: str, values: dict[str, Any], x: jax.Array) -> jax.Array:
    if kind == "linear":
        return x @ values["w"] + values["bias"]
    return (
        x * values["scale"]
        if kind == "scale"
        else spike("exponential", x - values["threshold"])
        if kind == "step"
        else x
    )


def _leaky(values: Any, state: Any, x: jax.Array) -> Any:
    """The state holds the potential less its resting value."""
    current = values["synapse"] * state[1] + values["w_in"] * x
    lifted = values["decay"] * state[0] + values["gain"] * current
    return (lifted, current), lifted + values["rest"], lifted + values["rest"]


def _spiking(values: Any, state: Any, x: jax.Array) -> Any:
    (lifted, current), potential, _ = _leaky(values, state, x)
    z = spike("exponential", potential - values["threshold"])
    return (jnp.where(z > 0, values["reset"] - values["rest"], lifted), current), z, potential


_STEPS: dict[str, Callable[..., Any]] = {"spiking": _spiking, "leaky": _leaky}
