"""Each model's best fit to the truth, and its shape there."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.asymptotics.expectations import SIGMAS, Nodes
from equallywrong.asymptotics.prior_powers import power_at_bound, power_inside
from equallywrong.asymptotics.search import SHARPNESS, limiting_edges, local_maxima, reparameterised
from equallywrong.core.batch import Array, chunks
from equallywrong.core.errors import ComputationError
from equallywrong.core.protocols import Model
from equallywrong.optimize.edges import Edge
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.newton import widths
from equallywrong.optimize.objectives import LogLikelihood, differences, slopes
from equallywrong.optimize.ridges import follow_ridge
from equallywrong.optimize.submodels import Submodel, submodels

_ZERO = 1e-6
"""Standardised slopes, distances and curvatures below this may be rounding."""
_WEAK = 1e-4
"""A standardised curvature below which a search by finite differences may stop short."""
_LEAST_INFORMATION = 1e-13
"""Scores are precise to about 1e-8, so a variance of theirs above this is real."""
_CACHE = 2**16
"""Densities in one call to a model."""


@frozen(eq=False)
class LocalFit:
    """A local best fit θ* of one submodel of a model. Arrays cover the continuous parameters."""

    model: int
    submodel: Submodel
    theta: Array
    log_density: Array
    """(P,)"""
    scores: Array
    """(d, P)"""
    curvature: Array
    """(d, d): J, minus the expected Hessian."""
    side: Array
    """(d,): 1 on the lower bound, -1 on the upper one, and 0 between them."""
    slope: Array
    """(d,): the mean score, which is 0 unless it presses the parameter against its bound."""
    powers: Array
    """(d,): the prior goes as this power of the distance from θ*. NaN if it has no mass there."""
    noise: float = 0.0
    """The variance that the error of θ* adds to the log-density."""
    error: float = 0.0
    """The numerical error of the mean log-density: the optimiser's, and the formula's."""
    least_curvature: float = _ZERO
    """A direction whose standardised curvature is lower is flat."""
    reparameterised: Mapping[int, Edge] = field(factory=dict)
    """By axis, the edge of each parameter that `submodel` has as an edge's coordinate."""
    written: Submodel | None = None
    """If there are any, the submodel as it was before."""
    regular: bool = True
    """False at an edge of the likelihood, where it has no derivatives and theory does not hold."""

    def require_regular(self) -> None:
        if not self.regular:
            raise ComputationError(
                f"The theory does not cover model {self.submodel.model.name!r}: its likelihood "
                f"jumps, or has no maximum, near {self.submodel.describe(self.theta)}. It can be "
                "simulated. If it should be smooth, look for a density that underflows to 0."
            )

    @property
    def pressed(self) -> Array:
        return np.asarray(self.slope != 0)

    def width(self, nodes: Nodes) -> Array:
        """(d, 1): how far each parameter can move before a single observation would notice."""
        return np.asarray(
            (nodes.mean(self.scores**2)[:, None] + self.submodel.box.scale**-2) ** -0.5
        )

    def as_written(self) -> tuple[dict[str, float], list[str]]:
        """All of the model's parameters at θ*, and the names of its continuous coordinates."""
        submodel, theta = self.written or self.submodel, self.theta.copy()
        for axis, edge in self.reparameterised.items():
            theta[axis] = edge.parameter(theta[axis])
        return submodel.describe(theta), [parameter.name for parameter in submodel.parameters]

    @property
    def axes(self) -> Array:
        """A column for each unpressed parameter, whose length standardises its curvature."""
        scale = self.submodel.box.scale[:, 0]
        return np.diag((abs(np.diag(self.curvature)) + 0.1 / scale**2) ** -0.5)[:, ~self.pressed]

    def directions(self) -> tuple[Array, Array]:
        """Unpressed directions, as columns: curved ones, of unit curvature, and flat ones."""
        axes = self.axes
        values, vectors = np.linalg.eigh(axes.T @ self.curvature @ axes)
        curved = values > self.least_curvature
        return axes @ vectors[:, curved] / np.sqrt(values[curved]), axes @ vectors[:, ~curved]


def local_fits(index: int, model: Model, nodes: Nodes) -> list[LocalFit]:
    """The local best fits of every submodel of the model that has this `index` in a comparison."""
    return [fit for submodel in submodels(model) for fit in _fits_of(index, submodel, nodes)]


def _fits_of(model: int, submodel: Submodel, nodes: Nodes) -> list[LocalFit]:
    """Every separate local best fit, the best first; none if the divergence is infinite."""

    def objective_of(written: Submodel) -> LogLikelihood:
        return LogLikelihood(written.stabilised(nodes.expected(1)), nodes.expected(SHARPNESS))

    found = local_maxima(objective := objective_of(submodel))
    if found and not submodel.hierarchy and (edges := limiting_edges(objective, found[0])):
        finite = objective_of(reparameterised(submodel, edges))
        fits = [_describe(model, finite.submodel, nodes, mode) for mode in local_maxima(finite)]
        if fits and fits[0].regular and (fits[0].side[list(edges)] > 0).all():
            return [evolve(fit, reparameterised=edges, written=submodel) for fit in fits]
    return [_describe(model, objective.submodel, nodes, mode) for mode in found]


def _pointwise(
    submodel: Submodel, nodes: Nodes, theta: Array, step: Array
) -> tuple[Array, Array, Array]:
    """The log-density (P,) and scores (d, P) at each node, and the mean curvature of each axis."""
    log_density, scores, curvatures = slopes(
        lambda at: np.concatenate(list(_densities(submodel, nodes, at))).T,
        theta,
        step,
        submodel.box,
    )
    with np.errstate(invalid="ignore"):
        return log_density, scores, nodes.mean(curvatures)


def _densities(submodel: Submodel, nodes: Nodes, theta: Array) -> Iterator[Array]:
    """(S, P) in parts, from `theta` (d, 1, S)."""
    batch = nodes.expected(1)
    for part in chunks(theta.shape[2], len(nodes.weights), _CACHE):
        yield submodel.log_density(batch, theta[..., part])[0]


def _curvature(submodel: Submodel, nodes: Nodes, theta: Array, step: Array) -> Array:
    """(d, d): minus the expected Hessian."""
    if submodel.differentiable and len(theta):
        return LogLikelihood(submodel, nodes.expected(1)).expand(theta, step)[2][..., 0]
    (level,) = _densities(submodel, nodes, theta[..., None])

    def mean_change(at: Array) -> Array:
        """Subtracted at each node, so that the mean adds no rounding error."""
        return np.concatenate([nodes.mean(v - level) for v in _densities(submodel, nodes, at)])[
            None
        ]

    with np.errstate(invalid="ignore"):
        return differences(mean_change, theta, step, submodel.box)[2][..., 0]


def _describe(model: int, submodel: Submodel, nodes: Nodes, mode: Mode) -> LocalFit:
    box, expand = submodel.box, partial(_pointwise, submodel, nodes, mode.theta)
    step = 1e-4 * widths(mode.precision / SHARPNESS, box)
    log_density, scores, _ = expand(step)
    curvature = _curvature(submodel, nodes, mode.theta, step)
    zero, theta = np.zeros(len(scores)), box.snapped(mode.theta)[:, 0]
    fit = LocalFit(model, submodel, theta, log_density, scores, curvature, zero, zero, zero)
    if not (mode.converged[0] and np.isfinite(scores).all() and np.isfinite(curvature).all()):
        return evolve(fit, regular=False)
    if len(nodes.perturbations) and not submodel.differentiable:
        # A kink shows its curvature only to a step that spans many nodes.
        width = (nodes.mean(scores**2)[:, None] + 10 * box.scale**-2) ** -0.5
        (_, _, wide), (_, _, narrow) = expand(0.1 * width), expand(0.05 * width)
        others = np.diag(curvature), wide
        drift, unrest = (abs((narrow - c) * width[:, 0] ** 2).max(initial=0) for c in others)
        if drift > 0.02 + unrest:
            fit = evolve(fit, curvature=_curvature(submodel, nodes, mode.theta, 0.1 * width))

    low, high = box.low[:, 0], box.high[:, 0]
    slope = mode.gradient[:, 0] / SHARPNESS
    bias = np.zeros(len(scores))
    for zone in submodel.extrapolations:
        bias[zone.axis] += SIGMAS * zone.error / zone.spacing
    least = _ZERO * np.sqrt(nodes.mean(scores**2)) + SIGMAS * nodes.error(scores) + bias + 1e-12
    held = (theta == low) & (slope < -least) | (theta == high) & (slope > least)
    fit = _with_weak_directions(evolve(fit, slope=slope * held), nodes, step)

    curved, _ = fit.directions()
    shifts = curved @ curved.T @ scores @ nodes.perturbations.T
    reach = _ZERO * np.linalg.norm(curved, axis=1) + SIGMAS * np.linalg.norm(shifts, axis=1)
    reach += abs(curved @ curved.T) @ bias
    side = 1.0 * (theta - low <= reach) - 1.0 * (high - theta <= reach)
    located = [
        power_at_bound(prior, way, scale) if way else power_inside(prior, value, within, scale)
        for prior, value, way, within, scale in zip(
            submodel.priors, theta, side, reach, box.scale[:, 0], strict=True
        )
    ]
    theta, powers = np.reshape(located, (-1, 2)).T
    noise, error = nodes.variance(shifts.T @ scores), _error(fit, nodes, mode.theta)
    return evolve(fit, theta=theta, side=side, powers=powers, noise=noise, error=error)


def _error(fit: LocalFit, nodes: Nodes, theta: Array) -> float:
    """Twice what a Newton step from `theta` gains; what a ridge does; and the formula's error."""
    (curved, _), submodel = fit.directions(), fit.submodel
    step = curved @ curved.T @ nodes.mean(fit.scores)
    further = (theta + step[:, None] * [0.5, 1, 2]).clip(*submodel.box.inner())
    values = submodel.log_density(nodes.expected(1), further[:, None])[0]
    with np.errstate(invalid="ignore"):
        gain = np.fmax.reduce(nodes.mean(values - fit.log_density), initial=0.0)
    error = 2 * gain + sum(zone.error for zone in submodel.extrapolations)
    sizes = _information(fit.axes, fit.scores, nodes)[0]
    if not submodel.differentiable and (sizes < _WEAK).any():
        _, value, _ = follow_ridge(LogLikelihood(submodel, nodes.expected(SHARPNESS)), theta)
        error += max(value[0] / SHARPNESS - nodes.mean(fit.log_density), 0)
    return float(error)


def _information(axes: Array, scores: Array, nodes: Nodes) -> tuple[Array, Array]:
    """The eigenvalues of the scores' covariance along the `axes`, rising, and their directions."""
    standard = axes.T @ nodes.standardise(scores)
    vectors, sizes, _ = np.linalg.svd(np.c_[standard, 0 * axes.T], full_matrices=False)
    return sizes[::-1] ** 2, axes @ vectors[:, ::-1]


def _with_weak_directions(fit: LocalFit, nodes: Nodes, step: Array) -> LocalFit:
    """Count as curved each direction that is only weakly identified, as a saturated branch is.

    Its curvature is lost in rounding, but its scores are not. A truly flat direction has no scores,
    or, where θ* is a singular point, has only those that the error of θ* gives it. Those change
    severalfold within that error.
    """
    if not (count := fit.directions()[1].shape[1]):
        return fit
    axes, inner = fit.axes, fit.submodel.box.inner()

    def is_steady(k: int) -> bool:
        move = directions[:, k, None] * np.sqrt(0.2 * _LEAST_INFORMATION / sizes[k])
        for theta in (fit.theta[:, None] - move, fit.theta[:, None] + move):
            scores = _pointwise(fit.submodel, nodes, theta.clip(*inner), step)[1]
            if not np.isfinite(scores).all():
                return False
            if not 0.5 < _information(axes, scores, nodes)[0][k] / sizes[k] < 2:
                return False
        return True

    sizes, directions = _information(axes, fit.scores, nodes)
    flat = count
    while flat and _LEAST_INFORMATION < sizes[flat - 1] < 10 * _ZERO and is_steady(flat - 1):
        flat -= 1
    if flat == count:
        return fit
    # The scores' variance stands in for the curvature, to which it is equal under a right model.
    values, vectors = np.linalg.eigh(axes.T @ fit.curvature @ axes)
    duals = np.linalg.pinv(axes).T @ vectors[:, :count]
    change = np.where(np.arange(count) < flat, 0, sizes[:count]) - values[:count]
    curvature = fit.curvature + duals * change @ duals.T
    return evolve(fit, curvature=curvature, least_curvature=min(float(sizes[flat]) / 2, _ZERO))
