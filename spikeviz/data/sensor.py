"""A camera's pixels as channels. A sensor's shape is its width, its height and its number of polarities."""

import numpy as np


def channels_of(x: np.ndarray, y: np.ndarray, polarity: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """All OFF pixels come first, row by row, and then the ON pixels. With one polarity, the two share a channel."""
    width, height, polarities = shape
    return ((polarity > 0) * y.dtype.type((polarities - 1) * height) + y) * width + x
