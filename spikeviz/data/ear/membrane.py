"""The basilar membrane: a linear filter for each place along it (Sieroka, Dosch and Rupp 2006)."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy import fft, interpolate, special

from spikeviz.data.ear import CHANNELS, SOUND_HZ, STEP_HZ

STIFFNESS, OFFSET, ALPHA, MASS, HEIGHT, LENGTH = 1e9, 3500.0, 3.0, 0.05, 0.1, 3.5
DAMPING = 0.15 * np.sqrt(STIFFNESS * MASS)

# In steps. The model's response comes before its cause, and 99.99% of its energy lies within these margins.
WINDOW, BEHIND, AHEAD = 8192, 384, 2432
HOP = WINDOW - BEHIND - AHEAD
GROUP, RANK = 64, 20
"""Neighbouring channels respond alike: mixtures of `RANK` filters give a `GROUP` of them to about 0.1%."""


def response(hz: np.ndarray) -> np.ndarray:
    """The velocity for a sound of each frequency, as (frequency, channel)."""
    w, (x, dx) = 2 * np.pi * hz[:, None], np.linspace(0, LENGTH, 2 * CHANNELS - 1, retstep=True)
    xi = STIFFNESS * np.exp(-ALPHA * x) - OFFSET - MASS * w**2 - 1j * w * DAMPING * np.exp(-ALPHA * x / 2)
    g = w * np.sqrt(1 / (HEIGHT * xi))
    simpson = (g[:, :-2:2] + 4 * g[:, 1::2] + g[:, 2::2]) * (dx / 3)
    phase = np.cumsum(np.hstack([2 * g[:, :1] / ALPHA, simpson]), axis=1)
    pressure = np.sqrt(phase / g[:, ::2]) * special.hankel1e(0, phase)
    q = 2 * w / ALPHA * np.sqrt(2 / (HEIGHT * STIFFNESS))
    impedance = (1j * special.j0(q) + special.y0(q)) / (special.j1(q) - 1j * special.y1(q))
    amplitude = 2 * w * np.sqrt(2 * STIFFNESS / HEIGHT) * impedance * pressure / (xi[:, ::2] * pressure[:, :1])
    return amplitude * np.exp(1j * (phase - phase[:, :1]))


class Filters(NamedTuple):
    """A group of channels. Their response at a window's frequencies is `shared @ mixing`."""

    shared: np.ndarray
    mixing: np.ndarray


@cache
def filters() -> list[Filters]:
    """Hankel functions are slow, so responses are worked out at a few frequencies, and interpolated."""
    knots = np.r_[np.geomspace(1, 39, 20), np.geomspace(40, SOUND_HZ / 2, 500)]
    exact, groups = response(knots), []
    for group in np.split(exact, range(GROUP, CHANNELS, GROUP), axis=1):
        mixing = np.linalg.eigh((group.conj().T @ group).real)[1][:, -RANK:].T
        shared = interpolate.CubicSpline(knots, group @ mixing.T)(np.linspace(0, SOUND_HZ / 2, WINDOW + 1).clip(min=1))
        groups.append(Filters(shared.astype(np.complex64), np.ascontiguousarray(mixing, np.float32)))
    return groups


def spectra(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Cut sound into overlapping windows, `HOP` steps apart and without end. Silence lies before and after it."""
    per_step, blocks = SOUND_HZ // STEP_HZ, iter(blocks)
    pending = np.zeros(BEHIND * per_step, np.float32)
    while True:
        while len(pending) < WINDOW * per_step and (block := next(blocks, None)) is not None:
            pending = np.concatenate([pending, block], dtype=np.float32)
        yield fft.rfft(pending[: WINDOW * per_step], WINDOW * per_step)
        pending = pending[HOP * per_step :] if len(pending) > HOP * per_step else np.zeros(1, np.float32)


def velocity(spectrum: np.ndarray, group: Filters, steps: int) -> np.ndarray:
    """Up to `HOP` steps of one window, as (time, channel)."""
    filtered = group.shared * (spectrum / 2)[:, None]
    # The real part of a complex inverse FFT is the real inverse FFT of the spectrum folded onto itself.
    folded = filtered[: WINDOW // 2 + 1] + filtered[: WINDOW // 2 - 1 : -1].conj()
    return _mixed(fft.irfft(folded, WINDOW, axis=0)[BEHIND : BEHIND + min(steps, HOP)], group.mixing)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _mixed(signals: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """A matrix product. BLAS would start threads of its own beside the ear's."""
    mixed = np.empty((len(signals), mixing.shape[1]), np.float32)
    for t in range(len(signals)):
        for i in range(mixing.shape[1]):
            total = np.float32(0)
            for k in range(RANK):
                total += signals[t, k] * mixing[k, i]
            mixed[t, i] = total
    return mixed
