"""What-if edits, of a sample's spikes or of a network's thresholds. An edit changes only a copy."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import xxhash

from spikeviz.data.sample import Sample
from spikeviz.errors import SettingsError

SILENCING = 1e9
"""A threshold that no potential reaches."""
Spikes = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Edit:
    """A random edit draws from its `seed` and the sample's spikes, so a sample is edited alike wherever it is."""

    _: KW_ONLY
    seed: int = 0

    axis: ClassVar[str]
    """What `amount` is, for the axis of a robustness curve."""
    _title: ClassVar[str]
    _amount: ClassVar[str]
    """The field that says how strong the edit is."""
    _bounds: ClassVar[tuple[float, float]] = (0, 1)
    _neutral: ClassVar[float] = 0

    def __post_init__(self) -> None:
        self._check(self._amount, *self._bounds)
        self._check("seed", 0, 2**32, Integral)

    @property
    def amount(self) -> float:
        return getattr(self, self._amount)

    @property
    def title(self) -> str:
        return self._title.format(self.amount)

    def scaled(self, strength: float) -> "Edit":
        """From no change at 0 to this edit at 1."""
        change: dict[str, Any] = {self._amount: self._neutral + strength * (self.amount - self._neutral)}
        return replace(self, **change)

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        """Spikes that end up before time zero, or off the channels, are dropped afterwards."""
        return times_ms, channels

    def thresholds(self, layers: list[np.ndarray]) -> list[np.ndarray]:
        return layers

    def _check(self, name: str, low: float, high: float, kind: type = Real) -> None:
        value: Any = getattr(self, name)
        if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            whole = "whole " * (kind is Integral)
            raise SettingsError(
                f"{type(self).__name__}'s {name}={value!r} must be a {whole}number from {low:g} to {high:g}."
            )


@dataclass(frozen=True)
class Erase(Edit):
    """Remove `share` of the spikes from `start_ms` up to `end_ms`, on channels `low` to `high`, both included."""

    start_ms: float = 0
    end_ms: float = math.inf
    low: float = 0
    high: float = math.inf
    share: float = 1

    axis, _amount = "Share of the box erased", "share"

    @property
    def title(self) -> str:
        return f"erase {max(self.start_ms, 0):.0f}–{self.end_ms:.0f} ms" if self.end_ms < math.inf else "erase a box"

    def __post_init__(self) -> None:
        super().__post_init__()
        for first, last in (("start_ms", "end_ms"), ("low", "high")):
            self._check(first, -math.inf, math.inf)
            self._check(last, getattr(self, first), math.inf)

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        inside = (
            (self.start_ms <= times_ms) & (times_ms < self.end_ms) & (self.low <= channels) & (channels <= self.high)
        )
        kept = ~inside | (rng.random(len(inside)) >= self.share)
        return times_ms[kept], channels[kept]


@dataclass(frozen=True)
class Thin(Edit):
    """Remove each spike with probability `share`."""

    share: float

    axis, _amount = "Share of spikes removed", "share"
    _title = "thin by {:.0%}"

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        return Erase(share=self.share).spikes(times_ms, channels, rng)


@dataclass(frozen=True)
class Jitter(Edit):
    """Move each spike by its own normal draw, of deviation `ms`. Time zero reflects, so that none is lost there."""

    ms: float

    axis, _amount, _bounds = "Jitter (ms)", "ms", (0, 1e10)
    _title = "jitter {:g} ms"

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        return np.abs(times_ms + self.ms * rng.standard_normal(len(times_ms), np.float32)), channels


@dataclass(frozen=True)
class Shift(Edit):
    """Move all spikes `ms` later."""

    ms: float

    axis, _amount, _bounds = "Shift (ms)", "ms", (-1e10, 1e10)
    _title = "shift {:+g} ms"

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        return times_ms + self.ms, channels


@dataclass(frozen=True)
class ShiftChannels(Edit):
    """Move all spikes up by the nearest whole number to `channels`."""

    channels: float

    axis, _amount, _bounds = "Shift (channels)", "channels", (-(2**24), 2**24)
    _title = "channels {:+g}"

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        return times_ms, channels + round(self.channels)


@dataclass(frozen=True)
class Reverse(Edit):
    """Play `share` of the spikes backwards, between the times of the first spike and the last."""

    share: float = 1

    axis, _amount = "Share of spikes reversed", "share"
    _title = "reverse"

    def spikes(self, times_ms: np.ndarray, channels: np.ndarray, rng: np.random.Generator) -> Spikes:
        ends = times_ms.min() + times_ms.max() if len(times_ms) else 0
        return np.where(rng.random(len(times_ms)) < self.share, ends - times_ms, times_ms), channels


@dataclass(frozen=True)
class Silence(Edit):
    """Keep the first `share` of `neurons` from firing. Without `neurons`, it is a random share of the layer."""

    neurons: Sequence[int] | None = None
    layer: int = 0
    share: float = 1

    axis, _amount = "Share of the neurons silenced", "share"

    @property
    def title(self) -> str:
        count = f"{self.share:.0%}" if self.neurons is None else round(self.share * len(self.neurons))
        return f"silence {count}"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.neurons is not None:
            neurons = np.ravel(self.neurons)
            if len(neurons) and neurons.dtype.kind not in "iu":
                raise SettingsError(
                    f"Silence's neurons={self.neurons!r} must be whole numbers. For a share, pass share=."
                )
            object.__setattr__(self, "neurons", tuple(neurons.tolist()))

    def thresholds(self, layers: list[np.ndarray]) -> list[np.ndarray]:
        self._check("layer", 0, len(layers) - 1, Integral)
        layer = layers[self.layer].copy()
        neurons = np.random.default_rng(self.seed).permutation(len(layer)) if self.neurons is None else self.neurons
        if strays := [neuron for neuron in neurons if not 0 <= neuron < len(layer)]:
            raise SettingsError(f"There is no neuron {strays[0]} to silence. They run from 0 to {len(layer) - 1}.")
        layer[list(neurons[: round(self.share * len(neurons))])] = np.inf
        return [layer if i == self.layer else other for i, other in enumerate(layers)]


@dataclass(frozen=True)
class Threshold(Edit):
    """Multiply every hidden neuron's threshold by `scale`."""

    scale: float

    axis, _amount, _bounds, _neutral = "Threshold", "scale", (0, 1e6), 1
    _title = "threshold × {:g}"

    def thresholds(self, layers: list[np.ndarray]) -> list[np.ndarray]:
        return [np.multiply(layer, self.scale, out=layer.copy(), where=layer < np.inf) for layer in layers]


def edited(sample: Sample, edits: Sequence[Edit], *, in_order: bool = True) -> Sample:
    """A copy of `sample` after each of `edits` in turn. Only binning can do without `in_order`."""
    if not (changes := [edit for edit in checked(edits) if type(edit).spikes is not Edit.spikes]):
        return sample
    times_ms, channels, digest = sample.times_ms, sample.channels, sample.digest
    for edit in changes:
        rng = np.random.default_rng([edit.seed, digest, xxhash.xxh32_intdigest(edit.axis.encode())])
        times_ms, channels = edit.spikes(times_ms, channels, rng)
        if not (kept := (times_ms >= 0) & (channels >= 0) & (channels < sample.n_channels)).all():
            times_ms, channels = times_ms[kept], channels[kept]
    order = np.argsort(times_ms, kind="stable") if in_order else slice(None)
    return replace(sample, times_ms=times_ms[order], channels=channels[order])


def thresholds_after(layers: list[np.ndarray], edits: Sequence[Edit]) -> list[np.ndarray]:
    for edit in checked(edits):
        layers = edit.thresholds(layers)
    return [np.minimum(layer, SILENCING) for layer in layers]


def checked(edits: Sequence[Edit]) -> Sequence[Edit]:
    for edit in edits:
        if not isinstance(edit, Edit):
            raise SettingsError(f"Expected an edit, such as spikeviz.analysis.Jitter(20), not {edit!r}.")
    return edits
