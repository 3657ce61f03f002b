"""The functions that are maximised and integrated: one for each data set of a batch."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Protocol, Self, cast

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.errors import ModelError
from equallywrong.core.protocols import HasDerivatives, HasGradient
from equallywrong.optimize.linalg import diagonal, upper_triangle
from equallywrong.optimize.submodels import Box, Submodel

_LINKED_SPREAD = 1.5
"""Of a typical prior's logarithm or logit: an exponential's is 1.2, and a uniform's 1.7."""


class Objective(Protocol):
    @property
    def box(self) -> Box: ...

    def take(self, rows: Array | slice) -> Self: ...

    def value(self, theta: Array) -> Array:
        """(R, S), from `theta` (d, R, S) inside the box."""

    def expand(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        """Value, gradient and minus the Hessian at `theta`, by differences of `step` if need be."""


@frozen(eq=False)
class LogLikelihood:
    """The log-likelihood of a submodel, plus its log prior if `with_prior`."""

    submodel: Submodel
    batch: Batch
    with_prior: bool = False

    @property
    def box(self) -> Box:
        return self.submodel.box

    def take(self, rows: Array | slice) -> Self:
        return evolve(self, batch=self.batch.take(rows))

    def likelihood(self, theta: Array) -> Array:
        """The value without the prior."""
        return self.submodel.log_likelihood(self.batch, theta)

    def value(self, theta: Array) -> Array:
        value = self.likelihood(theta)
        return value + self.submodel.log_prior(theta) if self.with_prior else value

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        """The log-likelihood (R,) and its gradient (d, R), from a model that has them."""
        submodel, model = self.submodel, self.submodel.model
        stated = (
            model.gradient
            if isinstance(model, HasGradient)
            else cast(HasDerivatives, model).derivatives
        )
        value, gradient, *_ = stated(self.batch, values := submodel.complete(theta))
        if np.shape(gradient) != values.shape:
            raise ModelError(
                f"The gradient of model {model.name!r} has shape {np.shape(gradient)}, where that "
                f"of theta, {values.shape}, was due."
            )
        gradient = submodel.layout.pulled_back(gradient, submodel.with_held(theta))
        return value, gradient[submodel.free] if submodel.held else gradient

    def _derivatives(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        """With the model's Hessian if that is in the coordinates, or else from its gradients."""
        submodel, model = self.submodel, self.submodel.model
        if isinstance(model, HasDerivatives) and submodel.layout.plain:
            value, gradient, hessian = model.derivatives(self.batch, submodel.complete(theta))
            if submodel.held:
                free = submodel.free
                return value, gradient[free], hessian[np.ix_(free, free)]
            return value, gradient, hessian
        centre, step = _inside(theta, step, self.box)
        hessian = np.empty((len(theta), *theta.shape))
        for j, axis in enumerate(np.eye(len(theta))[..., None]):
            after, before = (self.gradient(centre + way * axis * step)[1] for way in (1, -1))
            hessian[j] = (after - before) / (2 * step[j])
        return *self.gradient(theta), (hessian + hessian.swapaxes(0, 1)) / 2

    def expand(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        submodel = self.submodel
        if not submodel.differentiable:
            return differences(self.value, theta, step, self.box)
        with np.errstate(all="ignore"):
            value, gradient, hessian = self._derivatives(theta, step)
        precision = -hessian
        if self.with_prior:
            centre, step = _inside(theta, step, self.box)
            at = np.stack([theta, centre - step, centre, centre + step], axis=1)
            here, before, middle, after = np.stack(
                [prior.log_density(x) for prior, x in zip(submodel.priors, at, strict=True)], axis=1
            )
            curvature = (2 * middle - before - after) / step**2
            diagonal(precision)[:] += curvature
            gradient = gradient + (after - before) / (2 * step) - curvature * (theta - centre)
            value = value + here.sum(axis=0)
        return value, gradient, precision


@frozen(eq=False)
class CubeRoot:
    """An objective over the cube root of each bounded parameter's distance from its nearer bound.

    With little data such a parameter's posterior is close to a gamma distribution, whose cube
    root is close to normal (Wilson and Hilferty 1931).
    """

    objective: LogLikelihood
    origin: Array
    sign: Array
    bounded: Array
    box: Box

    @classmethod
    def around(cls, objective: LogLikelihood, theta: Array) -> Self:
        low, high, scale = objective.box.low, objective.box.high, objective.box.scale
        bounded = np.isfinite(low) | np.isfinite(high)
        lower = theta - low <= high - theta
        origin = np.where(bounded, np.where(lower, low, high), 0.0)
        box = Box(
            np.where(bounded, 0.0, -np.inf),
            np.cbrt(high - low),
            np.where(bounded, np.cbrt(scale), scale),
        )
        return cls(objective, origin, np.where(lower, 1.0, -1.0), bounded, box)

    def take(self, rows: Array | slice) -> Self:
        objective = self.objective.take(rows)
        return evolve(
            self, objective=objective, origin=self.origin[:, rows], sign=self.sign[:, rows]
        )

    def root(self, theta: Array, least: Array) -> Array:
        """The new coordinates of `theta`, (d, R), moved at least `least` away from the bound."""
        return np.where(self.bounded, np.cbrt(np.maximum(abs(theta - self.origin), least)), theta)

    def original(self, root: Array) -> tuple[Array, Array, Array]:
        """Parameters, their squared roots and the log Jacobian, from `root` (d, R, S)."""
        square = np.where(self.bounded[..., None], root * root, 1.0)
        low, high = self.objective.box.inner()
        theta = self.origin[..., None] + self.sign[..., None] * square * root
        log_jacobian = np.log(square).sum(axis=0) + np.log(3) * self.bounded.sum()
        return theta.clip(low[..., None], high[..., None]), square, log_jacobian

    def value(self, theta: Array) -> Array:
        plain, _, log_jacobian = self.original(theta)
        return np.asarray(self.objective.value(plain) + log_jacobian)

    def expand(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        plain, square, log_jacobian = (part[..., 0] for part in self.original(theta[..., None]))
        slope = self.sign * square * np.where(self.bounded, 3, 1)
        bend = self.bounded * 2 / np.where(self.bounded, theta, 1.0)
        value, gradient, precision = self.objective.expand(plain, abs(slope) * step)
        gradient = gradient * slope
        precision = precision * slope * slope[:, None]
        diagonal(precision)[:] += bend * (bend / 2 - gradient)
        return value + log_jacobian, gradient + bend, precision


@frozen(eq=False)
class Linked:
    """An objective over the logarithm or logit of each bounded parameter.

    A ridge on which a product is constant, as a gamma's shape times its scale is, is then straight.
    """

    objective: LogLikelihood

    @property
    def box(self) -> Box:
        plain = self.objective.box
        bounded, far = np.isfinite(plain.low) | np.isfinite(plain.high), np.inf + 0 * plain.scale
        return Box(-far, far, np.where(bounded, _LINKED_SPREAD, plain.scale))

    def take(self, rows: Array | slice) -> Self:
        return evolve(self, objective=self.objective.take(rows))

    def value(self, theta: Array) -> Array:
        box = self.objective.box
        log_jacobian = sum(link.log_slope(y) for link, y in zip(box.links, theta, strict=True))
        return np.asarray(self.objective.value(box.bounded(theta)) + log_jacobian)

    def expand(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        return differences(self.value, theta, step, self.box)


def _inside(theta: Array, step: Array, box: Box) -> tuple[Array, Array]:
    """The nearest centre from which a step either way stays well inside the box, and the step."""
    step = np.minimum(np.maximum(step, 1e-12 * abs(theta)), (box.high - box.low) / 8)
    return theta.clip(box.low + 1.5 * step, box.high - 1.5 * step), step


@cache
def _stencil(d: int) -> Array:
    axes = np.eye(d)
    return np.vstack([axes, *(a + b for a, b in combinations(axes, 2))]).T


def slopes(
    function: Callable[[Array], Array], theta: Array, step: Array, box: Box
) -> tuple[Array, Array, Array]:
    """As `differences`, with only the diagonal of the precision: 2 d values in place of d²."""
    centre, step = _inside(theta, step, box)
    d, axes = len(theta), np.eye(len(theta))[:, None]
    # Only an axis that is near a bound has a centre of its own, and the others stay as they are.
    shifted = np.flatnonzero((centre != theta).any(axis=1))
    centres = np.where(axes > 0, centre[..., None], theta[..., None])
    moves = step[..., None] * axes
    points = [theta[..., None], centres + moves, centres - moves, centres[..., shifted]]
    values = function(np.concatenate(points, axis=2)).T
    (value,), forward, backward, at_centres = np.split(values, [1, 1 + d, 1 + 2 * d])
    middle = np.tile(value, (d, 1))
    middle[shifted] = at_centres
    with np.errstate(invalid="ignore", over="ignore"):
        curvature = (2 * middle - forward - backward) / step**2
        gradient = (forward - backward) / (2 * step) - curvature * (theta - centre)
    return value, gradient, curvature


def differences(
    function: Callable[[Array], Array], theta: Array, step: Array, box: Box
) -> tuple[Array, Array, Array]:
    """`Objective.expand` by central differences that never leave the box."""
    d = len(theta)
    centre, step = _inside(theta, step, box)
    moves = step[..., None] * _stencil(d)[:, None]
    middle = [centre] if np.array_equal(theta, centre) else [theta, centre]
    points = [np.stack(middle, axis=2), centre[..., None] + moves, centre[..., None] - moves]
    values = function(np.concatenate(points, axis=2)).T
    with np.errstate(invalid="ignore", over="ignore"):
        forward, backward = np.split(values[len(middle) :] - values[len(middle) - 1], 2)
        curvature = -(forward + backward)
        precision = np.empty((d, d, values.shape[1]))
        diagonal(precision)[:] = curvature[:d]
        i, j = upper_triangle(d, 1)
        precision[i, j] = precision[j, i] = (curvature[d:] - curvature[i] - curvature[j]) / 2
        precision /= step * step[:, None]
        gradient = (forward[:d] - backward[:d]) / (2 * step)
        gradient -= (precision * (theta - centre)).sum(axis=1)
    return values[0], gradient, precision
