"""Follow a ridge that levels off toward infinity, where plain finite differences stall.

The negative binomial tends to the Poisson along one, as its size grows and its chance of failure
shrinks. Such a ridge is straight in the logarithms or logits of the bounded parameters. Those are
also rotated to the principal axes of the curvature, so that a step along the ridge can be long.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.newton import Newton
from equallywrong.optimize.objectives import LogLikelihood, differences
from equallywrong.optimize.submodels import Box

_REACH = 5.0
"""In log units. That leaves under 1% of the gain, and stops before a formula loses its digits."""
_TOLERANCE = 1e-4


@frozen(eq=False)
class _Rotated:
    """A likelihood over offsets from `origin`, (d, R), along the columns of `axes`, (R, d, d)."""

    objective: LogLikelihood
    origin: Array
    axes: Array

    @property
    def box(self) -> Box:
        ones = np.ones((len(self.origin), 1))
        return Box(-_REACH * ones, _REACH * ones, ones)

    def take(self, rows: Array | slice) -> Self:
        objective = self.objective.take(rows)
        return evolve(self, objective=objective, origin=self.origin[:, rows], axes=self.axes[rows])

    def parameters(self, offsets: Array) -> Array:
        """From offsets (d, R, S)."""
        box = self.objective.box
        unit = np.where(np.isfinite(box.low) | np.isfinite(box.high), 1, box.scale)[..., None]
        moves = unit * np.einsum("rij,jrs->irs", self.axes, offsets)
        return box.bounded(self.origin[..., None] + moves)

    def value(self, theta: Array) -> Array:
        return self.objective.value(self.parameters(theta))

    def expand(self, theta: Array, step: Array) -> tuple[Array, Array, Array]:
        return differences(self.value, theta, step, self.box)


def follow_ridge(objective: LogLikelihood, theta: Array) -> tuple[Array, Array, Array]:
    """From `theta`, (d, R): the parameters that it reaches, their values, and which converged."""
    (d, count), start = theta.shape, np.zeros(theta.shape)
    origin = objective.box.free(theta.clip(*objective.box.inner()))
    plain = _Rotated(objective, origin, np.tile(np.eye(d), (count, 1, 1)))
    spread = start + 1 / np.sqrt(1 + abs(objective.batch.n))
    precision = np.nan_to_num(plain.expand(start, 0.01 * spread)[2], posinf=0, neginf=0)
    curvatures, axes = np.linalg.eigh(precision.T)
    rotated = evolve(plain, axes=axes)
    found = Newton((abs(curvatures.T) + 1) ** -0.5).maximise(rotated, start, _TOLERANCE)
    end = rotated.parameters(found.theta[..., None])
    return end[..., 0], objective.value(end)[:, 0], found.converged
