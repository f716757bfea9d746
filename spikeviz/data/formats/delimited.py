"""CSV and its relatives, as programs, people and spreadsheets save them."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from spikeviz.data.formats.arrays import ArraySource
from spikeviz.data.formats.columns import NUMERIC, is_header, recognise
from spikeviz.data.formats.table import Table
from spikeviz.data.naming import decoded
from spikeviz.data.options import Options
from spikeviz.data.times import SPELLINGS
from spikeviz.errors import DataError

MAX_BYTES = 512 * 2**20
HEAD_LINES, MAX_LINE = 100, 10_000
DELIMITERS = ";\t|, "
_NUMBER = r"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} \xa0\u202f'’]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:e[+-]?\d+)?"  # noqa: RUF001
_STYLES = {mark: re.compile(_NUMBER.format(mark=mark, group=group), re.I | re.A) for mark, group in (".,", ",.")}
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}  # later ones always are
_WORDS = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}


class _Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines_above: int


def read_delimited(path: Path, name: str, options: Options) -> ArraySource:
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"Cannot read {name}: it is past the limit of {MAX_BYTES // 2**20} MiB for a table.")
    text = decoded(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if "\0" in text:
        raise DataError(f"Cannot read {name}: it is not text. Save it as CSV, in UTF-8.")
    lines = text.split("\n", HEAD_LINES)
    layout = _layout([line[:MAX_LINE] for line in lines[:HEAD_LINES]], name)
    table = Table(_parse("\n".join(lines[layout.lines_above :]), layout, name), name, "line")
    for role in set(NUMERIC) & set(table.columns):
        if table.columns[role].dtype.kind not in "if":
            table.columns[role] = _numbers(table, role, decimal_commas=layout.delimiter == ";")
    return table.source(options)


def _layout(lines: list[str], name: str) -> _Layout:
    """Find the header, below any titles and comments. With none, the table is times and channels."""
    rows = [(i, delimiter, _cells(line, delimiter)) for i, line in enumerate(lines) for delimiter in DELIMITERS]
    numeric = [row for row in rows if sum(map(bool, row[2])) > 1 and all(map(_is_number, filter(None, row[2])))]
    first, delimiter, cells = numeric[0] if numeric else (len(lines), ",", [])
    # A title may mention time and channel, so spaces count as a delimiter last, and the lowest header wins.
    if headers := [row for row in rows if row[0] < first and is_header(row[2])]:
        at, delimiter, names = max(headers, key=lambda row: (row[1] != " ", row[0], len(recognise(row[2]))))
        below = _cells("".join(lines[at + 1 : at + 2]), delimiter)
        time = recognise(names)["time"][0].position
        if unit := SPELLINGS.get("".join(below[time : time + 1]).strip("()[]").casefold()):  # a row of units
            names[time] += f" {unit}" * (recognise(names)["time"][0].time_unit != unit)
        return _Layout(delimiter, names, at + 1 + bool(unit))
    advice = "Give it a header such as time_ms,channel,sample,label, or keep only two columns: time, then channel."
    for i, line in enumerate(lines[:first]):
        above, comment = list(filter(None, _cells(line, delimiter))), line.lstrip().startswith("# ")
        if any(map(_is_number, above)) and not comment and (delimiter != " " or len(above) <= 2):
            first = i  # a row with a bad value, which must not pass for a title
            break
        if len(above) - (comment and delimiter == " ") == 2 and not line.startswith("sep="):
            raise DataError(f"Cannot read {name}: its header {line[:60]!r} names no time and channel. {advice}")
    if (count := sum(map(bool, cells))) != 2:
        found = f"it has {count} columns of numbers and no" if count else "it has no rows of numbers, nor a"
        raise DataError(f"Cannot read {name}: {found} header that names a time and a channel. {advice}")
    roles = iter(["time", "channel"])
    return _Layout(delimiter, [next(roles) if cell else "" for cell in cells], first)


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.lstrip("# ") if is_header(line.lstrip("# ").split(delimiter)) else line  # as numpy.savetxt writes it
    line = line.strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_number(cell: str) -> bool:
    return any(style.fullmatch(cell) for style in _STYLES.values())


def _parse(body: str, layout: _Layout, name: str) -> pd.DataFrame:
    """The rows that are not blank, indexed by their line. Only plain numbers are converted."""
    delimiter, names, above = layout
    roles = {columns[0].position: role for role, columns in recognise(names).items()}
    texts = [i for i, role in roles.items() if delimiter == ";" or role not in NUMERIC]
    # A row of our own comes first. It fixes the width, with a spare column since a row may end with a delimiter,
    # and it keeps pandas from reading names such as 1.1 and 1.10 as one number.
    first = delimiter.join("_" if i in texts else '""' for i in range(len(names) + 1))
    too_long = f"has more than {len(names)} values. Check for a decimal comma, or a comma in a name without quotes."
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{first}\n{body}".encode(errors="replace")),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            dtype=dict.fromkeys(texts, "category"),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **_EXACT,
        )
    except (ValueError, OverflowError) as error:
        line = re.search(r"fields in line (\d+)", str(error))
        cause = f"line {int(line[1]) + above - 1} {too_long}" if line else f"it is cut off or damaged ({error})."
        raise DataError(f"Cannot read {name}: {cause}") from error
    frame = frame.set_axis(frame.index + above).iloc[1:]
    if (line := frame.pop(len(names)).first_valid_index()) is not None:
        raise DataError(f"Cannot read {name}: line {line} {too_long}")
    filled = frame.notna().any(axis=1)
    return (frame if filled.all() else frame[filled]).set_axis(names, axis=1)


def _numbers(table: Table, role: str, *, decimal_commas: bool) -> pd.Series:
    """A column of text as numbers. The whole column decides whether the comma or the point marks decimals."""
    column = table.columns[role]
    codes, values = pd.factorize(column)
    cells = [str(value).strip() for value in values]
    marks = ".," if decimal_commas or any("," in cell for cell in cells) else "."
    readings = [np.array([*(_read(cell, mark, role) for cell in cells), np.nan])[codes] for mark in marks]
    faults = [np.isnan(reading) & (codes >= 0) for reading in readings]
    sound = [reading for reading, fault in zip(readings, faults, strict=True) if not fault.any()]
    if not sound:
        table.refuse(role, min(faults, key=np.count_nonzero), "it must be a number")
    if role != "time":
        sound = [reading for reading in sound if not (reading[codes >= 0] % 1).any()] or sound[:1]
    table.refuse(
        role,
        (sound[0] != sound[-1]) & (codes >= 0),
        "that could mark decimals or thousands. Save it with commas between columns, and no thousands separator",
    )
    return pd.Series(sound[0], column.index)


def _read(cell: str, mark: str, role: str) -> float:
    if not _STYLES[mark].fullmatch(cell):
        return _WORDS.get(cell.lower(), np.nan) if role == "polarity" else np.nan
    return float(re.sub(rf"[^\d{mark}eE+-]", "", cell).replace(mark, "."))
