"""Neurons as users would write them."""

import jax.numpy as jnp

import spikeviz as sv


class RisingThreshold(sv.Neuron):
    n_states = 2

    def constants(self, size):
        return self.decay(20.0), self.decay(self.learnt("tau_rise", size, 100, 500))

    def step(self, constants, state, current):
        (leak, fade), (u, rise) = constants, state
        u = leak * u + (1 - leak) * current
        spikes = self.fire(u - rise)
        return (self.reset(u, spikes), fade * rise + 0.2 * jnp.tanh(spikes)), spikes, u - rise


class Rivals(sv.Neuron):
    """Its neurons inhibit each other within a step, which only the scan can run."""

    n_states = 1

    def step(self, constants, state, current):
        u = 0.6 * state[0] + current - 0.1 * state[0].mean(axis=-1, keepdims=True)
        spikes = self.fire(u)
        return (self.reset(u, spikes),), spikes, u
