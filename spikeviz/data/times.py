"""Units of time. Everything is milliseconds once it has been read."""

import numpy as np

from spikeviz.errors import SettingsError

UNITS = {
    "s": ("s", "sec", "secs", "second", "seconds"),
    "ms": ("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"),
    "us": ("us", "μs", "usec", "usecs", "μsec", "micros", "microsecond", "microseconds"),
    "ns": ("ns", "nsec", "nanos", "nanosecond", "nanoseconds"),
}
SPELLINGS = {spelling: unit for unit, spellings in UNITS.items() for spelling in spellings}
_PIECE = 2**16  # keeps a long recording from being copied several times over
_PER_MS = {"ms": 1.0, "us": 1e3, "ns": 1e6}

with np.errstate(invalid="ignore"):
    HALF_TO_MS = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64) * 1000


def unit_of(spelling: object) -> str:
    if (unit := SPELLINGS.get(str(spelling).casefold())) is None:
        raise SettingsError(f"time_unit={spelling!r} must be one of: {', '.join(UNITS)}.")
    return unit


def to_ms(times: np.ndarray, unit: str = "s") -> np.ndarray:
    """A new float64 array of the same times in milliseconds."""
    if unit == "s" and times.dtype == np.float16:
        return HALF_TO_MS.take(times.view(np.uint16), mode="wrap")  # quicker than NumPy's own cast
    times_ms = times.astype(np.float64)
    if unit == "s":
        times_ms *= 1000.0
    else:
        times_ms /= _PER_MS[unit]
    if times.dtype.kind == "f" and times.dtype != np.float16:
        # 0.005 has no exact float. Its nearest one means 5 ms, and must not fall into the bin before.
        for part in (slice(start, start + _PIECE) for start in range(0, len(times), _PIECE)):
            rounded = times_ms[part].round(1)
            stored = rounded / 1000 if unit == "s" else rounded * _PER_MS[unit]
            np.copyto(times_ms[part], rounded, where=stored.astype(times.dtype) == times[part])
    return times_ms
