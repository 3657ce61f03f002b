"""Nelder and Mead's method, for one data set whose likelihood has kinks, as Laplace's has."""

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.modes import Mode, Optimiser
from equallywrong.optimize.newton import pressed, widths
from equallywrong.optimize.objectives import Objective
from equallywrong.optimize.submodels import Box

_SIZES = 0.3, 0.1, 0.03, 0.01, 0.003
"""Of the simplex at each restart, in the priors' spreads. It can collapse short of the maximum."""
_SMOOTHING = 0.05
"""The step that measures the curvature, in one observation's widths: it must span many kinks."""
_STALLED_SLOPE = 0.01
"""In log units for each standard deviation. A smooth maximum is left with far less."""


def is_stalled(found: Mode, box: Box) -> Array:
    """(R,): whether Newton's method stopped at a kink or a jump, where it still finds a slope."""
    slope = (
        found.gradient * widths(found.precision, box) * ~pressed(found.theta, found.gradient, box)
    )
    stalled = ~found.converged | (abs(slope) >= _STALLED_SLOPE).any(axis=0)
    return np.asarray(stalled & bool(len(slope)))


@frozen
class NelderMead(Optimiser):
    n: float
    """The size of the data set."""

    def maximise(self, objective: Objective, start: Array, tolerance: float) -> Mode:
        def loss(theta: Array) -> float:
            return -float(objective.value(theta[:, None, None])[0, 0])

        box, theta, least = objective.box, start[:, 0], np.inf
        for size in _SIZES:
            corners = np.vstack([theta, theta + size * np.diag(box.scale[:, 0])])
            found = scipy.optimize.minimize(
                loss,
                theta,
                method="Nelder-Mead",
                bounds=np.hstack(box.inner()).clip(-1e300, 1e300).tolist(),
                options={
                    "initial_simplex": corners,
                    "xatol": 1e-9 * box.scale.min(),
                    "fatol": tolerance / 100,
                },
            )
            if found.fun > least - tolerance:
                break
            theta, least = found.x, found.fun
        theta = theta[:, None]
        value, gradient, precision = objective.expand(theta, 0.01 * box.scale)
        if np.isfinite(precision).all():
            step = _SMOOTHING * widths(precision / self.n, box)
            value, gradient, precision = objective.expand(theta, step)
        # Without curvature, this is a slope that levels off and not a maximum.
        curved = (np.diagonal(precision).T * box.scale**2 > 1) | pressed(theta, gradient, box)
        return Mode(theta, value, gradient, precision, curved.all(0) & np.isfinite(precision).all())
