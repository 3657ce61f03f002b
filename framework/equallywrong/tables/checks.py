"""What any table of log-likelihoods must pass, from a file or from Python."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from equallywrong.base.data import Array
from equallywrong.base.errors import InputError, unknown
from equallywrong.tables.scores import Scores

MAX_MODELS = 1000
_LAYOUT = "Give log-likelihoods, with one row to each observation and one column to each model."
_PICK = "Name the models' columns with --columns (in Python, `columns`)"


def limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{count:,} {what} are past the limit of {most:,}.")


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"model{k + 1}" for k in range(count))


def places(header: Sequence[str] | None, names: Sequence[str]) -> list[int]:
    """Where the named columns are."""
    if header is None:
        raise InputError(f"There is no header to find the columns {list(names)} in.")
    for name in names:
        if name not in header:
            raise unknown("column", name, header)
        if header.count(name) > 1:
            raise InputError(f"Several columns are named {name!r}.")
    return [header.index(name) for name in names]


def upright(rows: int, models: int) -> None:
    if 1 < rows < models:
        raise InputError(
            f"The table looks transposed: its {rows:,} rows seem to be models. {_LAYOUT}"
        )
    limit(models, MAX_MODELS, "models")


def checked(scores: Scores, columns: Sequence[str] | None) -> Scores:
    """Columns that the user names are taken for log-likelihoods, however they look."""
    if columns is not None:
        at = places(scores.names, columns)
        resolution = np.broadcast_to(scores.resolution, scores.values.shape)[:, at]
        scores = evolve(
            scores, names=tuple(columns), values=scores.values[:, at], resolution=resolution
        )
    names, values, unit = scores.names, scores.values, scores.unit
    limit(len(names), MAX_MODELS, "models")
    if len(names) < 2:
        raise InputError(f"A comparison needs two models or more, but there is {len(names)}.")
    if scores.counts.sum() < 2:
        raise InputError("There are fewer than two observations.")
    if repeated := [name for name in names if names.count(name) > 1]:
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
    if columns is None:
        _refuse_counts(names, values)
        _refuse_data(names, values[~lost.any(axis=1)])
    return scores


def _refuse_counts(names: Sequence[str], values: Array) -> None:
    """A column of counts or row numbers would beat every model."""
    whole = ((values >= 0) & (values == values.round())).all(axis=0) & values.any(axis=0)
    if whole.any() and not whole.all():
        raise InputError(
            f"Column {names[whole.argmax()]!r} holds counts or an index, not log-likelihoods. "
            f"{_PICK}."
        )


def _refuse_data(names: Sequence[str], values: Array) -> None:
    """So would most measurements. Log-likelihoods have a ceiling, and so a long tail downward."""
    positive = np.flatnonzero(4 * (values > 0).sum(axis=0) > len(values))
    if len(values) < 20 or not len(positive):
        return
    with np.errstate(all="ignore"):
        means, centred = values.mean(axis=0), values[:, positive] - values[:, positive].mean(axis=0)
        skew = (centred**2 * centred).mean(axis=0) / centred.std(axis=0) ** 3
    if len(positive) == len(names) and (skew > 1).all():
        raise InputError(
            "Every column has its long tail upward, as negated log-likelihoods and raw data do. "
            f"{_LAYOUT} If these are such, {_PICK[0].lower()}{_PICK[1:]}."
        )
    if len(odd := positive[(skew > -0.3) & (means[positive] > means.min() + 1)]):
        raise InputError(
            f"Column {names[odd[0]]!r} looks like data, not log-likelihoods: it is often positive, "
            f"and has no long tail downward. {_PICK}, or fit raw observations with --problem."
        )
