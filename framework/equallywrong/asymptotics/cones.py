"""Dimensions and tangent cones: what tells indistinct models apart."""

from typing import NamedTuple

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import SIGMAS, Nodes
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.core.batch import Array
from equallywrong.core.errors import ComputationError
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import Tolerance


class Dimension(NamedTuple):
    value: float
    error: float
    """0, unless the value was measured and had not yet settled."""


def dimension(fit: LocalFit, nodes: Nodes) -> Dimension:
    """The d of the marginal likelihood's factor n^(-d/2).

    A curved direction adds 1, a pressed parameter 2, and a flat direction nothing. A prior that
    goes as distance^(a - 1) at the best fit multiplies that parameter's part by a.
    """
    fit.require_regular()
    curved, flat = fit.directions()
    identified = abs(curved).max(axis=1, initial=0) > 1e-6 * fit.submodel.box.scale[:, 0]
    total = curved.shape[1] + (2 * (1 + fit.powers[fit.pressed])).sum()
    total += fit.powers[identified].sum()
    if not flat.size:
        return Dimension(round(float(total), 2), 0.0)
    # Along a plain ridge nothing changes. Ridges that cross, and directions that are flat only to
    # second order, do change the rate, and so it is measured.
    sizes = ridge_size(fit) * np.geomspace(1, 30, 3)
    logs = [expected_log_marginal(fit, nodes, n) for n in sizes]
    early, late = -2 * np.diff(logs) / np.diff(np.log(sizes))
    if abs((measured := (early + late) / 2) - total) <= 0.06:
        return Dimension(round(float(total), 2), 0.0)
    # A rate that still drifts may go on as far again several times over.
    return Dimension(round(float(measured), 1), 4 * max(float(abs(late - early)) - 0.02, 0))


def ridge_size(fit: LocalFit) -> float:
    """A sample size at which the peak is sharp, but a ridge not yet too thin to integrate."""
    curved, _ = fit.directions()
    return float(5000 * ((curved / fit.submodel.box.scale) ** 2).sum(axis=0).max(initial=0.01))


def expected_log_marginal(fit: LocalFit, nodes: Nodes, n: float) -> float:
    """Of the fit's submodel on expected data, less the log-likelihood at θ*."""
    found = evidence([fit.submodel.as_model()], nodes.expected(n), tolerance=Tolerance(1, 0.005))
    if found.failed[0]:
        raise ComputationError(
            f"Model {fit.submodel.model.name!r} has unidentified parameters at its best fit, and "
            "the integral over them failed."
        )
    return float(found.log_marginal[0, 0] - n * nodes.mean(fit.log_density))


def same_cone(first: LocalFit, second: LocalFit, nodes: Nodes) -> bool:
    """Whether two indistinct fits gain the same from every small change of the data.

    That takes the same cone of directions, spanned by the scores. Wrong models must also curve
    alike along them: two curves that only touch at the best fit do not.
    """
    tolerance = 1e-4 + 2 * SIGMAS * (first.noise + second.noise) ** 0.5
    cones = [_generators(fit, nodes) for fit in (first, second)]
    for own, other in (cones, cones[::-1]):
        for generator in own.T:
            if not other.size or _distance(other, generator) > tolerance:
                return False
    if not _same_singularities(first, second, nodes, tolerance):
        return False
    a, b = (nodes.standardise(fit.directions()[0].T @ fit.scores) for fit in (first, second))
    # The gain is half the squared length of a·noise, so a'a must equal b'b.
    own, cross, other = (np.sum((x @ y.T) ** 2) for x, y in ((a, a), (a, b), (b, b)))
    return bool(own - 2 * cross + other <= (10 * tolerance) ** 2 * max(own, other) + 1e-12)


def _same_singularities(first: LocalFit, second: LocalFit, nodes: Nodes, tolerance: float) -> bool:
    """Whether the priors vanish, or have poles, alike: to the same powers of the same estimates."""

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
    """Unit columns whose positive combinations make up the cone."""
    scores = nodes.standardise(fit.scores)
    size = np.linalg.norm(scores, axis=1)
    moving = ~fit.pressed & (size * fit.submodel.box.scale[:, 0] > 1e-5)
    units, side = scores[moving] / size[moving, None], fit.side[moving]
    return np.concatenate([units[side >= 0], -units[side <= 0]]).T


def _distance(cone: Array, vector: Array) -> float:
    """From a unit vector to a cone. A small penalty stops rounding from opening the cone wider."""
    penalty = 1e-7 * np.eye(cone.shape[1])
    return float(scipy.optimize.nnls(np.r_[cone, penalty], np.r_[vector, penalty[0] * 0])[1])
