"""Networks as users write them."""

import haiku as hk
import jax
import jax.numpy as jnp
import spyx
import spyx.nn as snn

import spikeviz as sv


def gru(rasters, n_classes):
    core = hk.GRU(12)
    states, _ = hk.dynamic_unroll(core, rasters, core.initial_state(len(rasters)), time_major=False)
    return hk.Linear(n_classes)(states), {"state": states}


def normalised(rasters, n_classes, training):
    """It has a state and dropout, no time axis in its answer, and a trace in steps of its own."""
    x = hk.BatchNorm(True, True, 0.9)(hk.Conv1D(6, 3, stride=2)(rasters), training)
    x = hk.dropout(hk.next_rng_key(), 0.1 * training, jax.nn.relu(x))
    return hk.Linear(n_classes)(x.mean(axis=1)), {"convolved": x}


def bare(rasters, n_classes):
    return hk.Linear(n_classes)(rasters)


def in_spyx(rasters, n_classes):
    cell = snn.LIF((16,), activation=spyx.axn.arctan())
    drive, start = hk.Linear(16)(rasters), cell.initial_state(len(rasters))
    spikes, after = hk.dynamic_unroll(cell, drive, start, time_major=False, return_all_states=True)
    potentials = jnp.concatenate([start[:, None], after[:, :-1]], axis=1)
    return hk.Linear(n_classes)(spikes), {"LIF": sv.Spikes(spikes, potentials, threshold=1)}
