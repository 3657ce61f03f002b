"""The quadratic expansion of a log-likelihood at its pseudo-true value, as a `Model`."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.core.batch import Array, Batch
from equallywrong.core.parameters import Parameter
from equallywrong.optimize.linalg import decouple
from equallywrong.optimize.submodels import InCoordinates

_MAX_KEPT = 6
"""At most so many parameters, those nearest their bounds, are integrated numerically."""
_CLEAR_OF_BOUNDS = 4
"""A bound so many standard deviations away cuts off a negligible part of the posterior."""
_GAUSSIAN_PRIOR = 0.01
"""A log prior counts as quadratic if its third differences across the posterior are smaller."""
_FLAT_PRECISION = 300
"""Holds an unidentified direction within 1/300 of its scale, so that the quadratic is proper."""


@frozen(eq=False)
class Quadratic(InCoordinates):
    """A quadratic log-likelihood. Its one point holds a value at `column`, then a gradient."""

    name: str
    parameters: tuple[Parameter, ...]
    centre: Array
    precision: Array
    column: int = 0

    def _expand(self, sums: Array, theta: Array) -> tuple[Array, Array]:
        offset = theta - self.centre.reshape(-1, *[1] * (theta.ndim - 1))
        slope = np.moveaxis(sums[..., self.column + 1 : self.column + 1 + len(theta)], -1, 0)
        change = np.tensordot(self.precision, offset, axes=1)
        return sums[..., self.column] + (offset * (slope - change / 2)).sum(axis=0), slope - change

    def log_density(self, x: Array, theta: Array) -> Array:
        return self._expand(x, theta)[0]

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        hessian = np.repeat(-self.precision[..., None], len(batch), axis=2)
        return *self._expand(batch.points[:, 0], theta), hessian

    def start(self, batch: Batch) -> Array:
        return np.repeat(self.centre[:, None, None], len(batch), axis=1)


def quadratic(fit: LocalFit, nodes: Nodes, n: float, sums: Array) -> tuple[Quadratic, Array]:
    """The quadratic at size n and its data, from draws (R, 1 + d) of log-likelihood and score.

    Parameters that are far from their bounds, under a locally Gaussian prior, are integrated out by
    Laplace's method. The rest keep the Schur complement of the precision matrix.
    """
    precision = _precision(fit, n)
    far, prior = _laplace_parameters(fit, nodes, n)
    kept = np.setdiff1d(np.arange(len(fit.theta)), far)
    block = precision[np.ix_(far, far)] + np.diag(prior[2])
    inverse, coupling = np.linalg.inv(block), precision[np.ix_(far, kept)]
    gradient = sums[:, 1 + far] + prior[1]
    level = sums[:, 0] + (gradient @ inverse * gradient).sum(axis=1) / 2 + prior[0].sum()
    level -= np.linalg.slogdet(block / (2 * np.pi))[1] / 2
    model = Quadratic(
        fit.submodel.model.name,
        tuple(map(fit.submodel.parameters.__getitem__, kept)),
        fit.theta[kept],
        precision[np.ix_(kept, kept)] - coupling.T @ inverse @ coupling,
        hierarchy=fit.submodel.hierarchy,
    )
    return model, np.c_[level, sums[:, 1 + kept] - gradient @ inverse @ coupling]


def stack_quadratics(parts: list[tuple[Quadratic, Array]]) -> tuple[list[Quadratic], Batch]:
    """Several quadratics, with one batch that holds the data of all."""
    columns = np.cumsum([0, *(sums.shape[1] for _, sums in parts)])
    points = np.concatenate([sums for _, sums in parts], axis=1)
    models = [
        evolve(model, column=column) for (model, _), column in zip(parts, columns, strict=False)
    ]
    return models, Batch(points[:, None], np.ones((len(points), 1)), shared=False)


def _precision(fit: LocalFit, n: float) -> Array:
    curvature = fit.curvature
    if len(curvature) and np.linalg.eigvalsh(curvature)[0] < 0:
        # At an active bound the Hessian may be indefinite, which would put mass far from θ*.
        curvature = decouple(curvature[..., None], fit.pressed[:, None])[..., 0]
    _, flat = fit.directions()
    projection = np.eye(len(curvature)) - flat @ np.linalg.pinv(flat)
    # Unidentified directions are held fixed. `limits` measures their part on expected data.
    pin = np.linalg.pinv(flat) * _FLAT_PRECISION
    return np.asarray(n * projection.T @ curvature @ projection + pin.T @ pin)


def _laplace_parameters(fit: LocalFit, nodes: Nodes, n: float) -> tuple[Array, Array]:
    """The parameters to integrate out; and their log priors' value, slope and curvature, (3, k)."""
    if fit.submodel.hierarchy:  # Its priors have no density until hyperparameters are integrated.
        return np.zeros(0, dtype=int), np.zeros((3, 0))
    box, (curved, flat) = fit.submodel.box, fit.directions()
    covariance = curved @ curved.T
    # The posterior variance, plus the sandwich variance of its centre over data sets.
    width = np.sqrt(
        (np.diag(covariance) + (nodes.standardise(covariance @ fit.scores) ** 2).sum(axis=1)) / n
    )
    distance = np.minimum(fit.theta - box.low[:, 0], box.high[:, 0] - fit.theta)
    distance[fit.powers != 0] = 0  # A singular point of the prior matters as a bound does.
    clearance = distance / np.maximum(width, 1e-300)
    forced = np.argsort(np.argsort(clearance)) >= _MAX_KEPT
    far, expansions = [], []
    clear = (clearance > _CLEAR_OF_BOUNDS) & (not flat.size)
    for j in np.flatnonzero(clear | forced & (distance > 0)):
        step = max(min(width[j], distance[j] / 4), 1e-6 * min(distance[j], box.scale[j, 0]))
        values = fit.submodel.priors[j].log_density(
            fit.theta[j] + step * np.array([-2.0, -1, 0, 1, 2])
        )
        if forced[j] or abs(np.diff(values, 3)).max() < _GAUSSIAN_PRIOR:
            curvature = max(0, -np.diff(values, 2)[1] / step**2)
            far.append(j)
            expansions.append([values[2], (values[3] - values[1]) / (2 * step), curvature])
    return np.array(far, dtype=int), np.reshape(expansions, (-1, 3)).T
