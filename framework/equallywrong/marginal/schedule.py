"""Which integrators are tried, in what order, and on which integrals. It holds no numerics."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks
from equallywrong.marginal.error_budget import ErrorBudget
from equallywrong.marginal.importance_sampling import ImportanceSampling
from equallywrong.marginal.integrator import Integrand, Integrator
from equallywrong.marginal.moment_matching import MomentMatching
from equallywrong.marginal.precision import Tolerance
from equallywrong.marginal.quadrature import Coordinates, Quadrature
from equallywrong.marginal.quadrature_rules import Antithetic, SphericalRadial
from equallywrong.marginal.smc import SMC, likelihoods_per_particle

_THOROUGH = 0.01
"""Errors cancel from a posterior, but not from a log marginal that is wanted to better than
this."""
_MOST_AXES, _MOST_AXES_FOR_ODDS = 8, 12
"""In more dimensions even one spherical-radial rule has too many points. Where only posteriors are
wanted, the smallest rule mostly does, and stays cheap for longer."""
_MOST_SMC_WORK = 1e8
"""Likelihoods for one data set: about a minute."""


def _all(budget: ErrorBudget, pending: Array) -> Array:
    return np.ones_like(pending)


def _near_tolerance(budget: ErrorBudget, pending: Array) -> Array:
    """A larger rule of the same kind cannot save an estimate that is far off."""
    near = np.asarray(pending.any(axis=0))
    near[near] = budget.is_near_tolerance(np.flatnonzero(near))
    return near


def _unreliable(budget: ErrorBudget, pending: Array) -> Array:
    return ~budget.estimate.reliable


@frozen
class Stage:
    name: str
    integrator: Integrator
    suits: Callable[[ErrorBudget, Array], Array] = _all
    """Of the pending integrals (J, R), those that it should take."""
    supersedes: bool = False
    """Whether even an unreliable round replaces earlier estimates, having found mass they
    missed. If it ends without such mass and less precise than they were, they are restored."""
    most_at_once: int = 10**9
    """Data sets, to bound its memory."""


def schedule_for(d: int, tolerance: Tolerance) -> list[Stage]:
    """For models of up to d parameters, cheapest first. The benchmark `stages` weighs each."""
    thorough, effort = tolerance.log_marginal < _THOROUGH, tolerance.effort
    rules: list[tuple[SphericalRadial | Antithetic, Coordinates]]
    if d > (_MOST_AXES_FOR_ODDS if np.isinf(tolerance.log_marginal) else _MOST_AXES):
        rules = [
            (Antithetic(48 * 4**step), "cube roots") for step in ((2, 3) if thorough else range(5))
        ]
    elif thorough:
        rules = [
            (SphericalRadial(8, 3, 6), ""),
            (SphericalRadial(10, 3, 12), "cube roots"),
            (SphericalRadial(10, 3, 6), "logarithms"),
        ]
    else:
        rules = [
            (SphericalRadial(3, 1, 1), ""),  # Two nodes could not tell a funnel from a skew.
            (SphericalRadial(5, 2, 1), ""),
            (SphericalRadial(4, 2, 1), "cube roots"),
            (SphericalRadial(5, 2, 2), "logarithms"),
            (SphericalRadial(8, 3, 3), ""),
            (SphericalRadial(8, 3, 4), "cube roots"),
            (SphericalRadial(8, 3, 9), ""),
        ]
    stages = [
        Stage(
            f"{rule}{' in ' * bool(coordinates)}{coordinates}",
            Quadrature(rule, coordinates, effort if place else np.inf, guesses=not place),
            _near_tolerance if place and not coordinates else _all,
        )
        for place, (rule, coordinates) in enumerate(rules)
    ]

    if d > _MOST_AXES and (sizes := [2**p for p in (13, *range(13, 19)) if 2**p <= effort]):
        stages.append(Stage("moment matching", MomentMatching(sizes), most_at_once=16))

    # The sizes of the rounds that only adapt the proposal, and of those that count, as powers of 2.
    warm_up, counted = (range(10, 11), range(12, 20))
    if thorough:
        warm_up, counted = range(12, 16), range(16, 22)
    elif d > _MOST_AXES:
        warm_up, counted = range(12, 14), range(14, 20)
    if sizes := [2**power for power in counted if 2**power <= effort]:
        sampler = ImportanceSampling([2**power for power in warm_up], sizes)
        stages.append(Stage("importance sampling", sampler, supersedes=True, most_at_once=128))

    most = min(effort, _MOST_SMC_WORK)
    if sizes := [n for n in (1536, 6144, 24576) if n * likelihoods_per_particle(d) <= most]:
        stages.append(Stage("SMC", SMC(sizes), _unreliable))
    return stages


def follow(
    schedule: Sequence[Stage], integrands: Sequence[Integrand], budget: ErrorBudget, seed: int
) -> None:
    """Apply each stage to the integrals that are still unsettled, until none is."""
    pending = ~budget.estimate.reliable
    for place, stage in enumerate(schedule):
        if not pending.any():
            return
        untried = np.broadcast_to(stage.suits(budget, pending), pending.shape).copy()
        # A submodel that looked negligible may matter once its rivals are known better.
        while (due := pending & untried).any():
            untried &= ~due
            rows = np.flatnonzero(due.any(axis=0))
            for chunk in chunks(len(rows), 1, stage.most_at_once):
                _apply(stage, integrands, budget, rows[chunk], due, pending, (seed, place))


def _apply(
    stage: Stage,
    integrands: Sequence[Integrand],
    budget: ErrorBudget,
    rows: Array,
    due: Array,
    pending: Array,
    key: tuple[int, int],
) -> None:
    """The submodels take each round together, and `pending` is brought up to date after it."""
    running, earlier = [], budget.estimate.take(slice(None), rows) if stage.supersedes else None
    for j, integrand in enumerate(integrands):
        if len(chosen := rows[due[j, rows]]):
            wanted = partial(pending[j].take, chosen)
            some = integrand if len(chosen) == due.shape[1] else integrand.take(chosen)
            running.append((j, chosen, stage.integrator.rounds(some, wanted, key)))
    while done := [
        (j, chosen, new) for j, chosen, rounds in running if (new := next(rounds, None))
    ]:
        for j, chosen, (places, estimate) in done:
            budget.record(j, chosen[places], estimate, supersede=stage.supersedes)
        changed = rows if len(rows) < due.shape[1] else slice(None)
        pending[:, changed] = budget.unsettled(changed)
    if earlier is not None and pending[:, rows].any():
        budget.restore(rows, earlier, pending[:, rows])
        pending[:, rows] = budget.unsettled(rows)
