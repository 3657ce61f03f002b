"""The local power of a prior: the a for which its density goes as distance^a near a point.

A prior that is positive and finite at the pseudo-true value has power 0. One that vanishes there,
as a non-local prior does (Johnson and Rossell 2010), or that has a pole, changes the rate at which
the marginal likelihood falls.
"""

import numpy as np

from equallywrong.core.priors import Prior

VANISHING = 100.0
"""Added to the measured power of a prior that falls faster than any power, as a log-normal does."""
_NEAR = 1e-7
"""The distance at which a power is measured, in units of the prior's scale."""
_SMOOTH = 0.02
"""Only at a singular point do a log prior's second differences stay above this on every grid."""


def power_at_bound(prior: Prior, side: float, scale: float) -> tuple[float, float]:
    """The lower bound if `side` is 1, or else the upper one; and the power there."""
    bound = prior.low if side > 0 else prior.high
    return bound, _power(prior, bound, [side], scale)


def power_inside(prior: Prior, theta: float, reach: float, scale: float) -> tuple[float, float]:
    """The singular point of the prior within `reach` of `theta`, or else `theta`; and its power."""
    centre, radius = theta, max(reach, 10 * _NEAR * scale)
    while radius > 1e-4 * _NEAR * scale:
        x = np.linspace(max(centre - radius, prior.low), min(centre + radius, prior.high), 35)[1:-1]
        with np.errstate(all="ignore"):
            values = prior.log_density(x)
        if np.isneginf(values).all():
            return theta, np.nan
        if not np.isfinite(values).all():
            centre = x[np.isfinite(values).argmin()]
            break
        if (curvatures := abs(np.diff(values, 2))).max() < _SMOOTH:
            return theta, 0.0
        centre, radius = x[1 + curvatures.argmax()], radius / 8
    power = _power(prior, centre, [-1, 1], scale)
    return centre if power else theta, power


def _power(prior: Prior, point: float, sides: list[float], scale: float) -> float:
    """The slope of log density against log distance on these `sides` of a point, to two decimals.

    It is measured at two distances. A slope that is 5% steeper at the nearer one is not a power.
    """
    distances = _NEAR * scale * np.array([[1, 2], [30, 60]])
    with np.errstate(all="ignore"):
        values = np.logaddexp.reduce([prior.log_density(point + s * distances) for s in sides])
        near, far = np.diff(values)[:, 0] / np.log(2)
    if not np.isfinite(near):
        return np.inf
    return round(float(near), 2) + 0.0 + VANISHING * bool(near > max(1.05 * far, far + 0.05, 0))
