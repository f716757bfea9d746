"""The compiled loop that drops spikes into bins."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def count_spikes(
    raster: np.ndarray,
    times_ms: np.ndarray,
    channels: np.ndarray,
    bins_per_ms: float,
    end: float,
    n_channels: int,
    pool: int,
) -> bool:
    """Add the spikes that lie before bin position `end` to `raster`, channel c to column c // pool.

    Returns:
        False if a count wrapped, so that the raster needs a wider type.
    """
    columns = (np.arange(n_channels) // pool).astype(np.uint32)  # a look-up is quicker than a division
    fits = True
    for i in range(len(times_ms)):
        position, channel = times_ms[i] * bins_per_ms, channels[i]
        if 0 <= position < end and 0 <= channel < n_channels:
            step, column = np.uint64(position), columns[np.uint64(channel)]
            raster[step, column] += 1
            fits &= raster[step, column] != 0
    return fits
