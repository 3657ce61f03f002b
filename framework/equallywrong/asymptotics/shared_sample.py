"""One importance sample for all the draws of a quadratic log-likelihood.

They differ only in their linear term, so their integrands at shared points are one matrix product.
The points come from the posterior of the mean draw, widened to cover the others.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from attrs import evolve

from equallywrong.asymptotics.quadratic import Quadratic
from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.marginal.estimate import COMPONENTS, Estimate
from equallywrong.marginal.evidence import closed_forms, evidence
from equallywrong.marginal.integrator import MODE_TOLERANCE
from equallywrong.marginal.laplace import proposal, transport
from equallywrong.marginal.precision import Evidence, Tolerance
from equallywrong.optimize.fitting import find_modes
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import submodels

_WIDER = 2.5
"""The factor in variance. Draws' modes scatter about as widely as one posterior, which makes 2."""
_MOST_ERROR = 0.5
"""In a log integral. A draw with more lies too far from the points for its error to be known."""
_LEAST_AXES = 3
"""With fewer, quadrature for each draw is as quick."""
_SIZES, _PILOT = [COMPONENTS * 2**power for power in range(8, 14)], 128
"""The points for each model; and the draws on which the least that will do is found."""
_OUTLYING = 10
"""Tolerances, past which a draw's error is not left to average out."""


class _Sample(NamedTuple):
    mean: Batch
    """The mean draw."""
    theta: Array
    """(d, N), in groups that are independent."""
    log_weight: Array
    """(N,): the terms of the mean draw's integral."""


def evidence_of_draws(
    models: Sequence[Quadratic], batch: Batch, weights: Sequence[float], tolerance: Tolerance
) -> Evidence:
    """As `evidence`. Only averages over the draws matter, so the root mean square of their errors
    may stand for each one's, bar a few outliers that are integrated alone."""
    worthwhile = max(len(m.parameters) for m in models) >= _LEAST_AXES
    if not worthwhile or any(model.hierarchy for model in models):
        return evidence(models, batch, weights=weights, tolerance=tolerance)
    pilot = batch.take(slice(None, None, 1 + len(batch) // _PILOT))
    for size in _SIZES:
        samples = [_sample(model, batch, size) if model.parameters else None for model in models]
        if _is_enough(_integrated(models, pilot, weights, samples), tolerance):
            break
    found = _integrated(models, batch, weights, samples)
    limit = tolerance.posterior * (_OUTLYING if _is_enough(found, tolerance) else 1)
    if len(left := np.flatnonzero(found.failed | (found.posterior_error.max(axis=1) > limit))):
        found.put(left, evidence(models, batch.take(left), weights=weights, tolerance=tolerance))
    return found


def _is_enough(found: Evidence, tolerance: Tolerance) -> bool:
    errors = np.where(found.failed, np.inf, found.posterior_error.max(axis=1))
    squares = np.minimum(errors / tolerance.posterior, _OUTLYING) ** 2
    return bool(squares.mean() <= 1)


def _integrated(
    models: Sequence[Quadratic],
    batch: Batch,
    weights: Sequence[float],
    samples: Sequence[_Sample | None],
) -> Evidence:
    """Draws that the points do not reach are `failed`."""
    budget, _ = closed_forms(models, batch, weights, Tolerance(np.inf, np.inf))
    for j, (model, sample) in enumerate(zip(models, samples, strict=True)):
        if sample:
            budget.estimate.put((j,), _integrate(model, batch, sample))
    return evolve(budget.evidence(), failed=np.asarray(~budget.estimate.reliable.all(axis=0)))


@lru_cache(maxsize=16)
def _normal_points(d: int, size: int) -> Array:
    u = lattices(d, COMPONENTS, size // COMPONENTS, np.random.default_rng(0))
    return np.asarray(scipy.special.ndtri(u.reshape(d, -1)))


def _sample(model: Quadratic, batch: Batch, size: int) -> _Sample:
    mean = Batch(batch.points.mean(axis=0, keepdims=True), [1], shared=False)
    objective = LogLikelihood(submodels(model)[0], mean, with_prior=True)
    mode = find_modes(objective, None, MODE_TOLERANCE).take(0)
    wide = evolve(mode, gradient=mode.gradient / _WIDER, precision=mode.precision / _WIDER)
    y = _normal_points(len(mode.theta), size)
    with np.errstate(all="ignore"):
        plan = proposal(wide, objective.box)
        theta, log_weight = transport(plan, slice(None), y, y[0], np.arange(y.shape[1]))
        theta = theta[:, 0].clip(*objective.box.inner())
        log_weight = log_weight[0] + objective.value(theta[:, None])[0] - np.log(y.shape[1])
    return _Sample(mean, theta, np.nan_to_num(log_weight, nan=-np.inf))


def _integrate(model: Quadratic, batch: Batch, sample: _Sample) -> Estimate:
    points, d, (mean, theta, log_weight) = batch.points, len(model.parameters), sample
    departures = (points - mean.points)[:, 0, model.column : model.column + 1 + d]
    top = log_weight.argmax()
    level = log_weight[top] + departures @ np.r_[1, theta[:, top] - model.centre]
    # In single precision and base 2, which is twice as fast. Underflow is slow.
    terms = np.vstack([(log_weight - log_weight[top]).clip(-1e30), theta - theta[:, top, None]])
    terms = (terms / np.log(2)).astype("f4")
    factors = np.c_[np.ones(len(points)), departures[:, 1:]].astype("f4")
    groups, each = np.empty((len(points), COMPONENTS)), np.ones(len(log_weight) // COMPONENTS, "f4")
    with np.errstate(all="ignore"):
        for g, part in enumerate(np.split(terms, COMPONENTS, axis=1)):
            for rows in chunks(len(points), len(each), 2**16):
                values = factors[rows] @ part
                groups[rows, g] = np.exp2(values.clip(-100, 200, out=values), out=values) @ each
        total = groups.sum(axis=1)
        errors = (COMPONENTS * groups / total[:, None] - 1) / np.sqrt(COMPONENTS * (COMPONENTS - 1))
        reliable = np.linalg.norm(errors, axis=1) < _MOST_ERROR
        log_value = np.where(reliable, level + np.log(total), level)
    return Estimate(log_value, np.where(reliable[:, None], errors, 0), 0 * level, reliable)
