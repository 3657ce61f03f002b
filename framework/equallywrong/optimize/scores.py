"""Each point's score at a maximum-likelihood fit, standardised by the observed information."""

import numpy as np

from equallywrong.core.batch import Array, Batch
from equallywrong.core.layout import parameter_count
from equallywrong.core.protocols import Model
from equallywrong.optimize.linalg import cholesky, covariance, decouple
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.starts import room
from equallywrong.optimize.submodels import Submodel, submodels

_STEP = 1e-5
"""For first differences, in the priors' spreads."""


def standardised_scores(model: Model, batch: Batch, theta: Array) -> Array:
    """(R, P, d): J^(-1/2) times the score, at fits `theta`, (d, R), with information J.

    Their weighted squares sum to Takeuchi's (1976) tr(J⁻¹K). A parameter that is discrete or on a
    bound has a score of 0.
    """
    scores = np.zeros((*batch.weights.shape, parameter_count(model)))
    for submodel in submodels(model):
        rows = np.flatnonzero(submodel.contains(theta))
        if len(rows) and submodel.priors:
            scores[rows, :, : len(submodel.priors)] = _of_submodel(
                submodel.stabilised(batch),
                batch.take(rows),
                submodel.coordinates_of(theta[:, rows]),
            )
    return np.nan_to_num(scores, posinf=0, neginf=0)


def _of_submodel(submodel: Submodel, batch: Batch, theta: Array) -> Array:
    box, axes = submodel.box, np.eye(len(theta))[:, None]
    held = np.minimum(theta - box.low, box.high - theta) < 1e-9 * box.scale
    theta = theta.clip(*box.inner())
    step = np.minimum(_STEP * box.scale, room(theta, box, 0.01))
    low, high = (bound[..., None] for bound in box.inner())
    after, before = (
        submodel.log_density(
            batch, (theta[..., None] + way * step[..., None] * axes).clip(low, high)
        )
        for way in (1, -1)
    )
    with np.errstate(all="ignore"):
        counted = (batch.weights[:, None] > 0) & ~held.T[..., None]
        scores = np.where(counted, (after - before) / (2 * step.T[..., None]), 0)
        # Second differences over about a standard error see through kinks.
        width = (np.einsum("rp,rdp->dr", batch.weights, scores**2) + box.scale**-2) ** -0.5
        step = np.minimum(width, room(theta, box, 0.5))
        precision = np.nan_to_num(LogLikelihood(submodel, batch).expand(theta, step)[2])
        root = cholesky(covariance(decouple(precision, held), 0.01 / box.scale**2))
        return np.asarray(scores.mT @ root.transpose(2, 0, 1))
