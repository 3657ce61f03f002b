"""Log-likelihood ratios between fitted models, and which fits are identical or impossible."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.fitting import Fit

IMPOSSIBLE = -1e9
"""Stands for a log-density of -inf, so that differences and weighted sums stay finite."""
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-9, 1e-14
"""Floating-point error of a log-likelihood. The second is about 50 machine epsilons."""
_ROUNDING_MARGIN = 10
"""Keeps a difference that is only floating-point error many standard errors from significant."""


def same_fit(differences: Array, counts: Array, error: Array | float) -> Array:
    """Whether two fits, whose log-densities have these differences (..., P), agree within `error`.

    By a quadratic expansion, a fit that falls short of its maximum by e has log-densities whose
    squared differences from those at the maximum sum to about 2e.
    """
    weighted = differences * counts
    squares = (weighted * differences).sum(axis=-1)
    return np.asarray((abs(weighted.sum(axis=-1)) < error) & (squares < 2 * error))


@frozen(eq=False)
class LikelihoodRatios:
    """K fits to R data sets of P rows, relative to the best fit. Each array is computed once."""

    fits: Sequence[Fit]
    counts: Array
    """(R, P)"""
    optimiser_error: float

    @cached_property
    def maxima(self) -> Array:
        """(R, K): the maximised log-likelihoods."""
        return np.stack([fit.log_likelihood for fit in self.fits], axis=1)

    @cached_property
    def rounding(self) -> Array:
        """(R,): log-likelihoods that are closer than this are tied."""
        best = np.nan_to_num(self.maxima.max(axis=1), posinf=0, neginf=0)
        return np.asarray(_ABSOLUTE_ROUNDING + _RELATIVE_ROUNDING * abs(best))

    @property
    def error(self) -> Array:
        """(R,): how much of a log-likelihood ratio may be numerical error."""
        return np.asarray(self.optimiser_error + _ROUNDING_MARGIN * self.rounding)

    @cached_property
    def representative(self) -> Array:
        """(R, K): for each model, the first model whose fit is identical, which may be itself."""
        return self.representative_within(self.error)

    def representative_within(self, error: Array) -> Array:
        """As `representative`, for another error (R,) in the log-likelihoods."""
        maxima = np.maximum(self.maxima, IMPOSSIBLE * 1e6)
        first = np.tile(np.arange(len(self.fits)), (len(maxima), 1))
        for j in range(1, len(self.fits)):
            close = abs(maxima[:, :j] - maxima[:, j, None]) < error[:, None]
            for i in np.flatnonzero(close.any(axis=0))[::-1]:
                earlier, later = (np.maximum(self.fits[k].pointwise, IMPOSSIBLE) for k in (i, j))
                same = close[:, i] & same_fit(earlier - later, self.counts, error)
                first[same, j] = first[same, i]
        return first

    @cached_property
    def pointwise(self) -> Array:
        """(R, P, K): each row's log-likelihood ratio. Identical fits get equal values."""
        values = np.maximum(np.stack([fit.pointwise for fit in self.fits], axis=2), IMPOSSIBLE)
        values = np.take_along_axis(values, self.representative[:, None], axis=2)
        best = self.maxima.argmax(axis=1)
        return np.asarray(values - np.take_along_axis(values, best[:, None, None], axis=2))

    @cached_property
    def totals(self) -> Array:
        """(R, K): the log-likelihood ratios of the whole data sets."""
        return np.asarray((self.counts[:, None] @ self.pointwise)[:, 0])

    @cached_property
    def ruled_out(self) -> Array:
        """(R, K): the models under which the data have probability 0."""
        return np.asarray(self.totals - self.totals.max(axis=1, keepdims=True) < IMPOSSIBLE / 2)
