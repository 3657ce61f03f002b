"""Tables that are given in Python: arrays, mappings and data frames."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from equallywrong.base.data import Array
from equallywrong.base.errors import InputError
from equallywrong.tables.files import MAX_MODELS, refuse_counts
from equallywrong.tables.scores import Scores


def as_scores(data: ArrayLike | Mapping[str, ArrayLike]) -> Scores:
    """From an array, a mapping of names to columns, or a data frame, whose index gives labels."""
    table = as_numbers(list(data.values())).T if isinstance(data, Mapping) else as_numbers(data)
    if table.ndim != 2 or len(table) < 2:
        raise InputError(
            "Log-likelihoods need a row an observation and a column a model, not shape "
            f"{table.shape}."
        )
    rows, columns = table.shape
    if columns > rows:
        raise InputError(f"There are {columns} columns and {rows} rows. Is the table transposed?")
    if columns > MAX_MODELS:
        raise InputError(f"There are {columns:,} models, but the limit is {MAX_MODELS:,}.")
    if len(bad := np.argwhere(~(table < np.inf))):
        row, column = bad[0]
        raise InputError(
            f"The log-likelihood in row {row + 1}, column {column + 1} is {table[row, column]}."
        )
    numbered = [f"model{k + 1}" for k in range(columns)]
    given = data if isinstance(data, Mapping) else getattr(data, "columns", numbered)
    refuse_counts(names := tuple(map(str, given)), table)
    # A list has an `index` too, but it is a method.
    index = getattr(data, "index", None) if hasattr(data, "columns") else None
    labels = None if index is None else [str(label) for label in index]
    return Scores(names, table.astype(float), labels=labels)


def chosen_columns(frame: Any, columns: Sequence[str] | None) -> Any:
    """These columns of a data frame, in this order."""
    if columns is None:
        return frame
    if missing := [name for name in columns if name not in getattr(frame, "columns", ())]:
        raise InputError(f"The data have no column named {missing[0]!r}.")
    return frame[list(columns)]


def as_numbers(values: Any) -> Array:
    if np.ma.is_masked(values):
        raise InputError("Some of the data are masked.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The rows of the data differ in length.") from None
    if array.dtype.kind in "biuf":
        return array
    # Data frames with columns of several types give objects.
    for value in array.flat:
        if not isinstance(value, Real):
            raise InputError(f"The data must be numbers, but they hold {str(value)[:60]!r}.")
    return np.array(array.tolist())
