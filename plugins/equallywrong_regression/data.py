"""From a user's table to a response and predictors that a regression can be fitted to."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from equallywrong import Array, InputError
from equallywrong.extending import Design, Scores, read_columns

MAX_PREDICTORS, MAX_COEFFICIENTS = 30, 200
"""Each further predictor can double the time, which also grows with the cube of the second."""
COLLINEAR = 1e-11
"""A column is a linear function of others if they leave less than this share of its variance."""
_NEARLY_COLLINEAR = 1e-8
"""A predictor with less is refused too: what is left is the rounding of a file with five digits."""
_ROUNDING = 1e-14
"""A column whose range is within this share of its size is constant."""
_SPARE_ROWS = 3
"""The intercept and the variance take one each, and the variance of a lead needs another."""
_NAMED = 6
"""The most columns that a message lists."""
_LEAVE_OUT = "out with --columns (in Python, `columns`)"

Subset = frozenset[int]


@frozen(eq=False)
class RegressionData:
    """A response and p predictors, which take q columns since a factor takes several."""

    response: str
    names: tuple[str, ...]
    levels: tuple[int | None, ...]
    """Each factor's number of levels; None for a number."""
    values: Array
    """(n, q + 1), with the response last. Each column is centred, and has length 1."""
    lengths: Array
    """(q + 1,): what each centred column was divided by."""
    design: Design | None
    notices: tuple[str, ...]

    @property
    def n(self) -> int:
        return len(self.values)

    @cached_property
    def widths(self) -> Array:
        """(p,): each predictor's number of columns."""
        return np.array([count - 1 if count else 1 for count in self.levels])

    @cached_property
    def gram(self) -> Array:
        """(q + 1, q + 1): the columns' correlations."""
        return np.asarray(self.values.T @ self.values)

    def columns(self, predictors: Iterable[int]) -> list[int]:
        """The columns of these predictors, in their order."""
        ends = self.widths.cumsum()
        return [c for j in predictors for c in range(ends[j] - self.widths[j], ends[j])]

    def named(self, subset: Subset) -> tuple[str, ...]:
        return tuple(self.names[j] for j in sorted(subset))


def regression_data(
    data: Any,
    response: str,
    columns: Sequence[str] | None,
    factors: Sequence[str],
    groups: Any,
    independent: bool,
) -> RegressionData:
    """Read and check the table. The arguments are those of `select`."""
    if independent and groups is not None:
        raise InputError("Give groups, or say that the observations are independent, not both.")
    group = [groups] if isinstance(groups, str) else []
    _check_roles(response, columns, factors, group)
    table = read_columns(
        data, [response, *(columns or ())], text=[*factors, *group], others=columns is None
    )
    found, notices = dict(table.values), list(table.notices)
    y, labels = found.pop(response), found.pop(groups) if group else groups
    _check_response(response, y, notices)
    for name in [name for name, column in found.items() if _labels_rows(column)]:
        if name in (*factors, *(columns or ())):
            raise InputError(f"Every row has its own level of {name!r}. Leave it {_LEAVE_OUT}.")
        notices.append(f"Column {name!r} is text that differs in every row, so it is only a label.")
        del found[name]
    levels = {name: _levels(name, column, notices) for name, column in found.items()}
    _check_size(len(y), levels)
    blocks = [
        column[:, None] if (known := levels[name]) is None else column[:, None] == known[1:]
        for name, column in found.items()
    ]
    design = None if independent else Design(np.arange(len(y)))
    if design and labels is not None:
        design = design.labelled(labels, data.index if hasattr(data, "iloc") else None)
    if design and not design.by_group:
        notices += _order_notices(design, response, y)
    result = RegressionData(
        response,
        tuple(found),
        tuple(None if known is None else len(known) for known in levels.values()),
        *_standardised(np.column_stack([*blocks, y])),
        design,
        tuple(notices),
    )
    _check_rank(result)
    return result


def _check_roles(
    response: str, columns: Sequence[str] | None, factors: Sequence[str], group: list[str]
) -> None:
    predictors = [*(columns or ()), *factors]
    if response in (*predictors, *group):
        role = "the groups" if response in group else "a predictor"
        raise InputError(f"The column {response!r} cannot be both the response and {role}.")
    if group and group[0] in predictors:
        raise InputError(f"The column {group[0]!r} cannot be both the groups and a predictor.")
    if columns is not None and (stray := [name for name in factors if name not in columns]):
        raise InputError(f"The factor {stray[0]!r} is not among --columns. Add it there.")


def _is_constant(column: Array) -> bool:
    return bool(np.ptp(column) <= _ROUNDING * abs(column).max())


def _check_response(name: str, y: Array, notices: list[str]) -> None:
    if len(y) <= _SPARE_ROWS:
        raise InputError(f"A regression needs at least {_SPARE_ROWS + 1} rows, not {len(y)}.")
    if y.dtype.kind != "f":
        raise InputError(
            f"The response {name!r} holds text, such as {str(y[0])[:40]!r}. A linear regression "
            "needs numbers: recode it, or name another column."
        )
    if _is_constant(y):
        raise InputError(f"The response {name!r} is constant. Name a column that varies.")
    if np.isin(y, [y.min(), y.max()]).all():
        notices.append(f"{name!r} has two values, so this is a linear probability model.")


def _labels_rows(column: Array) -> bool:
    return column.dtype.kind != "f" and len(np.unique(column)) == len(column)


def _levels(name: str, column: Array, notices: list[str]) -> Array | None:
    """A factor's levels, or None for numbers."""
    levels = None if column.dtype.kind == "f" else np.unique(column)
    if _is_constant(column) if levels is None else len(levels) == 1:
        raise InputError(f"The predictor {name!r} is constant. Leave it {_LEAVE_OUT}.")
    if levels is None:
        return None
    if len(levels) > min(MAX_COEFFICIENTS, max(len(column) / 2, 3)):
        raise InputError(
            f"Column {name!r} is text, such as {str(column[0])[:40]!r}, with {len(levels):,} "
            f"levels in {len(column):,} rows: too many for a factor. Give it to --groups, make it "
            f"numbers, or leave it {_LEAVE_OUT}."
        )
    spellings: dict[str, str] = {}
    for level in map(str, levels):
        if (other := spellings.setdefault(level.casefold().rstrip("."), level)) != level:
            notices.append(f"In {name!r}, {other!r} and {level!r} count as different levels.")
    return levels


def _check_size(n: int, levels: Mapping[str, Array | None]) -> None:
    if not levels:
        raise InputError("There is no predictor. The table needs a column beside the response.")
    width = sum(1 if known is None else len(known) - 1 for known in levels.values())
    limits = (len(levels), MAX_PREDICTORS, "predictors"), (width, MAX_COEFFICIENTS, "coefficients")
    for count, limit, what in limits:
        if count > limit:
            raise InputError(
                f"{count:,} {what} are past the limit of {limit}. Leave some {_LEAVE_OUT}."
            )
    if n < width + _SPARE_ROWS:
        raise InputError(
            f"{width} coefficients need at least {width + _SPARE_ROWS} rows, but there are {n}. "
            f"Leave some predictors {_LEAVE_OUT}."
        )
    Scores.check_size(n * width)


def _order_notices(design: Design, response: str, y: Array) -> list[str]:
    notices, steps = [], np.diff(y)
    if few := len(design.group_names):
        notices.append(f"With only {few} groups, the verdicts are about these groups alone.")
    if (steps >= 0).all() or (steps <= 0).all():
        notices.append(
            f"The rows are in order of {response!r}, so they look dependent. If they were only "
            "sorted, give --independent."
        )
    return notices


def _standardised(values: Array) -> tuple[Array, Array]:
    """The columns, centred and of length 1, and the lengths that they had."""
    values = np.asfortranarray(values - values.mean(axis=0))
    values /= (largest := abs(values).max(axis=0))  # So that no square overflows.
    lengths = np.linalg.norm(values, axis=0)
    return values / lengths, lengths * largest


def _check_rank(data: RegressionData) -> None:
    """Refuse the first column that is a linear function of those before it."""
    triangle = np.asarray(np.linalg.qr(data.values, mode="r"))
    least = np.r_[np.full(len(triangle) - 1, _NEARLY_COLLINEAR), COLLINEAR]
    if not (dependent := np.diag(triangle) ** 2 < least).any():
        return
    at = int(dependent.argmax())
    owners = [*np.repeat(data.names, data.widths).tolist(), data.response]
    slopes = abs(np.linalg.solve(triangle[:at, :at], triangle[:at, at]))
    used = np.flatnonzero(slopes > 1e-3 * slopes.max())
    others = list(dict.fromkeys(repr(owners[c]) for c in used if owners[c] != owners[at]))
    listed = ", ".join(others[:_NAMED]) + " and others" * (len(others) > _NAMED)
    if at == len(owners) - 1:
        raise InputError(
            f"The response {data.response!r} is an exact linear function of {listed}. Leave what "
            f"was computed from it, or it from, {_LEAVE_OUT}."
        )
    raise InputError(
        f"The predictor {owners[at]!r} is collinear with {listed}, so no data can tell their "
        f"effects apart. Leave one of them {_LEAVE_OUT}, or centre a column before taking its "
        "powers."
    )
