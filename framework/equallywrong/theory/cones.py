"""Dimensions and tangent cones: what tells indistinct models apart."""

import numpy as np
import scipy

from equallywrong.base.data import Array
from equallywrong.integration.surfaces import Likelihood, differences
from equallywrong.theory.local import SIGMAS, LocalFit, Nodes


def dimension(fit: LocalFit, nodes: Nodes) -> float:
    """The d of the marginal likelihood's factor n^(-d/2).

    A curved direction adds 1, a pressed parameter 2, and a flat direction nothing. A prior that
    goes as distance^(a - 1) at a bound multiplies that parameter's part by a.
    """
    curved, flat = fit.directions()
    total = curved.shape[1] + 2.0 * fit.pressed.sum()
    for j in np.flatnonzero(fit.side):
        if fit.pressed[j] or abs(curved[j]).max(initial=0) > 1e-6 * fit.piece.box.scale[j, 0]:
            near = fit.theta[j] + fit.side[j] * fit.piece.box.scale[j, 0] * np.array([1e-7, 2e-7])
            power = np.diff(fit.piece.priors[j].log_density(near))[0] / np.log(2)
            total += power * (2 if fit.pressed[j] else 1)
    total += sum(_flat_part(fit, nodes, direction, curved) for direction in flat.T)
    return round(float(total), 2)


def _flat_part(fit: LocalFit, nodes: Nodes, direction: Array, curved: Array) -> float:
    """0 along a true ridge, and 2/q where the divergence grows as distance^q."""
    surface, box = Likelihood(fit.piece, nodes.expected(1)), fit.piece.box
    direction = direction / abs(direction / box.scale[:, 0]).max()
    theta = (fit.theta[:, None] + direction[:, None] * [0.05, 0.1, -0.05, -0.1]).clip(*box.inner())
    surface = surface.take(np.zeros(4, dtype=int))
    for _ in range(12):  # back onto the ridge, which may bend
        step = 1e-5 * np.broadcast_to(box.scale, theta.shape)
        value, gradient, _ = differences(surface.value, theta, step, box)
        theta = (theta + curved @ curved.T @ np.nan_to_num(gradient)).clip(*box.inner())
    near, far = (nodes.mean(fit.log_density) - value).reshape(2, 2).max(axis=0)
    return 2 / max(2, round(np.log2(far / near))) if 1e-11 < near < far < np.inf else 0.0


def same_cone(first: LocalFit, second: LocalFit, nodes: Nodes) -> bool:
    """Whether two indistinct fits gain the same from every small change of the data.

    That takes the same cone of directions, spanned by the scores. Wrong models must also curve
    alike along them: two curves that only touch at the best fit do not.
    """
    tolerance = 1e-4 + 2 * SIGMAS * float(
        np.linalg.norm(nodes.perturbations / nodes.weights**0.5) / np.sqrt(len(nodes.weights))
    ) * (first.noise + second.noise > 0)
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
    moving = ~fit.pressed & (size * fit.piece.box.scale[:, 0] > 1e-5)
    units, side = scores[moving] / size[moving, None], fit.side[moving]
    return np.concatenate([units[side >= 0], -units[side <= 0]]).T


def _distance(cone: Array, vector: Array) -> float:
    """From a unit vector to a cone. A small penalty stops rounding from opening the cone wider."""
    penalty = 1e-7 * np.eye(cone.shape[1])
    return float(scipy.optimize.nnls(np.r_[cone, penalty], np.r_[vector, penalty[0] * 0])[1])
