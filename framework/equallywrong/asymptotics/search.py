"""Search for a model's pseudo-true values: the parameters that fit the truth best, locally."""

import numpy as np
import scipy

from equallywrong.core.batch import Array
from equallywrong.core.models import ArrayModel
from equallywrong.core.priors import Parameter
from equallywrong.optimize.edges import Edge, PriorOfCoordinate, edges_of
from equallywrong.optimize.fitting import EXACT, apart, search
from equallywrong.optimize.newton import Mode, pressed, widths
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import Submodel, submodels

SHARPNESS = 1e6
"""The size of the expected data set that is fitted; it sets only the fit's precision."""


def modes(objective: LogLikelihood) -> list[Mode]:
    """Every separate local maximum, the highest first."""
    ends = search(objective, EXACT)
    found: list[Mode] = []

    def separate(higher: Mode, lower: Mode) -> bool:
        """Two peaks have a valley between them."""
        if not apart(higher, lower.theta)[0]:
            return False
        between = higher.theta + (lower.theta - higher.theta) * [0.1, 0.35, 0.6, 0.9]
        return bool(objective.value(between[:, None]).min() < lower.value[0] - 1)

    for m in np.argsort(-ends.value):
        mode = ends.take(slice(m, m + 1))
        usable = np.isfinite(mode.value[0]) and (mode.converged[0] or not found)
        if usable and all(separate(other, mode) for other in found):
            mode = _past_kinks(objective, mode)
            if all(separate(other, mode) for other in found):
                found.append(mode)
    return sorted(found, key=lambda mode: -mode.value[0])


def _past_kinks(objective: LogLikelihood, mode: Mode) -> Mode:
    """Newton's method stalls on a kink, such as a Laplace density's. A simplex does not."""
    box = objective.box
    pull = mode.gradient * widths(mode.precision, box) * ~pressed(mode.theta, mode.gradient, box)
    if not len(pull) or (mode.converged[0] and abs(pull).max() < 0.01):
        return mode
    theta, step = _simplex(objective, mode.theta[:, 0])[:, None], 0.01 * box.scale
    for _ in range(2):  # The curvature shows only to a step that spans many nodes.
        value, gradient, precision = objective.expand(theta, step)
        if not np.isfinite(precision).all():
            return mode
        step = 0.05 * widths(precision / SHARPNESS, box)
    # Without curvature, this is a slope that levels off and not a maximum.
    curved = (np.diagonal(precision).T * box.scale**2 > 1) | pressed(theta, gradient, box)
    return Mode(theta, value, gradient, precision, np.array([True])) if curved.all() else mode


def _simplex(objective: LogLikelihood, theta: Array) -> Array:
    """The maximum by Nelder and Mead's method, restarted because a simplex can collapse."""

    def loss(theta: Array) -> float:
        return -float(objective.value(theta[:, None, None])[0, 0])

    box, least = objective.box, np.inf
    for size in (0.3, 0.1, 0.03, 0.01, 0.003):
        corners = np.vstack([theta, theta + size * np.diag(box.scale[:, 0])])
        found = scipy.optimize.minimize(
            loss,
            theta,
            method="Nelder-Mead",
            bounds=np.hstack(box.inner()).clip(-1e300, 1e300).tolist(),
            options={"initial_simplex": corners, "xatol": 1e-9 * box.scale.min(), "fatol": 1e-8},
        )
        if found.fun > least - 1e-6:
            break
        theta, least = found.x, found.fun
    return theta


def limiting_edges(objective: LogLikelihood, mode: Mode) -> dict[int, Edge]:
    """The edges that hold the best fit, but at which their parameters have no derivatives of use.

    At an infinite one the climb only stalled on its way there: far beyond the peak the likelihood
    is no lower, though it is far before.
    """
    submodel = objective.submodel
    found = {
        zone.axis: zone.edge
        for zone in submodel.extrapolations
        if zone.edge.power > 1 and zone.edge.coordinate(mode.theta[zone.axis, 0]) < zone.spacing
    }
    for axis, prior in enumerate(() if submodel.differentiable else submodel.priors):
        for edge in edges_of(prior):
            if np.isfinite(edge.bound):
                continue
            theta = np.repeat(mode.theta[..., None], 3, axis=2)
            theta[axis] = edge.parameter(edge.coordinate(mode.theta[axis]) * [1e-3, 1e4, 1e8])
            if np.isfinite(theta).all():
                beyond, *before = objective.value(
                    theta.clip(*np.array(objective.box.inner())[..., None])
                )[0]
                if beyond > mode.value[0] - 1e-3 and min(before) < mode.value[0] - 1:
                    found[axis] = edge
    return found


def reparameterised(submodel: Submodel, edges: dict[int, Edge]) -> Submodel:
    """With the coordinates of these edges for parameters, which makes each an ordinary bound."""
    model, parameters = submodel.model, list(submodel.model.parameters)
    for axis, edge in edges.items():
        name = parameters[submodel.free[axis]].name
        parameters[submodel.free[axis]] = Parameter(
            edge.spelled(name), PriorOfCoordinate(submodel.priors[axis], edge)
        )

    def log_density(x: Array, theta: Array) -> Array:
        theta = theta.copy()
        for axis, edge in edges.items():
            theta[submodel.free[axis]] = edge.parameter(theta[submodel.free[axis]])
        return model.log_density(x, theta)

    parts = submodels(ArrayModel(model.name, parameters, log_density))
    return next(part for part in parts if part.held == submodel.held)
