"""List a matrix's events: the values that a product has to pay for. Its rows are (time, sample).

A row's events are its non-zero values or, if those are fewer, its changes since the sample's last
step. So a neuron that always fires costs as little as one that never does.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from spikeviz.engine.events.lanes import BITS, LANES, at, count_ones, differences, inner, lowest_one, viewed

WIDTH = 4 * LANES
"""The number of a product's columns is a multiple of this."""
AFRESH = 64
"""Once in so many steps a row is listed in full, so that rounding does not add up."""


class Room(NamedTuple):
    """A product's scratch space. Line i's events are the `counts[i]` from `i * pitch` on, in `places` and `values`."""

    pitch: int
    counts: Any
    places: Any
    values: Any
    follows: Any
    """For each row, whether its events are changes."""
    silence: Any
    matrix: Any
    panels: Any


@register_jitable
def layout(lines: int, depth: int, width: int) -> tuple[int, ...]:
    """The pitch, then where each part of a `Room` ends, in floats."""
    pitch = depth // 32 * 32 + 48  # an odd number of cache lines, so that the lists do not share cache sets
    vector, lists = (max(lines, depth) // LANES + 1) * LANES, lines * pitch
    ends = vector + 2 * lists, 2 * vector + 2 * lists, 3 * vector + 2 * lists, 3 * vector + 3 * lists
    return pitch, vector, vector + lists, ends[0], ends[1], ends[2], ends[3], ends[3] + depth * width


@inner
def room_in(scratch: Any, lines: int, depth: int, width: int) -> Room:
    pitch, a, b, c, d, e, f, _ = layout(lines, depth, width)
    for i in range(d, e):
        scratch[i] = 0
    ints = viewed(scratch, np.int32)
    return Room(pitch, ints, at(ints, a), at(scratch, b), at(ints, c), at(scratch, d), at(scratch, e), at(scratch, f))


@inner
def list_events(room: Room, x: Any, silence: Any, first: int, rows: int, samples: int, width: int, across: int) -> int:
    """List `rows` rows from `first` on, and return how many events they have. Lines are rows, or `across` columns."""
    pitch, counts, places, values = room.pitch, room.counts, room.places, room.values
    for line in range(width if across else rows):
        counts[line] = 0
    total = 0
    for row in range(rows):
        now, base = at(x, (first + row) * width), silence
        count, room.follows[row] = _count(now, silence, width), 0
        if 8 * count > width and (first + row) // samples % AFRESH:
            before = at(now, -samples * width)
            changes = _count(now, before, width)
            if changes < count:
                base, count, room.follows[row] = before, changes, 1
        total += count
        slot = row * pitch
        for start in range(0, width if count else 0, BITS):
            bits = _differences(now, base, start, width)
            while bits:
                column = start + lowest_one(bits)
                bits &= bits - np.uint64(1)
                if across:
                    slot = column * pitch + counts[column]
                    counts[column] += 1
                places[slot] = (row if across else column) * WIDTH
                values[slot] = np.float32(now[column]) - np.float32(base[column])
                slot += 1
        if not across:
            counts[row] = count
    return total


@inner
def _count(x: Any, base: Any, width: int) -> int:
    count = 0
    for start in range(0, width, BITS):
        count += count_ones(_differences(x, base, start, width))
    return count


@inner
def _differences(x: Any, base: Any, start: int, width: int) -> Any:
    first = min(start, width - BITS)  # the last piece overlaps the one before, so that nothing past the row is read
    if first >= 0:
        return differences(x, base, first) >> np.uint64(start - first)
    bits = np.uint64(0)
    for column in range(width):
        bits |= np.uint64(x[column] != base[column]) << np.uint64(column)
    return bits
