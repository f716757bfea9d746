"""The compiled loops that drop spikes into bins."""

from functools import lru_cache

import numba
import numpy as np


@lru_cache(maxsize=8)
def columns_of(n_channels: int, pool: int) -> np.ndarray:
    """Each channel's column. A look-up is quicker than a division."""
    return (np.arange(n_channels) // pool).astype(np.int32)


@numba.njit(cache=True, nogil=True)
def count_spikes(
    cells: np.ndarray,
    width: int,
    times: np.ndarray,
    channels: np.ndarray,
    ms_of: np.ndarray | None,
    bins_per_ms: float,
    delay: float,
    end: float,
    columns: np.ndarray,
) -> bool:
    """Add the spikes that lie before bin position `end`, and whose channel has a column of 0 or more, to `cells`.

    One step's cells are `width` after the last one's. `times` are in ms, or are indices into `ms_of`.

    Returns:
        False if a count wrapped, so that the raster needs a wider type.
    """
    largest, fits = np.iinfo(cells.dtype).max, True
    for i in range(len(times)):
        time_ms = times[i] if ms_of is None else ms_of[times[i]]
        position, channel = time_ms * bins_per_ms + delay, channels[i]
        if 0 <= position < end and 0 <= channel < len(columns) and columns[np.uint32(channel)] >= 0:
            # Numba checks a signed index for being negative, which slows the loop.
            cell = np.uint64(np.int64(position) * width + columns[np.uint32(channel)])
            fits &= cells[cell] != largest
            cells[cell] += 1
    return fits


@numba.njit(cache=True, nogil=True)
def count_spliced(
    rasters: np.ndarray,
    times: np.ndarray,
    channels: np.ndarray,
    ms_of: np.ndarray | None,
    grid: tuple[float, float],
    draws: tuple[np.ndarray, ...],
) -> bool:
    """Fill (time, sample, column) `rasters`, each from two spans of the spikes. Each of `draws` has a row for each.

    The tail's first spike comes when the one after the head's last would have.

    Args:
        draws: The head's start and stop and the tail's; their two stretches;
            each channel's column; the steps to silence.
    """
    spans, stretches, columns, silences = draws
    (_, size, width), fits = rasters.shape, True
    for i in range(len(spans)):
        cells = rasters.ravel()[i * width :]
        for piece in range(2):
            start, stop, delay_ms = spans[i, 2 * piece], spans[i, 2 * piece + 1], 0.0
            if piece and start < stop:
                joint_ms = times[spans[i, 1]] if ms_of is None else ms_of[times[spans[i, 1]]]
                start_ms = times[start] if ms_of is None else ms_of[times[start]]
                delay_ms = joint_ms * stretches[i, 0] - start_ms * stretches[i, 1]
            moves = grid[0] * stretches[i, piece], grid[0] * delay_ms, grid[1], columns[i]
            fits &= count_spikes(cells, size * width, times[start:stop], channels[start:stop], ms_of, *moves)
        for step in range(silences[i, 0], silences[i, 1]):
            for column in range(width):
                rasters[step, i, column] = 0
    return fits
