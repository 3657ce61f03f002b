"""Search for a model's pseudo-true values: the parameters that fit the truth best, locally."""

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.models import ArrayModel
from equallywrong.core.parameters import Parameter
from equallywrong.optimize.edges import Edge, PriorOfCoordinate, edges_of
from equallywrong.optimize.fitting import EXACT, distinct, search_prior
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.nelder_mead import NelderMead, is_stalled
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import Submodel, submodels

SHARPNESS = 1e6
"""The size of the expected data set that is fitted; it sets only the fit's precision."""
_KINK_TOLERANCE = 1e-6


def local_maxima(objective: LogLikelihood) -> list[Mode]:
    """Every separate local maximum, the highest first; none if the divergence is infinite."""
    ends = search_prior(objective, EXACT)
    if not np.isfinite(ends.value[0, 0]):
        return []
    found = ends.take(0, distinct(ends, objective)[0])
    for m in np.flatnonzero(is_stalled(found, objective.box))[:, None]:
        polished = NelderMead(SHARPNESS).maximise(objective, found.theta[:, m], _KINK_TOLERANCE)
        if polished.converged[0]:
            found.put(m, polished)
    found = found.grouped(1).ranked()
    return [found.take(m) for m in np.flatnonzero(distinct(found, objective)).tolist()]


def limiting_edges(objective: LogLikelihood, mode: Mode) -> dict[int, Edge]:
    """The edges that hold the best fit, but at which their parameters have no derivatives of use.

    At an infinite one the search only stalled on its way there: far beyond the mode the likelihood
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
    model, layout = submodel.model, submodel.layout
    parameters = [Parameter(each.name, each.prior) for each in layout.coordinates[: layout.fitted]]
    for axis, edge in edges.items():
        name = parameters[submodel.free[axis]].name
        parameters[submodel.free[axis]] = Parameter(
            edge.spelled(name), PriorOfCoordinate(submodel.priors[axis], edge)
        )

    def log_density(x: Array, theta: Array) -> Array:
        theta = theta.copy()
        for axis, edge in edges.items():
            theta[submodel.free[axis]] = edge.parameter(theta[submodel.free[axis]])
        return model.log_density(x, layout.values(theta))

    parts = submodels(ArrayModel(model.name, parameters, log_density))
    return next(part for part in parts if part.held == submodel.held)
