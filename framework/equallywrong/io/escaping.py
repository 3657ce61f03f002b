"""Escape users' text, so that neither a terminal nor a spreadsheet interprets it."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any


def printable(text: str) -> str:
    """Escape the characters that could control a terminal or reorder a line.

    Parameters
    ----------
    text : str
        Text from a user's file, such as a model's name.

    Returns
    -------
    str
        With control and formatting characters written as Python escapes.

    Examples
    --------
    >>> from equallywrong.extending import printable
    >>> printable("red" + chr(27)).isprintable()
    True
    """
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c
        for c in text
    )


@lru_cache(maxsize=1024)
def _cell(words: str) -> str:
    text = printable(words)
    try:
        is_number = math.isfinite(float(text))
    except ValueError:
        is_number = False
    # A spreadsheet would run a cell that begins so; the apostrophe keeps it text.
    return "'" + text if text.lstrip().startswith(tuple("=+-@")) and not is_number else text


def csv_text(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(
        [_cell(value) if isinstance(value, str) else value for value in map(record.get, columns)]
        for record in records
    )
    return buffer.getvalue()
