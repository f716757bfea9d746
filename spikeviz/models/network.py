"""Layers of spiking neurons and a readout, as Haiku modules."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp

from spikeviz.engine.device import default_engine
from spikeviz.models import weights
from spikeviz.models.config import Config
from spikeviz.models.neurons import NEURONS, Neuron
from spikeviz.models.own import OwnNeuron, check_own


class Activity(NamedTuple):
    """Traces are (time, sample, neuron)."""

    spikes: list[jax.Array]
    membranes: list[jax.Array]
    readout: jax.Array
    constants: list[dict[str, jax.Array]]
    """For each layer, such values as time constants, with one for each neuron."""


class Taps(NamedTuple):
    """What an analysis changes in a network: each layer's thresholds, and which trace stands for `membranes`."""

    thresholds: list[Any]
    choice: Any


class SpikingLayer(hk.Module):
    def __init__(self, neuron: Neuron, size: int, name: str) -> None:
        super().__init__(name=name)
        self.neuron, self.size = neuron, size

    def __call__(self, x: jax.Array, gain: float, tap: Any) -> tuple[Any, dict[str, jax.Array]]:
        neuron, recurrent = self.neuron, None
        drive = _project(neuron, x, gain, self.size)
        if neuron.config.recurrent:
            recurrent = weights.parameter("w_rec", (self.size, self.size), neuron.recurrent_weights())
        constants, described = neuron.described_constants(self.size)
        if hk.running_init():
            neuron.check(constants, drive[0])
        step, constants = (neuron.tapped_step(), (constants, *tap)) if tap else (neuron.step, constants)
        traces = neuron.engine.run_layer(step, constants, neuron.n_states, drive, recurrent)
        return [jnp.pad(trace, ((neuron.latency, 0), (0, 0), (0, 0)))[: len(x)] for trace in traces], described


class Readout(hk.Module):
    def __init__(self, neuron: Neuron, size: int) -> None:
        super().__init__(name="readout")
        self.neuron, self.size = neuron, size

    def __call__(self, spikes: jax.Array, gain: float) -> jax.Array:
        return self.neuron.read_out(_project(self.neuron, spikes, gain, self.size))


def _project(neuron: Neuron, x: jax.Array, gain: float, size: int) -> jax.Array:
    w, bias = neuron.input_weights(x.shape[-1], size)
    return neuron.engine.project(x, gain * w, bias)  # the weights are fewer than the spikes


@dataclass(frozen=True)
class Network:
    """A network without its weights. Equal networks share their compiled code."""

    config: Config
    n_inputs: int
    n_classes: int
    own: OwnNeuron | None = None
    engine: str = field(default_factory=default_engine)

    @classmethod
    def of(cls, config: Config, n_channels: int, n_classes: int, own: OwnNeuron | None = None) -> "Network":
        check_own(config.neuron, own)
        return cls(config.structure, config.binning().shape(n_channels)[1], n_classes, own)

    @property
    def neuron(self) -> Neuron:
        kind = self.own.kind if self.own else NEURONS[self.config.neuron]
        return kind(self.config, import_module(f"spikeviz.engine.{self.engine}"))

    @cached_property
    def uses_threshold(self) -> bool:
        """Whether `Taps.thresholds` can have an effect. A user's neuron may spike without `fire`."""
        used: list[bool] = []
        neuron = self.neuron

        def step(x: jax.Array) -> None:
            constants, state = neuron.constants(len(x)), (x[None],) * neuron.n_states
            traced = jax.make_jaxpr(lambda level: neuron.tapped_step()((constants, level, 0), state, x[None]))(x).jaxpr
            used.extend(atom is traced.invars[0] for equation in traced.eqns for atom in equation.invars)

        weights.initial(step, 0, jax.ShapeDtypeStruct(self.config.hidden[:1], jnp.float32))
        return any(used)

    def init(self, seed: int) -> weights.Params:
        rasters = jax.ShapeDtypeStruct((1, 1, self.n_inputs), jnp.uint8)
        return weights.initial(replace(self, engine="scan")._run, seed, rasters)

    def apply(
        self, params: weights.Params, rasters: jax.Array, noise: jax.Array | None = None, taps: Taps | None = None
    ) -> Activity:
        """Run on (time, sample, channel) counts. In training, `noise` has a uint32 for each sample's dropout."""
        return hk.transform(self._run).apply(params, None, rasters, noise, taps)

    def read_out(self, params: weights.Params, spikes: jax.Array) -> jax.Array:
        """The readout alone, from the last layer's spikes."""
        return hk.transform(lambda: Readout(self.neuron, self.n_classes)(spikes, 1.0)).apply(params, None)

    def _run(self, rasters: jax.Array, noise: jax.Array | None = None, taps: Taps | None = None) -> Activity:
        config, neuron = self.config, self.neuron
        x, gain = jnp.asarray(rasters), config.input_gain or 1.0
        if config.sqrt_counts:
            x = jnp.sqrt(x.astype(jnp.float32))
        spikes, membranes, constants = [], [], []
        for i, size in enumerate(config.hidden):
            tap = (taps.thresholds[i], taps.choice) if taps else None
            (x, membrane), described = SpikingLayer(neuron, size, f"layer_{i}")(x, gain, tap)
            constants.append(described)
            spikes.append(x)
            membranes.append(membrane)
            gain = 1.0
            if noise is not None and config.dropout:
                noise = _scrambled(noise + 1)
                x, gain = _dropped(x, config.dropout, noise), 1 / (1 - config.dropout)
        return Activity(spikes, membranes, Readout(neuron, self.n_classes)(x, gain), constants)


def _dropped(x: jax.Array, share: float, noise: jax.Array) -> jax.Array:
    """A hash of each value's place decides. `jax.random` would take longer than the layer itself."""
    places = jnp.arange(len(x) * x.shape[2], dtype=jnp.uint32).reshape(len(x), 1, -1)
    return jnp.where(_scrambled(places + noise[:, None]) >= jnp.uint32(int(share * 2**32)), x, 0)


def _scrambled(x: jax.Array) -> jax.Array:
    """With the multipliers of MurmurHash3's last step."""
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    return (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
