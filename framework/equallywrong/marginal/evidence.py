"""Marginal likelihoods of any models, each by the cheapest integrator that is precise enough."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, Batch
from equallywrong.core.protocols import HasMarginal, Model
from equallywrong.core.threads import single_threaded
from equallywrong.marginal.error_budget import ErrorBudget
from equallywrong.marginal.estimate import Estimate
from equallywrong.marginal.integrator import MODE_TOLERANCE, Integrand, log_bounds
from equallywrong.marginal.precision import PRECISE, Evidence, Tolerance
from equallywrong.marginal.recentring import recentred
from equallywrong.marginal.schedule import follow, schedule_for
from equallywrong.marginal.shared_grid import Grids, SharedGrid
from equallywrong.marginal.smc import SMC
from equallywrong.optimize.fitting import Starts, find_modes
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import submodels


@single_threaded()
def evidence(
    models: Sequence[Model],
    batch: Batch,
    *,
    weights: Sequence[float] | None = None,
    tolerance: Tolerance = PRECISE,
    starts: Sequence[Starts] | None = None,
    seed: int = 0,
    grids: Grids | None = None,
) -> Evidence:
    """Integrate each model's likelihood against its prior, for each data set of a batch.

    Parameters
    ----------
    models : sequence of Model
        The K rivals.
    batch : Batch
        R data sets.
    weights : sequence of float, optional
        The models' prior probabilities, up to a factor. They are equal by default.
    tolerance : Tolerance
        The standard errors to reach.
    starts : sequence of Starts, optional
        For each model, points near its modes. Without them, its whole prior is searched.
    seed : int
        For the integrators' random numbers.
    grids : Grids, optional
        Nodes that a simulation's data sets share.

    Returns
    -------
    Evidence
        Log marginal likelihoods and posterior probabilities, (R, K), with their errors.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from scipy import stats
    >>> fair = ew.scipy_model("fair", stats.bernoulli(0.5))
    >>> free = ew.scipy_model("free", stats.bernoulli, p=ew.Uniform(0, 1))
    >>> ew.evidence([fair, free], ew.Batch.of([1, 1, 1])).posterior.round(2)
    array([[0.33, 0.67]])
    """
    budget, integrands = closed_forms(models, batch, weights, tolerance)
    if not (grids and grids.in_turn and grids.models is models and batch.shared):
        _around_modes(budget, integrands, starts_by_submodel(models, starts), seed)
        return budget.evidence()
    found, settled = on_grid(budget, integrands, grids.in_turn[0])
    if len(left := np.flatnonzero(~settled)):
        rest = evidence(
            models,
            batch.take(left),
            weights=weights,
            tolerance=tolerance,
            starts=starts,
            seed=seed,
            grids=evolve(grids, in_turn=grids.in_turn[1:]),
        )
        found.put(left, rest)
    return found


def closed_forms(
    models: Sequence[Model], batch: Batch, weights: Sequence[float] | None, tolerance: Tolerance
) -> tuple[ErrorBudget, list[Integrand]]:
    """A new budget with whatever needs no integration, and the integrand of each submodel."""
    parts = [(k, submodel) for k, model in enumerate(models) for submodel in submodels(model)]
    estimate, integrands = Estimate.blank(len(parts), len(batch)), []
    for j, (_, submodel) in enumerate(parts):
        values = np.full(len(batch), np.nan)
        if isinstance(submodel.model, HasMarginal) and not submodel.held:
            values = submodel.model.log_marginal(batch)
        if not submodel.priors and np.isnan(values).all():
            values = submodel.log_likelihood(batch, np.empty((0, len(batch), 1)))[:, 0]
        known = estimate.reliable[j] = ~np.isnan(values)
        estimate.log_value[j, known] = values[known]
        pooled, data = submodel.pooled(batch)
        stable = pooled if known.all() else pooled.stabilised(data)
        integrands.append(Integrand(j, LogLikelihood(stable, data, with_prior=True)))
    budget = ErrorBudget(
        estimate,
        np.full(estimate.reliable.shape, -np.inf),
        np.full(estimate.reliable.shape, np.inf),
        np.array([k for k, _ in parts]),
        np.array([submodel.log_weight for _, submodel in parts]),
        np.log(np.ones(len(models)) if weights is None else weights),
        tolerance,
    )
    return budget, integrands


def on_grid(
    budget: ErrorBudget, integrands: Sequence[Integrand], grid: SharedGrid
) -> tuple[Evidence, Array]:
    """The evidence, and which data sets it settles: none that has any integral unreliable."""
    for integrand in integrands:
        for _, estimate in grid.rounds(integrand, lambda: ~budget.estimate.reliable, ()):
            budget.estimate.put((integrand.index,), estimate)
    found, tolerance = budget.evidence(), budget.tolerance
    within = (found.posterior_error <= tolerance.posterior) & (
        found.log_marginal_error <= tolerance.log_marginal
    )
    return found, np.asarray(within.all(axis=1) & budget.estimate.reliable.all(axis=0))


def starts_by_submodel(
    models: Sequence[Model], starts: Sequence[Starts] | None
) -> list[Array | None]:
    """One entry for each submodel of each model in turn."""
    return [
        known[j] if known else None
        for model, known in zip(models, starts or [None] * len(models), strict=True)
        for j in range(len(submodels(model)))
    ]


def _around_modes(
    budget: ErrorBudget, integrands: list[Integrand], starts: list[Array | None], seed: int
) -> None:
    """Find each data set's modes, and follow the schedule."""
    d = max(integrand.objective.submodel.prior_dimension for integrand in integrands)
    schedule = schedule_for(d, budget.tolerance)
    has_smc = any(isinstance(stage.integrator, SMC) for stage in schedule)
    for j, integrand in enumerate(integrands):
        if budget.estimate.reliable[j].all():
            continue
        # No search finds all of a multimodal model's modes, so it is left to SMC if that can run.
        objective, searched = integrand.objective, not (has_smc and integrand.multimodal)
        if hierarchy := objective.submodel.hierarchy:
            objective, modes = recentred(objective, hierarchy, starts[j], guided=searched)
            integrands[j] = Integrand(j, objective)
        else:
            modes = find_modes(objective, starts[j], MODE_TOLERANCE) if searched else None
        if modes is not None:
            budget.lower[j], budget.upper[j] = log_bounds(objective, modes.take(0))
            integrands[j] = integrands[j].with_modes(modes)
    follow(schedule, integrands, budget, seed)
