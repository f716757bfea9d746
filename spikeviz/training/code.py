"""Python that repeats a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spikeviz.data.dataset import Dataset
from spikeviz.data.origin import IN_MEMORY, NAMES
from spikeviz.data.survey import WHOLE
from spikeviz.models.config import Config
from spikeviz.models.settings import OWN


def code_for(data: Dataset, config: Config, *, paths: bool) -> str:
    """Every value that came from the data is written out. A file is named without its folder, unless `paths`."""
    changes: dict[str, Any] = {}
    for _ in range(2):  # one change can move another setting's default
        default = Config.of(config.preset).model_copy(update=changes).suited_to(data)
        changes |= {name: value for name, value in config if value != getattr(default, name)}
    settings = {name: repr(value) for name, value in changes.items()}
    lines = ["import spikeviz as sv", "", *_loading(data, paths)]
    own = {
        name: value.removeprefix(OWN)
        for name in ("neuron", "network")
        if (value := getattr(config, name)).startswith(OWN)
    }
    own = {keyword: name if name.isidentifier() else f"your_{keyword}" for keyword, name in own.items()}
    passed = [entry.partition(":")[0] for entry in config.passed] + ["optimizer"] * config.optimizer.startswith(OWN)
    own |= {keyword: keyword for keyword in passed if keyword.isidentifier()}
    settings = {name: value for name, value in settings.items() if name != "passed"} | own
    lines += [f"# Define {', '.join(own.values())} first, as you did for this run."] * bool(own)
    arguments = ["data", f"preset={config.preset!r}", *(f"{name}={value}" for name, value in settings.items())]
    return "\n".join([*lines, "run = sv.train(", *(f"    {argument}," for argument in arguments), ")", ""])


def _loading(data: Dataset, paths: bool) -> Iterator[str]:
    address, options = data.origin.address, data.origin.options
    if address.startswith(IN_MEMORY):
        yield "# This run's samples were in memory. Put the same ones in `data` first."
        return
    if address not in NAMES and (data.origin.keeper or not paths):
        address = Path(address).name
        yield "# Give the path of your own copy of the data."
    heard = options.seed or options.trim
    given: dict[str, Any] = {"split": None if data.file_split == WHOLE else data.file_split}
    names = ("seed", "trim") if heard else ("n_channels", "time_unit", "sensor_shape")
    given |= {name: getattr(options, name) for name in names}
    arguments = [repr(address), *(f"{name}={value!r}" for name, value in given.items() if value)]
    yield f"data = sv.{'encode' if heard else 'load'}({', '.join(arguments)}){_subset(data)}"


def _subset(data: Dataset) -> str:
    """The shortest way that picks these samples from their split."""
    whole, rows = Dataset(data.source, data.origin, data.file_split), data.rows
    if np.array_equal(rows, whole.rows):
        return ""
    if np.array_equal(rows, np.arange(rows[0], rows[0] + len(rows))):
        return f"[{rows[0]}:{rows[-1] + 1}]"
    wanted: dict[str, Any] = {"label": np.unique(whole.labels[rows]).tolist()}
    wanted |= {} if data.speakers is None else {"speaker": np.unique(data.speakers).tolist()}
    wanted = {name: values for name, values in wanted.items() if len(whole.select(**{name: values})) < len(whole)}
    for choice in ({"limit": len(rows)}, wanted, wanted | {"limit": len(rows)}):
        if np.array_equal(rows, whole.select(**choice).rows):
            return f".select({', '.join(f'{name}={value!r}' for name, value in choice.items())})"
    return f"[{rows.tolist()}]"
