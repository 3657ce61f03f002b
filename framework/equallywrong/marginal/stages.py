"""Each stage of the engine takes the data sets that the ledger finds unsettled."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.core.protocols import HasMarginal, Model
from equallywrong.marginal import importance_sampling as mixture
from equallywrong.marginal import quadrature as gaussian
from equallywrong.marginal import shared_grid as grid
from equallywrong.marginal.estimate import UNKNOWN, Estimate, blank
from equallywrong.marginal.precision import Evidence, Ledger, Tolerance
from equallywrong.marginal.quadrature_rules import Rule
from equallywrong.marginal.schedule import Ladder
from equallywrong.marginal.smc import anneal
from equallywrong.marginal.tails import outlying_mass, plateaus
from equallywrong.optimize.fitting import highest, separate_peaks
from equallywrong.optimize.newton import Mode, maximise, widths
from equallywrong.optimize.objectives import CubeRoot, LogLikelihood
from equallywrong.optimize.submodels import submodels

NEAR_PEAK = 0.05
"""A peak is found well enough to integrate around once a step would gain less than this."""
_EXTRA_ROUNDS, _PATIENCE = 16, 3
"""The largest round of importance sampling is repeated while one of the last few has widened the
sample. Along a parabolic ridge in 14 dimensions that goes on for about ten rounds."""


def exact_stage(
    models: Sequence[Model], batch: Batch, weights: Sequence[float] | None, tolerance: Tolerance
) -> tuple[Ledger, list[LogLikelihood]]:
    """A new ledger with what needs no integration, and the surface of each of its submodels."""
    parts = [(k, submodel) for k, model in enumerate(models) for submodel in submodels(model)]
    estimate = blank(len(parts), len(batch))
    for j, (_, submodel) in enumerate(parts):
        values = np.full(len(batch), np.nan)
        if isinstance(submodel.model, HasMarginal) and not submodel.held:
            values = submodel.model.log_marginal(batch)
        if not submodel.priors and np.isnan(values).all():
            values = submodel.log_likelihood(batch, np.empty((0, len(batch), 1)))[:, 0]
        known = ~np.isnan(values)
        estimate.log_value[j, known], estimate.doubt[j, known] = values[known], 0
    ledger = Ledger(
        estimate,
        np.full((len(parts), len(batch)), -np.inf),
        np.full((len(parts), len(batch)), np.inf),
        np.array([k for k, _ in parts]),
        np.array([submodel.log_weight for _, submodel in parts]),
        np.log(np.ones(len(models)) if weights is None else weights),
        tolerance,
    )
    return ledger, [
        LogLikelihood(submodel.stabilised(batch) if left else submodel, batch, with_prior=True)
        for (_, submodel), left in zip(parts, estimate.doubt.sum(axis=1), strict=True)
    ]


def grid_stage(
    ledger: Ledger, objectives: list[LogLikelihood], grids: Mapping[int, grid.NodeGrid]
) -> tuple[Evidence, Array]:
    """The evidence, and which data sets it settles: none that has any part unsound."""
    for j, own in grids.items():
        ledger.estimate.put((j,), grid.integrate(objectives[j].submodel, objectives[j].batch, own))
    found, tolerance = ledger.evidence(), ledger.tolerance
    within = (found.posterior_error <= tolerance.posterior) & (
        found.log_marginal_error <= tolerance.log_marginal
    )
    return found, np.asarray(within.all(axis=1) & (ledger.estimate.doubt < UNKNOWN).all(axis=0))


def gaussian_stage(
    ledger: Ledger,
    ladder: Ladder,
    objectives: list[LogLikelihood],
    modes: dict[int, Mode],
    seed: int,
) -> bool:
    """Returns whether every data set is settled."""
    pending = ledger.estimate.doubt > 0
    if not pending.any():
        return True
    separate = {j: separate_peaks(found) for j, found in modes.items()}
    for j, found in modes.items():
        # The slack covers the difference between the posterior's peak and the likelihood's.
        mode = highest(found)
        with np.errstate(invalid="ignore"):  # On a prior's pole, both terms are infinite.
            height = mode.value - objectives[j].submodel.log_prior(mode.theta) + 2
        if not objectives[j].submodel.many_peaked:
            # A search that finds three peaks may well have missed a fourth, so scouts must look.
            counted, _, tangled = separate[j]
            tangled |= counted.sum(axis=1) > 2
        ledger.ceiling[j] = np.where(mode.converged & np.isfinite(height), height, np.inf)
        ledger.floor[j] = _floor(objectives[j], mode)
    for rung, (cube_root, make_rule) in enumerate(ladder.gaussian):
        worthwhile = np.asarray(pending.any(axis=0))
        if rung and not cube_root:
            worthwhile[worthwhile] = ledger.nearly(np.flatnonzero(worthwhile))
        if not worthwhile.any():
            continue
        sizes = {len(found.theta) for found in modes.values()}
        rules = {d: make_rule(d, np.random.default_rng([seed, rung])) for d in sizes}
        for j, (counted, once, tangled) in separate.items():
            rule = rules[len(modes[j].theta)]
            rows = np.flatnonzero(pending[j] & worthwhile & (~tangled | (rung == 0)))
            if len(rows) and (rung == 0 or len(rule.lead_of) <= ledger.tolerance.effort):
                owner, which = np.nonzero(counted[rows])
                objective, mode = objectives[j].take(rows[owner]), modes[j].take(rows[owner], which)
                new = _integrate(objective, mode, rule, cube_root)
                if objective.submodel.many_peaked:
                    # Peaks that one start alone found stand for as many that none did (Good 1953).
                    new.doubt[:] += once[rows[owner], which]
                new = new.summed(owner)
                new.doubt[tangled[rows]] = UNKNOWN
                ledger.record(j, rows, new)
        changed = np.flatnonzero(worthwhile) if rung else slice(None)
        pending[:, changed] = ledger.unsettled(changed)
        if not pending.any():
            return True
    return False


def _integrate(objective: LogLikelihood, mode: Mode, rule: Rule, cube_root: bool) -> Estimate:
    if not cube_root:
        estimate = gaussian.integrate(objective, mode, rule)
        if len(sound := np.flatnonzero(estimate.doubt < UNKNOWN)):
            # The top of a pole says nothing of the mass beneath it; the estimate does.
            level = estimate.log_value - np.log(_widths(mode, objective)).sum(axis=0)
            mode = evolve(mode, value=np.minimum(mode.value, level))
            estimate.doubt[sound] += plateaus(objective.take(sound), mode.take(sound))
        return estimate
    roots, mode = in_cube_roots(objective, mode)
    estimate = gaussian.integrate(roots, mode, rule)
    # Cube roots hide the skew that would betray a plateau, so probe, unless that is the most work.
    if 6 * len(mode.theta) <= len(rule.lead_of) or rule.skew is not None:
        estimate.doubt[:] += outlying_mass(roots, mode, start=4)
    return estimate


def _floor(objective: LogLikelihood, mode: Mode) -> Array:
    """(R,): less than a box of the peak's widths holds. It is measured clear of any pole."""
    low, high = objective.box.low, objective.box.high
    width = np.fmin(_widths(mode, objective), (high - low) / 2)
    clear = mode.theta.clip(low + width, high - width).clip(*objective.box.inner())
    value = objective.value(clear[..., None])[:, 0]
    return np.asarray(value + np.log(width).sum(axis=0) - len(width) - 5)


def _widths(mode: Mode, objective: LogLikelihood) -> Array:
    """(d, R): set by the curvature or, against a bound, by the slope."""
    return np.asarray(1 / (1 / widths(mode.precision, objective.box) + abs(mode.gradient)))


def in_cube_roots(objective: LogLikelihood, mode: Mode) -> tuple[CubeRoot, Mode]:
    roots = CubeRoot.around(objective, mode.theta)
    width = _widths(mode, objective)
    start = roots.root(mode.theta, least=width / 2)
    spread = np.where(roots.bounded, width / (3 * start**2 + 1e-300), width)
    return roots, maximise(roots, start, NEAR_PEAK / 10, spread)


def mixture_stage(
    ledger: Ledger,
    ladder: Ladder,
    objectives: list[LogLikelihood],
    modes: dict[int, Mode],
    seed: int,
) -> None:
    if not ladder.sampling:
        return
    sampled = np.zeros(ledger.estimate.doubt.shape, dtype=bool)
    for j, objective in enumerate(objectives):
        sampled[j] = j not in modes or objective.submodel.many_peaked
    everything = np.arange(len(sampled.T))
    # A submodel that looked negligible may matter once its rivals are known better.
    while (pending := ledger.unsettled(everything) & ~sampled).any():
        sampled |= pending
        hard = np.flatnonzero(pending.any(axis=0))
        for chunk in chunks(len(hard), 1, 128):
            _sample_until_settled(ledger, ladder, objectives, modes, hard[chunk], pending, seed)


def _sample_until_settled(
    ledger: Ledger,
    ladder: Ladder,
    objectives: list[LogLikelihood],
    modes: dict[int, Mode],
    rows: Array,
    pending: Array,
    seed: int,
) -> None:
    clouds = {}
    for j in modes:
        if len(own := rows[pending[j, rows]]):
            rng = np.random.default_rng([seed, 99])
            found = modes[j].take(own, slice(None))
            clouds[j] = own, mixture.first_particles(objectives[j].take(own), found, rng)
    planned = ladder.learning + ladder.sampling
    last_spread = np.zeros(pending.shape, dtype=int)
    for rung, size in enumerate(planned + planned[-1:] * _EXTRA_ROUNDS):
        counts = rung >= len(ladder.learning)
        for j, (own, particles) in clouds.items():
            rng = np.random.default_rng([seed, 100 + rung])
            new, following = mixture.refine(objectives[j].take(own), particles, size, rng)
            growth = mixture.spreading(particles, following)
            new.doubt[:] += 3 * growth
            clouds[j], last_spread[j, own[growth > 0]] = (own, following), rung
            if counts:  # An unsound round has found mass that earlier estimates missed.
                ledger.record(j, own, new, always=True)
        if counts:
            pending[:, rows] = ledger.unsettled(rows)
            learning = (rung < len(planned) - 1) | (last_spread > rung - _PATIENCE)
            clouds = {
                j: (own[going], particles[going])
                for j, (own, particles) in clouds.items()
                if (going := (pending & learning)[j, own]).any()
            }
            if not clouds:
                return


def annealing_stage(
    ledger: Ledger, ladder: Ladder, objectives: list[LogLikelihood], seed: int
) -> None:
    """For what no other stage could vouch for."""
    unsound = ledger.estimate.doubt >= UNKNOWN
    for rung, size in enumerate(ladder.annealing):
        pending = unsound & ledger.unsettled(slice(None))
        for j in np.flatnonzero(pending.any(axis=1)).tolist():
            rows, rng = np.flatnonzero(pending[j]), np.random.default_rng([seed, 200 + rung, j])
            ledger.record(j, rows, anneal(objectives[j].take(rows), size, rng))
