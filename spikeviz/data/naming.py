"""Names as people write them: of classes, speakers, samples and files."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_CLASSES = 1000
UNLABELLED = -1


class Classes(NamedTuple):
    labels: np.ndarray
    names: tuple[str, ...] | None
    """None if the classes have only numbers."""


def decoded(raw: bytes) -> str:
    """Text that was saved as UTF-8, with a byte-order mark, or by Windows."""
    if raw.isascii() and b"\0" not in raw:  # the library takes longer to import than most files do to open
        return raw.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def tidy(name: Any) -> str:
    """macOS stores "ü" as two characters, and that must not make another name."""
    return unicodedata.normalize("NFC", decoded(name) if isinstance(name, bytes) else str(name)).strip()


def in_order(names: Iterable[str]) -> list[str]:
    """Alphabetical, with "2" before "10"."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name.casefold()), name))


def whole_numbers(values: Any) -> np.ndarray | None:
    """`values` as int64, or None unless all of them are whole numbers."""
    values = np.asarray(values)
    if values.dtype.kind in "biu":
        return values.astype(np.int64)
    if values.dtype.kind == "f" and ((np.abs(values) < np.float64(2**53)) & (values == values.round())).all():
        return values.astype(np.int64)
    return None


def numbers_or_names(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Integers if every value is or spells one, and otherwise text."""
    if (numbers := whole_numbers(values)) is not None:
        return numbers
    names = [tidy(value) for value in values]
    if all(re.fullmatch(r"[+-]?[0-9]{1,18}(\.0*)?", name) for name in set(names)):
        return np.array([int(name.partition(".")[0]) for name in names])
    return np.array(names)


def classes_of(values: Sequence[Any] | np.ndarray) -> Classes:
    """Small whole numbers are class indices. Anything else is a name."""
    values = numbers_or_names(values)
    if values.dtype.kind == "i" and values.min(initial=0) >= 0 and values.max(initial=0) < MAX_CLASSES:
        return Classes(values, None)
    return classes_named([str(value) for value in values.tolist()])


def classes_named(values: Sequence[str]) -> Classes:
    index = {name: i for i, name in enumerate(in_order(set(values)))}
    return Classes(np.array([index[value] for value in values], np.int64), tuple(index))
