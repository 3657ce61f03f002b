"""A report, and the ways that numbers appear in one."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from equallywrong.io.escaping import csv_text


@frozen
class Table:
    """A table in a `Report`.

    Parameters
    ----------
    title : str
        Its caption.
    columns : sequence of str
        The headings.
    rows : sequence of sequence of str
        The cells, already formatted.
    text_columns : frozenset of int
        The columns that hold words, which are aligned left and may wrap.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: frozenset[int] = frozenset({0})


@frozen
class Report:
    """A result, ready to be written as text, HTML, JSON or CSV.

    Parameters
    ----------
    title : str
        Its heading.
    blocks : sequence of str or Table
        Paragraphs and tables, for text and HTML.
    data : mapping
        The content of the JSON.
    records : sequence of mapping
        The rows of the CSV.
    alarms : sequence of str
        Those of the paragraphs that must be seen even with JSON or CSV.
    """

    title: str
    blocks: Sequence[str | Table]
    data: Mapping[str, Any]
    records: Sequence[Mapping[str, Any]]
    alarms: Sequence[str] = ()


def size_text(n: float) -> str:
    if math.isinf(n):
        return "∞"
    power = round(math.log10(n))
    if n == 10**power and power >= 3:
        return "10" + str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{n:,.0f}"


def estimate_text(value: float, error: float, places: int = 3) -> str:
    """A value with its error, to places that show one or two digits of the error."""
    if not error:
        return f"{value:.{places + 2}f}"
    while round(error, places) == 0 and places < 4:
        places += 1
    while error >= 10.0 ** (2 - places) and places:
        places -= 1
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


def as_csv(report: Report) -> str:
    columns = list(dict.fromkeys(key for record in report.records for key in record))
    return csv_text(columns, report.records)
