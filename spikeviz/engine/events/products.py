"""Matrix products on one core, by events or densely. Matrices are pointers to rows of float32.

The right-hand matrix is held in panels of `WIDTH` columns, which stay in the cache. Both kinds of
product add up a row's terms in the same order, so they agree to the last bit, and a sample's
result does not depend on the others in its batch.
"""

from typing import Any

from spikeviz.engine.events.lanes import LANES, at, inner, load, multiply_add, store, zeros
from spikeviz.engine.events.listing import WIDTH, Room

DENSE_FROM = 0.5
"""The share of events above which a dense product is the quicker one."""


@inner
def clear(out: Any, size: int) -> None:
    for i in range(0, size, LANES):
        store(out, i, zeros())


@inner
def pack(panels: Any, rows: Any, first: int, count: int, depth: int, width: int) -> None:
    """Make `rows` the `count` rows from `first` on, of the (depth, width) matrix in `panels`."""
    for k in range(count):
        for column in range(0, width, LANES):
            store(panels, _start(column, depth) + (first + k) * WIDTH, load(rows, k * width + column))


@inner
def multiply(out: Any, room: Room, total: int, lines: int, depth: int, width: int) -> None:
    """out += (the matrix whose `total` events are listed in `room`) @ `room.panels`."""
    pitch, counts, places, values = room.pitch, room.counts, room.places, room.values
    if total > DENSE_FROM * lines * depth:
        clear(room.matrix, lines * depth)
        for line in range(lines):
            for slot in range(line * pitch, line * pitch + counts[line]):
                room.matrix[line * depth + places[slot] // WIDTH] = values[slot]
        multiply_densely(out, room.matrix, room.panels, lines, depth, width)
        return
    for column in range(0, width, WIDTH):
        for line in range(lines):
            if not counts[line]:
                continue
            y = at(out, line * width + column)
            a, b, c, d = load(y, 0), load(y, LANES), load(y, 2 * LANES), load(y, 3 * LANES)
            for slot in range(line * pitch, line * pitch + counts[line]):
                w, value = at(room.panels, column * depth + places[slot]), values[slot]
                a, b = multiply_add(value, load(w, 0), a), multiply_add(value, load(w, LANES), b)
                c, d = multiply_add(value, load(w, 2 * LANES), c), multiply_add(value, load(w, 3 * LANES), d)
            store(y, 0, a), store(y, LANES, b), store(y, 2 * LANES, c), store(y, 3 * LANES, d)


@inner
def multiply_densely(out: Any, x: Any, panels: Any, rows: int, depth: int, width: int) -> None:
    """out += x @ panels, four rows at a time. Past the end, the last row stands in."""
    for column in range(0, width, LANES):
        panel, y = at(panels, _start(column, depth)), at(out, column)
        for i in range(0, rows, 4):
            j, m, n = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            x0, x1, x2, x3 = at(x, i * depth), at(x, j * depth), at(x, m * depth), at(x, n * depth)
            a, b, c, d = load(y, i * width), load(y, j * width), load(y, m * width), load(y, n * width)
            for k in range(depth):
                w = load(panel, k * WIDTH)
                a, b = multiply_add(x0[k], w, a), multiply_add(x1[k], w, b)
                c, d = multiply_add(x2[k], w, c), multiply_add(x3[k], w, d)
            store(y, i * width, a), store(y, j * width, b), store(y, m * width, c), store(y, n * width, d)


@inner
def _start(column: int, depth: int) -> int:
    return (column & -WIDTH) * depth + (column & WIDTH - 1)
