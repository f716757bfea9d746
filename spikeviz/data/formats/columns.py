"""What the columns of a table of spikes mean, from their names."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from spikeviz.data.times import SPELLINGS

ROLES = {
    "time": ("time", "t", "timestamp", "ts"),
    "channel": ("channel", "unit", "neuron", "ch", "chan", "cluster", "sender", "gid", "i"),
    "sample": ("sample", "trial", "recording"),
    "label": ("label", "class", "target", "word"),
    "speaker": ("speaker", "subject"),
    "x": ("x",),
    "y": ("y",),
    "polarity": ("polarity", "p", "pol"),
}
NUMERIC = ("time", "channel", "x", "y", "polarity")
_ROLE_OF = {word + plural: role for role, words in ROLES.items() for word in words for plural in ("", "s")}
_FILLERS = {"spike", "event", "in", "id", "idx", "index", "number", "no", "nr", "name"}


class Column(NamedTuple):
    position: int
    name: str
    time_unit: str | None
    plain: bool
    """Whether it has its role's own name, and so wins over a synonym."""


def recognise(names: Iterable[Any]) -> dict[str, list[Column]]:
    """The candidates for each role. "Spike time (ms)", "time_ms" and "timeMs" are all the same."""
    found: dict[str, list[Column]] = {}
    for position, name in enumerate(map(str, names)):
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", name).casefold())
        units = [SPELLINGS[word] for word in words if word in SPELLINGS]
        rest = "".join(word for word in words if word not in SPELLINGS and word not in _FILLERS)
        role = _ROLE_OF.get(rest) if rest else "time" if units and words != ["s"] else None
        if role and len(units) <= (role == "time"):
            found.setdefault(role, []).append(Column(position, name, next(iter(units), None), rest.startswith(role)))
    return {role: [one for one in columns if one.plain] or columns for role, columns in found.items()}


def is_header(names: Iterable[Any]) -> bool:
    roles = recognise(names)
    return "time" in roles and ("channel" in roles or "x" in roles)
