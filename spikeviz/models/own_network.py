"""A user's Haiku function, as a network. It sees arrays as (sample, time, neuron)."""

import inspect
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from spikeviz.analysis.recording import LayerInfo
from spikeviz.engine.programs import Program
from spikeviz.errors import SettingsError, SpikevizError
from spikeviz.models.binned import STATE, Activity, Binned, Taps, split
from spikeviz.models.method import Params
from spikeviz.models.own import Spikes
from spikeviz.models.settings import OWN


class _Outline(NamedTuple):
    layers: list[LayerInfo]
    timeless: bool
    """Whether the function gives scores, and no readout over time."""


class OwnNetwork(Binned):
    @property
    def layers(self) -> list[LayerInfo]:
        return self._outline.layers

    @property
    def title(self) -> str:
        return self.config.network.removeprefix(OWN)

    def init(self, seed: int) -> Params:
        _ = self._outline
        params, state = jax.tree.map(np.asarray, _initial(self, np.uint32(seed)))
        if not params:
            raise SettingsError(f"{self.title} has no parameters to learn.")
        return params | {STATE + module: values for module, values in state.items()}

    def integral(self, readout: jax.Array) -> jax.Array:
        return readout if self._outline.timeless else super().integral(readout)

    def skipped(self, steps: int) -> int:
        return steps - 1 if self._outline.timeless else super().skipped(steps)

    def apply(
        self, params: Params, rasters: jax.Array, noise: jax.Array | None = None, taps: Taps | None = None
    ) -> Activity:
        learnt, state = split(params)
        state = {module.removeprefix(STATE): values for module, values in state.items()}
        key, function = jax.random.key(0 if noise is None else noise[0]), partial(self._call, noise is not None)
        after: Any
        (activity, _), after = hk.transform_with_state(function).apply(learnt, state, key, rasters)
        return activity._replace(state={STATE + module: values for module, values in after.items()})

    @cached_property
    def _outline(self) -> _Outline:
        found = []
        try:
            traced = hk.transform_with_state(lambda x: found.append(self._call(True, x)[1]))
            jax.eval_shape(lambda: traced.init(jax.random.key(0), self._silence()))
        except SpikevizError:
            raise
        except Exception as error:
            shape = 2, self.config.binning().n_steps, self.n_inputs
            raise SettingsError(
                f"{self.title} failed on rasters of shape {shape}, with {type(error).__name__}: {error}"
            ) from error
        return found[0]

    def _silence(self) -> jax.Array:
        return jnp.zeros((self.config.binning().n_steps, 2, self.n_inputs), jnp.uint8)

    def _call(self, training: bool, rasters: jax.Array) -> tuple[Activity, _Outline]:
        function: Any = self.own and self.own.network
        (steps, samples, _), (x, gain) = rasters.shape, self.scaled(rasters)
        extras = {"n_classes": self.n_classes, "training": training, "is_training": training}
        wanted = {name: extras[name] for name in extras.keys() & inspect.signature(function).parameters.keys()}
        result = function(gain * x.astype(jnp.float32).swapaxes(0, 1), **wanted)
        readout, traces = result if isinstance(result, tuple) and len(result) == 2 else (result, {})
        shape: Any = getattr(readout, "shape", ())
        if (
            not isinstance(traces, Mapping)
            or len(shape) not in (2, 3)
            or (shape[0], shape[-1]) != (samples, self.n_classes)
        ):
            raise SettingsError(
                f"{self.title} must return a readout of shape (sample, time, class) or (sample, class), with "
                f"{self.n_classes} classes, and may add a dict of traces. For {samples} samples it gave "
                f"{jax.tree.map(jnp.shape, result)}."
            )
        if timeless := len(shape) == 2:
            readout = jnp.pad(readout[:, None], ((0, 0), (steps - 1, 0), (0, 0)))

        def by_time(name: Any, values: Any) -> jax.Array:
            if len(getattr(values, "shape", ())) < 3 or len(values) != samples:
                raise SettingsError(
                    f"The trace {name!r} of {self.title} must be an array of shape (sample, time, neuron)."
                )
            return jnp.asarray(values, jnp.float32).reshape(samples, values.shape[1], -1).swapaxes(0, 1)

        activity, layers = Activity([], [], by_time("readout", readout), [], []), []
        for name, trace in (traces or {"readout": readout}).items():
            outer, inner, level = trace if isinstance(trace, Spikes) else Spikes(trace)
            activity.spikes.append(outer := by_time(name, outer))
            activity.membranes.append(outer if inner is None else by_time(name, inner))
            if activity.membranes[-1].shape != outer.shape:
                raise SettingsError(f"The spikes and the potential of {name!r} must have one shape.")
            activity.constants.append({})
            known = inner is not None and level is not None
            activity.thresholds.append(jnp.full(outer.shape[-1], jnp.ravel(level), jnp.float32) if known else None)
            layers.append(LayerInfo(str(name), outer.shape[-1], isinstance(trace, Spikes), not traces))
        return activity, _Outline(layers, timeless)


@partial(Program, static=1)
def _initial(network: OwnNetwork, seed: jax.Array) -> Any:
    return hk.transform_with_state(partial(network._call, True)).init(jax.random.key(seed), network._silence())
