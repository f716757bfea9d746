"""The compiled loop that drops spikes into bins."""

from functools import lru_cache

import numba
import numpy as np


@lru_cache(maxsize=8)
def columns_of(n_channels: int, pool: int) -> np.ndarray:
    """Each channel's column. A look-up is quicker than a division."""
    return (np.arange(n_channels) // pool).astype(np.int32)


@numba.njit(cache=True, nogil=True)
def count_spikes(
    raster: np.ndarray,
    times: np.ndarray,
    channels: np.ndarray,
    ms_of: np.ndarray | None,
    bins_per_ms: float,
    delay: float,
    end: float,
    columns: np.ndarray,
) -> bool:
    """Add the spikes that lie before bin position `end`, and whose channel has a column of 0 or more, to `raster`.

    `times` are in ms, or are indices into `ms_of`.

    Returns:
        False if a count wrapped, so that the raster needs a wider type.
    """
    cells, width, largest = raster.ravel(), raster.shape[1], np.iinfo(raster.dtype).max
    fits = True
    for i in range(len(times)):
        time_ms = times[i] if ms_of is None else ms_of[times[i]]
        position, channel = time_ms * bins_per_ms + delay, channels[i]
        if 0 <= position < end and 0 <= channel < len(columns) and columns[np.uint32(channel)] >= 0:
            # Numba checks a signed index for being negative, which slows the loop.
            cell = np.uint64(np.int64(position) * width + columns[np.uint32(channel)])
            fits &= cells[cell] != largest
            cells[cell] += 1
    return fits
