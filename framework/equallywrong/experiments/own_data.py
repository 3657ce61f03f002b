"""From users' arrays to an analysis: tables of log-likelihoods, or raw observations."""

from collections.abc import Sequence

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
from equallywrong.tables import Scores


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


def as_scores(values: ArrayLike, names: Sequence[str] | None) -> Scores:
    table = _numbers(values)
    if table.ndim != 2 or len(table) < 2:
        raise InputError(
            "Log-likelihoods need a row an observation and a column a model, not shape "
            f"{table.shape}."
        )
    if table.shape[1] > max(len(table), 100):
        raise InputError(
            f"There are {table.shape[1]} columns and {len(table)} rows. Is the table transposed?"
        )
    if len(bad := np.argwhere(~(table < np.inf))):
        raise InputError(
            f"The log-likelihood in row {bad[0, 0] + 1}, column {bad[0, 1] + 1} is "
            f"{table[*bad[0]]}."
        )
    names = [f"model{k + 1}" for k in range(table.shape[1])] if names is None else names
    if len(names) != table.shape[1]:
        raise InputError(f"There are {table.shape[1]} columns, but {len(names)} names.")
    # Narrow floats were rounded when they were stored.
    resolution = np.spacing(abs(np.nan_to_num(table))) if table.dtype.kind == "f" else np.zeros(1)
    return Scores(
        names=tuple(map(str, names)),
        values=table.astype(float),
        counts=np.ones(len(table)),
        resolution=resolution,
    )


def _numbers(values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The rows of the data differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"The data must be numbers, not {array.dtype}.")
    return array


def analysis_of_scores(
    scores: Scores, parameters: Sequence[float] | None
) -> tuple[Analysis, list[str]]:
    """With notices. Columns that differ only by the file's rounding are made the same."""
    many, notices = len(scores.names), list(scores.notices)
    counts = [0] * many if parameters is None else list(parameters)
    if len(counts) != many or not all(count >= 0 and count == int(count) for count in counts):
        raise InputError(f"Give a whole number of parameters for each of the {many} models.")
    models = [_Column(name, k, int(counts[k])) for k, name in enumerate(scores.names)]
    check_models(models, [1.0] * many)
    values = np.array(scores.values, order="F")
    unit = np.broadcast_to(scores.resolution, values.shape)
    for j in range(1, many):
        for i in _alike(scores.values[:20], unit[:20], np.arange(j), j):
            if len(_alike(scores.values, unit, np.array([i]), j)):
                values[:, j] = values[:, i]
                notices.append(
                    f"{scores.names[i]} and {scores.names[j]} differ at most in the last digit, "
                    "so they count as the same fit."
                )
                break
    return Analysis(models, [1.0] * many, Batch(values, scores.counts)), notices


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
    if truth is not None:
        example = truth.draw(np.random.default_rng(0), 2, 1)
        shape = example.points.shape[1 if example.shared else 2 :]
        if values[0].size != np.prod(shape):
            raise InputError(
                f"The problem's observations have {np.prod(shape, dtype=int)} columns, but the "
                f"data have {values[0].size}."
            )
        values = values.reshape(-1, *shape)
        if example.points.dtype.kind != "f" and len(
            bad := np.argwhere(values != np.round(values * 1.0))
        ):
            raise InputError(
                f"The problem's observations are whole numbers, but observation {bad[0, 0] + 1} "
                f"holds {values[*bad[0]]}."
            )
        if example.points.dtype.kind == "f":
            values = values.astype(float)
    batch = Batch.of(values)
    starts = [peaks_of(model, batch) for model in models]
    labels = [" ".join(f"{value:.6g}" for value in np.ravel(point)) for point in batch.points]
    return Analysis(models, weights, batch, starts, space=_space(truth, batch.points)), labels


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
