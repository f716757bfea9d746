"""From a NIR file to a model. Its equations take forward Euler steps, as they do in snnTorch and Norse."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import nir
import numpy as np

from spikeviz.errors import SettingsError, StorageError
from spikeviz.models.config import Config
from spikeviz.models.container import check_format, reading
from spikeviz.models.model import Model
from spikeviz.models.nir.graph import FIELDS, INPUT, OUTPUT, Edge, Node
from spikeviz.models.settings import NIR

OPTIONS = ("dt_ms", "duration_ms", "pool", "binary", "input_gain", "loss", "skip_ms")
KNOWN = {"Linear": "linear", "Affine": "linear", "Scale": "scale", "Threshold": "step", "Delay": "delay"}
KNOWN |= dict.fromkeys(("LIF", "CubaLIF", "IF"), "spiking") | dict.fromkeys(("LI", "CubaLI", "I"), "leaky")
KNOWN |= dict.fromkeys(("Input", "Output", "Flatten"), "wire")
STEPS, MOST_BYTES, MOST_NODES = 1000, 2**30, 500
FORMAT, VERSION = "NIR file", 1
ABOUT = "spikeviz"
"""The key of our own part of a graph's metadata."""


def read_nir(path: Path, class_names: Any = None, **options: Any) -> Model:
    if strangers := options.keys() - set(OPTIONS):
        raise SettingsError(f"A NIR file takes no {min(strangers)!r}. It takes: {', '.join(OPTIONS)}, class_names.")
    with reading(path, FORMAT):
        graph = _opened(path)
        metadata = graph.metadata if isinstance(graph.metadata, dict) else {}
        about = json.loads(metadata.get(ABOUT, "{}"))
        check_format(path, {"format": FORMAT, "version": about.get("version", VERSION)}, FORMAT, VERSION)
        stored = {name: about[name] for name in about.keys() & OPTIONS}
        trained_on = np.asarray(metadata.get(f"{ABOUT}_trained_on", []), np.uint64)
    settings: dict[str, Any] = {"loss": "integral", "skip_ms": 0, "pool": 1, "input_gain": 1} | stored | options
    if settings.get("dt_ms") is None:
        raise SettingsError(f"{path.name} does not say which time step it was made for. Pass dt_ms (--dt-ms).")
    config = Config.of(network=NIR, **settings)
    with reading(path, FORMAT):
        nodes, edges = _flattened(graph, path)
        params = {name: _one_step(name, node, config.dt_ms) for name, node in nodes.items()}
        outline = _outline(nodes, edges, params, path)
    for name, values in params.items():
        if (left := min(np.min(values.get(field, 0)) for field in ("decay", "synapse"))) < -1e-6:
            raise SettingsError(
                f"The node {name!r} has a time constant of {config.dt_ms / (1 - left):.3g} ms, and a step must not be "
                f"longer. Pass the dt_ms that the network was made for, not {config.dt_ms:g}."
            )
    filled: dict[str, Any] = {"graph": json.dumps({"nodes": outline, "edges": edges})}
    if config.duration_ms is None:
        filled |= {"duration_ms": STEPS * config.dt_ms, "duration_guessed": True}
    config, count = config.model_copy(update=filled), outline[OUTPUT].size
    names = about.get("class_names") if class_names is None else class_names
    if names is not None and (isinstance(names, str) or len(set(map(str, names))) != count or len(names) != count):
        raise SettingsError(f"class_names must list {count} different names: one for each output of {path.name}.")
    config.binning()
    return Model(
        config,
        {name: values for name, values in params.items() if values},
        outline[INPUT].size * (config.pool or 1),
        list(map(str, range(count) if names is None else names)),
        names is not None,
        trained_on,
    )


def _opened(path: Path) -> nir.NIRGraph:
    """The library would follow a link to another file, and allocate whatever a dataset declares."""
    with h5py.File(path) as file:
        links: list[Any] = []
        file.visit_links(lambda name: links.append((name, file.get(name, getlink=True))))
        if not all(isinstance(link, h5py.HardLink) for _, link in links):
            raise StorageError(f"{path.name} holds links to other places, which are not followed.")
        arrays = [item for name, _ in links if isinstance(item := file[name], h5py.Dataset)]
        if any(array.external or array.is_virtual for array in arrays):
            raise StorageError(f"{path.name} keeps its values in other files, which are not read.")
        if sum(array.nbytes for array in arrays) > MOST_BYTES:
            raise StorageError(f"{path.name} holds more than the limit of {MOST_BYTES / 2**30:g} GiB.")
        kinds = {array.parent.name.split("/")[-1]: array.asstr()[()] for array in arrays if _is_kind(array.name)}
    if strangers := {name: kind for name, kind in kinds.items() if kind not in (*KNOWN, "NIRGraph")}:
        listed = ", ".join(f"{kind} {name!r}" for name, kind in list(strangers.items())[:12])
        raise StorageError(f"{path.name} has nodes that spikeviz cannot run: {listed}. It runs: {', '.join(KNOWN)}.")
    if len(kinds) > MOST_NODES:
        raise StorageError(f"{path.name} has more than the limit of {MOST_NODES} nodes.")
    try:
        return nir.read(path, type_check=False)
    except (AssertionError, AttributeError, RecursionError) as error:
        raise ValueError(error) from error


def _is_kind(name: str) -> bool:
    parts = name.split("/")
    return parts[-1] == "type" and parts[-3] == "nodes"


def _flattened(graph: Any, path: Path, prefix: str = "") -> tuple[dict[str, Any], list[Edge]]:
    """With each subgraph's nodes in its place. A graph's own ends become `INPUT` and `OUTPUT`, after the prefix."""
    if not isinstance(graph, nir.NIRGraph) or (len(graph.inputs), len(graph.outputs)) != (1, 1):
        raise StorageError(f"{path.name} must hold a graph with one Input and one Output, as must each subgraph.")
    nodes, edges, ins, outs = dict[str, Any](), list[Edge](), {}, {}
    for name, node in graph.nodes.items():
        if isinstance(node, nir.NIRGraph):
            inner, more = _flattened(node, path, f"{prefix}{name}/")
            nodes, edges = nodes | inner, edges + more
            ins[name], outs[name] = f"{prefix}{name}/{INPUT}", f"{prefix}{name}/{OUTPUT}"
        else:
            ins[name] = outs[name] = prefix + {nir.Input: INPUT, nir.Output: OUTPUT}.get(type(node), name)
            nodes[ins[name]] = node
    return nodes, list(dict.fromkeys([*edges, *((outs[source], ins[target]) for source, target in graph.edges)]))


def _one_step(name: str, node: Any, dt_ms: float) -> dict[str, np.ndarray]:
    kind, given = KNOWN[type(node).__name__], vars(node)

    def share(field: str) -> Any:
        """Of the way to its goal that a value goes in one step."""
        if np.min(given[field]) <= 0:
            raise ValueError(f"{name!r} has a time constant that is not positive")
        return dt_ms / 1000 / np.asarray(given[field], float)

    values: dict[str, Any] = {"scale": given.get("scale"), "threshold": given.get("threshold")}
    if kind == "linear":
        if np.ndim(node.weight) != 2:
            raise ValueError(f"the weights of {name!r} are not a matrix")
        bias = np.broadcast_to(np.ravel(given.get("bias", 0)), len(node.weight))
        values = {"w": np.transpose(node.weight), "bias": bias}
    elif kind == "delay":
        values = {"steps": np.round(np.asarray(node.delay, float) * 1000 / dt_ms)}
        if values["steps"].min() < 0:
            raise ValueError(f"{name!r} has a negative delay")
    elif kind in ("spiking", "leaky"):
        synapse = share("tau_syn") if "tau_syn" in given else 1
        leak = next((share(field) for field in ("tau", "tau_mem") if field in given), None)
        values = {"synapse": 1 - synapse, "w_in": synapse * given.get("w_in", 1), "rest": given.get("v_leak", 0)}
        # The gain comes from the rounded decay, as in our own layers, so that an export comes back bit for bit.
        values |= (
            {"decay": 1, "gain": node.r}
            if leak is None
            else {"decay": 1 - leak, "gain": (1 - np.float32(1 - leak)) * node.r}
        )
        values |= {"reset": given.get("v_reset", 0), "threshold": given.get("v_threshold", 0)}
        values = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
    values = {
        field: np.array(values[field] if field == "w" else np.ravel(values[field]), np.float32, order="C")
        for field in FIELDS[kind]
    }
    if not all(np.isfinite(value).all() for value in values.values()):
        raise ValueError(f"{name!r} has values that are not finite")
    return values


def _outline(nodes: dict[str, Any], edges: list[Edge], params: Any, path: Path) -> dict[str, Node]:
    """Each node's sizes. One value in a node's parameters serves all its neurons, and is widened in place."""
    outline = {INPUT: Node("wire", *[math.prod(np.ravel(nodes[INPUT].input_type["input"]).tolist())] * 2)}
    for source, name in _from_input(edges):
        kind, values, arriving = KNOWN[type(nodes[name]).__name__], params[name], outline[source].size
        if name not in outline:
            if kind != "linear":
                values |= {field: value.repeat(arriving) for field, value in values.items() if len(value) == 1}
            sizes = values["w"].shape if kind == "linear" else [len(next(iter(values.values()), range(arriving)))] * 2
            outline[name] = Node(kind, sizes[0], sizes[1], int(min(np.max(values.get("steps", 0)), 2**24)))
        if outline[name].inputs != arriving or name == INPUT:
            raise StorageError(
                f"In {path.name}, {source!r} sends {arriving} values to {name!r}, which takes {outline[name].inputs}."
            )
    if strays := nodes.keys() - outline.keys():
        raise StorageError(f"In {path.name}, no path leads from the input to {min(strays)!r}.")
    return outline


def _from_input(edges: list[Edge]) -> Iterator[Edge]:
    """Each edge, after one that leads to its source."""
    reached = [INPUT]
    for source in reached:
        for target in [target for start, target in edges if start == source]:
            yield source, target
            reached += [target] * (target not in reached)
