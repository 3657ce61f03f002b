"""Propagate each integral's error to the posterior, and find the integrals that need more work."""

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, log_sum_exp, normalise
from equallywrong.marginal.estimate import Estimate
from equallywrong.marginal.precision import Evidence, Tolerance

_FAILURE = 3
"""An error of so many tolerances is a failure."""
_SMALL_PARTS = 5
"""An integral is left alone if all of its like would use up only a fifth of the tolerance."""
_AGREEMENT = 3
"""Two estimates agree within so many standard errors of their difference."""


@frozen(eq=False)
class ErrorBudget:
    """The best estimate so far for each of J submodels and R data sets."""

    estimate: Estimate
    lower: Array
    upper: Array
    """(J, R): bounds on each log integral, where its mode gives them."""
    model_of: Array
    log_submodel_weight: Array
    log_model_weight: Array
    tolerance: Tolerance

    def record(self, j: int, rows: Array, new: Estimate, *, supersede: bool = False) -> None:
        """An unreliable estimate replaces a reliable one only if it is to `supersede` it."""
        kept = new.reliable | ~self.estimate.reliable[j, rows] | supersede
        if not kept.all():
            rows, new = rows[kept], new.take(kept)
        if not (reliable := new.reliable).all():
            guess = new.log_value.clip(self.lower[j, rows], self.upper[j, rows])
            new = Estimate(
                np.where(reliable, new.log_value, guess),
                np.where(reliable[:, None], new.common_error, 0),
                np.where(reliable, new.independent_error, 0),
                reliable,
            )
        self.estimate.put((j, rows), new)

    def restore(self, rows: Array, earlier: Estimate, allowed: Array) -> None:
        """Bring back the `earlier` estimates, (J, rows), that later ones neither beat nor refute.

        An unreliable sample refutes one only by coming out higher, since it may have found mass.
        """
        now = self.estimate.take(slice(None), rows)
        with np.errstate(invalid="ignore"):
            gain = now.log_value - earlier.log_value
        agrees = np.where(now.reliable, abs(gain), gain) <= _AGREEMENT * np.hypot(
            now.error, earlier.error
        )
        worse = ~now.reliable | (now.error > earlier.error)
        j, places = np.nonzero(allowed & earlier.reliable & agrees & worse)
        self.estimate.put((j, rows[places]), earlier.take(j, places))

    def evidence(self, rows: Array | slice = slice(None)) -> Evidence:
        return self._propagated(rows)[0]

    def is_near_tolerance(self, rows: Array) -> Array:
        """Which data sets a few times as many points would settle."""
        error = self.evidence(rows).posterior_error.max(axis=1)
        return np.asarray(error < _FAILURE * self.tolerance.posterior)

    def unsettled(self, rows: Array | slice) -> Array:
        """(J, rows): the integrals whose errors are a fair part of one that is too large."""
        (now, risk), tolerance = self._propagated(rows), self.tolerance
        part, parts = self.estimate.take(slice(None), rows), _SMALL_PARTS * len(self.model_of)
        log_weight = self.log_submodel_weight[:, None] - now.log_marginal.T[self.model_of]
        with np.errstate(invalid="ignore", over="ignore"):
            error = part.error * np.exp(part.log_value + log_weight)
            possible = np.where(part.reliable, error, np.exp(self.upper[:, rows] + log_weight))
        in_posterior = error * now.posterior.T[self.model_of]
        loose_posterior = (now.posterior_error > tolerance.posterior).any(axis=1)
        loose_marginal = (now.log_marginal_error > tolerance.log_marginal).T[self.model_of]
        return np.asarray(
            loose_posterior & (in_posterior > tolerance.posterior / parts)
            | loose_marginal & (possible > tolerance.log_marginal / parts)
            | (risk > tolerance.posterior / parts)
        )

    def _propagated(self, rows: Array | slice) -> tuple[Evidence, Array]:
        """By the delta method; and the posterior that each unreliable integral puts at risk."""
        parts = self.estimate.take(slice(None), rows)
        models = self._by_model(parts, parts.log_value)
        posterior = normalise(models.log_value + self.log_model_weight[:, None], axis=0)
        cancelling = np.einsum("kr,krg->rg", posterior, models.common_error)
        variances = (posterior * models.independent_error) ** 2
        others = np.maximum(variances.sum(axis=0) - variances, 0)
        independent = np.sqrt(((1 - posterior) * models.independent_error) ** 2 + others)
        relative = evolve(
            models, common_error=models.common_error - cancelling, independent_error=independent
        )
        posterior_error, error = posterior * relative.error, models.error
        risk, reach = np.zeros(parts.reliable.shape), np.zeros(error.shape)
        if not parts.reliable.all():
            risk = np.where(parts.reliable, 0, self._risk(rows, models.log_value, posterior))
            for bound in (self.lower, self.upper):
                values = np.where(parts.reliable, parts.log_value, bound[:, rows])
                with np.errstate(invalid="ignore"):
                    distance = abs(self._by_model(parts, values).log_value - models.log_value)
                reach = np.fmax(reach, distance)
        posterior_error, bounded = np.minimum(posterior_error + risk.sum(axis=0), 1), reach > error
        error = np.maximum(error, reach)
        passed = (posterior_error <= _FAILURE * self.tolerance.posterior) & (
            error <= _FAILURE * self.tolerance.log_marginal
        )
        failed = np.asarray(~passed.all(axis=0))
        found = models.log_value.T, error.T, posterior.T, posterior_error.T
        return Evidence(*found, failed, bounded.T), risk

    def _by_model(self, parts: Estimate, log_values: Array) -> Estimate:
        weighted = evolve(parts, log_value=log_values + self.log_submodel_weight[:, None])
        return weighted.summed(self.model_of)

    def _risk(self, rows: Array | slice, log_marginals: Array, posterior: Array) -> Array:
        """(J, rows): the posterior that each submodel would gain or lose at one of its bounds."""
        log_weight = self.log_submodel_weight + self.log_model_weight[self.model_of]
        logs = log_marginals + self.log_model_weight[:, None]
        total = log_sum_exp(logs, axis=0)
        leads = np.arange(len(logs))[:, None] == logs.argmax(axis=0)
        # Rivals that look negligible beside an unreliable leader may not be.
        rivals = np.where(leads, log_sum_exp(np.where(leads, -np.inf, logs), axis=0), total)
        value, lower, upper = (
            part[:, rows] + log_weight[:, None]
            for part in (self.estimate.log_value, self.lower, self.upper)
        )
        with np.errstate(invalid="ignore"):
            gain = np.fmin(np.exp(np.fmin(upper - total, 0)), 1 - posterior[self.model_of])
            loss = np.exp(value - total - np.logaddexp(0, lower - rivals[self.model_of]))
        return np.asarray(np.fmax(gain, loss))
