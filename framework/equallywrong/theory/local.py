"""Each model's best fit to the truth, and its shape there."""

from functools import partial

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import ComputationError, ModelError
from equallywrong.base.protocols import TrueDistribution
from equallywrong.integration.fitting import EXACT, apart, onto_bounds, search
from equallywrong.integration.newton import Peak, pressed, widths
from equallywrong.integration.submodels import Box, Submodel
from equallywrong.integration.surfaces import Likelihood, differences

SIGMAS = 4
"""An inexact expectation counts as zero within this many of its errors."""
_SHARPNESS = 1e6
"""The size of the expected data set that is fitted; it sets only the fit's precision."""
_ZERO = 1e-6
"""Standardised slopes and distances below this are rounding."""


@frozen(eq=False)
class Nodes:
    """Points and weights for expectations under the truth."""

    points: Array
    weights: Array
    perturbations: Array
    """(G, P): changes of the weights that measure their error."""

    def mean(self, values: Array) -> Array:
        return np.asarray(values @ self.weights)

    def error(self, values: Array) -> Array:
        """The error of the mean of `values`, (..., P)."""
        return np.asarray(np.linalg.norm(values @ self.perturbations.T, axis=-1))

    def standardise(self, values: Array) -> Array:
        """Vectors whose dot products are the covariances of `values`, (..., P)."""
        return np.asarray((values - self.mean(values)[..., None]) * np.sqrt(self.weights))

    def variance(self, values: Array) -> float:
        return float((self.standardise(values) ** 2).sum())

    def expected(self, n: float) -> Batch:
        """The data set of size n that has every point at its expected count."""
        return Batch(self.points, self.weights * n)


def nodes_of(truth: TrueDistribution) -> Nodes:
    batch = truth.expectation()
    weights = batch.weights[0]
    if not (batch.shared and weights.min() >= 0 and abs(weights.sum() - 1) < 1e-8):
        raise ModelError(
            "The truth's expectation needs shared points, and weights that are at least 0 and "
            f"sum to 1; they sum to {weights.sum():.10g}."
        )
    kept = weights > 0
    return Nodes(batch.points[kept], weights[kept], (batch.weights[1:] - weights)[:, kept])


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
    noise: float
    """The variance that the error of θ* adds to the log-density."""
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

    def directions(self) -> tuple[Array, Array]:
        """Unpressed directions, as columns: curved ones, of unit curvature, and flat ones."""
        scale = self.submodel.box.scale[:, 0]
        axes = np.diag((abs(np.diag(self.curvature)) + 0.1 / scale**2) ** -0.5)[:, ~self.pressed]
        values, vectors = np.linalg.eigh(axes.T @ self.curvature @ axes)
        curved = values > _ZERO
        return axes @ vectors[:, curved] / np.sqrt(values[curved]), axes @ vectors[:, ~curved]


def local_fits(model: int, submodel: Submodel, nodes: Nodes) -> list[LocalFit]:
    """Every separate local best fit, the best first; none if the divergence is infinite."""
    peaks = _peaks(Likelihood(submodel, nodes.expected(_SHARPNESS)))
    return [_describe(model, submodel, nodes, peak) for peak in peaks]


def _peaks(surface: Likelihood) -> list[Peak]:
    peaks = search(surface, EXACT)
    found: list[Peak] = []

    def separate(higher: Peak, lower: Peak) -> bool:
        """Two peaks have a valley between them."""
        if not apart(higher, lower.theta)[0]:
            return False
        between = higher.theta + (lower.theta - higher.theta) * [0.1, 0.35, 0.6, 0.9]
        return bool(surface.value(between[:, None]).min() < lower.value[0] - 1)

    for m in np.argsort(-peaks.value):
        peak = peaks.take(slice(m, m + 1))
        usable = np.isfinite(peak.value[0]) and (peak.converged[0] or not found)
        if usable and all(separate(other, peak) for other in found):
            peak = _past_kinks(surface, peak)
            if all(separate(other, peak) for other in found):
                found.append(peak)
    return sorted(found, key=lambda peak: -peak.value[0])


def _past_kinks(surface: Likelihood, peak: Peak) -> Peak:
    """Newton's method stalls on a kink, such as a Laplace density's. A simplex does not."""
    box = surface.box
    pull = peak.gradient * widths(peak.precision, box) * ~pressed(peak.theta, peak.gradient, box)
    if not len(pull) or (peak.converged[0] and abs(pull).max() < 0.01):
        return peak
    theta, step = _simplex(surface, peak.theta[:, 0])[:, None], 0.01 * box.scale
    for _ in range(2):  # The curvature shows only to a step that spans many nodes.
        value, gradient, precision = surface.expand(theta, step)
        if not np.isfinite(precision).all():
            return peak
        step = 0.05 * widths(precision / _SHARPNESS, box)
    # Without curvature, this is a slope that levels off and not a maximum.
    curved = (np.diagonal(precision).T * box.scale**2 > 1) | pressed(theta, gradient, box)
    return Peak(theta, value, gradient, precision, np.array([True])) if curved.all() else peak


def _simplex(surface: Likelihood, theta: Array) -> Array:
    """The maximum by Nelder and Mead's method, restarted because a simplex can collapse."""

    def loss(theta: Array) -> float:
        return -float(surface.value(theta[:, None, None])[0, 0])

    box, least = surface.box, np.inf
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


def _expand(
    submodel: Submodel, nodes: Nodes, theta: Array, step: Array
) -> tuple[Array, Array, Array]:
    """The log-density (P,) and scores (d, P) at each node, and the mean curvature (d, d)."""
    batch, box = nodes.expected(1), submodel.box

    def at_nodes(values: Array) -> Array:
        return np.asarray(submodel.log_density(batch, values)[0].T)

    if not (submodel.differentiable and len(theta)):
        log_density, scores, curvatures = differences(at_nodes, theta, step, box)
        with np.errstate(invalid="ignore"):
            return log_density, scores, nodes.mean(curvatures)

    def score(j: int) -> Array:
        """One axis at a time, since the model has the cross terms, which would cost d² calls."""
        own = slice(j, j + 1)
        axis = Box(box.low[own], box.high[own], box.scale[own])
        moved = np.arange(len(theta))[:, None, None] == j
        return differences(
            lambda x: at_nodes(np.where(moved, x, theta[..., None])), theta[own], step[own], axis
        )[1]

    scores = np.concatenate([score(j) for j in range(len(theta))])
    return (
        at_nodes(theta[..., None])[:, 0],
        scores,
        Likelihood(submodel, batch).expand(theta, step)[2][..., 0],
    )


def _describe(model: int, submodel: Submodel, nodes: Nodes, peak: Peak) -> LocalFit:
    box, expand = submodel.box, partial(_expand, submodel, nodes, peak.theta)
    log_density, scores, curvature = expand(1e-4 * widths(peak.precision / _SHARPNESS, box))
    zero, theta = np.zeros(len(scores)), onto_bounds(submodel, peak.theta)[:, 0]
    fit = LocalFit(model, submodel, theta, log_density, scores, curvature, zero, zero, noise=0.0)
    if not (peak.converged[0] and np.isfinite(scores).all() and np.isfinite(curvature).all()):
        return evolve(fit, regular=False)
    if len(nodes.perturbations) and not submodel.differentiable:
        # A kink shows its curvature only to a step that spans many nodes.
        width = (nodes.mean(scores**2)[:, None] + 10 * box.scale**-2) ** -0.5
        (_, _, wide), (_, _, narrow) = expand(0.1 * width), expand(0.05 * width)
        unit = width * width.T
        drift, unrest = (abs((narrow - other) * unit).max(initial=0) for other in (curvature, wide))
        if drift > 0.02 + unrest:
            fit = evolve(fit, curvature=wide)

    low, high = box.low[:, 0], box.high[:, 0]
    slope = peak.gradient[:, 0] / _SHARPNESS
    least = _ZERO * np.sqrt(nodes.mean(scores**2)) + SIGMAS * nodes.error(scores) + 1e-12
    held = (theta == low) & (slope < -least) | (theta == high) & (slope > least)
    fit = evolve(fit, slope=slope * held)

    curved, _ = fit.directions()
    shifts = curved @ curved.T @ scores @ nodes.perturbations.T
    reach = _ZERO * np.linalg.norm(curved, axis=1) + SIGMAS * np.linalg.norm(shifts, axis=1)
    side = 1.0 * (theta - low <= reach) - 1.0 * (high - theta <= reach)
    theta = np.where(side > 0, low, np.where(side < 0, high, theta))
    return evolve(fit, theta=theta, side=side, noise=nodes.variance(shifts.T @ scores))
