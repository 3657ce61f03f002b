"""Dimensions and tangent cones: what tells indistinct models apart."""

import numpy as np
import scipy

from equallywrong.base.data import Array
from equallywrong.base.errors import ComputationError
from equallywrong.integration.evidence import evidence
from equallywrong.integration.ledger import Tolerance
from equallywrong.theory.local import SIGMAS, LocalFit, Nodes


def dimension(fit: LocalFit, nodes: Nodes) -> float:
    """The d of the marginal likelihood's factor n^(-d/2).

    A curved direction adds 1, a pressed parameter 2, and a flat direction nothing. A prior that
    goes as distance^(a - 1) at a bound multiplies that parameter's part by a.
    """
    fit.require_regular()
    curved, flat = fit.directions()
    total = curved.shape[1] + 2.0 * fit.pressed.sum()
    for j in np.flatnonzero(fit.side):
        if fit.pressed[j] or abs(curved[j]).max(initial=0) > 1e-6 * fit.submodel.box.scale[j, 0]:
            near = fit.theta[j] + fit.side[j] * fit.submodel.box.scale[j, 0] * np.array(
                [1e-7, 2e-7]
            )
            power = np.diff(fit.submodel.priors[j].log_density(near))[0] / np.log(2)
            total += power * (2 if fit.pressed[j] else 1)
    if flat.size:
        # Along a plain ridge nothing changes. Ridges that cross, and directions that are flat
        # only to second order, do change the rate, and so it is measured.
        size = ridge_size(fit)
        small, large = (expected_log_marginal(fit, nodes, n) for n in (size, 30 * size))
        if abs((measured := 2 * (small - large) / np.log(30)) - total) > 0.06:
            return round(float(measured), 1)
    return round(float(total), 2)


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
    a, b = (nodes.standardise(fit.directions()[0].T @ fit.scores) for fit in (first, second))
    # The gain is half the squared length of a·noise, so a'a must equal b'b.
    own, cross, other = (np.sum((x @ y.T) ** 2) for x, y in ((a, a), (a, b), (b, b)))
    return bool(own - 2 * cross + other <= (10 * tolerance) ** 2 * max(own, other) + 1e-12)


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
