"""Named columns of numbers or text, from a file, a data frame or a mapping."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.tables.arrays import refuse_misaligned
from equallywrong.io.tables.cells import read_cells
from equallywrong.io.tables.checks import positions
from equallywrong.io.tables.layout import INDEX, find_table, with_header
from equallywrong.io.tables.opening import reading, text_of
from equallywrong.io.tables.scores import Scores

_MISSING = "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", ".", "?"
"""As R, pandas, SAS, databases and spreadsheets write it. "None" is often a real level."""
_DECIMAL = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_WAY_OUT = (
    "Delete rows with missing values or fill them in, or leave the column out with --columns."
)


@frozen(eq=False)
class Columns:
    """A table of data with no missing cell, as `read_columns` returns it.

    Attributes
    ----------
    values : mapping of str to array
        Each column, (n,): finite floats, or strings.
    notices : tuple of str
        What was skipped in reading it.
    """

    values: Mapping[str, Array]
    notices: tuple[str, ...]


def read_columns(
    data: Any, names: Sequence[str] = (), *, text: Sequence[str] = (), others: bool = True
) -> Columns:
    """Read a table whose columns have names, and hold numbers or text.

    Parameters
    ----------
    data : path, data frame or mapping
        A file may have any of the layouts that `diagnose` reads, but needs a header.
    names : sequence of str
        Columns that must be there.
    text : sequence of str
        More of those, to be read as text even if they hold numbers.
    others : bool
        Whether to read the other columns too, except those that only number the rows.

    Returns
    -------
    Columns
        In the table's order if `others`, and else in the order given.

    Raises
    ------
    InputError
        If a column is not there, or one that is read has a missing or infinite cell.

    Examples
    --------
    >>> from equallywrong.extending import read_columns
    >>> table = read_columns({"id": [1, 2], "dose": [0.5, 2], "arm": ["a", "b"]})
    >>> list(table.values), table.notices
    (['dose', 'arm'], ("Column 'id' is an index, not data.",))
    """
    named = list(dict.fromkeys([*names, *text]))
    if isinstance(data, str | Path):
        with reading(data) as file:
            values, notices = _from_text(text_of(file), named, text, others)
    else:
        values, notices = _from_frame(data, named, text, others), ()
    indexes = [name for name in values if name not in named and _is_index(name, values[name])]
    return Columns(
        {name: _normalised(column) for name, column in values.items() if name not in indexes},
        notices + tuple(f"Column {name!r} is an index, not data." for name in indexes),
    )


def _normalised(column: Array) -> Array:
    """With one spelling of each accented letter, so that text that looks equal is."""
    if column.dtype.kind == "f":
        return column
    words, index = np.unique(column, return_inverse=True)
    return np.array([unicodedata.normalize("NFKC", word) for word in words], dtype=str)[index]


def _is_index(name: str, column: Array) -> bool:
    """A column such as `NO` or `row` may well hold measurements, which repeat or have fractions."""
    named_so = INDEX.fullmatch(name) or name.lower() in ("obs", "case")
    if not named_so or (column.dtype.kind == "f" and (column % 1).any()):
        return False
    return name.lower() == "id" or len(np.unique(column)) == len(column)


def _chosen(header: list[str], named: list[str], others: bool) -> list[int]:
    at = positions(header, named)
    return positions(header, [name for name in header if name]) if others else at


def _from_text(
    content: str, named: list[str], text: Sequence[str], others: bool
) -> tuple[dict[str, Array], tuple[str, ...]]:
    table = with_header(find_table(content), named)
    if not (header := table.header):
        raise InputError("there is no header. Put each column's name in the first line.")
    table = evolve(table, numeric=table.numeric + [False] * (len(header) - len(table.numeric)))
    chosen = _chosen(header, named, others)
    numeric = [k for k in chosen if table.numeric[k] and header[k] not in text]
    try:
        numbers, texts = read_cells(table, numeric)
    except InputError as error:
        if ", column " in str(error):
            levels = " If it holds levels, give it to --factors." * ("not a number" in str(error))
            raise InputError(f"{error} {_WAY_OUT}{levels}") from None
        raise
    values = {
        header[k]: numbers[:, numeric.index(k)] if k in numeric else np.array(texts(k))
        for k in chosen
    }
    _check_cells(values, "line", table.lines)
    unnamed = [k + 1 for k, name in enumerate(header) if others and not name]
    return values, table.notices + tuple(f"Skipped column {k}, which has no name." for k in unnamed)


def _from_frame(data: Any, named: list[str], text: Sequence[str], others: bool) -> dict[str, Array]:
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise InputError("Give a file, a data frame, or a mapping from names to columns.")
    refuse_misaligned(data)
    keys = list(data if isinstance(data, Mapping) else data.columns)
    header = list(map(str, keys))
    values = {
        header[k]: _typed(data[keys[k]], header[k], header[k] in text)
        for k in _chosen(header, named, others)
    }
    if len(lengths := {len(column): name for name, column in values.items()}) > 1:
        (a, first), (b, second), *_ = lengths.items()
        raise InputError(f"Column {first!r} has {a:,} rows, but {second!r} has {b:,}.")
    Scores.check_size((rows := max(lengths, default=0)) * len(values))
    _check_cells(values, "Row", range(1, rows + 1))
    return values


def _typed(column: Any, name: str, as_text: bool) -> Array:
    """Floats or strings. A data frame's categories are text, whatever they hold."""
    as_text = as_text or str(getattr(column, "dtype", "")) == "category"
    array = np.asarray(column) if hasattr(column, "dtype") else np.array(column, dtype=object)
    if array.ndim != 1:
        raise InputError(f"Column {name!r} must have one value a row, not shape {array.shape}.")
    if np.ma.is_masked(column):
        array = np.where(column.mask, np.array(None), array)
    numbers = array.dtype.kind in "biuf" or all(isinstance(v, Real | np.bool_) for v in array)
    if numbers and not as_text:
        return array.astype(float)
    words = np.array(["" if value is None else str(value).strip() for value in array], dtype=str)
    return words if as_text else _unless_numbers(words, name)


def _unless_numbers(words: Array, name: str) -> Array:
    """Text that mostly spells decimal numbers is numbers, as when one bad cell spoiled its type."""
    if 2 * sum(map(bool, map(_DECIMAL.fullmatch, words))) <= len(words):
        return words
    try:
        return np.where(np.isin(words, _MISSING), "nan", words).astype(float)
    except ValueError as error:
        raise InputError(f"Column {name!r} mixes numbers and text ({error}). {_WAY_OUT}") from None


def _check_cells(values: Mapping[str, Array], noun: str, places: Sequence[int]) -> None:
    for name, column in values.items():
        bad = ~np.isfinite(column) if column.dtype.kind == "f" else np.isin(column, _MISSING)
        if bad.any():
            cell = str(column[first := int(bad.argmax())])
            state = "infinite" if cell.endswith("inf") else "missing"
            more = f", as are {bad.sum() - 1:,} more" * bool(bad.sum() > 1)
            raise InputError(
                f"{noun} {places[first]}, column {name!r}: the value is {state}{more}. {_WAY_OUT}"
            )
