"""Layers of spiking neurons and a readout, as Haiku modules."""

from dataclasses import dataclass
from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp

from spikeviz.engine.scan import run_layer
from spikeviz.models import weights
from spikeviz.models.config import Config
from spikeviz.models.neurons import NEURONS, Neuron


class Activity(NamedTuple):
    """Every array is (time, sample, neuron)."""

    spikes: list[jax.Array]
    membranes: list[jax.Array]
    readout: jax.Array


class SpikingLayer(hk.Module):
    def __init__(self, neuron: Neuron, size: int, name: str) -> None:
        super().__init__(name=name)
        self.neuron, self.size = neuron, size

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        neuron, recurrent = self.neuron, None
        drive = neuron.project(x, self.size)
        if neuron.config.recurrent:
            recurrent = weights.parameter("w_rec", (self.size, self.size), neuron.recurrent_weights())
        state = (jnp.zeros_like(drive[0]),) * neuron.n_states
        traces = run_layer(neuron.step, neuron.constants(self.size), state, drive, recurrent)
        return jax.tree.map(lambda trace: jnp.pad(trace, ((neuron.latency, 0), (0, 0), (0, 0)))[: len(x)], traces)


class Readout(hk.Module):
    def __init__(self, neuron: Neuron, size: int) -> None:
        super().__init__(name="readout")
        self.neuron, self.size = neuron, size

    def __call__(self, spikes: jax.Array) -> jax.Array:
        return self.neuron.read_out(self.neuron.project(spikes, self.size))


@dataclass(frozen=True)
class Network:
    """A network without its weights. Equal networks share their compiled code."""

    config: Config
    n_inputs: int
    n_classes: int

    @classmethod
    def of(cls, config: Config, n_channels: int, n_classes: int) -> "Network":
        return cls(config.structure, config.binning().shape(n_channels)[1], n_classes)

    def init(self, seed: int) -> weights.Params:
        return weights.initial(self._run, seed, jax.ShapeDtypeStruct((1, 1, self.n_inputs), jnp.uint8))

    def apply(self, params: weights.Params, rasters: jax.Array, kept: list[jax.Array] | None = None) -> Activity:
        """Run on (time, sample, channel) counts. `kept` holds each layer's dropout mask, in training."""
        return hk.transform(self._run).apply(params, None, rasters, kept)

    def _run(self, rasters: jax.Array, kept: list[jax.Array] | None = None) -> Activity:
        config = self.config
        neuron = NEURONS[config.neuron](config)
        x = rasters.astype(jnp.float32) * (config.input_gain or 1.0)
        spikes, membranes = [], []
        for i, size in enumerate(config.hidden):
            x, membrane = SpikingLayer(neuron, size, f"layer_{i}")(x)
            spikes.append(x)
            membranes.append(membrane)
            if kept:
                x = jnp.where(kept[i], x / (1 - config.dropout), 0)
        return Activity(spikes, membranes, Readout(neuron, self.n_classes)(x))
