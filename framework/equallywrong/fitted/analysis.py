"""Models that are fitted and integrated here, on demand."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.errors import InputError
from equallywrong.core.layout import layout_of, parameter_count
from equallywrong.core.protocols import Model
from equallywrong.core.truths import Categorical
from equallywrong.fitted.design import Design
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.fitted.likelihood_ratios import LikelihoodRatios
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.grid_selection import choose_grids
from equallywrong.marginal.precision import PRECISE, Evidence, Tolerance
from equallywrong.marginal.shared_grid import Grids
from equallywrong.optimize.fitting import Fit, Starts, fit
from equallywrong.optimize.scores import standardised_scores

_RESAMPLE_TOLERANCE = Tolerance(posterior=0.01, log_marginal=np.inf, effort=2**13)
"""Errors of single resamples average out, so each needs little precision."""
_MAX_REFIT_COST, _MAX_REFIT_PARAMETERS = 30_000, 8
"""Past these, refitting every resample is too slow. The cost is rows times (parameters + 1)²."""


@frozen(eq=False)
class Analysis(FittedModels):
    """Rival models and R data sets, as `FittedModels`. Each fit and integral is computed once.

    `attrs.evolve(analysis, models=...)` gives an analysis of other models on the same data.

    Parameters
    ----------
    models : sequence of Model
        The K rivals.
    weights : sequence of float
        Their prior weights.
    batch : Batch
        The data sets.
    starts : sequence of Starts, optional
        For each model, points near its modes, as `peaks_of` gives. By default the prior is
        searched for each data set.
    tolerance : Tolerance
        The standard errors that the marginal likelihoods must reach.
    seed : int
        Of integration and resampling.
    space : Categorical, optional
        Lists the possible observations, if they are few. Its probabilities are not used.
    resamples : int, optional
        The number of resamples, in place of each method's default.
    grids : Grids, optional
        Quadrature nodes that many data sets share. They are ignored once the models are changed.
    in_simulation : bool
        Whether the data sets are replicates of a simulation, which need fewer resamples each.
    design : Design, optional
        For one data set, its observations' order and groups. By default they are independent.
    """

    has_scores: ClassVar[bool] = True

    models: Sequence[Model]
    weights: Sequence[float]
    batch: Batch
    starts: Sequence[Starts] | None = None
    tolerance: Tolerance = PRECISE
    seed: int = 0
    space: Categorical | None = None
    resamples: int | None = None
    grids: Grids | None = None
    in_simulation: bool = field(default=False, kw_only=True)
    design: Design | None = field(default=None, kw_only=True)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence(
            self.models,
            self.batch,
            weights=self.weights,
            tolerance=self.tolerance,
            starts=self.starts,
            seed=self.seed,
            grids=self.grids,
        )

    def with_results(self, fits: list[Fit], found: Evidence, optimiser_error: float) -> Self:
        """A copy with fits and marginal likelihoods from elsewhere, which `evolve` drops."""
        copy, ratios = evolve(self), LikelihoodRatios(fits, self.batch.weights, optimiser_error)
        for name, value in {"fits": fits, "evidence": found, "ratios": ratios}.items():
            object.__setattr__(copy, name, value)
        return copy

    @cached_property
    def fits(self) -> list[Fit]:
        pairs = zip(self.models, self.starts or [None] * len(self.models), strict=True)
        return [fit(model, self.batch, starts) for model, starts in pairs]

    @property
    def parameter_counts(self) -> Array:
        return np.array([parameter_count(model) for model in self.models])

    def estimates(self, k: int) -> dict[str, float]:
        names = layout_of(self.models[k]).names
        return dict(zip(names, self.fits[k].theta[:, 0].tolist(), strict=True))

    def scores(self, k: int) -> Array:
        return standardised_scores(self.models[k], self.batch, self.fits[k].theta)

    @property
    def can_refit(self) -> bool:
        sizes = self.parameter_counts
        cost = self.batch.weights.shape[1] * ((sizes + 1) ** 2).sum()
        return bool(0 < sizes.max() <= _MAX_REFIT_PARAMETERS and cost <= _MAX_REFIT_COST)

    def refit(self, counts: Array, data_sets: Array | None = None, seed: int = 0) -> Self:
        batch = self.batch.take(np.zeros(len(counts), int) if data_sets is None else data_sets)
        return evolve(self, batch=evolve(batch, weights=counts), seed=seed, design=None)

    def for_resampling(self, pilot: Self | None = None) -> Self:
        tolerance, grids = _RESAMPLE_TOLERANCE, None
        if pilot is not None and self.starts:
            grids = choose_grids(self.models, pilot.batch, self.weights, tolerance, self.starts)
        return evolve(self, tolerance=tolerance, grids=grids)


def as_analysis(fitted: FittedModels, method: str) -> Analysis:
    """For a method that needs the models themselves. Any other source is refused."""
    if not isinstance(fitted, Analysis):
        raise InputError(
            f"The method {method!r} needs the models themselves: fitted log-likelihoods cannot be "
            "simulated from or integrated. Give raw observations and a problem, or another method."
        )
    return fitted
