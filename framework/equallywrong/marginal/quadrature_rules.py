"""Randomised rules for integrals against the standard normal, with null rules for their error."""

from functools import cache, lru_cache

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.marginal.estimate import COMPONENTS

_MOST_SKEW = 0.35
"""The most that log weights may scatter, for each axis, on an integrand that is near Gaussian."""
_HARMLESS_VARIANCE, _HARMLESS_PER_AXIS = 0.4, 0.02
"""Of log weights. More than that shows a curved ridge, whose far ends a sample misses."""
_MISSED_PER_VARIANCE = 0.2
"""The error that each further unit of that variance adds. The benchmark `stages` weighs it."""
_LEAST_EFFECTIVE_SIZE = 20
_NEXT_TERM = 0.08
"""The first Hermite term that a rule cannot see, as a share of the last that it can."""


@frozen(eq=False)
class Rule:
    points: Array
    """(d, S)"""
    weights: Array
    """(S, 1 + COMPONENTS): the rule itself, then the null rules."""
    leads: Array
    """The few values that the first coordinate takes."""
    lead_of: Array
    """(S,): which of them each point has; also the index of its point on the centre line."""
    skew: Array | None
    """(S,): turns squared departures from the centre line into a variance for each axis."""

    def unseen_error(self, log_weight: Array) -> Array:
        """(R,): what the null rules miss, from log weights (R, S); infinite if the rule fails."""
        if self.skew is not None:
            departures = (log_weight - log_weight[:, self.lead_of]).clip(-3, None)
            return np.where(departures**2 @ self.skew < _MOST_SKEW**2, 0.0, np.inf)
        (d, size), variance = self.points.shape, log_weight.clip(-8, None).var(axis=1)
        excess = np.maximum(variance - _HARMLESS_VARIANCE - _HARMLESS_PER_AXIS * d, 0)
        enough = variance < np.log(size / _LEAST_EFFECTIVE_SIZE)
        return np.where(enough, _MISSED_PER_VARIANCE * excess, np.inf)


@frozen
class SphericalRadial:
    """Gauss-Hermite along the first axis, times Genz and Monahan's (1998) rule across the others.

    The first axis is the one nearest a bound, where the integrand is least Gaussian. Across, the
    points are both ends of a randomly rotated set of axes, which is exact for cubics, at each of
    some Gauss-Laguerre radii. Differences between rotations give the error across, and a rule of
    twice the order along the centre line gives the error along.
    """

    order: int
    radii: int
    rotations: int


@frozen
class Antithetic:
    """Opposite pairs of random points, for many dimensions."""

    size: int


@lru_cache(maxsize=16)
def make_rule(design: SphericalRadial | Antithetic, d: int, key: tuple[int, ...]) -> Rule:
    rng = np.random.default_rng(key)
    if isinstance(design, Antithetic):
        return _antithetic(d, design.size, rng)
    # In few dimensions a second radius costs little, and one alone has too few points to compare.
    return _spherical_radial(d, design.order, max(design.radii, 2 * (d < 4)), design.rotations, rng)


@cache
def hermite(order: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and weights for the standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes, weights / weights.sum()


@cache
def _squared_radii(k: int, order: int) -> tuple[Array, Array]:
    """Gauss-Laguerre nodes and weights for χ² on k + 2 degrees of freedom."""
    nodes, weights = scipy.special.roots_genlaguerre(order, k / 2)
    return 2 * nodes, weights / weights.sum()


def _spherical_radial(
    d: int, order: int, radii: int, rotations: int, rng: "np.random.Generator"
) -> Rule:
    k = d - 1
    (nodes, mass), (finer_nodes, finer_mass) = hermite(order), hermite(2 * order + 2)
    squares, radial_mass = _squared_radii(k, radii)
    line, shape = order + len(finer_nodes), (order, len(squares), rotations)
    node_of, radius_of, _ = np.indices(shape).reshape(3, -1)
    lead_of = np.r_[np.arange(line), np.repeat(node_of, 2 * k)]
    leads = np.r_[nodes, finer_nodes]
    points = np.zeros((d, len(lead_of)))
    points[0] = leads[lead_of]

    weights, skew = np.zeros((len(lead_of), 1 + COMPONENTS)), np.zeros(len(lead_of))
    weights[order:line, 0] = finer_mass
    # The finer rule is the one used, so the difference overstates its error, as a rule by far.
    weights[:line, 1] = np.r_[-mass, finer_mass] / 2
    if k:
        spheres, square = len(node_of), squares[radius_of]
        axes = np.linalg.qr(rng.standard_normal((spheres, k, k))).Q * np.sqrt(square)[:, None, None]
        points[1:, line:] = np.concatenate([axes, -axes], axis=2).transpose(1, 0, 2).reshape(k, -1)
        # Each sphere corrects the centre line. `part` is its weight in the rule and the null rules.
        share = radial_mass[radius_of] / rotations
        nulls = np.eye(COMPONENTS - 2)[np.arange(spheres) % (COMPONENTS - 2)]
        nulls = (nulls * (share * rng.choice([-1, 1], spheres))[:, None]).reshape(*shape, -1)
        if rotations == radii == 1:  # Only the spheres at different nodes can be compared.
            nulls = nulls - np.einsum("n,nsrc->src", mass, nulls)
        elif rotations == 1:  # The outer sphere makes nearly all the error; the inner measures it.
            nulls[:, 0] = -nulls[:, 1]
        else:
            nulls = (nulls - nulls.mean(axis=2, keepdims=True)) * np.sqrt(
                rotations / (rotations - 1)
            )
        # The correction also varies along the first axis. Its highest visible term, scaled down,
        # stands for the terms that so few nodes cannot see.
        highest = np.polynomial.HermiteE.basis(order - 1)(nodes)
        unseen = _NEXT_TERM * share * (highest / np.sqrt(mass @ highest**2))[node_of]
        part = np.c_[share, np.zeros(spheres), unseen, nulls.reshape(spheres, -1)]
        part *= (mass[node_of] * k / square)[:, None]
        weights[line:] = np.repeat(part / (2 * k), 2 * k, axis=0)
        weights[:order] -= part.reshape(order, -1, 1 + COMPONENTS).sum(axis=1)
        # Departures are mostly cubic, so this brings every radius to one scale.
        # One radius cannot measure the radial error, so it needs a smoother integrand.
        typical = ((k + 1) / square) ** 3 * (1.5 if radii == 1 else 1)
        skew[line:] = np.repeat(mass[node_of] * typical * order / (spheres * 2 * k * k), 2 * k)
    return Rule(points, weights, leads, lead_of, skew)


def _antithetic(d: int, size: int, rng: "np.random.Generator") -> Rule:
    half = rng.standard_normal((d, size // 2))
    points = np.repeat(half, 2, axis=1) * np.tile([1, -1], size // 2)
    groups = np.eye(COMPONENTS)[np.arange(size) // 2 % COMPONENTS]
    nulls = (groups - 1 / COMPONENTS) * np.sqrt(COMPONENTS / (COMPONENTS - 1))
    return Rule(points, np.c_[np.ones(size), nulls] / size, points[0], np.arange(size), None)
