"""Laplace's Gaussian at a mode, truncated to the bounds, as a map from standard normal points.

Coordinates are truncated one at a time, as in Genz's (1992) method for normal probabilities.
"""

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.linalg import cholesky, covariance, decouple, diagonal
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.newton import pressed, widths
from equallywrong.optimize.submodels import Box

_FAR = 5.5
"""A bound this many standard deviations away cuts off too little to be worth following."""
_NEAR = 2.5
"""Coordinates with a bound nearer than this go first, where the rule is finest."""
PRIOR_PRECISION = 0.1
"""In units of the prior's spread: keeps a flat direction's Gaussian about as wide as the prior."""
_STEEP = 3
"""A slope against a bound, in log units a standard deviation, above which the shape is
exponential."""
_SLOPE_WIDTH, _STEEP_SLOPE_WIDTH = 0.15, 0.01
"""Shares of such a slope that stand in for curvature, so that no Gaussian is absurdly wide.
The benchmark `stages` weighs the first."""
_RIDGE_REACH, _RIDGE_THINNESS = 3.5, 0.1
"""A bound within so many standard deviations of a ridge, across which only this share of the
variance lies, cuts a step into the integrand."""


@frozen(eq=False)
class Proposal:
    """theta = mode + factor z, where each z in turn is N(shift, 1) cut to keep theta in bounds.

    Each data set takes its coordinates in its own order, the most confined first. `below`,
    `above`, `near` and the rows of `lower` are in that order; the rows of `factor` are not.
    """

    mode: Array
    factor: Array
    lower: Array
    shift: Array
    below: Array
    above: Array
    near: Array
    sharp: Array
    """(R,): whether a bound cuts a thin ridge, which leaves a step that quadrature cannot see."""


def proposal(mode: Mode, box: Box) -> Proposal:
    slope = mode.gradient * pressed(mode.theta, mode.gradient, box)
    # Against a steep bound the slope sets the width, and the curvature may have either sign.
    steep = abs(slope) * widths(mode.precision, box) > _STEEP
    floor = PRIOR_PRECISION / box.scale**2 + slope**2 * (
        _SLOPE_WIDTH**2 * ~steep + _STEEP_SLOPE_WIDTH**2
    )
    spread = covariance(decouple(mode.precision, steep), floor)
    sd = np.sqrt(diagonal(spread))
    below, above = box.low - mode.theta, box.high - mode.theta
    room = np.minimum(-below, above) / sd - abs(slope) * sd
    # Free coordinates keep their order, so that similar models meet the same random numbers.
    order = np.argsort(np.minimum(room, _NEAR), axis=0, kind="stable")
    rows = np.flatnonzero((np.diff(order, axis=0) < 0).any(axis=0))
    order = order[:, rows]
    spread[:, :, rows] = spread[order[:, None], order, rows]
    for part in (slope, below, above, room):
        part[:, rows] = part[order, rows]
    lower = cholesky(spread)
    factor = lower.copy()
    factor.mT[order, rows] = lower.mT[:, rows]
    sharp = (
        (room < _RIDGE_REACH) & (diagonal(lower) ** 2 < _RIDGE_THINNESS * diagonal(spread))
    ).any(axis=0)
    shift = slope * diagonal(lower)
    return Proposal(mode.theta, factor, lower, shift, below, above, room < _FAR, sharp)


def _cut(y: Array, below: Array, above: Array, shift: Array) -> tuple[Array, Array]:
    """Carry N(0, 1) points `y` to N(shift, 1) cut to an interval; and give their log weights."""
    # Mirrored if need be so that the interval lies mostly in the lower tail, where Φ is precise.
    side = np.where(shift - below < above - shift, -1.0, 1.0)
    first, last = side * (below - shift), side * (above - shift)
    first, last = np.minimum(first, last), np.maximum(first, last)
    special = scipy.special
    lower, upper = special.ndtr(y), special.ndtr(-y)
    u, rest = np.where(side > 0, lower, upper), np.where(side > 0, upper, lower)
    if last.min() > -30:
        before = special.ndtr(first) if (first - np.minimum(last, 0)).max() > -13 else 0
        tail = special.ndtr(-abs(last))
        mass = np.where(last > 0, 1 - tail, tail) - before
        # Each point is placed from its nearer tail, since the other would round to 1.
        left, right = before + u * mass, np.where(last > 0, tail, 1 - tail) + rest * mass
        z = np.copysign(special.ndtri(np.minimum(left, right)), left - right)
        log_mass = np.log(mass)
    else:
        log_last = special.log_ndtr(last)
        share = -np.expm1(special.log_ndtr(first) - log_last)
        z = special.ndtri_exp(log_last + np.log(u + rest * (1 - share)))
        log_mass = log_last + np.log(share)
    z = z.clip(first, last)
    return shift + side * z, log_mass + z * z / 2


def transport(
    plan: Proposal, rows: slice, y: Array, leads: Array, lead_of: Array
) -> tuple[Array, Array]:
    """Parameters (d, R, S) for standard normal points `y`, and minus their log proposal density."""
    lower, near = plan.lower[:, :, rows], plan.near[:, rows]
    d, count = near.shape
    z = np.tile(np.vstack([y, np.ones(y.shape[1])]), (count, 1, 1))
    log_volume = np.log(diagonal(lower)).sum(axis=0) + d / 2 * np.log(2 * np.pi)
    log_weight = log_volume[:, None] + (y * y).sum(axis=0) / 2
    for j in np.flatnonzero(near.any(axis=1)):
        at = slice(None) if near[j].all() else np.flatnonzero(near[j])
        below, above, shift = (
            part[j, rows][at, None] for part in (plan.below, plan.above, plan.shift)
        )
        unit = lower[j, j, at, None]
        if j == 0:
            cut, term = (
                part[:, lead_of] for part in _cut(leads, below / unit, above / unit, shift)
            )
        else:
            moved = (lower[j, :j][:, at].T[:, None] @ z[at, :j])[:, 0]
            cut, term = _cut(y[j], (below - moved) / unit, (above - moved) / unit, shift)
        z[at, j] = cut
        log_weight[at] += term - y[j] ** 2 / 2
    affine = np.concatenate([plan.factor[:, :, rows], plan.mode[:, None, rows]], axis=1)
    theta = np.empty((d, count, y.shape[1]))
    np.matmul(np.ascontiguousarray(affine.transpose(2, 0, 1)), z, out=theta.transpose(1, 0, 2))
    return theta, log_weight
