"""The engine's running account: what each estimate's error does to the posterior."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, log_sum_exp, normalise
from equallywrong.marginal.estimate import UNKNOWN, Estimate


@frozen
class Tolerance:
    """The standard errors to reach. A data set fails if it ends more than three times above."""

    posterior: float = 0.0005
    log_marginal: float = 0.003
    effort: float = np.inf
    """The most likelihoods that one rung may ask of one model, past the first rung."""


PRECISE = Tolerance()
SIMULATION = Tolerance(posterior=0.0015, log_marginal=np.inf)


@frozen(eq=False)
class Evidence:
    """Marginal likelihoods and posterior probabilities, each (R, K), with standard errors."""

    log_marginal: Array
    log_marginal_error: Array
    posterior: Array
    posterior_error: Array
    failed: Array
    """(R,): the data sets that no stage could bring near the tolerance."""


@frozen(eq=False)
class Ledger:
    """The best estimate so far for each of J submodels and R data sets."""

    estimate: Estimate
    floor: Array
    ceiling: Array
    """What each log integral lies between, where that is known from its peak."""
    owner: Array
    log_submodel_weight: Array
    log_model_weight: Array
    tolerance: Tolerance

    def record(self, j: int, rows: Array, new: Estimate, *, always: bool = False) -> None:
        """Later rungs replace earlier ones, unless they are unsound and not to count `always`."""
        keep = (new.doubt < UNKNOWN) | (self.estimate.doubt[j, rows] >= UNKNOWN) | always
        if not keep.all():
            rows, new = rows[keep], new.take(keep)
        rough = new.log_value.clip(self.floor[j, rows], self.ceiling[j, rows])
        new = evolve(new, log_value=np.where(new.doubt < UNKNOWN, new.log_value, rough))
        self.estimate.put((j, rows), new)

    def _by_model(self, rows: Array | slice) -> Estimate:
        values = self.estimate.log_value[:, rows] + self.log_submodel_weight[:, None]
        return evolve(self.estimate.take(slice(None), rows), log_value=values).summed(self.owner)

    def evidence(self, rows: Array | slice = slice(None)) -> Evidence:
        models = self._by_model(rows)
        posterior = normalise(models.log_value + self.log_model_weight[:, None], axis=0)
        shared = np.einsum("kr,krg->rg", posterior, models.noise)
        doubt = (posterior * models.doubt) ** 2
        others = np.maximum(doubt.sum(axis=0) - doubt, 0)
        alone = np.sqrt(((1 - posterior) * models.doubt) ** 2 + others)
        posterior_error = posterior * Estimate(posterior, models.noise - shared, alone).error
        posterior_error += self._risk(rows, models, posterior).sum(axis=0)
        posterior_error = np.minimum(posterior_error, 1)
        error = models.error
        passed = (posterior_error <= 3 * self.tolerance.posterior) & (
            error <= 3 * self.tolerance.log_marginal
        )
        return Evidence(
            models.log_value.T, error.T, posterior.T, posterior_error.T, np.asarray(~passed.all(0))
        )

    def _risk(self, rows: Array | slice, models: Estimate, posterior: Array) -> Array:
        """The posterior that each submodel could gain or lose, if no stage vouches for it."""
        unsound = self.estimate.doubt[:, rows] >= UNKNOWN
        if not unsound.any():
            return np.zeros(unsound.shape)
        log_weight = self.log_submodel_weight + self.log_model_weight[self.owner]
        logs = models.log_value + self.log_model_weight[:, None]
        total = log_sum_exp(logs, axis=0)
        leads = np.arange(len(logs))[:, None] == logs.argmax(axis=0)
        # Rivals that look negligible beside an unsound leader may not be.
        rivals = np.where(leads, log_sum_exp(np.where(leads, -np.inf, logs), axis=0), total)
        own, floor, ceiling = (
            part[:, rows] + log_weight[:, None]
            for part in (self.estimate.log_value, self.floor, self.ceiling)
        )
        with np.errstate(invalid="ignore"):
            gain = np.fmin(np.exp(np.fmin(ceiling - total, 0)), 1 - posterior[self.owner])
            loss = np.exp(own - total - np.logaddexp(0, floor - rivals[self.owner]))
        return np.where(unsound, np.fmax(gain, loss), 0.0)

    def nearly(self, rows: Array) -> Array:
        """Which data sets would be settled by a few times as many points."""
        return np.asarray(self.evidence(rows).posterior_error.max(1) < 3 * self.tolerance.posterior)

    def unsettled(self, rows: Array | slice) -> Array:
        """Which submodels, (J, rows), should go on to the next rung."""
        now, tolerance = self.evidence(rows), self.tolerance
        part = self.estimate.take(slice(None), rows)
        total = now.log_marginal.T[self.owner]
        with np.errstate(invalid="ignore"):
            error = part.error * np.exp(part.log_value + self.log_submodel_weight[:, None] - total)
        loose_posterior = (now.posterior_error > tolerance.posterior).any(axis=1)
        loose_marginal = (now.log_marginal_error > tolerance.log_marginal).T[self.owner]
        # A submodel goes on only if its own error is a fair part of what is too large.
        few = 5 * len(self.owner)
        return np.asarray(
            loose_posterior & (error * now.posterior.T[self.owner] > tolerance.posterior / few)
            | loose_marginal & (error > tolerance.log_marginal / few)
            | (self._risk(rows, self._by_model(rows), now.posterior.T) > tolerance.posterior / few)
        )
