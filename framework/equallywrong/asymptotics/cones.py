"""Effective dimensions and tangent cones, which separate models with one pseudo-true distribution.

Near its pseudo-true value a model is approximated by a cone of score directions (Chernoff 1954;
Self and Liang 1987).
"""

from typing import NamedTuple

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import SIGMAS, Nodes
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.asymptotics.quadratic import quadratic, stack_quadratics
from equallywrong.core.batch import Array
from equallywrong.core.errors import ComputationError
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import Tolerance

_RATE_TOLERANCE = 0.06
"""A measured dimension within this of the counted one differs only by integration error."""
_DRIFT_NOISE, _DRIFT_FACTOR = 0.02, 4
"""Allowances for the change between two measurements of a dimension.

Integration error explains the first. More is a drift, as from a factor of log n, which may go on
several times as far again.
"""
_RIDGE_SHARPNESS = 5000
"""At `ridge_size`, the prior variance is this many times the posterior's across the ridge."""
_SIZES = np.geomspace(1, 30, 3)
"""The relative sizes at which a dimension is measured."""
_HIERARCHY_SIZE = 1e8
"""The size up to which a hierarchy's is, unless the error of θ* would show by then."""
_HIERARCHY_ERROR = 5
"""The error of that measurement times √n, for the terms that it leaves out."""


class Dimension(NamedTuple):
    value: float
    error: float
    """0, unless the value was measured numerically and had not converged."""


def dimension(fit: LocalFit, nodes: Nodes) -> Dimension:
    """The d of the marginal likelihood's factor n^(-d/2): twice Watanabe's learning coefficient.

    A direction of positive curvature adds 1, a parameter held at a bound by a non-zero mean score
    adds 2, and an unidentified direction adds nothing. A prior that goes as distance^(a - 1) at the
    pseudo-true value multiplies that parameter's part by a.
    """
    fit.require_regular()
    curved, flat = fit.directions()
    identified = abs(curved).max(axis=1, initial=0) > 1e-6 * fit.submodel.box.scale[:, 0]
    total = curved.shape[1] + (2 * (1 + fit.powers[fit.pressed])).sum()
    total += fit.powers[identified].sum()
    counted = Dimension(round(float(total), 2), 0.0)
    if not flat.size:
        hierarchical = fit.submodel.hierarchy and len(fit.theta)
        return _of_hierarchy(fit, nodes, counted) if hierarchical else counted
    # A smooth ridge of maxima leaves the count right. Ridges that cross, and directions that are
    # flat only to second order, do not; so measure the slope of the log marginal against log n.
    sizes = ridge_size(fit) * _SIZES
    logs = [expected_log_marginal(fit, nodes, n) for n in sizes]
    early, late = -2 * np.diff(logs) / np.diff(np.log(sizes))
    if abs((measured := (early + late) / 2) - total) <= _RATE_TOLERANCE:
        return counted
    drift = max(float(abs(late - early)) - _DRIFT_NOISE, 0)
    return Dimension(round(float(measured), 1), _DRIFT_FACTOR * drift)


def _of_hierarchy(fit: LocalFit, nodes: Nodes, counted: Dimension) -> Dimension:
    """Where its groups are all alike, a hierarchical prior has a pole that lowers the count.

    The error of θ* moves it off the pole, which costs a term in n beside that in log n.
    """
    sizes = _SIZES / _SIZES[-1] / max(fit.noise, 1 / _HIERARCHY_SIZE)
    logs = [quadratic_log_marginal(fit, nodes, n) for n in sizes]
    _, measured, _ = np.linalg.solve(np.c_[np.ones(3), -np.log(sizes) / 2, sizes], logs)
    error = _HIERARCHY_ERROR / np.sqrt(sizes[0])
    if abs(measured - counted.value) <= _RATE_TOLERANCE + error:
        return counted
    return Dimension(round(float(measured), 1), float(error))


def ridge_size(fit: LocalFit) -> float:
    """A sample size at which the posterior is concentrated, but a ridge is still integrable."""
    curved, _ = fit.directions()
    variances = ((curved / fit.submodel.box.scale) ** 2).sum(axis=0)
    return float(_RIDGE_SHARPNESS * variances.max(initial=0.01))


def expected_log_marginal(fit: LocalFit, nodes: Nodes, n: float) -> float:
    """The submodel's log marginal likelihood on expected data, less its log-likelihood at θ*."""
    found = evidence([fit.submodel.as_model()], nodes.expected(n), tolerance=Tolerance(1, 0.005))
    if found.failed[0]:
        raise ComputationError(
            f"Model {fit.submodel.model.name!r} has unidentified parameters at its best fit, and "
            "the integral over them failed."
        )
    return float(found.log_marginal[0, 0] - n * nodes.mean(fit.log_density))


def quadratic_log_marginal(fit: LocalFit, nodes: Nodes, n: float) -> float:
    """The same for the quadratic expansion of its log-likelihood."""
    expansion = quadratic(fit, nodes, n, n * np.r_[0, fit.slope][None])
    return float(evidence(*stack_quadratics([expansion])).log_marginal[0, 0])


def same_cone(first: LocalFit, second: LocalFit, nodes: Nodes) -> bool:
    """Whether two fits of one distribution have the same limiting likelihood-ratio statistic.

    Their tangent cones, spanned by the scores, must be equal. Misspecified models must also have
    the same curvature along them, which two curves that only touch at the pseudo-true value do not.
    """
    tolerance = 1e-4 + 2 * SIGMAS * (first.noise + second.noise) ** 0.5
    cones = [_generators(fit, nodes) for fit in (first, second)]
    for cone, other in (cones, cones[::-1]):
        for generator in cone.T:
            if not other.size or _distance(other, generator) > tolerance:
                return False
    if not _same_singularities(first, second, nodes, tolerance):
        return False
    a, b = (nodes.standardise(fit.directions()[0].T @ fit.scores) for fit in (first, second))
    # The statistic is |a z|² for standard normal z, so compare a'a and b'b in Frobenius norm.
    aa, ab, bb = (np.sum((x @ y.T) ** 2) for x, y in ((a, a), (a, b), (b, b)))
    return bool(aa - 2 * ab + bb <= (10 * tolerance) ** 2 * max(aa, bb) + 1e-12)


def _same_singularities(first: LocalFit, second: LocalFit, nodes: Nodes, tolerance: float) -> bool:
    """Whether the priors have zeros or poles of the same order, in the same score directions."""

    def singularities(fit: LocalFit) -> tuple[Array, Array]:
        curved, _ = fit.directions()
        influence = nodes.standardise(curved @ curved.T @ fit.scores)
        size = np.linalg.norm(influence, axis=1)
        chosen = (fit.powers != 0) & (size > 0)
        return fit.powers[chosen], influence[chosen] / size[chosen, None]

    (powers, units), (other_powers, other_units) = singularities(first), singularities(second)
    alike = (powers[:, None] == other_powers) & (abs(units @ other_units.T) > 1 - tolerance)
    return bool(alike.any(axis=0).all() and alike.any(axis=1).all())


def _generators(fit: LocalFit, nodes: Nodes) -> Array:
    """Unit columns whose non-negative combinations make up the tangent cone."""
    scores = nodes.standardise(fit.scores)
    size = np.linalg.norm(scores, axis=1)
    moving = ~fit.pressed & (size * fit.submodel.box.scale[:, 0] > 1e-5)
    units, side = scores[moving] / size[moving, None], fit.side[moving]
    return np.concatenate([units[side >= 0], -units[side <= 0]]).T


def _distance(cone: Array, vector: Array) -> float:
    """The distance from a unit vector to a cone, by non-negative least squares.

    A small ridge penalty stops rounding error from widening the cone.
    """
    penalty = 1e-7 * np.eye(cone.shape[1])
    return float(scipy.optimize.nnls(np.r_[cone, penalty], np.r_[vector, penalty[0] * 0])[1])
