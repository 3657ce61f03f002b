"""Checks that priors and densities integrate to 1, and that the sampler follows the density."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, permutations
from typing import TypeAlias

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.core.batch import Array, Batch
from equallywrong.core.layout import layout_of
from equallywrong.core.priors import Discrete
from equallywrong.core.protocols import CanPool, HasDensity, TrueDistribution
from equallywrong.core.truths import Categorical
from equallywrong.testing import sample_spaces as spaces
from equallywrong.testing.case import Case, Violation, model_at, require

LogDensity: TypeAlias = Callable[[Array], Array]
_ATOM_OFFSET, _JUMP = 1e-4, 0.01
"""At this offset, in units of the data's scale, a smooth density changes by less than 1%."""
_MASS_TOLERANCE = 0.002
"""Above the error of the integration rules, and far below the effect of a missing constant."""


def priors_normalised(case: Case) -> None:
    """Between any two quantiles, the density must hold the mass that they say."""
    u = scipy.special.expit(np.linspace(-9, 9, 181))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    for model in case.comparison.models:
        for name, prior in layout_of(model).typical_priors():
            if isinstance(prior, Discrete):
                continue
            x = prior.quantile(u)
            half = np.diff(x)[:, None] / 2
            density = np.exp(prior.log_density(x[:-1, None] + half * (nodes + 1)))
            mass = (density * half) @ weights
            worst = np.argmax(np.nan_to_num(abs(mass - np.diff(u)), nan=np.inf))
            require(
                abs(mass - np.diff(u)).sum() < 0.003 and prior.low <= x[0] and x[-1] <= prior.high,
                f"The prior of {name!r} in model {model.name!r} has total mass "
                f"{mass.sum():.4g}, and strays most from its quantiles near {x[worst]:.4g}. "
                "Look at the constant in its log_density, its bounds, and its quantile.",
            )


def _mass(log_density: LogDensity, x: Array, measure: Array) -> Array:
    """The mass on each point. A density need not be defined outside its own sample space."""
    try:
        with np.errstate(all="ignore"):
            mass = np.nan_to_num(np.exp(log_density(x)), posinf=0) * measure
        return np.asarray(np.minimum(mass, 1e100))  # So that no sum overflows.
    except Exception:
        return np.zeros(len(x))


def _flat(nodes: Nodes) -> Array:
    """The points, (P, m). The sum makes booleans numbers."""
    return nodes.points.reshape(len(nodes.points), -1) + 0


def _has_atom(log_density: LogDensity, nodes: Nodes, column: int) -> bool:
    """Whether the density jumps at an atom of the truth, and so gives it a probability."""
    flat = _flat(nodes)
    values = flat[:, column]
    for atom in spaces.atoms(values, nodes.weights):
        distances = values[values != atom] - atom
        step = _ATOM_OFFSET * np.median(abs(distances)) * np.unique(np.sign(distances))
        rule = np.r_[atom, atom + step, atom + 2 * step], np.ones(1)
        x, _ = spaces.along(flat[np.argmax(values == atom)], column, rule)
        at, *beside = _mass(log_density, x.reshape(-1, *nodes.points.shape[1:]), np.ones(1))
        near, far = np.split(np.array(beside), 2)
        # Far in a tail a smooth density is steep too, but its logarithm goes on in a line.
        extrapolated = near * (near / np.where(far > 0, far, np.inf))
        if not np.isclose([near, extrapolated], at, rtol=_JUMP, atol=0).any():
            return True
    return False


def _conditional_rules(nodes: Nodes, mixed: Sequence[bool]) -> Iterator[list[spaces.Rule]]:
    """Integration rules for one column given the others, as in a regression, each at several rows.

    A `mixed` column has both atoms and a continuous part.
    """
    flat, weights = _flat(nodes), nodes.weights
    columns = range(flat.shape[1])
    rows = [*spaces.quantile_rows(weights)] if len(columns) > 1 else [0]
    for values in flat.T if len(columns) > 1 else ():  # However rare, each kind of row is tried.
        for kind in (np.flatnonzero(values == level) for level in spaces.levels(values)):
            rows.append(kind[spaces.quantile_rows(weights[kind])[1]])
    for column, values in enumerate(flat.T):
        plain = () if mixed[column] else spaces.plain_rules(values, weights)
        for rule in chain(plain, spaces.mixed_rules(values, weights)):
            yield [spaces.along(flat[row], column, rule) for row in dict.fromkeys(rows)]
    for column, flag in permutations(columns, 2):
        yield from spaces.censored_rules(flat, weights, column, flag)


def _totals(
    log_density: LogDensity, truth: TrueDistribution, nodes: Nodes, mixed: Sequence[bool]
) -> Iterator[tuple[float, float]]:
    """The density's integral over each possible sample space, with its error."""
    points, flat = nodes.points, _flat(nodes)

    def mass(x: Array, measure: Array) -> Array:
        return _mass(log_density, x.reshape(-1, *points.shape[1:]), measure.ravel())

    if isinstance(truth, Categorical):
        yield _mass(log_density, truth.points, truth.multiplicity).sum(), 0.0
    for rules in _conditional_rules(nodes, mixed):
        yield max((mass(*rule).sum() for rule in rules), key=lambda total: abs(total - 1)), 0.0
    if points.ndim == 1:
        return
    whole = spaces.whole(flat)
    if whole.all() or not (whole.any() or any(mixed)):
        joint = spaces.summed_rules(flat) if whole.all() else spaces.sampled_rules(flat, nodes)
        for x, measure in joint:
            groups = mass(x, measure).reshape(len(measure), -1).sum(axis=1)
            yield groups.mean(), groups.std() / np.sqrt(max(1, len(groups) - 1))
    if isinstance(truth, HasDensity):
        ratio = _mass(log_density, points, np.exp(-truth.log_density(points)))
        yield float(nodes.mean(ratio)), float(nodes.error(ratio))


def _require_unit_mass(
    log_density: LogDensity, case: Case, mixed: Sequence[bool], subject: str
) -> None:
    nearest = np.inf
    for total, error in _totals(log_density, case.comparison.truth, case.pseudo_true.nodes, mixed):
        if abs(total - 1) < _MASS_TOLERANCE + min(5 * error, 0.05):
            return
        nearest = min(nearest, total, key=lambda value: abs(np.log(value + 1e-300)))
    raise Violation(
        f"The density of {subject} integrates to {nearest:.4g}, not 1. Look at its constants: "
        "terms that do not depend on the parameters still count between models."
        + " Where one model gives a point of the truth a probability, all must."
        * any(mixed)
    )


def _log_density(fit: LocalFit, theta: Array, x: Array) -> Array:
    return np.asarray(
        fit.submodel.log_density(Batch(x, np.ones(len(x))), theta[:, None, None])[0, 0]
    )


def _require_normalised_draws(model: CanPool, fit: LocalFit, theta: Array, groups: Array) -> None:
    """Groups are too many to sum over. Their density is normalised if that of their draws is."""
    points, multiplicity = model.outcomes
    per_draw = model.per_draw.log_density(points, fit.submodel.complete(theta)[:, None])
    total = np.exp(per_draw) @ multiplicity
    require(
        abs(total - 1) < _MASS_TOLERANCE,
        f"The density of one draw of {model_at(fit, theta)} sums to {total:.4g}, not 1. Look at "
        "per_draw and outcomes.",
    )
    require(
        np.allclose(_log_density(fit, theta, groups), groups @ per_draw, rtol=1e-9),
        f"The log_density of {model_at(fit, theta)} is not the sum of its draws'. Look at per_draw "
        "and the order of outcomes.",
    )


def densities_normalised(case: Case) -> None:
    nodes, densities = case.pseudo_true.nodes, {}
    for fit in case.best_fits():
        for theta in case.around(fit, 3).T:
            if isinstance(model := fit.submodel.model, CanPool):
                _require_normalised_draws(model, fit, theta, nodes.points)
            else:
                densities[model_at(fit, theta)] = partial(_log_density, fit, theta)
    mixed = [
        any(_has_atom(density, nodes, column) for density in densities.values())
        for column in range(nodes.points[0].size)
    ]
    for subject, density in densities.items():
        _require_unit_mass(density, case, mixed, subject)
    if isinstance(truth := case.comparison.truth, HasDensity):
        _require_unit_mass(truth.log_density, case, mixed, "the truth")


def sampler_matches(case: Case) -> None:
    """Bounded test functions have the same means under `draw`, `expectation` and `log_density`."""
    truth, nodes = case.comparison.truth, case.pseudo_true.nodes
    flat = _flat(nodes).astype(float)
    centre = nodes.mean(flat.T)
    scale = np.sqrt(nodes.mean((flat - centre).T ** 2)) + 1e-12

    def test_functions(points: Array) -> Array:
        z = (points.reshape(-1, len(centre)) - centre) / scale
        columns = np.c_[z, z**2 / 2, z * np.roll(z, 1, axis=1), z / 2 - 1, z / 2 + 1]
        return np.asarray(np.tanh(columns.T))

    values = test_functions(nodes.points)
    expected, error = nodes.mean(values), nodes.error(values)
    sd = np.linalg.norm(nodes.standardise(values), axis=1)
    batch = truth.draw(case.rng, 100, 1000)
    seen = test_functions(batch.points).reshape(len(values), -1, batch.weights.shape[1])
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
        rules = chain(
            spaces.plain_rules(nodes.points, nodes.weights),
            spaces.mixed_rules(nodes.points, nodes.weights),
        )
        grids = [(x, _mass(truth.log_density, x, measure)) for x, measure in rules]
        x, mass = min(grids, key=lambda grid: abs(grid[1].sum() - 1))
        require(
            (abs(test_functions(x) @ mass / mass.sum() - expected) < 0.003 + 6 * error).all(),
            "The truth's log_density gives other expectations than its draws do. Look at both.",
        )
