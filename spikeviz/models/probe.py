"""What a recording does not hold: neurons' other states and constants, and gradients."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.sample import Sample
from spikeviz.engine.programs import Program
from spikeviz.models import losses
from spikeviz.models.network import Network
from spikeviz.models.weights import Params

if TYPE_CHECKING:
    from spikeviz.models.model import Model


@partial(Program, static=1)
def _input_gradient(network: Network, params: Params, rasters: jax.Array, contrast: jax.Array) -> jax.Array:
    return jax.grad(lambda x: (losses.logits(network.config, network.apply(params, x).readout) @ contrast).sum())(
        rasters
    )


@partial(Program, static=1)
def _readout_shares(network: Network, params: Params, spikes: jax.Array, weights: jax.Array) -> Any:
    readout = partial(replace(network, engine="scan").read_out, params)
    bias, slopes = jax.value_and_grad(lambda z: (readout(z[:, None])[:, 0] * weights).sum())(0 * spikes)
    return (spikes * slopes).sum(axis=0), bias


@partial(Program, static=1)
def _loss_gradient(network: Network, params: Params, rasters: jax.Array, labels: jax.Array, weights: jax.Array) -> Any:
    def loss(params: Params) -> jax.Array:
        scores = losses.logits(network.config, network.apply(params, rasters).readout)
        return weights @ losses.cross_entropy(network.config, scores, labels)

    return jax.grad(loss)(params)


@dataclass(frozen=True)
class Probe:
    """Its results are NumPy arrays, so that `analysis` needs no JAX."""

    model: "Model"

    def inner(self, sample: Sample, layer: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """One layer's currents and other states, as (time, neuron), and its constants. They come from the very
        program that records the potentials."""
        model, traces = self.model, {}
        rasters = model._bin([sample])
        for choice, name in model.network.neuron.trace_names().items():
            activity = model._run(rasters, model._taps(choice=choice))[0]
            traces[name] = np.asarray(activity.membranes[layer])[:, 0].copy()
        return traces, {name: np.asarray(values) for name, values in activity.constants[layer].items()}

    def input_weights(self, layer: int) -> np.ndarray:
        """As (from, to), with the input gain."""
        return np.asarray(self.model.params[f"layer_{layer}"]["w"]) * (layer > 0 or self.model.config.input_gain or 1)

    def gap_by_bin(self, counts: np.ndarray, pair: tuple[int, int], points: int) -> np.ndarray:
        """Integrated gradients of one class's score less another's, from silence to these (time, channel) counts.

        The path is s² · counts, on which a square root's slope stays finite.
        """
        model, s = self.model, (np.arange(points, dtype=np.float32) + 0.5) / points
        contrast = np.zeros(len(model.class_names), np.float32)
        contrast[list(pair)] = 1, -1
        rasters = counts[:, None].astype(np.float32) * s[:, None] ** 2
        slopes = np.where(rasters > 0, _input_gradient(model.network, model.params, rasters, contrast), 0)
        return counts * np.einsum("tsc,s->tc", slopes, 2 * s / points, dtype=float)

    def readout_shares(self, spikes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """What each neuron's `spikes`, and the bias, add to the sum of the readout times (time, class) `weights`."""
        shares, bias = _readout_shares(self.model.network, self.model.params, spikes, weights.astype(np.float32))
        return np.asarray(shares, float), float(bias)

    def gradient_norms(self, data: Dataset) -> list[float]:
        """Of the mean cross-entropy on `data`: for each hidden layer, then the readout."""
        model, size, parts = self.model, self.model._batch_size, []
        for batch in (data[start : start + size] for start in range(0, len(data), size)):
            labels, weights = np.zeros(size, np.int32), np.zeros(size, np.float32)
            labels[: len(batch)], weights[: len(batch)] = batch.labels, 1 / len(data)
            parts.append(_loss_gradient(model.network, model.params, model._bin(batch), labels, weights))
        total = jax.tree.map(lambda *leaves: np.sum(np.asarray(leaves, float), axis=0), *parts)
        modules = [*(f"layer_{i}" for i in range(len(model.config.hidden))), "readout"]
        return [float(np.sqrt(sum(np.sum(leaf**2) for leaf in total[module].values()))) for module in modules]
