"""Randomised cubature against the standard normal, with null rules that measure its error."""

from functools import cache

import numpy as np
from attrs import frozen

from equallywrong.base.data import Array
from equallywrong.integration.estimate import COMPONENTS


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
    skew: Array
    """(S,): turns squared departures from the centre line into a variance for each axis."""


@cache
def hermite(order: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and weights for the standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes, weights / weights.sum()


def rule(d: int, order: int, repeats: int, rng: np.random.Generator) -> Rule:
    """Gauss-Hermite along the first axis, times random stars across the others.

    The first axis is the one nearest a bound, where the integrand is least Gaussian. A star is a
    turned set of axes with a random radius: exact for cubics and unbiased for everything (Genz
    and Monahan 1998). The `repeats` stars at each node differ by the error across; a rule of
    twice the order along the centre line gives the error along.
    """
    k = d - 1
    (nodes, mass), (finer_nodes, finer_mass) = hermite(order), hermite(2 * order + 2)
    stars = order * repeats
    line = order + len(finer_nodes)
    node_of = np.repeat(np.arange(order), repeats)
    lead_of = np.r_[np.arange(line), np.repeat(node_of, 2 * k)]
    points = np.zeros((d, len(lead_of)))
    leads = np.r_[nodes, finer_nodes]
    points[0] = leads[lead_of]

    weights, skew = np.zeros((len(lead_of), 1 + COMPONENTS)), np.zeros(len(lead_of))
    weights[order:line, 0] = finer_mass
    # The finer rule is the one used, so the difference overstates its error, as a rule by far.
    weights[:line, 1] = np.r_[-mass, finer_mass] / 2
    if k:
        radius = np.sqrt(rng.chisquare(k + 2, stars))
        axes = np.linalg.qr(rng.standard_normal((stars, k, k))).Q * radius[:, None, None]
        points[1:, line:] = np.concatenate([axes, -axes], axis=2).transpose(1, 0, 2).reshape(k, -1)
        # Each star corrects the centre line. Its part in the rule and in the null rules:
        buckets = np.zeros((order, repeats, COMPONENTS - 1))
        buckets.reshape(stars, -1)[np.arange(stars), np.arange(stars) % (COMPONENTS - 1)] = (
            rng.choice([-1.0, 1.0], stars) / np.sqrt(repeats * (repeats - 1))
        )
        buckets -= buckets.mean(axis=1, keepdims=True)
        part = np.c_[np.full(stars, 1 / repeats), np.zeros(stars), buckets.reshape(stars, -1)]
        part *= (mass[node_of] * k / radius**2)[:, None]
        weights[line:] = np.repeat(part / (2 * k), 2 * k, axis=0)
        weights[:order] -= part.reshape(order, repeats, -1).sum(axis=1)
        # Departures are mostly cubic, so this takes the luck of the radius out of them.
        typical = ((k + 1) / radius**2) ** 3
        skew[line:] = np.repeat(mass[node_of] * typical / (repeats * 2 * k * k), 2 * k)
    return Rule(points, weights, leads, lead_of, skew)
