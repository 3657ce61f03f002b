"""Turn the chosen columns of a table into numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.tables.layout import Sheet, sample_size, split

Texts: TypeAlias = Callable[[int], list[str]]
_NUMBER = re.compile(r"(?ia)[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})?")


def sample(table: Sheet, columns: list[int]) -> list[list[str]]:
    """For each column, some of its numbers as the file spells them."""
    step = len(table.rows) // sample_size(table.rows, table.separator) + 1
    rows = [split(row, table.separator) for row in table.rows[::step]]
    return [[c for row in rows for c in row[k : k + 1] if _NUMBER.fullmatch(c)] for k in columns]


def read_cells(table: Sheet, columns: list[int]) -> tuple[Array, Texts]:
    """The (n, c) numbers in the columns, and the text of each other column."""
    commas = _decimal_commas(table, columns)
    values, texts = _parse_fast(table, columns, commas) or _parse_by_line(table, columns, commas)
    rest, last = values[:-1], values[-1]
    if np.isfinite(values).all():
        # A few small counts often add up to the next by chance.
        enough = np.count_nonzero(rest) >= (10 if (last == last.round()).all() else 3)
        if enough and len(rest) > 2 and np.allclose(rest.sum(axis=0), last, rtol=1e-3, atol=0):
            raise InputError(
                f"line {table.lines[-1]} is the sum of the rows above it. Delete it if it is a "
                "total, or move it up if it is an observation."
            )
    return values, texts


def _decimal_commas(table: Sheet, columns: list[int]) -> bool:
    cells = [cell for column in sample(table, columns) for cell in column]
    marked = [cell for cell in cells if "," in cell]
    if marked and table.separator != ";" and all(map(_THOUSANDS.fullmatch, cells)):
        raise InputError(
            f"the comma in {marked[0]!r} may mark decimals or thousands. "
            "Save the numbers with decimal points and no thousands separator."
        )
    return len(marked) > sum("." in cell for cell in cells)


def _parse_fast(table: Sheet, columns: list[int], commas: bool) -> tuple[Array, Texts] | None:
    """NumPy's parser, or None where it meets anything irregular."""
    rows = [row.rstrip(table.separator) for row in table.rows]
    if commas:
        if table.separator == "," or any("." in row for row in rows):
            return None
        rows = [row.replace(",", ".") for row in rows]
    chosen = set(columns)
    fields = [(str(k), float if k in chosen else object) for k in range(len(table.numeric))]
    separator = None if table.separator == " " else table.separator
    with suppress(ValueError):
        parsed = np.loadtxt(rows, fields, None, separator, quotechar='"', ndmin=1)
        values = np.array([parsed[str(k)] for k in columns]).T
        if len(values) == len(rows) and (values < np.inf).all():
            return values, lambda k: [text.strip() for text in parsed[str(k)]]
    return None


def _parse_by_line(table: Sheet, columns: list[int], commas: bool) -> tuple[Array, Texts]:
    """Slower, but it knows the line of every fault."""
    width, values = len(table.numeric), []
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = split(row, table.separator)
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"line {line} has {len(cells)} cells, but the table has {width}.")
        for k in columns:
            if fault := _fault(cells[k], commas):
                column = repr(table.header[k]) if table.header else k + 1
                way_out = (
                    ""
                    if table.numeric[k]
                    else " Pick the other columns with --columns, or give this one to --groups."
                )
                raise InputError(f"line {line}, column {column}: {fault}.{way_out}")
        values.append([float(cells[k].replace(",", ".")) for k in columns])
    return np.array(values), lambda k: [split(row, table.separator)[k] for row in table.rows]


def _fault(cell: str, commas: bool) -> str | None:
    if not cell:
        return "the cell is empty"
    if not _NUMBER.fullmatch(cell):
        return f"{cell[:40]!r} is not a number"
    if ("." if commas else ",") in cell:
        return f"{cell!r} is among numbers with a decimal {'comma' if commas else 'point'}"
    return f"{cell!r} is infinite" if float(cell.replace(",", ".")) == np.inf else None
