"""Find where a log-density loses its digits to cancellation, and extrapolate it across that zone.

The textbook negative binomial subtracts log-gammas of 1/a, so it is rounding noise as a nears 0,
and an optimiser would chase the noise. Its limit there is smooth, so a polynomial through nodes
that are still precise gives it (Richardson extrapolation). The nodes' spacing is chosen as in
Ridders's method: where successive extrapolations agree best.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.priors import Prior
from equallywrong.optimize.edges import Edge, edges_of

LogDensity: TypeAlias = Callable[[Batch, Array], Array]
"""From a batch and parameters (d, R, S) to (R, S, P)."""

_NODES = np.arange(1.0, 6)
"""In units of the spacing. A quartic through them multiplies their rounding by at most 31."""
_LAGRANGE = np.linalg.inv(np.vander(_NODES))
_PROBED_POINTS = 8
_CLOSE = 1 + np.arange(5) / 1024
"""Multiples of a power of 2, which are exact in binary even beside a bound at 1."""
_DEPTHS = 2.0 ** np.array([-12, -16, -20, -26, -32, -38])
_NOISY = 1e-9
"""A relative fourth difference over close values. A function smooth in log u gives 1e-11."""
_SPACINGS = 2.0 ** np.arange(4, -40, -1)
_CONVERGED = 1e-5
"""Extrapolations that never agree so well have no limit to find, as when a density vanishes."""


@frozen
class Extrapolation:
    """Stands in for a log-density where one parameter's coordinate u is below `spacing`."""

    axis: int
    edge: Edge
    spacing: float
    error: float
    """Of one observation's log-density."""

    def apply(self, log_density: LogDensity, batch: Batch, theta: Array) -> Array:
        u = self.edge.coordinate(theta[self.axis]) / self.spacing
        rows, columns = np.nonzero(u < 1)
        if not len(rows):
            return log_density(batch, theta)
        nodes, precise = self.edge.parameter(self.spacing * _NODES), theta.copy()
        precise[self.axis, rows, columns] = nodes[0]
        values = np.array(log_density(batch, precise), dtype=float)
        at_nodes = np.repeat(precise[:, rows, columns, None], len(nodes), axis=2)
        at_nodes[self.axis] = nodes
        values[rows, columns] = _extrapolate(
            log_density(batch.take(rows), at_nodes), u[rows, columns]
        )
        return values


def _extrapolate(values: Array, u: Array) -> Array:
    """From `values` (N, nodes, P) to each u of (N,), in units of the spacing."""
    with np.errstate(invalid="ignore", over="ignore"):
        changes = values - values[:, :1]
        change = np.einsum("nk,nkp->np", np.vander(u, len(_NODES)) @ _LAGRANGE, changes)
        # Where other parameters are extreme the polynomial may fit badly, and must not overshoot.
        most = 3 * abs(changes).max(axis=1)
        return np.asarray(values[:, 0] + np.where(np.isfinite(most), change.clip(-most, most), 0))


def find_extrapolations(
    log_density: LogDensity, priors: Sequence[Prior], batch: Batch
) -> Iterator[Extrapolation]:
    """One for each edge near which the density of these data is noise, but has a limit."""
    sample = _spread_points(batch)
    # Unequal quantiles, since equal parameters can hide a term.
    levels = np.linspace(0.43, 0.57, len(priors))[:, None]
    centre = np.array([prior.quantile(u)[0] for prior, u in zip(priors, levels, strict=True)])
    edges = [(axis, edge) for axis, prior in enumerate(priors) for edge in edges_of(prior)]

    def near(chosen: Sequence[tuple[int, Edge]], u: Array) -> Array:
        """(edges, *u.shape, P), with the other parameters at the centre."""
        theta = np.tile(centre[:, None, None], (1, len(chosen), u.size))
        for j, (axis, edge) in enumerate(chosen):
            theta[axis, j] = edge.parameter(u.ravel()).clip(priors[axis].low, priors[axis].high)
        values = log_density(sample, theta.reshape(len(centre), 1, -1))
        return values.reshape(len(chosen), *u.shape, -1)

    with np.errstate(all="ignore"):
        values = near(edges, np.outer(_DEPTHS, _CLOSE))
        roughness = abs(np.diff(values, 4, axis=2)[:, :, 0]) / (1 + abs(values[:, :, 0]))
    # A kink makes one depth rough at one point. Cancellation makes several, at most points.
    noisy = ((roughness > _NOISY).mean(axis=2) > 0.4).sum(axis=1) > 1

    def candidates(axis: int, edge: Edge) -> Iterator[Extrapolation]:
        for power in (1, 2) if math.isfinite(edge.bound) else (1,):
            spacings = _SPACINGS[_SPACINGS * _NODES[-1] < (edge := evolve(edge, power=power)).room]
            with np.errstate(all="ignore"):
                values = near([(axis, edge)], np.outer(spacings, np.r_[_NODES, _CLOSE]))[0]
                best = _best_spacing(values[..., np.isfinite(values).any(axis=(0, 1))])
            if best:
                yield Extrapolation(axis, edge, spacings[best[0]], best[1])

    for j in np.flatnonzero(noisy):
        if found := list(candidates(*edges[j])):
            yield min(found, key=lambda extrapolation: extrapolation.error)


def _best_spacing(values: Array) -> tuple[int, float] | None:
    """Its place and its error, from values (spacings, nodes and then close values, P)."""
    at_nodes, close = np.split(values, [len(_NODES)], axis=1)
    changes = abs(np.diff(_extrapolate(at_nodes, np.zeros(len(values))), axis=0)).max(axis=1)
    # Noise can agree with itself by chance, but hardly twice running.
    errors = np.nan_to_num(np.maximum(changes[:-1], changes[1:]), nan=np.inf, posinf=np.inf)
    if not errors.min(initial=np.inf) < _CONVERGED:
        return None
    best = int(errors.argmin()) + 1
    # Whatever changes further in must be noise, and not a finer feature of the density.
    noise = np.maximum.accumulate(abs(np.diff(close, 4, axis=1)).max(axis=(1, 2))[best + 1 :])
    return None if (changes[best:] > _CONVERGED + 1e4 * noise).any() else (best, errors.min())


def _spread_points(batch: Batch) -> Batch:
    """A few typical points of the first data set."""
    points, mass = batch.points if batch.shared else batch.points[0], batch.weights[0].cumsum()
    chosen = mass.searchsorted(np.linspace(0.01, 0.99, _PROBED_POINTS) * mass[-1])
    return Batch(points[chosen], np.ones(len(chosen)))
