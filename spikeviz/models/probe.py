"""What a recording does not hold: neurons' other states and constants, weights, and gradients."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.sample import Sample
from spikeviz.engine.programs import Program
from spikeviz.models.binned import Binned, Taps, split
from spikeviz.models.method import Params

if TYPE_CHECKING:
    from spikeviz.models.model import Model


@partial(Program, static=1)
def _input_gradient(network: Binned, params: Params, rasters: jax.Array, contrast: jax.Array) -> jax.Array:
    return jax.grad(lambda x: (network.logits(network.apply(params, x).readout) @ contrast).sum())(rasters)


@partial(Program, static=1)
def _readout_shares(network: Any, params: Params, spikes: jax.Array, weights: jax.Array) -> Any:
    readout = partial(replace(network, engine="scan").read_out, params)
    bias, slopes = jax.value_and_grad(lambda z: (readout(z[:, None])[:, 0] * weights).sum())(0 * spikes)
    return (spikes * slopes).sum(axis=0), bias


@partial(Program, static=1)
def _loss_gradient(network: Binned, params: Params, rasters: jax.Array, labels: jax.Array, weights: jax.Array) -> Any:
    def loss(learnt: Params) -> jax.Array:
        activity = network.apply(params | learnt, rasters)
        return weights @ network.measures(activity, network.logits(activity.readout), labels)["loss"]

    return jax.grad(loss)(split(params)[0])


@dataclass(frozen=True)
class Probe:
    """Its results are NumPy arrays, so that `analysis` needs no JAX. `Model.offers` says which can be asked for."""

    model: "Model"

    def inner(self, sample: Sample, layer: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """One layer's currents and other states, as (time, neuron), and its constants. They come from the very
        program that records the potentials."""
        network, params, traces = self.model.network, self.model.params, dict[str, np.ndarray]()
        if not isinstance(network, Binned):
            return {}, {}
        rasters, thresholds = network.bin([sample]), network.thresholds(params)
        for choice, name in (network.inner_names or {0: ""}).items():
            activity = network.run(params, rasters, Taps(thresholds, np.float32(choice)))[0]
            traces |= {name: np.asarray(activity.membranes[layer])[:, 0].copy()} if name else {}
        return traces, {name: np.asarray(values) for name, values in activity.constants[layer].items()}

    def features(self, layer: int) -> np.ndarray | None:
        """A layer's input weights as (neuron, plane, height, width), if they are known."""
        return self.model.network.features(self.model.params, layer)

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
        """Of the mean loss on `data`: for each layer and the readout, as far as their parameters are known."""
        network, parts = self.model.network, []
        if not (isinstance(network, Binned) and network.modules):
            return []
        size = network.group
        for batch in (data[start : start + size] for start in range(0, len(data), size)):
            labels, weights = np.zeros(size, np.int32), np.zeros(size, np.float32)
            labels[: len(batch)], weights[: len(batch)] = batch.labels, 1 / len(data)
            parts.append(_loss_gradient(network, self.model.params, network.bin(batch), labels, weights))
        total = jax.tree.map(lambda *leaves: np.sum(np.asarray(leaves, float), axis=0), *parts)
        return [float(np.sqrt(sum(np.sum(leaf**2) for leaf in total[module].values()))) for module in network.modules]
