"""From the membrane's velocity to spikes: a hair cell (Meddis 1986), 40 fibres and a bushy cell for each channel."""

import math

import numba
import numpy as np

from spikeviz.data.draws import draws_16
from spikeviz.data.ear import STEP_HZ

F = np.float32
FIBRES, REST_STEPS, DT = 40, STEP_HZ // 1000, 1 / STEP_HZ
OPENING, HALF_OPEN, LEAK = 2000.0, 300.0, 5.0
REFILL, LOSS, REUPTAKE, REPROCESS, FIRING = 5.05, 2500.0, 6580.0, 66.3, 50_000.0
CURRENT_DECAY, POTENTIAL_DECAY, WEIGHT = math.exp(-DT / 0.5e-3), math.exp(-DT / 1e-3), DT * 13_000 / FIBRES


class Nerve:
    """Some channels' cells, which keep their state from one stretch of time to the next."""

    def __init__(self, channels: int, rng: np.random.Generator) -> None:
        k = OPENING * LEAK / (LEAK + HALF_OPEN)
        cleft = REFILL * k / (LOSS * k + REFILL * (LOSS + REUPTAKE))
        resting = [cleft * (LOSS + REUPTAKE) / k, cleft, cleft * REUPTAKE / REPROCESS]
        self._hair = np.repeat(np.array(resting, F)[:, None], channels, axis=1)
        self._fired, self._bushy = np.zeros((REST_STEPS - 1, channels), F), np.zeros((4, channels), F)
        self._bushy[0] = FIBRES
        self._rng, self._steps = rng, 0

    def spikes(self, velocity: np.ndarray) -> np.ndarray:
        """Whether each bushy cell fires, as (time, channel) like `velocity`."""
        chance, draws = firing_chance(velocity, self._hair), draws_16(self._rng, velocity.shape)
        self._steps += len(velocity)
        return _fire(chance, draws, self._fired, self._bushy, self._steps - len(velocity))


_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def firing_chance(velocity: np.ndarray, hair: np.ndarray) -> np.ndarray:
    """Euler steps of the transmitter that is free (q), in the cleft (c) and being reprocessed (w)."""
    chance = np.empty_like(velocity)
    q, c, w = hair[0], hair[1], hair[2]
    for t in range(len(velocity)):
        now, out = velocity[t], chance[t]
        for i in range(len(q)):
            s = max(now[i] + F(LEAK), F(0))
            released = F(OPENING * DT) * s / (s + F(HALF_OPEN)) * q[i]
            returned, taken = F(REPROCESS * DT) * w[i], F(REUPTAKE * DT) * c[i]
            q[i] = max(q[i] + F(REFILL * DT) * max(F(1) - q[i], F(0)) - released + returned, F(0))
            # The floor is not zero, so that an emptying cleft never becomes subnormal, which is slow.
            c[i] = max(c[i] + released - F(LOSS * DT) * c[i] - taken, F(1e-12))
            w[i] = max(w[i] + taken - returned, F(0))
            out[i] = min(F(FIRING * DT) * c[i], F(0.8))
    return chance


@numba.njit(inline="always")
def binomial(n: np.ndarray, p: np.ndarray, draws: np.ndarray, out: np.ndarray) -> None:
    """Turn uniform 16-bit `draws` into how many of `n` (under 64) fire, each with chance `p`.

    The first loop counts up to 4 with no branch, so it runs on vectors. The second redoes the few that reach that.
    """
    for i in range(len(n)):
        term = left = _power(F(1) - p[i], np.int32(n[i]))
        odds, count, draw = p[i] / (F(1) - p[i]), F(0), (F(draws[i]) + F(0.5)) * F(2**-16)
        for k in range(4):
            count += F(1) if draw >= left else F(0)
            term *= odds * (n[i] - F(k)) * F(1 / (k + 1))
            left += term
        out[i] = min(count, n[i])
    for i in range(len(n)):
        if out[i] == 4:
            exact = total = (1.0 - p[i]) ** np.int64(n[i])
            k = 0
            while (draws[i] + 0.5) * 2**-16 >= total and k < n[i]:
                exact *= p[i] / (1.0 - p[i]) * (n[i] - k) / (k + 1)
                total, k = total + exact, k + 1
            out[i] = k


@numba.njit(inline="always")
def _power(base: np.float32, exponent: np.int32) -> np.float32:
    result = F(1)
    for bit in range(6):
        result *= base if exponent & np.int32(1 << bit) else F(1)
        base *= base
    return result


@_compiled
def _fire(chance: np.ndarray, draws: np.ndarray, fired: np.ndarray, bushy: np.ndarray, first: int) -> np.ndarray:
    """`fired` is a ring that holds how many fibres fired in each step, until they are rested."""
    spikes, firing = np.empty(chance.shape, np.bool_), np.empty(chance.shape[1], F)
    rested, current, potential, resting = bushy[0], bushy[1], bushy[2], bushy[3]
    for t in range(len(chance)):
        binomial(rested, chance[t], draws[t], firing)
        waking, out = fired[(first + t) % len(fired)], spikes[t]
        for i in range(len(firing)):
            rested[i] += waking[i] - firing[i]
            waking[i] = firing[i]
        for i in range(len(firing)):
            # Each value is loaded and stored once, and outside any branch, so that this runs on vectors.
            total, before, wait = current[i] * F(CURRENT_DECAY) + firing[i] + F(1e-12), potential[i], resting[i]
            charged = (before * F(POTENTIAL_DECAY) + total * F(WEIGHT)) * (F(1) if wait <= 0 else F(0))
            spike = F(1) if charged >= 1 else F(0)
            current[i], potential[i] = total, charged * (F(1) - spike)
            resting[i] = max(wait - F(1), spike * F(REST_STEPS))
        for i in range(len(firing)):
            out[i] = resting[i] == REST_STEPS
    return spikes
