"""What a method is, and the work on a batch that methods share."""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import Model
from equallywrong.core.truths import Categorical
from equallywrong.marginal.evidence import evidence
from equallywrong.marginal.precision import PRECISE, Evidence, Tolerance
from equallywrong.marginal.shared_grid import Grids
from equallywrong.optimize.fitting import Fit, Starts, fit

IMPOSSIBLE = -1e9
"""Stands for a log-density of -inf wherever differences are taken."""
FIT_ERROR, REPORTED_FIT_ERROR = 1e-5, 0.05
"""How far a log-likelihood may lie below its maximum: if fitted here, and if by another program.
Those commonly stop at a gain of 0.01 to 0.1, and hold a branch of length 0 a little above it."""
_USUAL_DRAWS, _MOST_DRAWS = 3 * 10**6, 2 * 10**7
"""Resamples times models, which are held in memory at once."""


@frozen(eq=False)
class Analysis:
    """Rival models and a batch of data sets. Fits and integrals are computed once, on demand."""

    models: Sequence[Model]
    weights: Sequence[float]
    batch: Batch
    starts: Sequence[Starts] | None = None
    tolerance: Tolerance = PRECISE
    seed: int = 0
    space: Categorical | None = None
    """Lists the possible observations, if they are few. Its probabilities are not used."""
    resamples: int | None = None
    grids: Grids | None = None
    """Nodes that many data sets share. They are ignored once the models are changed."""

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

    @property
    def log_posterior(self) -> Array:
        """(R, K), up to a constant for each data set."""
        return np.asarray(self.evidence.log_marginal + np.log(self.weights))

    @cached_property
    def fits(self) -> list[Fit]:
        starts = self.starts or [None] * len(self.models)
        return [fit(model, self.batch, own) for model, own in zip(self.models, starts, strict=True)]

    @property
    def unconverged(self) -> Array:
        """(R,)"""
        return np.asarray(~np.all([own.converged for own in self.fits], axis=0))

    @property
    def log_likelihood(self) -> Array:
        """The maximised log-likelihoods, (R, K)."""
        return np.stack([own.log_likelihood for own in self.fits], axis=1)

    @property
    def parameter_counts(self) -> Array:
        """(K,), with those that were fitted before the model came here."""
        return np.array(
            [len(m.parameters) + getattr(m, "fitted_elsewhere", 0) for m in self.models]
        )

    @property
    def fit_error(self) -> Array:
        """(R,): how much of a lead in log-likelihood may be the optimiser's error, or rounding."""
        reported = any(hasattr(model, "fitted_elsewhere") for model in self.models)
        return np.asarray((REPORTED_FIT_ERROR if reported else FIT_ERROR) + 10 * self.rounding)

    @cached_property
    def twin_of(self) -> Array:
        """(R, K): the first model whose fit is the same but for its error; else the model."""
        return self.twins_within(self.fit_error)

    def twins_within(self, error: Array) -> Array:
        """As `twin_of`, for any error (R,) in the log-likelihoods.

        A fit that falls short of its maximum by e has log-densities whose squared differences from
        those at the maximum sum to about 2e.
        """
        totals, weights = np.maximum(self.log_likelihood, IMPOSSIBLE * 1e6), self.batch.weights
        twins = np.tile(np.arange(len(self.models)), (len(totals), 1))
        for j in range(1, len(self.models)):
            close = abs(totals[:, :j] - totals[:, j, None]) < error[:, None]
            for i in np.flatnonzero(close.any(axis=0))[::-1]:
                first, second = (np.maximum(self.fits[k].pointwise, IMPOSSIBLE) for k in (i, j))
                same = close[:, i] & (((first - second) ** 2 * weights).sum(axis=1) < 2 * error)
                twins[same, j] = twins[same, i]
        return twins

    @cached_property
    def pointwise(self) -> Array:
        """(R, P, K): each point's log-density at each fit, less the best fit's. Twins are equal."""
        values = np.maximum(np.stack([own.pointwise for own in self.fits], axis=2), IMPOSSIBLE)
        values = np.take_along_axis(values, self.twin_of[:, None], axis=2)
        best = self.log_likelihood.argmax(axis=1)
        return np.asarray(values - np.take_along_axis(values, best[:, None, None], axis=2))

    @cached_property
    def totals(self) -> Array:
        """(R, K): the sums of `pointwise`."""
        return np.asarray((self.batch.weights[:, None] @ self.pointwise)[:, 0])

    @cached_property
    def ruled_out(self) -> Array:
        """(R, K): the models that find the data impossible, or as good as."""
        return np.asarray(self.totals - self.totals.max(axis=1, keepdims=True) < IMPOSSIBLE / 2)

    @cached_property
    def rounding(self) -> Array:
        """(R,): log-likelihoods that are closer than this are tied."""
        best = self.log_likelihood.max(axis=1)
        return np.asarray(1e-9 + 1e-14 * abs(np.where(np.isfinite(best), best, 0)))

    def rng(self, purpose: str) -> "np.random.Generator":
        """Its own stream for each purpose, so that no method depends on which others run."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def count(self, *, in_simulation: int, otherwise: int) -> int:
        """How many resamples to draw."""
        models = len(self.models)
        if self.resamples is None:
            usual = in_simulation if np.isinf(self.tolerance.log_marginal) else otherwise
            return min(usual, _USUAL_DRAWS // models)
        if self.resamples * models > _MOST_DRAWS:
            raise InputError(
                f"With {models} models, resamples can be at most {_MOST_DRAWS // models:,}."
            )
        return self.resamples


@frozen(eq=False)
class Support:
    """A method's number for each data set and model, (R, K), with its numerical error."""

    values: Array
    error: Array
    failed: Array
    """(R,): the data sets whose numbers could not be computed to the usual precision."""


@frozen
class Method:
    name: str
    summary: str
    compute: Callable[[Analysis], Support]
    marginal: bool = field(default=False, kw_only=True)
    """Whether it rests on marginal likelihoods, and not on maximised ones."""
    test: bool = field(default=False, kw_only=True)
    """Whether its numbers are p-values, so that a small one rejects the model."""
    sums_to_one: bool = field(default=True, kw_only=True)
    caution: str = field(default="", kw_only=True)
    """What every report that shows the method must say of it."""
