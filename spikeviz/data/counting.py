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
    raster: np.ndarray, times_ms: np.ndarray, channels: np.ndarray, bins_per_ms: float, end: float, columns: np.ndarray
) -> bool:
    """Add the spikes that lie before bin position `end`, and on a channel that `columns` has, to `raster`.

    Returns:
        False if a count wrapped, so that the raster needs a wider type.
    """
    cells, width, largest = raster.ravel(), raster.shape[1], np.iinfo(raster.dtype).max
    fits = True
    for i in range(len(times_ms)):
        position, channel = times_ms[i] * bins_per_ms, channels[i]
        if 0 <= position < end and 0 <= channel < len(columns):
            # Numba checks a signed index for being negative, which slows the loop.
            cell = np.uint64(np.int64(position) * width + columns[np.uint32(channel)])
            fits &= cells[cell] != largest
            cells[cell] += 1
    return fits
