"""From users' arrays to an analysis: tables of log-likelihoods, or raw observations."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from equallywrong.base.comparison import check_models
from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import InputError
from equallywrong.base.protocols import Model, TrueDistribution
from equallywrong.base.truths import Categorical
from equallywrong.integration.fitting import peaks_of
from equallywrong.methods.analysis import Analysis
from equallywrong.methods.parametric import chances
from equallywrong.tables import Scores
from equallywrong.tables.files import MAX_MODELS, refuse_counts


@frozen
class _Column:
    """A model that was fitted elsewhere. An observation is a row of log-likelihoods."""

    name: str
    index: int
    fitted_elsewhere: int
    parameters: tuple[()] = ()

    def log_density(self, x: Array, theta: Array) -> Array:
        return x[..., self.index]

    def log_marginal(self, batch: Batch) -> Array:
        """Schwarz's approximation, which is all that maximised likelihoods allow."""
        if not self.fitted_elsewhere:
            return np.full(len(batch), np.nan)
        values = np.where(batch.weights > 0, batch.points[..., self.index], 0) * batch.weights
        return np.asarray(values.sum(axis=1) - self.fitted_elsewhere / 2 * np.log(batch.n))


def as_scores(data: ArrayLike | Mapping[str, ArrayLike]) -> Scores:
    """From an array, a mapping of names to columns, or a data frame, whose index gives labels."""
    table = _numbers(list(data.values())).T if isinstance(data, Mapping) else _numbers(data)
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


def _numbers(values: Any) -> Array:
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


def analysis_of_scores(
    scores: Scores, names: Sequence[str] | None, parameters: Sequence[float] | None
) -> tuple[Analysis, list[str]]:
    """With notices. Columns that differ only by their rounding are made the same."""
    many, notices = len(scores.names), list(scores.notices)
    names = scores.names if names is None else [str(name) for name in names]
    if len(names) != many:
        raise InputError(f"There are {many} models, but {len(names)} names.")
    counts: list[Any] = [0] * many if parameters is None else list(parameters)
    whole = all(isinstance(d, Real) and float(d) >= 0 and d % 1 == 0 for d in counts)
    if len(counts) != many or not whole:
        raise InputError(
            f"Give a whole number of parameters for each of the {many} models, in a list."
        )
    models = [_Column(name, k, int(counts[k])) for k, name in enumerate(names)]
    check_models(models, [1.0] * many)
    values = np.array(scores.values, order="F")
    if (scores.counts @ values > 0).all():
        notices.append(
            "Every column has a positive sum. Check that they hold log-likelihoods, not their "
            "negatives, likelihoods or raw observations."
        )
    for original, copy in _copies(scores):
        values[:, copy] = values[:, original]
        notices.append(
            f"{names[original]} and {names[copy]} differ at most in the last digit, so they count "
            "as the same fit."
        )
    return Analysis(models, [1.0] * many, Batch(values, scores.counts)), notices


def _copies(scores: Scores) -> Iterator[tuple[int, int]]:
    """Each column that repeats an earlier one but for rounding, after the first that it repeats."""
    values = scores.values
    resolution = scores.resolution if np.any(scores.resolution) else _resolution(values)
    unit = np.broadcast_to(resolution, values.shape)
    for j in range(1, values.shape[1]):
        # A few rows dismiss nearly every candidate.
        for i in _alike(values[:20], unit[:20], np.arange(j), j):
            if len(_alike(values, unit, np.array([i]), j)):
                yield i, j
                break


def _resolution(values: Array) -> Array | float:
    """Of binary numbers, which may once have been printed or stored in single precision."""
    sizes = np.where(np.isfinite(values), abs(values), 0)
    with np.errstate(over="ignore"):
        # Fewer decimals than these are more likely to be exact than rounded.
        if not np.array_equal(sizes.round(2), sizes):
            for decimals in range(3, 11):
                if all(np.array_equal(part.round(decimals), part) for part in (sizes[:20], sizes)):
                    return 10.0**-decimals
        single = sizes.astype(np.float32)
    return np.spacing(single) if np.array_equal(single, sizes) else 0.0


def _alike(values: Array, unit: Array, candidates: Array, j: int) -> Array:
    """The candidate columns that are within the last printed digit of column j in every row."""
    own, others = values[:, j, None], values[:, candidates]
    with np.errstate(invalid="ignore"):
        last = np.maximum(unit[:, j, None], unit[:, candidates])
        # In a table with few decimals the last digit is real, but for one unit of rounding.
        near = abs(others - own) <= np.where(last < 0.005, 9.5, 1.01) * last
    return np.asarray(candidates[(near | (others == own)).all(axis=0)])


def analysis_of_observations(
    observations: ArrayLike,
    models: Sequence[Model],
    weights: Sequence[float],
    truth: TrueDistribution | None,
) -> tuple[Analysis, list[str]]:
    """With a label for each point. The truth only shows what an observation looks like."""
    check_models(models, weights)
    values = _numbers(observations)
    if values.ndim == 0 or len(values) < 2:
        raise InputError("At least two observations are needed.")
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(f"Observation {bad[0, 0] + 1} holds {values[*bad[0]]}.")
    batch = Batch.of(values if truth is None else _like_draws(values, truth))
    starts = [peaks_of(model, batch) for model in models]
    analysis = Analysis(models, weights, batch, starts, space=_space(truth, batch.points))
    if isinstance(truth, Categorical):
        _check_outcomes(analysis, truth)
    labels = [" ".join(f"{value:.8g}" for value in np.ravel(point)) for point in batch.points]
    return analysis, labels


def _like_draws(values: Array, truth: TrueDistribution) -> Array:
    """The observations, in the shape and the kind of number that the truth draws."""
    example = truth.draw(np.random.default_rng(0), 2, 1)
    shape = example.points.shape[1 if example.shared else 2 :]
    if values[0].size != (width := np.prod(shape, dtype=int)):
        raise InputError(
            f"The problem's observations have {width} columns, but the data have {values[0].size}."
        )
    values = values.reshape(-1, *shape).astype(float)
    if example.points.dtype.kind == "f":
        return values
    if len(bad := np.argwhere((values % 1 != 0) | (abs(values) > 2**53))):
        raise InputError(
            f"The problem's observations are whole numbers, but observation {bad[0, 0] + 1} "
            f"holds {values[*bad[0]]}."
        )
    return values.astype(int)


def _check_outcomes(analysis: Analysis, truth: Categorical) -> None:
    """Refuse such data as a count of -1, to which a formula may well give a finite density."""
    if analysis.space is None or analysis.space is truth:
        return
    for model, own in zip(analysis.models, analysis.fits, strict=True):
        usual, widened = (chances(model, own.theta, s).sum() for s in (truth, analysis.space))
        if usual < 1 + 1e-6 < widened:
            strange = np.setdiff1d(analysis.batch.points, truth.points)[0]
            raise InputError(f"{strange} is not an outcome of model {model.name!r}.")


def _space(truth: TrueDistribution | None, seen: Array) -> Categorical | None:
    """The truth's outcomes; or, for counts beyond them, a range that reaches well past the data."""
    if not isinstance(truth, Categorical):
        return None
    if seen.ndim > 1 or np.isin(seen, truth.points).all():
        return truth
    if seen.dtype.kind == "f" or np.ptp(seen) > 10**4:
        return None
    low = min(truth.points.min(), seen.min())
    points = np.arange(max(low, seen.min() - 10**4), seen.max() + 2 * np.ptp(seen) + 50)
    return Categorical(points, np.full(len(points), 1 / len(points)))
