"""Checks that priors and densities integrate to 1, and that the sampler follows the density."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy

from equallywrong.base.data import Array, Batch
from equallywrong.base.priors import Discrete
from equallywrong.base.protocols import HasDensity, TrueDistribution
from equallywrong.base.truths import Categorical
from equallywrong.integration.points import lattices
from equallywrong.testing.case import Case, place, require
from equallywrong.theory.local import LocalFit, Nodes

LogDensity: TypeAlias = Callable[[Array], Array]


def priors_normalised(case: Case) -> None:
    """Between any two quantiles, the density must hold the mass that they say."""
    u = scipy.special.expit(np.linspace(-9, 9, 181))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    for model in case.comparison.models:
        for parameter in model.parameters:
            if isinstance(prior := parameter.prior, Discrete):
                continue
            x = prior.quantile(u)
            half = np.diff(x)[:, None] / 2
            density = np.exp(prior.log_density(x[:-1, None] + half * (nodes + 1)))
            mass = (density * half) @ weights
            worst = np.argmax(np.nan_to_num(abs(mass - np.diff(u)), nan=np.inf))
            require(
                abs(mass - np.diff(u)).sum() < 0.003 and prior.low <= x[0] and x[-1] <= prior.high,
                f"The prior of {parameter.name!r} in model {model.name!r} has total mass "
                f"{mass.sum():.4g}, and strays most from its quantiles near {x[worst]:.4g}. "
                "Look at the constant in its log_density, its bounds, and its quantile.",
            )


def _grids(values: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
    """Points and measures for the sample spaces that these numbers might come from."""
    if (values == np.round(values)).all():
        first, last = int(values.min()), int(values.max())
        reach = 3000 + 3 * (last - first)
        for low, high in (
            (first, last),
            (min(first, 0), last),
            (min(first, 1), last + reach),
            (min(first, 0), last + reach),
            (first - reach, last + reach),
        ):
            x = np.arange(low, min(high, low + 10**6) + 1).astype(values.dtype)
            yield x, np.ones(len(x))
        return
    order = np.argsort(values)
    lower, middle, upper = values[order][
        np.searchsorted(weights[order].cumsum(), [0.25, 0.5, 0.75])
    ]
    t, step = np.linspace(-25, 25, 20001, retstep=True)
    scale = (upper - lower) / 4 or 1.0
    yield middle + scale * np.sinh(t), scale * np.cosh(t) * step
    if values.min() >= 0:  # In logarithms, which tame a pole at 0.
        spread = np.log(upper / lower) / 4 or 1.0
        logs = np.log(middle) + spread * np.sinh(t / 3)
        kept = abs(logs) < 300
        yield np.exp(logs[kept]), np.exp(logs[kept]) * spread * np.cosh(t[kept] / 3) * step / 3
    if 0 <= values.min() <= values.max() <= 1:
        x = scipy.special.expit(1.4 * t)
        yield x, x * (1 - x) * 1.4 * step


def _mass(log_density: LogDensity, x: Array, measure: Array) -> Array:
    """The mass on each point. A density need not be defined outside its own sample space."""
    try:
        with np.errstate(all="ignore"):
            return np.asarray(np.nan_to_num(np.exp(log_density(x)), posinf=0) * measure)
    except Exception:
        return np.zeros(len(x))


def _summed(flat: Array) -> Iterator[tuple[Array, Array]]:
    """Boxes of whole numbers around the points (P, m), each with its measure, (1, S)."""
    first, last = flat.min(axis=0), flat.max(axis=0)
    reach = last - first + 5
    for low, high in (
        (first, last),
        (first, last + reach),
        (np.minimum(first, 0), last + reach),
        (first - reach, last + reach),
    ):
        if np.prod(high - low + 1.0) <= 10**6:
            x = np.indices((high - low + 1).astype(int)).reshape(len(low), -1).T + low
            yield x.astype(flat.dtype), np.ones((1, len(x)))


def _sampled(flat: Array, nodes: Nodes) -> Iterator[tuple[Array, Array]]:
    """Groups of points from a wide logistic distribution around the truth, and their measure."""
    mean, centred = nodes.mean(flat.T), nodes.standardise(flat.T)
    factor = 1.2 * np.linalg.cholesky(centred @ centred.T + 1e-12 * np.eye(len(mean)))
    u = lattices(len(mean), 16, 4096, np.random.default_rng(0))
    x = mean + (factor @ scipy.special.logit(u).reshape(len(mean), -1)).T
    yield x, np.diag(factor).prod() / (u * (1 - u)).prod(axis=0) / 4096


def _totals(
    log_density: LogDensity, truth: TrueDistribution, nodes: Nodes
) -> Iterator[tuple[float, float]]:
    """The density's integral over each possible sample space, with its error."""
    points = nodes.points
    if isinstance(truth, Categorical):
        yield _mass(log_density, truth.points, truth.multiplicity).sum(), 0.0
    if points.ndim == 1:
        yield from (
            (_mass(log_density, *grid).sum(), 0.0) for grid in _grids(points, nodes.weights)
        )
        return
    flat = points.reshape(len(points), -1) + 0  # The sum makes booleans numbers.
    for column in range(flat.shape[1]):  # A regression's density is of one column given the rest.
        for values, measure in _grids(flat[:, column], nodes.weights):
            totals = []
            for row in np.searchsorted(nodes.weights.cumsum(), [0.21, 0.52, 0.83]):
                x = np.tile(flat[row], (len(values), 1))
                x[:, column] = values
                totals.append(_mass(log_density, x.reshape(-1, *points.shape[1:]), measure).sum())
            yield totals[np.argmax(abs(np.subtract(totals, 1)))], 0.0
    whole = (flat == np.round(flat)).all(axis=0)
    joint = _summed(flat) if whole.all() else () if whole.any() else _sampled(flat, nodes)
    for x, measure in joint:
        mass = _mass(log_density, x.reshape(-1, *points.shape[1:]), measure.ravel())
        groups = mass.reshape(len(measure), -1).sum(axis=1)
        yield groups.mean(), groups.std() / np.sqrt(max(1, len(groups) - 1))
    if isinstance(truth, HasDensity):
        ratio = _mass(log_density, points, np.exp(-truth.log_density(points)))
        yield float(nodes.mean(ratio)), float(nodes.error(ratio))


def _require_unit_mass(log_density: LogDensity, case: Case, subject: str) -> None:
    nearest = np.inf
    for total, error in _totals(log_density, case.comparison.truth, case.landscape.nodes):
        if abs(total - 1) < 0.002 + min(5 * error, 0.05):
            return
        nearest = min(nearest, total, key=lambda value: abs(np.log(value + 1e-300)))
    require(
        False,
        f"The density of {subject} integrates to {nearest:.4g}, not 1. Look at its constants: "
        "terms that do not depend on the parameters still count between models.",
    )


def _log_density(fit: LocalFit, theta: Array, x: Array) -> Array:
    return np.asarray(
        fit.submodel.log_density(Batch(x, np.ones(len(x))), theta[:, None, None])[0, 0]
    )


def densities_normalised(case: Case) -> None:
    for fit in case.best_fits():
        for theta in case.around(fit, 3).T:
            _require_unit_mass(partial(_log_density, fit, theta), case, place(fit, theta))
    if isinstance(truth := case.comparison.truth, HasDensity):
        _require_unit_mass(truth.log_density, case, "the truth")


def sampler_matches(case: Case) -> None:
    """Bounded functions of the data must have the same means by every route."""
    truth, nodes = case.comparison.truth, case.landscape.nodes
    flat = nodes.points.reshape(len(nodes.points), -1).astype(float)
    centre = nodes.mean(flat.T)
    spread = np.sqrt(nodes.mean((flat - centre).T ** 2)) + 1e-12

    def probes(points: Array) -> Array:
        z = (points.reshape(-1, len(centre)) - centre) / spread
        columns = np.c_[z, z**2 / 2, z * np.roll(z, 1, axis=1), z / 2 - 1, z / 2 + 1]
        return np.asarray(np.tanh(columns.T))

    values = probes(nodes.points)
    expected, error = nodes.mean(values), nodes.error(values)
    sd = np.linalg.norm(nodes.standardise(values), axis=1)
    batch = truth.draw(case.rng, 100, 1000)
    seen = probes(batch.points).reshape(len(values), -1, batch.weights.shape[1])
    means = (seen * batch.weights).sum(axis=2) / 100
    z = abs(means.mean(axis=1) - expected) / (np.hypot(sd / np.sqrt(1e5), error) + 1e-4)
    require(
        z.max() < 6,
        f"The truth's draws are {z.max():.0f} standard errors from its expectations. Look at "
        "draw and expectation: they describe different distributions.",
    )
    ratio = (means.std(axis=1) * 10 + 0.02) / (sd + 0.02)
    require(
        abs(np.log(ratio)).max() < 0.25,
        f"Data sets vary {ratio[np.argmax(abs(np.log(ratio)))]:.2g} times as much as independent "
        "observations would. Look at draw: observations or replicates are not independent.",
    )
    if (
        isinstance(truth, HasDensity)
        and nodes.points.ndim == 1
        and not isinstance(truth, Categorical)
    ):
        grids = [
            (x, _mass(truth.log_density, x, m)) for x, m in _grids(nodes.points, nodes.weights)
        ]
        x, mass = min(grids, key=lambda grid: abs(grid[1].sum() - 1))
        require(
            (abs(probes(x) @ mass / mass.sum() - expected) < 0.003 + 6 * error).all(),
            "The truth's log_density gives other expectations than its draws do. Look at both.",
        )
