"""How a prior behaves at a best fit: as what power of the distance from it.

A prior that is positive and finite there has the power 0. One that vanishes, as a non-local prior
does, or that has a pole, changes the rate at which the marginal likelihood falls.
"""

import numpy as np

from equallywrong.core.priors import Prior

VANISHING = 100.0
"""Is added to the apparent power of a prior that falls faster than any, such as a log-normal."""
_NEAR = 1e-7
"""The distance at which a power is measured, in the prior's spreads."""
_SMOOTH = 0.02
"""Second differences of a log prior stay above this, however fine, only at a singular point."""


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
        if (bends := abs(np.diff(values, 2))).max() < _SMOOTH:
            return theta, 0.0
        centre, radius = x[1 + bends.argmax()], radius / 8
    power = _power(prior, centre, [-1, 1], scale)
    return centre if power else theta, power


def _power(prior: Prior, point: float, sides: list[float], scale: float) -> float:
    """From the density on these `sides` of a point, at two depths, to two decimals."""
    distances = _NEAR * scale * np.array([[1, 2], [30, 60]])
    with np.errstate(all="ignore"):
        values = np.logaddexp.reduce([prior.log_density(point + s * distances) for s in sides])
        near, far = np.diff(values)[:, 0] / np.log(2)
    if not np.isfinite(near):
        return np.inf
    return round(float(near), 2) + 0.0 + VANISHING * bool(near > max(1.05 * far, far + 0.05, 0))
