"""What any table of log-likelihoods must pass, from a file or from Python."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError, unknown
from equallywrong.io.tables.flattened import refuse_flattened
from equallywrong.io.tables.plausibility import left_skewed, refuse_implausible
from equallywrong.io.tables.scores import Scores

MAX_MODELS = 100_000
_LAYOUT = "Give log-likelihoods, with one row to each observation and one column to each model."
_ROWS_COMPARED = 100
_MOST_DECIMALS_IN_A_NAME = 4
_FEWEST_ROWS = 10
"""A wide table with fewer rows is more likely to be transposed than not."""
_LEADING_SHARE = 10
"""The best tenth of the columns are serious rivals, however poor the rest."""
_LEAST_SPREAD = 0.35
"""Half the standard deviation of normal log-densities."""
_MOST_SPREAD = 3
"""A well-fitting model's log-densities vary less, even with heavy tails."""
_FEWEST_FOR_SHAPE = 30
"""Fewer values do not show which tail is the longer."""


def check_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{count:,} {what} are past the limit of {most:,}.")


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"model{k + 1}" for k in range(count))


def positions(header: Sequence[str] | None, names: Sequence[str]) -> list[int]:
    """The positions of the named columns in a header."""
    if header is None:
        raise InputError(f"There is no header to find the columns {list(names)} in.")
    places, counts = {name: k for k, name in enumerate(header)}, Counter(header)
    for name in names:
        if name not in places:
            raise unknown("column", name, header)
        if counts[name] > 1:
            raise InputError(f"Several columns are named {name!r}.")
    return [places[name] for name in names]


def group_position(header: Sequence[str] | None, group: str, columns: Sequence[str] | None) -> int:
    if not header:
        raise InputError(
            f"There is no column {group!r} of groups, since the data have no named columns. Put "
            "them in a table with a header, or in Python give `groups` a label for each row."
        )
    if group in (columns or ()):
        raise InputError(f"The column {group!r} cannot hold both the groups and data.")
    return positions(header, [group])[0]


def refuse_reordered(first: Iterable[Any], second: Iterable[Any], what: str) -> None:
    """Two indexes with the same labels in different orders: either could be the one to go by."""
    a, b = list(map(str, first)), list(map(str, second))
    if a != b and sorted(a) == sorted(b):
        raise InputError(
            f"{what} have the same index in different orders. Put them in the same order, as with "
            "`.loc`; or, if their rows match as they stand, give `.to_numpy()`."
        )


def refuse_transposed(values: Array) -> None:
    """A good model's log-likelihood differs more between observations than between models."""
    rows, models = values.shape
    if not 1 < rows < models or not (finite := np.isfinite(values).all(axis=0)).any():
        return
    values = values if finite.all() else values[:, finite]
    means = values.mean(axis=0)
    if rows < _FEWEST_ROWS:
        transposed = values.mean(axis=1).std() <= means.std()
    else:
        leading = values[:, np.argsort(-means)[: 1 + len(means) // _LEADING_SHARE]]
        transposed = np.median(leading.std(axis=0)) < min(_LEAST_SPREAD, means.std() / 2)
    if transposed or _rows_are_densities(values):
        raise InputError(
            f"The table looks transposed: its {rows:,} rows seem to be models, or one model's "
            f"posterior draws. {_LAYOUT} If it is so already, give each model's --parameters (in "
            "Python, `parameters`)."
        )


def _rows_are_densities(values: Array) -> bool:
    """However unequal the models, each one's log-densities crowd under a ceiling of its own."""
    if values.shape[1] < _FEWEST_FOR_SHAPE:
        return False
    rows = values[np.argsort(-values.mean(axis=1))[:_ROWS_COMPARED]]
    columns = values.T[np.argsort(-values.mean(axis=0))[: 1 + values.shape[1] // _LEADING_SHARE]]
    spread = _LEAST_SPREAD < rows[0].std() < _MOST_SPREAD
    shaped = len(values) >= _FEWEST_ROWS and left_skewed(columns.T).mean() > 0.5
    return bool(spread and left_skewed(rows.T).mean() > 0.5 and not shaped)


def checked(
    scores: Scores,
    columns: Sequence[str] | None,
    *,
    grouped: bool = False,
    models: int | None = None,
    trusted: bool = False,
) -> Scores:
    """Select and validate the columns. Those that the user names skip the plausibility checks.

    So do `trusted` ones, which were computed from fits. Rows may repeat if they are `grouped`, and
    the table is the right way up if it has the number of `models` that the user implied.
    """
    if columns is not None:
        at = positions(scores.names, columns)
        resolution = np.broadcast_to(scores.resolution, scores.values.shape)[:, at]
        scores = evolve(
            scores, names=tuple(columns), values=scores.values[:, at], resolution=resolution
        )
    names, values, unit = scores.names, scores.values, scores.unit
    check_limit(len(names), MAX_MODELS, "models")
    Scores.check_size(values.size)
    if len(names) < 2:
        raise InputError(
            f"A comparison needs two models or more, but there is {len(names)}. Give a column, "
            "a file or a fit for each."
        )
    if scores.counts.sum() < 2:
        raise InputError("There are fewer than two observations.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several models are named {repeated[0]!r}.")
    if "" in names:
        raise InputError(f"Model {names.index('') + 1} has no name in the header.")
    if not (usable := values < np.inf).all():
        row, k = np.argwhere(~usable)[0]
        raise InputError(f"In {unit} {row + 1}, {names[k]!r} has {values[row, k]}.")
    if (lost := np.isinf(values)).any(axis=0).all():
        raise InputError(
            f"Every model has a log-likelihood of -inf, first at {unit} "
            f"{lost.any(axis=1).argmax() + 1}, so none can explain the data."
        )
    # A format that has sites or patterns holds nothing but log-likelihoods.
    if trusted or unit != "observation":
        return scores
    if not grouped and scores.groups is None:
        refuse_flattened(values)
    if columns is None:
        if models != len(names):
            refuse_transposed(values)
        refuse_implausible(names, values)
    return scores


def looks_like_names(values: Array) -> bool:
    """Whether the first row may be a header of numbers, such as each model's penalty."""
    first, rest = values[0], values[1 : 1 + _ROWS_COMPARED]
    if len(rest) < 2 or len(set(first)) < max(len(first), 2) or not np.isfinite(first).all():
        return False
    if (first >= 0).all() and (values[1:] < 0).all():
        return True
    with np.errstate(all="ignore"):
        # Two digits rounder than nearly all other rows: by chance, once in 10,000 tables at most.
        return any(
            (first == first.round(decimals)).all()
            and (rest != rest.round(decimals + 1)).any(axis=1).mean() > 0.9
            for decimals in range(_MOST_DECIMALS_IN_A_NAME + 1)
        )


def refuse_ambiguous_header(values: Array, place: str) -> None:
    if looks_like_names(values):
        raise InputError(
            f"{place} may hold names or values: it is unlike the rows below it. If it holds "
            "values, give the columns names in words. If it holds names, remove it, or in a text "
            "file repeat them with --columns (in Python, `columns`)."
        )
