"""Tables that are given in Python: arrays, mappings and data frames."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.tables.checks import (
    MAX_MODELS,
    check_limit,
    checked,
    group_position,
    numbered,
    positions,
    refuse_ambiguous_header,
    refuse_reordered,
)
from equallywrong.io.tables.flattened import draw_columns, refuse_repeated_draws
from equallywrong.io.tables.scores import Scores


def as_scores(
    data: Any, columns: Sequence[str] | None = None, group: str | None = None, **known: Any
) -> Scores:
    """From an array, a mapping of names to columns, or a data frame, whose index gives labels.

    What else is `known` of the table goes to `checked`.
    """
    for part in data.values() if isinstance(data, Mapping) else [data]:
        refuse_long_frame(part)
    data, groups = without_groups(data, group, columns)
    if hasattr(data, "columns") or isinstance(data, Mapping):
        data = chosen_columns(data, columns)
    refuse_misaligned(data)
    if isinstance(data, Mapping):
        Scores.check_size(sum(getattr(column, "size", 0) for column in data.values()))
    table = as_numbers(list(data.values())).T if isinstance(data, Mapping) else as_numbers(data)
    if table.ndim != 2:
        raise InputError(
            "Log-likelihoods need a row an observation and a column a model, not shape "
            f"{table.shape}."
        )
    check_limit(table.shape[1], MAX_MODELS, "models")
    names = tuple(map(str, _header(data) or numbered(table.shape[1])))
    # A list has an `index` too, but it is a method.
    index = getattr(data, "index", None) if hasattr(data, "columns") else None
    labels = None if index is None else [str(label) for label in index]
    scores = Scores(names, table.astype(float, copy=False), labels=labels, groups=groups)
    if columns is None and not _header(data) and len(table):
        refuse_ambiguous_header(scores.values, "The first row")
    return checked(scores, None if columns is None else list(map(str, columns)), **known)


def refuse_long_frame(data: Any) -> None:
    """A data frame or series with a row for each draw of each observation."""
    levels = list(getattr(getattr(data, "index", None), "names", ()))
    columns = list(getattr(data, "columns", ()))
    for names in columns, levels:
        found = [names[k] for k in draw_columns(names)]
        refuse_repeated_draws(
            [data[n] if names is columns else data.index.get_level_values(n) for n in found]
        )


def refuse_misaligned(data: Any) -> None:
    """Series in a mapping are joined by position, where pandas would go by their indexes."""
    indexed = (
        [item for item in data.items() if hasattr(item[1], "iloc")]
        if isinstance(data, Mapping)
        else []
    )
    for name, column in indexed[1:]:
        first, index = indexed[0][0], indexed[0][1].index
        if not column.index.equals(index):
            refuse_reordered(index, column.index, f"{first!r} and {name!r}")


def _header(data: Any) -> list[Any] | None:
    return list(data if isinstance(data, Mapping) else getattr(data, "columns", ())) or None


def without_groups(data: Any, group: str | None, columns: Sequence[str] | None) -> tuple[Any, Any]:
    """The data less their column named `group`, and that column."""
    if group is None:
        return data, None
    header = _header(data) or []
    key = header[group_position([str(name) for name in header], group, columns)]
    return chosen_columns(data, [name for name in header if name != key]), data[key]


def chosen_columns(data: Any, columns: Sequence[str] | None) -> Any:
    """These columns of a data frame or a mapping, in this order."""
    if columns is None:
        return data
    header = _header(data)
    at = positions(header and list(map(str, header)), list(map(str, columns)))
    keys = [(header or ())[k] for k in at]
    return {key: data[key] for key in keys} if isinstance(data, Mapping) else data[keys]


def as_numbers(values: Any) -> Array:
    Scores.check_size(getattr(values, "size", 0))
    if np.ma.is_masked(values):
        raise InputError("Some of the data are masked.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The rows of the data differ in length.") from None
    Scores.check_size(array.size)
    if array.dtype.kind in "biuf":
        return array
    # Data frames with columns of several types give objects.
    for value in array.flat:
        if not isinstance(value, Real):
            raise InputError(f"The data must be numbers, but they hold {str(value)[:60]!r}.")
    return np.array(array.tolist())
