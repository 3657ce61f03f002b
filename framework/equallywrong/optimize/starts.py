"""Where to start a search for the modes of a likelihood."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from equallywrong.core.batch import Array, Batch, by_columns
from equallywrong.core.protocols import HasStart
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.linalg import covariance
from equallywrong.optimize.objectives import LogLikelihood, differences
from equallywrong.optimize.submodels import Box

Starts: TypeAlias = Sequence[Array | None] | None
"""For each submodel of a model, M points (d, M) near all of its modes; None where none is known."""

_SCREENED = 128
_RANKS = np.r_[0:8, np.linspace(8, 96, 8).astype(int)]
"""Of the screened points: the best eight, for the highest mode, and a spread, for the others."""
SUBSAMPLE = 1000
"""Enough points to show where the modes are."""


def starting_points(objective: LogLikelihood, known: Array | None) -> Array:
    """(d, R, M): the `known` points (d, M), the model's own, or the best of many from the prior."""
    submodel, count = objective.submodel, len(objective.batch)
    if not (d := len(submodel.priors)):
        return np.empty((0, count, 1))
    if known is not None and known.shape[1] == 1:
        return _after_fisher_scoring(objective, known)[..., None]
    if known is not None:
        return np.repeat(known[:, None], count, axis=1)
    if isinstance(submodel.model, HasStart):
        return submodel.coordinates_of(submodel.model.start(objective.batch))
    u = lattices(d, 1, _SCREENED, np.random.default_rng(0))[:, 0]
    # A vague prior can hide the mode in a corner, so half of the points crowd toward the ends.
    u[:, ::2] = (np.tanh(9 * u[:, ::2] - 4.5) + 1) / 2
    diagonal = np.tile([0.5, *np.geomspace(0.1, 1e-6, 6)], (d, 1))
    grid = submodel.quantile(np.concatenate([diagonal, u], axis=1)).clip(*submodel.box.inner())
    order = np.argsort(-objective.value(np.repeat(grid[:, None], count, axis=1)), axis=1)
    return grid[:, order[:, _RANKS]]


def room(theta: Array, box: Box, share: float = 1) -> Array:
    """The widest safe finite difference. A vague prior's own scale could step right over a mode."""
    return np.asarray(
        (share * np.minimum(theta - box.low, box.high - theta)).clip(1e-6 * box.scale)
    )


def _after_fisher_scoring(objective: LogLikelihood, start: Array) -> Array:
    """(d, R): one step on from a shared start, (d, 1).

    Each point's score serves every data set, so this step costs next to nothing.
    """
    batch, box, count = objective.batch, objective.box, len(objective.batch)
    if not (batch.shared and count > 2 * (len(start) + 1) ** 2):
        return np.repeat(start, count, axis=1)
    one = batch.take(slice(1))
    _, scores, precisions = differences(
        lambda theta: objective.submodel.log_density(one, theta)[0].T,
        start.clip(*box.inner()),
        np.minimum(1e-4 * box.scale, room(start, box, 0.01)),
        box,
    )
    if not (np.isfinite(scores).all() and np.isfinite(precisions).all()):
        return np.repeat(start, count, axis=1)
    precision = precisions @ batch.weights.mean(axis=0)[:, None]
    step = covariance(precision, box.scale**-2)[..., 0] @ scores @ batch.weights.T
    # The step stops halfway to a bound, where the likelihood may vanish.
    return np.asarray(start + step.clip((box.low - start) / 2, (box.high - start) / 2))


def subsample(batch: Batch) -> Batch:
    """One data set's outliers, which may make a mode of their own, and a sample for the rest."""
    weights, order = batch.weights[0], batch.points.reshape(len(batch.points), -1).argsort(axis=0)
    each = max(1, SUBSAMPLE // (10 * order.shape[1]))
    outer = np.unique([order[:each], order[-each:]])
    kept = np.zeros(len(weights))
    kept[outer] = weights[outer]
    mass = (weights - kept).cumsum()
    step = mass[-1] / SUBSAMPLE
    np.add.at(kept, mass.searchsorted((np.arange(SUBSAMPLE) + 0.5) * step), step)
    return Batch(by_columns(batch.points[kept > 0]), kept[kept > 0])
