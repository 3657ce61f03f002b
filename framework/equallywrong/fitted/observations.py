"""From a user's raw observations and some models to an analysis."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from equallywrong.core.batch import Array, Batch, distinct
from equallywrong.core.comparison import check_models
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Model, TrueDistribution
from equallywrong.core.truths import Categorical
from equallywrong.fitted.analysis import Analysis
from equallywrong.fitted.design import Design
from equallywrong.fitted.outcomes import outcome_probabilities
from equallywrong.io.tables import as_numbers
from equallywrong.optimize.fitting import peaks_of

_MAX_RANGE = 10**4
"""Counts that span more are too many to list as outcomes."""


def analysis_of_observations(
    observations: ArrayLike,
    models: Sequence[Model],
    weights: Sequence[float],
    truth: TrueDistribution | None,
) -> tuple[Analysis, list[str]]:
    """The analysis, and a label for each row. The truth gives only an observation's format."""
    check_models(models, weights)
    if isinstance(observations, Mapping):
        values = as_numbers(list(observations.values())).T
    else:
        values = as_numbers(observations)
    if truth is None and hasattr(observations, "keys") and values.shape[1:] == (1,):
        values = values[:, 0]  # As from a file, one named column is one number an observation.
    if values.ndim == 0 or len(values) < 2:
        raise InputError("At least two observations are needed.")
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(f"Observation {bad[0, 0] + 1} holds {values[*bad[0]]}.")
    points, index = distinct(values if truth is None else _like_draws(values, truth))
    batch, space = Batch(points, np.bincount(index)), _space(truth, points)
    starts = [peaks_of(model, batch) for model in models]
    analysis = Analysis(models, weights, batch, starts, space=space, design=Design(index))
    if isinstance(truth, Categorical):
        _check_outcomes(analysis, truth)
    rows = batch.points.reshape(len(batch.points), -1).tolist()
    labels = [" ".join([f"{value:.8g}" for value in row]) for row in rows]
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
    for model, fit in zip(analysis.models, analysis.fits, strict=True):
        spaces = truth, analysis.space
        usual, widened = (outcome_probabilities(model, fit.theta, s).sum() for s in spaces)
        if usual < 1 + 1e-6 < widened:
            strange = np.setdiff1d(analysis.batch.points, truth.points)[0]
            raise InputError(f"{strange} is not an outcome of model {model.name!r}.")


def _space(truth: TrueDistribution | None, seen: Array) -> Categorical | None:
    """The truth's outcomes; or, for counts beyond them, a range that reaches well past the data."""
    if not isinstance(truth, Categorical):
        return None
    if (truth.multiplicity > 1).any():
        # One point stands for each class, and the class of any other is not known here.
        known = len(distinct(np.concatenate([truth.points, seen]))[0]) == len(truth.points)
        return truth if known else None
    if seen.ndim > 1 or np.isin(seen, truth.points).all():
        return truth
    if seen.dtype.kind == "f" or np.ptp(seen) > _MAX_RANGE:
        return None
    low = min(truth.points.min(), seen.min())
    points = np.arange(max(low, seen.min() - _MAX_RANGE), seen.max() + 2 * np.ptp(seen) + 50)
    return Categorical(points, np.full(len(points), 1 / len(points)))
