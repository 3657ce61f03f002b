"""What a measure of support consumes: rival models, already fitted, from any source."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Protocol, Self, cast

import numpy as np

from equallywrong.core.batch import Array, Batch
from equallywrong.fitted.design import Design
from equallywrong.fitted.likelihood_ratios import LikelihoodRatios
from equallywrong.io.fits.records import LeaveOneOut
from equallywrong.marginal.precision import Evidence
from equallywrong.optimize.fitting import Fit, Starts

EXTERNAL_OPTIMISER_ERROR = 0.05
"""How far below its maximum another program may leave a log-likelihood. Tree programs commonly
stop at a gain of 0.01 to 0.1, and hold a branch of length 0 a little above it."""


class Named(Protocol):
    @property
    def name(self) -> str: ...


class FittedModels(ABC):
    """K rival models, each fitted to R data sets of P distinct rows.

    Every method takes one, as does `assess`. A source is a subclass, usually a frozen attrs class,
    that gives the attributes below as fields or properties. `Analysis` is the source that fits and
    integrates models itself. A source that can fit resamples also overrides `can_refit` and
    `refit`; for any other, resamples reweight the rows at the original fits (RELL).

    Attributes
    ----------
    models : sequence
        The K models. All that is required of each is a `name`.
    weights : sequence of float
        The models' prior weights.
    batch : Batch
        The data. `batch.weights`, (R, P), holds the count of each row.
    fits : sequence of Fit
        Each model's pointwise log-likelihoods, their total, and whether its fit converged.
    parameter_counts : array, (K,)
        The number of fitted parameters of each model.
    evidence : Evidence
        Log marginal likelihoods and posterior probabilities, with their errors.
    integrated : bool
        False if `evidence` only stands in for marginal likelihoods. True by default.
    optimiser_error : float
        How far a log-likelihood may lie below its maximum. Fits that agree within it are identical.
    seed : int
        The seed of every generator that `rng` gives.
    resamples : int or None
        The number of resamples, or None for each method's default.
    in_simulation : bool
        Whether the data sets are replicates of a simulation, which need fewer resamples each.
    starts : sequence of Starts, or None
        Starting values for each model's fit, where the source has them.
    design : Design or None
        For one data set, its observations' order and groups. With None they count as independent.
    parameters_known : bool
        False if `parameter_counts` only stands in for numbers that were not given.
    leave_one_out : sequence
        If the `fits` are cross-validated and not maximised, each model's diagnostics. Else empty.
    """

    optimiser_error: ClassVar[float] = 1e-5
    """The default is ample for `fit`, whose Newton steps stop at a far smaller gain."""

    @property
    @abstractmethod
    def models(self) -> Sequence[Named]: ...

    @property
    @abstractmethod
    def weights(self) -> Sequence[float]: ...

    @property
    @abstractmethod
    def batch(self) -> Batch: ...

    @property
    @abstractmethod
    def fits(self) -> Sequence[Fit]: ...

    @property
    @abstractmethod
    def parameter_counts(self) -> Array: ...

    @property
    @abstractmethod
    def evidence(self) -> Evidence: ...

    @property
    @abstractmethod
    def seed(self) -> int: ...

    @property
    @abstractmethod
    def resamples(self) -> int | None: ...

    @property
    def integrated(self) -> bool:
        return True

    @property
    def leave_one_out(self) -> Sequence[LeaveOneOut]:
        return ()

    @property
    def in_sample(self) -> "FittedModels":
        """The same models, each scored on the observations that it was fitted to."""
        return self

    @property
    def in_simulation(self) -> bool:
        return False

    @property
    def starts(self) -> Sequence[Starts] | None:
        return None

    @property
    def design(self) -> Design | None:
        return None

    @property
    def parameters_known(self) -> bool:
        return True

    @property
    def unstated_parameters(self) -> Array:
        """(K,): by how many parameters the best fit may be larger than each model, unawares."""
        return np.zeros(len(self.models), dtype=int)

    @property
    def has_scores(self) -> bool:
        """Whether `scores` exists."""
        return False

    def scores(self, k: int) -> Array:
        """(R, P, d): each row's score at model k's fit, standardised by the information."""
        raise NotImplementedError(f"{type(self).__name__} has no scores.")

    @property
    def can_refit(self) -> bool:
        """Whether `refit` exists, and is cheap enough to call for every resample."""
        return False

    def refit(self, counts: Array, data_sets: Array | None = None, seed: int = 0) -> Self:
        """The models fitted to B resamples, each with new `counts` (B, P) for the rows.

        `data_sets`, (B,), says which data set each was drawn from; by default the first.
        """
        raise NotImplementedError(f"{type(self).__name__} cannot refit its models.")

    def for_resampling(self, pilot: Self | None = None) -> Self:
        """This source, set up for many refits that each need little precision.

        `pilot` is given if marginal likelihoods will be needed, and holds typical resamples.
        """
        return self

    def estimates(self, k: int) -> dict[str, float]:
        """Model k's fitted parameters on the first data set, by name, where they are known."""
        return {}

    @cached_property
    def ratios(self) -> LikelihoodRatios:
        """The log-likelihood ratios, with the identical fits and the models that are ruled out."""
        return LikelihoodRatios(self.fits, self.batch.weights, self.optimiser_error)

    @cached_property
    def block_ratios(self) -> Array:
        """(B, K): the log-likelihood ratios, summed over each block of the `design`."""
        return cast(Design, self.design).block_sums(self.ratios.pointwise[0])

    @cached_property
    def excess_variances(self) -> dict[int, Array]:
        """By leader, what dependence adds to the variance of its leads, once it is measured."""
        return {}

    @property
    def log_likelihood(self) -> Array:
        """(R, K): the maximised log-likelihoods."""
        return self.ratios.maxima.copy()

    @property
    def log_posterior(self) -> Array:
        """(R, K), up to a constant for each data set."""
        return np.asarray(self.evidence.log_marginal + np.log(self.weights))

    @property
    def unconverged(self) -> Array:
        """(R,): the data sets on which some fit did not converge."""
        return np.asarray(~np.all([fit.converged for fit in self.fits], axis=0))

    def rng(self, purpose: str) -> "np.random.Generator":
        """A separate stream for each purpose, so that no method depends on which others run."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])
