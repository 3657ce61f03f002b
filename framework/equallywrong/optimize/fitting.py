"""Maximum likelihood under bounds, for samples and for the truth alike."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.protocols import HasStart, Model
from equallywrong.core.threads import single_threaded
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.linalg import apply, covariance
from equallywrong.optimize.newton import Mode, maximise
from equallywrong.optimize.objectives import LogLikelihood, differences
from equallywrong.optimize.ridges import follow_ridge
from equallywrong.optimize.submodels import Box, Submodel, submodels

Starts: TypeAlias = Sequence[Array | None] | None
"""For each submodel of a model, M points (d, M) near all of its peaks; None where none is known."""

EXACT = 1e-9
_FAR_OUT = 30
"""From a bound, in the prior's spreads."""
_SCREENED, _CLIMBED, _PART = 128, 16, 1000


@frozen(eq=False)
class Fit:
    """The maximum-likelihood fit of one model to R data sets."""

    theta: Array
    """(d, R)"""
    log_likelihood: Array
    """(R,)"""
    pointwise: Array
    """(R, P): the log-density of each point, and 0 where it has no weight and no density."""
    converged: Array
    """(R,)"""


@single_threaded()
def fit(model: Model, batch: Batch, starts: Starts = None) -> Fit:
    """Fit a model to each data set, searching its whole prior unless `starts` are known."""
    fits = []
    for j, written in enumerate(submodels(model)):
        objective = LogLikelihood(submodel := written.stabilised(batch), batch)
        mode = highest(climb(objective, starts[j] if starts else None, EXACT))
        if not submodel.differentiable:
            _follow_ridges(objective, mode)
        values = submodel.log_density(batch, mode.theta[..., None])[:, 0]
        values = np.where((batch.weights == 0) & ~np.isfinite(values), 0.0, values)
        total = np.einsum("rp,rp->r", values, batch.weights)
        fits.append(
            (submodel.complete(onto_bounds(submodel, mode.theta)).T, total, values, mode.converged)
        )
    theta, total, values, converged = (np.stack(part) for part in zip(*fits, strict=True))
    best = total.argmax(axis=0), np.arange(len(batch))
    return Fit(theta[best].T, total[best], values[best], converged[best])


def _follow_ridges(objective: LogLikelihood, mode: Mode) -> None:
    """Improve the climbs that failed, or ended far outside the prior, where steps are short."""
    room = np.minimum(mode.theta - objective.box.low, objective.box.high - mode.theta)
    far_out = (np.isfinite(room) & (room > _FAR_OUT * objective.box.scale)).any(axis=0)
    if len(rows := np.flatnonzero(far_out | ~mode.converged)):
        theta, value, converged = follow_ridge(objective.take(rows), mode.theta[:, rows])
        better = converged & (value > mode.value[rows])
        mode.theta[:, rows[better]], mode.converged[rows[better]] = theta[:, better], True


def starts_by_submodel(
    models: Sequence[Model], starts: Sequence[Starts] | None
) -> list[Array | None]:
    """One entry for each submodel of each model in turn."""
    return [
        own[j] if own else None
        for model, own in zip(models, starts or [None] * len(models), strict=True)
        for j in range(len(submodels(model)))
    ]


def peaks_of(model: Model, batch: Batch) -> Starts:
    """The peaks of one data set's likelihood, as starts for others like it."""
    starts: list[Array | None] = []
    for submodel in submodels(model):
        modes = search(LogLikelihood(submodel.stabilised(batch), batch), 1e-3)
        least = max(modes.value.max() - 30, -np.inf)
        near = [mode for mode in _ranked(modes) if mode.converged[0] and mode.value[0] > least]
        # Repeats tell the engine how thoroughly a many-peaked model has been searched.
        kept = near if submodel.many_peaked else _without_repeats(near)
        starts.append(np.concatenate([mode.theta for mode in kept], axis=1) if kept else None)
    return starts


def search(objective: LogLikelihood, tolerance: float) -> Mode:
    """M peaks of one data set, some perhaps the same. Many points are first searched on a part."""
    batch, submodel = objective.batch, objective.submodel
    if len(batch.points) > 2 * _PART and submodel.priors and not submodel.many_peaked:
        on_part = climb(evolve(objective, batch=_part_of(batch)), None, 1e-3)
        best, *others = _ranked(on_part.take(0, slice(None)))
        rough = _without_repeats([best, *(mode for mode in others if mode.converged[0])])
        found = climb(objective, np.hstack([mode.theta for mode in rough]), tolerance)
        # A point outside the part may be impossible at the part's peaks.
        if np.isfinite(found.value).all() and highest(found).converged[0]:
            return found.take(0, slice(None))
    return climb(objective, None, tolerance).take(0, slice(None))


def _ranked(modes: Mode) -> list[Mode]:
    """One data set's M peaks, the highest first."""
    return [modes.take(slice(m, m + 1)) for m in np.argsort(-modes.value)]


def _without_repeats(modes: Sequence[Mode]) -> list[Mode]:
    """Each that is apart from all kept before it."""
    kept: list[Mode] = []
    for mode in modes:
        if all(apart(other, mode.theta)[0] for other in kept):
            kept.append(mode)
    return kept


def _part_of(batch: Batch) -> Batch:
    """The outermost points, which may make a peak of their own, and a sample for the rest."""
    weights, order = batch.weights[0], batch.points.reshape(len(batch.points), -1).argsort(axis=0)
    each = max(1, _PART // (10 * order.shape[1]))
    outer = np.unique([order[:each], order[-each:]])
    kept = np.zeros(len(weights))
    kept[outer] = weights[outer]
    mass = (weights - kept).cumsum()
    np.add.at(
        kept, mass.searchsorted((np.arange(_PART) + 0.5) / _PART * mass[-1]), mass[-1] / _PART
    )
    return Batch(batch.points[kept > 0], kept[kept > 0])


def onto_bounds(submodel: Submodel, theta: Array) -> Array:
    """Put what stopped a hair inside a bound, (d, R), onto it."""
    box, (low, high) = submodel.box, submodel.box.inner()
    return np.where(theta <= low, box.low, np.where(theta >= high, box.high, theta))


def climb(objective: LogLikelihood, starts: Array | None, tolerance: float) -> Mode:
    """The peak above each of M starts, for each data set: arrays that end in (R, M)."""
    count, d = len(objective.batch), len(objective.submodel.priors)
    if starts is None:
        start = _search(objective)
    elif starts.shape[1] == 1 and d:
        start = _scored(objective, starts)[..., None]
    else:
        start = np.repeat(starts[:, None], count, axis=1)
    rows = np.repeat(np.arange(count), start.shape[2])
    spread = objective.box.scale / np.sqrt(1 + abs(objective.batch.n[rows]))
    repeated = objective if len(rows) == count else objective.take(rows)
    start = start.reshape(d, len(rows))
    mode = maximise(repeated, start, tolerance, np.minimum(spread, _room(start, objective.box)))
    return mode.grouped(count)


def _room(theta: Array, box: Box, share: float = 1) -> Array:
    """The widest first difference. A vague prior's own scale could step right over a peak."""
    room = share * np.minimum(theta - box.low, box.high - theta)
    return np.asarray(room.clip(1e-6 * box.scale))


def _scored(objective: LogLikelihood, start: Array) -> Array:
    """Starts (d, R) that are one step of Fisher scoring on from a shared one, (d, 1).

    Each point's score serves every data set, so this step costs next to nothing.
    """
    batch, box, count = objective.batch, objective.box, len(objective.batch)
    if not (batch.shared and count > 2 * (len(start) + 1) ** 2):
        return np.repeat(start, count, axis=1)
    one = batch.take(slice(1))
    _, scores, precisions = differences(
        lambda theta: objective.submodel.log_density(one, theta)[0].T,
        start.clip(*box.inner()),
        np.minimum(1e-4 * box.scale, _room(start, box, 0.01)),
        box,
    )
    if not (np.isfinite(scores).all() and np.isfinite(precisions).all()):
        return np.repeat(start, count, axis=1)
    precision = precisions @ batch.weights.mean(axis=0)[:, None]
    step = covariance(precision, box.scale**-2)[..., 0] @ scores @ batch.weights.T
    # The step stops halfway to a bound, where the likelihood may vanish.
    return np.asarray(start + step.clip((box.low - start) / 2, (box.high - start) / 2))


def _search(objective: LogLikelihood) -> Array:
    """Starts (d, R, M): the prior's best points, for the peak, and a spread, for its rivals."""
    submodel, count = objective.submodel, len(objective.batch)
    d = len(submodel.priors)
    if d == 0:
        return np.empty((0, count, 1))
    if isinstance(submodel.model, HasStart):
        return submodel.model.start(objective.batch)[submodel.free]
    u = lattices(d, 1, _SCREENED, np.random.default_rng(0))[:, 0]
    # A vague prior can hide the peak in a corner, so half of the points crowd toward the ends.
    u[:, ::2] = (np.tanh(9 * u[:, ::2] - 4.5) + 1) / 2
    diagonal = np.tile([0.5, *np.geomspace(0.1, 1e-6, 6)], (d, 1))
    grid = submodel.quantile(np.concatenate([diagonal, u], axis=1)).clip(*submodel.box.inner())
    order = np.argsort(-objective.value(np.repeat(grid[:, None], count, axis=1)), axis=1)
    ranks = np.r_[0:8, np.linspace(8, _SCREENED * 3 // 4, _CLIMBED - 8).astype(int)]
    return grid[:, order[:, ranks]]


def highest(modes: Mode) -> Mode:
    """Each data set's best peak, of the M that `climb` found."""
    if modes.value.shape[1] == 1:
        return modes.take(slice(None), 0)
    return modes.take(np.arange(len(modes.value)), modes.value.argmax(axis=1))


def apart(mode: Mode, theta: Array, sigmas: float = 2) -> Array:
    """Whether each `theta`, (d, R), lies so many standard deviations from the peak."""
    offset = theta - mode.theta
    return np.asarray(abs((offset * apply(mode.precision, offset)).sum(axis=0)) > sigmas**2)


def separate_peaks(modes: Mode) -> tuple[Array, Array, Array]:
    """Which of the M peaks count, (R, M): those not far below the best, each once.

    Which of them only one start found, (R, M). And which data sets, (R,), have two that are too
    near to be integrated one by one.
    """
    count, many = modes.value.shape
    rows, order = np.arange(count), np.argsort(-modes.value, axis=1, kind="stable")
    best = modes.value[rows, order[:, 0]]
    counted, tangled = np.zeros((count, many), dtype=bool), ~np.isfinite(best)
    counted[rows, order[:, 0]], once = True, np.ones((count, many), dtype=bool)
    ranked = [modes.take(rows, order[:, m]) for m in range(many)] if many > 1 else []
    for m in range(1, many):
        new, near = ranked[m].value > best - 20, np.zeros(count, dtype=bool)
        for k in range(m):
            if (own := counted[rows, order[:, k]]).any():
                again = own & new & ~apart(ranked[k], ranked[m].theta)
                once[rows, order[:, k]] &= ~again
                new &= ~again
                near |= own & ~(
                    apart(ranked[k], ranked[m].theta, 10) & apart(ranked[m], ranked[k].theta, 10)
                )
        counted[rows, order[:, m]] = new & ~near
        tangled |= new & near
    return counted, once, tangled
