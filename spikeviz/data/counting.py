"""The compiled loop that drops spikes into bins."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def count_spikes(
    raster: np.ndarray, times_ms: np.ndarray, channels: np.ndarray, bins_per_ms: float, end: float, columns: np.ndarray
) -> bool:
    """Add the spikes that lie before bin position `end` to `raster`, channel c to `columns[c]`.

    Returns:
        False if a count wrapped, so that the raster needs a wider type.
    """
    fits = True
    for i in range(len(times_ms)):
        position, channel = times_ms[i] * bins_per_ms, channels[i]
        if 0 <= position < end and 0 <= channel < len(columns):
            step, column = np.uint64(position), columns[np.uint64(channel)]
            raster[step, column] += 1
            fits &= raster[step, column] != 0
    return fits
