"""Layers of spiking neurons and a readout, as Haiku modules."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp

from spikeviz.engine.device import default_engine
from spikeviz.models import weights
from spikeviz.models.config import Config
from spikeviz.models.neurons import NEURONS, Neuron
from spikeviz.models.own import OwnNeuron, check_own


class Activity(NamedTuple):
    """Every array is (time, sample, neuron)."""

    spikes: list[jax.Array]
    membranes: list[jax.Array]
    readout: jax.Array


class SpikingLayer(hk.Module):
    def __init__(self, neuron: Neuron, size: int, name: str) -> None:
        super().__init__(name=name)
        self.neuron, self.size = neuron, size

    def __call__(self, x: jax.Array, gain: float) -> tuple[jax.Array, jax.Array]:
        neuron, recurrent = self.neuron, None
        drive = _project(neuron, x, gain, self.size)
        if neuron.config.recurrent:
            recurrent = weights.parameter("w_rec", (self.size, self.size), neuron.recurrent_weights())
        constants = neuron.constants(self.size)
        if hk.running_init():
            neuron.check(constants, drive[0])
        traces = neuron.engine.run_layer(neuron.step, constants, neuron.n_states, drive, recurrent)
        return jax.tree.map(lambda trace: jnp.pad(trace, ((neuron.latency, 0), (0, 0), (0, 0)))[: len(x)], traces)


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

    def init(self, seed: int) -> weights.Params:
        rasters = jax.ShapeDtypeStruct((1, 1, self.n_inputs), jnp.uint8)
        return weights.initial(replace(self, engine="scan")._run, seed, rasters)

    def apply(self, params: weights.Params, rasters: jax.Array, noise: jax.Array | None = None) -> Activity:
        """Run on (time, sample, channel) counts. In training, `noise` has a uint32 for each sample's dropout."""
        return hk.transform(self._run).apply(params, None, rasters, noise)

    def _run(self, rasters: jax.Array, noise: jax.Array | None = None) -> Activity:
        config = self.config
        kind = self.own.kind if self.own else NEURONS[config.neuron]
        neuron = kind(config, import_module(f"spikeviz.engine.{self.engine}"))
        x, gain = jnp.asarray(rasters), config.input_gain or 1.0
        if config.sqrt_counts:
            x = jnp.sqrt(x.astype(jnp.float32))
        spikes, membranes = [], []
        for i, size in enumerate(config.hidden):
            x, membrane = SpikingLayer(neuron, size, f"layer_{i}")(x, gain)
            spikes.append(x)
            membranes.append(membrane)
            gain = 1.0
            if noise is not None and config.dropout:
                noise = _scrambled(noise + 1)
                x, gain = _dropped(x, config.dropout, noise), 1 / (1 - config.dropout)
        return Activity(spikes, membranes, Readout(neuron, self.n_classes)(x, gain))


def _dropped(x: jax.Array, share: float, noise: jax.Array) -> jax.Array:
    """A hash of each value's place decides. `jax.random` would take longer than the layer itself."""
    places = jnp.arange(len(x) * x.shape[2], dtype=jnp.uint32).reshape(len(x), 1, -1)
    return jnp.where(_scrambled(places + noise[:, None]) >= jnp.uint32(int(share * 2**32)), x, 0)


def _scrambled(x: jax.Array) -> jax.Array:
    """With the multipliers of MurmurHash3's last step."""
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    return (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
