"""A model's log-likelihood near its best fit, as a small model that the engine can integrate."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.core.batch import Array, Batch
from equallywrong.core.priors import Parameter
from equallywrong.optimize.linalg import decouple

_MOST_KEPT = 6
"""Of a model with many parameters, only so many keep their bounds: those nearest to them."""


@frozen(eq=False)
class Quadratic:
    """A `Model` whose one observation holds the sums: a level at `column`, then the slopes."""

    name: str
    parameters: tuple[Parameter, ...]
    centre: Array
    precision: Array
    column: int = 0

    def _expand(self, sums: Array, theta: Array) -> tuple[Array, Array]:
        offset = theta - self.centre.reshape(-1, *[1] * (theta.ndim - 1))
        slope = np.moveaxis(sums[..., self.column + 1 : self.column + 1 + len(theta)], -1, 0)
        fall = np.tensordot(self.precision, offset, axes=1)
        return sums[..., self.column] + (offset * (slope - fall / 2)).sum(axis=0), slope - fall

    def log_density(self, x: Array, theta: Array) -> Array:
        return self._expand(x, theta)[0]

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        hessian = np.repeat(-self.precision[..., None], len(batch), axis=2)
        return *self._expand(batch.points[:, 0], theta), hessian

    def start(self, batch: Batch) -> Array:
        return np.repeat(self.centre[:, None, None], len(batch), axis=1)


def quadratic(fit: LocalFit, nodes: Nodes, n: float, sums: Array) -> tuple[Quadratic, Array]:
    """The model at size n and its data, from draws (R, 1 + d) of the log-likelihood and scores.

    Parameters that stay clear of their bounds, under a prior that is as good as Gaussian there,
    are integrated out at once.
    """
    precision = _precision(fit, n)
    far, prior = _far(fit, nodes, n)
    kept = np.setdiff1d(np.arange(len(fit.theta)), far)
    block = precision[np.ix_(far, far)] + np.diag(prior[2])
    inverse, across = np.linalg.inv(block), precision[np.ix_(far, kept)]
    pull = sums[:, 1 + far] + prior[1]
    level = sums[:, 0] + (pull @ inverse * pull).sum(axis=1) / 2 + prior[0].sum()
    level -= np.linalg.slogdet(block / (2 * np.pi))[1] / 2
    model = Quadratic(
        fit.submodel.model.name,
        tuple(fit.submodel.model.parameters[fit.submodel.free[j]] for j in kept),
        fit.theta[kept],
        precision[np.ix_(kept, kept)] - across.T @ inverse @ across,
    )
    return model, np.c_[level, sums[:, 1 + kept] - pull @ inverse @ across]


def side_by_side(parts: list[tuple[Quadratic, Array]]) -> tuple[list[Quadratic], Batch]:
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
        # Past a pressed bound the surface may curve upward, which must not draw mass from afar.
        curvature = decouple(curvature[..., None], fit.pressed[:, None])[..., 0]
    _, flat = fit.directions()
    across = np.eye(len(curvature)) - flat @ np.linalg.pinv(flat)
    # Flat directions are pinned. What they add is measured apart, on expected data.
    pin = np.linalg.pinv(flat) * 300
    return np.asarray(n * across.T @ curvature @ across + pin.T @ pin)


def _far(fit: LocalFit, nodes: Nodes, n: float) -> tuple[Array, Array]:
    """The parameters to integrate out; and their log priors' value, slope and curvature, (3, k)."""
    box, (curved, flat) = fit.submodel.box, fit.directions()
    spread = curved @ curved.T
    # A posterior's own width, and that of its centre from one data set to the next.
    width = np.sqrt(
        (np.diag(spread) + (nodes.standardise(spread @ fit.scores) ** 2).sum(axis=1)) / n
    )
    room = np.minimum(fit.theta - box.low[:, 0], box.high[:, 0] - fit.theta)
    room[fit.powers != 0] = 0  # A singular point of the prior matters as a bound does.
    clearance = room / np.maximum(width, 1e-300)
    forced = np.argsort(np.argsort(clearance)) >= _MOST_KEPT
    far, shapes = [], []
    for j in np.flatnonzero((clearance > 4) & (not flat.size) | forced & (room > 0)):
        step = max(min(width[j], room[j] / 4), 1e-6 * min(room[j], box.scale[j, 0]))
        values = fit.submodel.priors[j].log_density(
            fit.theta[j] + step * np.array([-2.0, -1, 0, 1, 2])
        )
        if forced[j] or abs(np.diff(values, 3)).max() < 0.01:
            bend = max(0, -np.diff(values, 2)[1] / step**2)
            far.append(j)
            shapes.append([values[2], (values[3] - values[1]) / (2 * step), bend])
    return np.array(far, dtype=int), np.reshape(shapes, (-1, 3)).T
