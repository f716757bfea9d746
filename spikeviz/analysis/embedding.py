"""t-SNE, in steps that report progress and can be cancelled.

For a few thousand points, summing every pair's repulsion in vector registers is quicker than a tree.
"""

import numba
import numpy as np

from spikeviz.progress import tracked

PERPLEXITY, STEPS, EARLY_STEPS, EXAGGERATION = 30, 400, 100, 12


def embed(features: np.ndarray) -> np.ndarray:
    """(point, feature) to (point, 2). Nothing in it is random: it starts from the principal components."""
    n, centred = len(features), np.nan_to_num(features - features.mean(axis=0)).astype(np.float32)
    axes = np.linalg.svd(centred[:: -(-n // 300)], full_matrices=False)[2][:2]
    xy = np.zeros((2, n), np.float32)
    xy[: len(axes)] = axes @ centred.T
    if n < 4 or not xy.any():
        return xy.T
    xy *= 1e-4 / np.abs(xy).max()
    neighbours, affinities = _affinities(centred)
    velocity, gains = np.zeros_like(xy), np.ones_like(xy)
    exaggeration = np.clip(n / 200, 1, EXAGGERATION)  # more would pull a few points into one
    for step in tracked(range(STEPS), STEPS):
        early = step < EARLY_STEPS
        gradient = _gradient(xy, neighbours, affinities, np.float32(exaggeration if early else 1))
        gains = np.where(gradient * velocity < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
        velocity = (0.5 if early else 0.8) * velocity - max(n / EXAGGERATION, 10) * gains * gradient
        xy += velocity - xy.mean(axis=1, keepdims=True)
    return xy.T


def _affinities(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others, and Gaussian weights for them whose width gives the perplexity."""
    count, squares = min(3 * PERPLEXITY, max(len(points) // 4, 9), len(points) - 1), (points**2).sum(axis=1)
    distances = squares[:, None] - 2 * points @ points.T + squares
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, count - 1, axis=1)[:, :count].astype(np.uint32)
    near = np.take_along_axis(distances, neighbours, axis=1)
    near -= near.min(axis=1, keepdims=True)
    near /= near.mean(axis=1, keepdims=True) + 1e-12
    log_sharpness = np.zeros((len(points), 1), np.float32)
    for halving in range(14):
        weights = np.exp(-(scaled := near * np.exp(log_sharpness)))
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_sharpness += np.sign(entropy - np.log(count / 3)) * 4 / 2**halving
    return neighbours, weights / (total * 2 * len(points))


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gradient(xy: np.ndarray, neighbours: np.ndarray, affinities: np.ndarray, exaggeration: np.float32) -> np.ndarray:
    x, y, one = xy[0], xy[1], np.float32(1)
    pull, push, total = np.zeros_like(xy), np.zeros_like(xy), np.float64(0)
    for i in range(len(x)):
        row = push_x = push_y = np.float32(0)
        for j in range(len(x)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            q = one / (one + dx * dx + dy * dy)
            row, push_x, push_y = row + q, push_x + q * q * dx, push_y + q * q * dy
        push[0, i], push[1, i], total = push_x, push_y, total + row - 1
        for k in range(neighbours.shape[1]):
            j = neighbours[i, k]
            dx, dy = x[i] - x[j], y[i] - y[j]
            force = exaggeration * affinities[i, k] / (one + dx * dx + dy * dy)
            pull[0, i], pull[1, i] = pull[0, i] + force * dx, pull[1, i] + force * dy
            pull[0, j], pull[1, j] = pull[0, j] - force * dx, pull[1, j] - force * dy
    for i in range(len(x)):
        pull[0, i], pull[1, i] = pull[0, i] - push[0, i] / total, pull[1, i] - push[1, i] / total
    return pull
