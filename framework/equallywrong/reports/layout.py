"""A report, and the ways that numbers and users' text appear in one."""

import csv
import io
import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen


@frozen
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: frozenset[int] = frozenset({0})
    """Those that hold words, and so are set to the left."""


@frozen
class Report:
    title: str
    blocks: Sequence[str | Table]
    data: Mapping[str, Any]
    """For JSON."""
    records: Sequence[Mapping[str, Any]]
    """For CSV."""
    alarms: Sequence[str] = ()
    """Those of its paragraphs that must be seen even when it is written as JSON or CSV."""


def printable(text: str) -> str:
    """Spell out the characters that could command a terminal or reorder a line."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in text
    )


def size_text(n: float) -> str:
    if math.isinf(n):
        return "∞"
    power = round(math.log10(n))
    if n == 10**power and power >= 3:
        return "10" + str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{n:,.0f}"


def estimate_text(value: float, error: float, places: int = 3) -> str:
    """A value with its error, to more places where the error would otherwise read as 0."""
    if not error:
        return f"{value:.{places + 2}f}"
    while round(error, places) == 0 and places < 4:
        places += 1
    return f"{value:.{places}f} ±{max(error, 10**-places):.{places}f}"


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def as_json(report: Report) -> str:
    """Strict JSON: an infinity is the string "inf", and an undefined number is null."""
    return json.dumps(_plain(report.data), indent=2, allow_nan=False) + "\n"


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    try:
        is_number = math.isfinite(float(text))
    except ValueError:
        is_number = False
    # A spreadsheet would run a cell that begins so; the apostrophe keeps it text.
    return "'" + text if text.lstrip().startswith(tuple("=+-@")) and not is_number else text


def as_csv(report: Report) -> str:
    buffer = io.StringIO()
    columns = list(dict.fromkeys(key for record in report.records for key in record))
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(key)) for key in columns] for record in report.records)
    return buffer.getvalue()
