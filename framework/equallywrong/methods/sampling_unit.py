"""The sampling unit: what counts as one independent draw from the truth.

No other file assumes that anything is independent. Standard errors, resamples and sample sizes all
come from the units given here. At present each observation is a unit.
"""

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.rell import RellSampler


@frozen(eq=False)
class SamplingUnits:
    """The independent units of R data sets, as U distinct ones with their counts."""

    fitted: FittedModels

    @property
    def counts(self) -> Array:
        """(R, U)"""
        return self.fitted.batch.weights

    @property
    def log_ratios(self) -> Array:
        """(R, U, K): each unit's log-likelihood ratio to the best fit."""
        return self.fitted.ratios.pointwise

    def resample(self, rng: "np.random.Generator", data_sets: Array, *, predictive: bool) -> Array:
        """(B, P): the rows' counts in one bootstrap resample of each of `data_sets`, (B,).

        A `predictive` resample is drawn with the weights of a Bayesian bootstrap (Rubin 1981), so
        it also reflects uncertainty about the truth.
        """
        counts = self.counts[data_sets]
        weights = rng.gamma(counts) if predictive else counts
        sizes = np.rint(counts.sum(axis=1)).astype(int)
        return rng.multinomial(sizes, weights / weights.sum(axis=1, keepdims=True))

    @property
    def n(self) -> Array:
        """(R, 1): the number of units."""
        return np.asarray(self.counts.sum(axis=1, keepdims=True))

    def differences(self, leader: Array) -> Array:
        """(R, U, K): the log-likelihood ratio of each data set's `leader`, (R,), to each model."""
        values = self.log_ratios
        return np.asarray(values[np.arange(len(leader)), :, leader][..., None] - values)

    def sum(self, values: Array) -> Array:
        """Over the units, from (R, U, K) to (R, K)."""
        return np.asarray((self.counts[:, None] @ values)[:, 0])

    def rell_samplers(self) -> Iterator[RellSampler]:
        """For each data set, a sampler of log-likelihoods at the original fits."""
        ratios = self.fitted.ratios
        parts = self.log_ratios, self.counts, ratios.totals, ratios.representative, ratios.ruled_out
        return map(RellSampler.of, *parts)
