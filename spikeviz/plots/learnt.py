"""What a network has learnt: its features as pictures, and its delays."""

import math
from typing import Any

import holoviews as hv
import numpy as np

from spikeviz.analysis import Delays, Features
from spikeviz.plots.curves import EPOCH
from spikeviz.plots.marks import faint_lines, labelled
from spikeviz.plots.style import LINE_COLORS, both_ways, framed

MOST_PIXELS, MOST_LINES = 150, 32
WEIGHT = hv.Dimension("weight", label="Weight")


def features(found: Features, *, height: int = 430) -> hv.Image:
    """A picture for each neuron, each on its own scale. Where the inputs are no picture, a row for each neuron."""
    count, _, rows, columns = found.weights.shape
    if rows == 1:
        values, title = found.weights.reshape(count, -1), f"Input weights of {found.name}: a row for each neuron"
        axes: dict[str, Any] = {"xlabel": "Input", "ylabel": "Neuron"}
    else:
        tiles = found.weights[:, 1] - found.weights[:, 0] if found.polarities else found.weights.sum(axis=1)
        most = min(max(MOST_PIXELS // max(rows, columns), 2), 10) ** 2
        tiles = tiles[np.sort(np.argsort(-tiles.std(axis=(1, 2)))[:most])]
        tiles = tiles / np.abs(tiles).max(axis=(1, 2), keepdims=True).clip(min=1e-30)
        across = math.ceil(math.sqrt(len(tiles)))
        tiles = np.pad(tiles, ((0, -len(tiles) % across), (0, 1), (0, 1)), constant_values=np.nan)
        values = tiles.reshape(-1, across, rows + 1, columns + 1).swapaxes(1, 2).reshape(-1, across * (columns + 1))
        values, axes = values[:-1, :-1][::-1], {"xaxis": None, "yaxis": None}
        which = "Each neuron's feature" if count <= most else f"The {most} strongest of {count:,} features"
        how = "orange is ON, blue is OFF" if found.polarities else "summed over the planes of its input"
        title = f"{which} in {found.name},\nrow by row: {how}"
    top, (down, along) = float(np.nanmax(np.abs(values))) or 1, values.shape
    plot = hv.Image(
        np.array(values[::-1], np.float32), ["input", "neuron"], WEIGHT, bounds=(-0.5, -0.5, along - 0.5, down - 0.5)
    )
    looks = {"cmap": both_ways(), "clim": (-top, top), "tools": ["hover"], "hover_tooltips": [("Weight", "@image")]}
    return framed(plot, title, height=height, xlim=(-0.5, along - 0.5), ylim=(-0.5, down - 0.5), **looks, **axes)


def delays(found: Delays, *, epochs: int | None = None, height: int = 280) -> hv.Overlay:
    """A line for each of some neurons, spread over each layer's first delays."""
    y, lines, ends = hv.Dimension("delay", label="Delay", unit="ms"), [], []
    for i, (name, ms) in enumerate(found.delays_ms.items()):
        color, count = LINE_COLORS[i % len(LINE_COLORS)], MOST_LINES // len(found.delays_ms)
        shown = np.unique(np.argsort(ms[0])[np.linspace(0, ms.shape[1] - 1, count).round().astype(int)])
        names = [f"{name}, neuron {neuron}" for neuron in shown]
        lines.append(faint_lines([(found.epochs, ms[:, n]) for n in shown], names, EPOCH, y, line_color=color))
        ends.append((float(ms[-1].mean()), name, color))
    end, top = epochs or float(found.epochs[-1]) or 1, max(float(ms.max()) for ms in found.delays_ms.values())
    title = "How some neurons' delays move as the network learns"
    return framed(
        labelled(lines, ends, end * 1.01, (0, 1.04 * top or 1), 0.08), title, height=height, xlim=(0, end * 1.15)
    )
