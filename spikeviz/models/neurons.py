"""Neuron models, one step each. All state starts at zero."""

import math
from dataclasses import dataclass, field, replace
from functools import wraps
from types import ModuleType
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from spikeviz.engine import scan
from spikeviz.errors import SettingsError
from spikeviz.models import weights
from spikeviz.models.config import Config
from spikeviz.models.surrogates import spike

Stepped = tuple[Any, jax.Array, jax.Array]


@dataclass(frozen=True)
class Neuron:
    """A neuron model. A subclass gives `step`, and most also give `constants`. All engines run that one `step`."""

    config: Config
    engine: ModuleType = scan
    _threshold: Any = field(default=None, compare=False)
    _notes: dict[str, Any] = field(default_factory=dict, compare=False)

    n_states: ClassVar[int] = 2
    """How many numbers a neuron carries from one step to the next."""
    state_names: ClassVar[tuple[str | None, ...]] = ()
    """What plots call each of those. One that is None is not drawn."""
    latency: ClassVar[int] = 0
    """Steps from a potential's crossing to its spike's arrival in the next layer."""

    @property
    def _usual_level(self) -> float:
        return 1.0

    @property
    def _level(self) -> Any:
        """What the potential must pass. A what-if edit can move it from the usual one."""
        return self._usual_level if self._threshold is None else self._threshold

    def constants(self, size: int) -> Any:
        """What `step` needs, learnt or fixed: numbers, or arrays with one for each of `size` neurons."""
        return ()

    def step(self, constants: Any, state: Any, current: jax.Array) -> Stepped:
        """Return the next state, the spikes, and the potential before its reset."""
        raise NotImplementedError

    def input_weights(self, n_inputs: int, size: int) -> tuple[jax.Array, jax.Array]:
        """The weights and the bias."""
        w = weights.parameter("w", (n_inputs, size), weights.uniform)
        return w, weights.parameter("bias", (size,), weights.constant(0))

    def recurrent_weights(self) -> weights.Draw:
        return weights.orthogonal(0.3)

    def read_out(self, x: jax.Array) -> jax.Array:
        """y = k y + (1 - k) x."""
        k = self.decay(self.config.tau_out_ms)
        return self.engine.run_layer(_leak, (k, 1 - k), 1, x, None)[0]

    def learnt(self, name: str, size: int, low: float, high: float) -> jax.Array:
        """One learnt value for each neuron, which starts anywhere between `low` and `high` and stays there."""
        return self._noted(name, weights.ranged(name, size, low, high))

    def decay(self, tau_ms: Any, name: str | None = None) -> Any:
        """What is left after one step, with this time constant. Views list a fixed one under `name`."""
        fixed = isinstance(tau_ms, int | float)
        if name or fixed:
            self._noted(name or f"tau_{len(self._notes) + 1}", tau_ms)
        return (math.exp if fixed else jnp.exp)(-self.config.dt_ms / tau_ms)

    def fire(self, potential: jax.Array) -> jax.Array:
        return spike(self.config.surrogate, potential - self._level)

    def reset(self, potential: jax.Array, spikes: jax.Array) -> jax.Array:
        return potential * (1 - jax.lax.stop_gradient(spikes))

    def check(self, constants: Any, current: jax.Array) -> None:
        """Refuse a `step` that does not return what a layer needs."""
        rule = (
            f"{type(self).__name__}.step(constants, state, current) must return (state, spikes, potential): "
            f"float32 arrays of the current's shape, with a state that is a tuple of n_states = {self.n_states}."
        )
        try:
            state, spikes, potential = self.step(constants, (current,) * self.n_states, current)
            found = [(x.shape, x.dtype) for x in (*state, spikes, potential)]
        except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
            raise SettingsError(f"{rule} It gave {type(error).__name__}: {error}") from error
        if found != [(current.shape, current.dtype)] * (self.n_states + 2):
            raise SettingsError(rule)

    def described_constants(self, size: int) -> tuple[Any, dict[str, jax.Array]]:
        """`constants`, and the named values that they were made from, with one for each neuron."""
        neuron = replace(self, _notes={})
        constants = neuron.constants(size)
        return constants, {name: jnp.full(size, value, jnp.float32) for name, value in neuron._notes.items()}

    def tapped_step(self) -> scan.Step:
        """`step`, whose constants are now (its own, the threshold, a choice of trace). None of them needs compiling.

        The trace comes in the potential's place: 0 is the potential, 1 the input current, and the states follow.
        """

        @wraps(self.step)
        def step(constants: Any, state: Any, current: jax.Array) -> Stepped:
            own, threshold, choice = constants
            state, spikes, trace = replace(self, _threshold=threshold).step(own, state, current)
            for i, value in enumerate((current, *state), 1):
                trace = jnp.where(choice == i, value, trace)
            return state, spikes, trace

        return step

    @classmethod
    def trace_names(cls) -> dict[int, str]:
        """Each choice of trace that is worth drawing beside the potential."""
        names = cls.state_names or [f"state {i + 1}" for i in range(cls.n_states)]
        return {choice: name for choice, name in enumerate(["input current", *names[: cls.n_states]], 1) if name}

    def _noted(self, name: str, value: Any) -> Any:
        self._notes[name] = value
        return value


def _leak(constants: Any, state: Any, x: jax.Array) -> Stepped:
    y = constants[0] * state[0] + constants[1] * x
    return (y,), y, y


class CubaLIF(Neuron):
    """I = b I + x;  u' = a u + (1 - a) I;  z = H(u' - 1);  u = u' (1 - z)."""

    state_names: ClassVar[tuple[str | None, ...]] = (None, "synaptic current")

    def constants(self, size: int) -> Any:
        return self.decay(self.config.tau_mem_ms, "tau_mem"), self.decay(self.config.tau_syn_ms, "tau_syn")

    def step(self, constants: Any, state: Any, current: jax.Array) -> Stepped:
        (a, b), (u, i) = constants, state
        i = b * i + current
        u = a * u + (1 - a) * i
        z = self.fire(u)
        return (self.reset(u, z), i), z, u


class LIF(CubaLIF):
    """The current-based neuron with b = 0."""

    state_names = (None, None)

    def constants(self, size: int) -> Any:
        return self.decay(self.config.tau_mem_ms, "tau_mem"), 0.0


class AdaptiveLIF(Neuron):
    """After Baronig, Ferrand, Sabathiel and Legenstein (arXiv 2408.07517).

    u' = alpha u + (1 - alpha)(x - w);  z = H(u' - 1);  u = u' (1 - z);  w = beta w + (1 - beta)(a u + b z).
    """

    state_names = (None, "adaptation")

    def constants(self, size: int) -> Any:
        dt, tau = self.config.dt_ms, self.config.tau_mem_ms
        alpha = self.decay(self.learnt("tau_u", size, tau, 5 * tau))
        beta = self.decay(self.learnt("tau_w", size, 12 * tau, 60 * tau))
        q = 480 / dt
        diverges_from = (1 + alpha) * (1 + beta) / jnp.maximum((1 - alpha) * (1 - beta), 1e-9)
        a = jnp.minimum(self.learnt("a", size, 0, q), 0.9 * jax.lax.stop_gradient(diverges_from))
        return alpha, beta, self._noted("a", a), self.learnt("b", size, 0, 2 * q)

    def step(self, constants: Any, state: Any, current: jax.Array) -> Stepped:
        (alpha, beta, a, b), (u, w) = constants, state
        potential = alpha * u + (1 - alpha) * (current - w)
        z = self.fire(potential)
        u = self.reset(potential, z)
        return (u, beta * w + (1 - beta) * (a * u + b * z)), z, potential

    def recurrent_weights(self) -> weights.Draw:
        return weights.orthogonal(1.0)


class SpyxLIF(Neuron):
    """The RCuBaLIF neuron and LI readout of Spyx 0.1.20, which have no biases.

    s = H(V - 1);  V = V - s;  I = alpha I + x;  V = beta V + I.

    Spyx compares at the start of a step. Comparing at the end of the step before, and passing
    the spike on one step later, is the same arithmetic in the form that the other neurons have.
    """

    state_names = (None, "synaptic current")
    latency = 1

    def constants(self, size: int) -> Any:
        alpha = self.shared_decay("alpha", self.config.tau_syn_ms, "tau_syn")
        return alpha, self.shared_decay("beta", self.config.tau_mem_ms, "tau_mem")

    def step(self, constants: Any, state: Any, current: jax.Array) -> Stepped:
        (alpha, beta), (v, i) = constants, state
        i = alpha * i + current
        v = beta * v + i
        s = self.fire(v)
        return (v - s * self._level, i), s, v

    def input_weights(self, n_inputs: int, size: int) -> tuple[jax.Array, jax.Array]:
        return weights.parameter("w", (n_inputs, size), weights.truncated_normal()), jnp.zeros(size, jnp.float32)

    def recurrent_weights(self) -> weights.Draw:
        return weights.truncated_normal(1.0)

    def read_out(self, x: jax.Array) -> jax.Array:
        """y = beta y + x."""
        beta = self.shared_decay("beta", self.config.tau_out_ms)
        return self.engine.run_layer(_leak, (beta, 1.0), 1, x, None)[0]

    def shared_decay(self, parameter: str, tau_ms: float, name: str | None = None) -> jax.Array:
        """One learnt decay for the whole layer."""
        decay = jnp.clip(weights.parameter(parameter, (), weights.constant(self.decay(tau_ms, name))), 0, 1)
        if name:
            self._noted(name, self.config.dt_ms / jnp.log(1 / decay))
        return decay


class SpikeResponse(Neuron):
    """SLAYER's neuron, after Shrestha and Orchard (2018). It spikes when u >= theta, and is never reset.

    u = eps * x - scale_ref theta (nu * z), where both kernels are a `response`, with tau_mem and with tau_ref.
    """

    n_states = 4
    state_names = ("synaptic current", None, None, "refractory response")

    @property
    def _usual_level(self) -> float:
        return self.config.theta

    def constants(self, size: int) -> Any:
        decays = self.decay(self.config.tau_mem_ms, "tau_mem"), self.decay(self.config.tau_ref_ms, "tau_ref")
        return tuple(map(kernel, decays))

    def step(self, constants: Any, state: Any, current: jax.Array) -> Stepped:
        config, (a, b) = self.config, constants
        rising, driven = response(a, state[:2], current)
        resting, held = response(b, state[2:], 0)
        potential = driven - jax.lax.stop_gradient(held)
        z = self.fire(potential)
        resting += config.scale_ref * config.theta * jax.lax.stop_gradient(z)
        return (rising, driven, resting, held), z, potential

    def fire(self, potential: jax.Array) -> jax.Array:
        config, above = self.config, potential - self._level
        z = spike(config.surrogate, above / (config.tau_rho * config.theta))
        return (above >= 0) + config.scale_rho * (z - jax.lax.stop_gradient(z))

    def input_weights(self, n_inputs: int, size: int) -> tuple[jax.Array, jax.Array]:
        w = weights.parameter("w", (n_inputs, size), lambda rng, shape: self.config.theta * weights.uniform(rng, shape))
        return w, jnp.zeros(size, jnp.float32)


def kernel(decay: Any) -> tuple[Any, Any]:
    """The constants of (t / tau) exp(1 - t / tau), from decay = exp(-dt / tau)."""
    return decay, -math.e * jnp.log(jnp.maximum(decay, 1e-30))


def response(constants: Any, state: Any, x: Any) -> tuple[Any, Any]:
    """Two filters in a row. The second gives x convolved with a `kernel`."""
    (decay, gain), (first, second) = constants, state
    return decay * first + x, decay * (second + gain * first)


NEURONS: dict[str, type[Neuron]] = {
    "adlif": AdaptiveLIF,
    "cuba": CubaLIF,
    "lif": LIF,
    "spyx": SpyxLIF,
    "srm": SpikeResponse,
}
