"""Randomised cubature against the standard normal, with null rules that measure its error."""

from functools import cache

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.marginal.estimate import COMPONENTS, UNKNOWN

_ROUGH = 0.35
"""The most that log weights may scatter, for each axis, on a surface that counts as a peak."""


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

    def doubt(self, log_weight: Array) -> Array:
        """(R,): error that the null rules cannot see, from how much log weights (R, S) vary."""
        if self.skew is not None:
            departures = (log_weight - log_weight[:, self.lead_of]).clip(-3, None)
            return np.where(departures**2 @ self.skew < _ROUGH**2, 0.0, UNKNOWN)
        # A little variance from each axis is harmless. More than that is a curved ridge, whose
        # far ends hold mass that a sample misses.
        (d, size), variance = self.points.shape, log_weight.clip(-8, None).var(axis=1)
        unseen = 0.2 * np.maximum(variance - 0.4 - 0.02 * d, 0)
        # The sample must be worth twenty of the posterior's own.
        return np.where(variance < np.log(size / 20), unseen, UNKNOWN)


@cache
def hermite(order: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and weights for the standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    return nodes, weights / weights.sum()


@cache
def _shells(k: int, order: int) -> tuple[Array, Array]:
    """Gauss-Laguerre nodes and weights for a star's squared radius, χ² on k + 2 degrees."""
    i = np.arange(order)
    beside = np.sqrt(i * (i + k / 2))[1:]
    nodes, vectors = np.linalg.eigh(np.diag(2 * i + k / 2 + 1) + np.diag(beside, -1))
    return 2 * nodes, vectors[0] ** 2


def rule(d: int, order: int, shells: int, repeats: int, rng: "np.random.Generator") -> Rule:
    """Gauss-Hermite along the first axis, times randomly turned stars across the others.

    The first axis is the one nearest a bound, where the integrand is least Gaussian. A star is
    both ends of a set of axes: exact for cubics, and unbiased over directions (Genz and Monahan
    1998). Each node has `repeats` stars on each of its `shells`. Their differences give the error
    across, and a rule of twice the order along the centre line gives the error along.
    """
    k = d - 1
    (nodes, mass), (finer_nodes, finer_mass) = hermite(order), hermite(2 * order + 2)
    squares, shell_mass = _shells(k, shells)
    line, shape = order + len(finer_nodes), (order, len(squares), repeats)
    node_of, shell_of, _ = np.indices(shape).reshape(3, -1)
    lead_of = np.r_[np.arange(line), np.repeat(node_of, 2 * k)]
    leads = np.r_[nodes, finer_nodes]
    points = np.zeros((d, len(lead_of)))
    points[0] = leads[lead_of]

    weights, skew = np.zeros((len(lead_of), 1 + COMPONENTS)), np.zeros(len(lead_of))
    weights[order:line, 0] = finer_mass
    # The finer rule is the one used, so the difference overstates its error, as a rule by far.
    weights[:line, 1] = np.r_[-mass, finer_mass] / 2
    if k:
        stars, square = len(node_of), squares[shell_of]
        axes = np.linalg.qr(rng.standard_normal((stars, k, k))).Q * np.sqrt(square)[:, None, None]
        points[1:, line:] = np.concatenate([axes, -axes], axis=2).transpose(1, 0, 2).reshape(k, -1)
        # Each star corrects the centre line. `part` is its weight in the rule and the null rules.
        share = shell_mass[shell_of] / repeats
        nulls = np.eye(COMPONENTS - 2)[np.arange(stars) % (COMPONENTS - 2)]
        nulls = (nulls * (share * rng.choice([-1, 1], stars))[:, None]).reshape(*shape, -1)
        if repeats == shells == 1:  # Only the stars at different nodes can be compared.
            nulls = nulls - np.einsum("n,nsrc->src", mass, nulls)
        elif repeats == 1:  # The outer star makes nearly all the error; the inner is its yardstick.
            nulls[:, 0] = -nulls[:, 1]
        else:
            nulls = (nulls - nulls.mean(axis=2, keepdims=True)) * np.sqrt(repeats / (repeats - 1))
        # The correction also varies along the first axis. Its highest visible term, scaled down,
        # stands for the terms that so few nodes cannot see.
        highest = np.polynomial.HermiteE.basis(order - 1)(nodes)
        unseen = 0.08 * share * (highest / np.sqrt(mass @ highest**2))[node_of]
        part = np.c_[share, np.zeros(stars), unseen, nulls.reshape(stars, -1)]
        part *= (mass[node_of] * k / square)[:, None]
        weights[line:] = np.repeat(part / (2 * k), 2 * k, axis=0)
        weights[:order] -= part.reshape(order, -1, 1 + COMPONENTS).sum(axis=1)
        # Departures are mostly cubic, so this brings every shell to one scale.
        # One shell cannot measure its own radial error, so it is held to a smoother surface.
        typical = ((k + 1) / square) ** 3 * (1.5 if shells == 1 else 1)
        skew[line:] = np.repeat(mass[node_of] * typical * order / (stars * 2 * k * k), 2 * k)
    return Rule(points, weights, leads, lead_of, skew)


def sample_rule(d: int, size: int, rng: "np.random.Generator") -> Rule:
    """Opposite pairs of random points, for dimensions in which even one star would be too many."""
    half = rng.standard_normal((d, size // 2))
    points = np.repeat(half, 2, axis=1) * np.tile([1, -1], size // 2)
    groups = np.eye(COMPONENTS)[np.arange(size) // 2 % COMPONENTS]
    nulls = (groups - 1 / COMPONENTS) * np.sqrt(COMPONENTS / (COMPONENTS - 1))
    return Rule(points, np.c_[np.ones(size), nulls] / size, points[0], np.arange(size), None)
