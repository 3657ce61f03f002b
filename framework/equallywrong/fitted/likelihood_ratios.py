"""Log-likelihood ratios between fitted models, and which fits are identical or impossible."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks
from equallywrong.optimize.fitting import Fit

IMPOSSIBLE = -1e9
"""Stands for a log-density of -inf, so that differences and weighted sums stay finite."""
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-9, 1e-14
"""Floating-point error of a log-likelihood. The second is about 50 machine epsilons."""
_ROUNDING_MARGIN = 10
"""Keeps a difference that is only floating-point error many standard errors from significant."""
_CACHED_CELLS = 2**17
"""Columns are interleaved in pieces that fit the processor's cache."""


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
    contenders: Array | None = None
    """Of very many models, the places of those among which identical fits are looked for."""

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
        among = np.arange(len(self.fits)) if self.contenders is None else self.contenders
        for place, j in enumerate(among.tolist()):
            close = abs(maxima[:, among[:place]] - maxima[:, j, None]) < error[:, None]
            if not (some := close.any(axis=0)).any():
                continue
            earlier = among[:place][some]
            values = np.maximum([self.fits[k].pointwise for k in (*earlier, j)], IMPOSSIBLE)
            same = close[:, some].T & same_fit(values[:-1] - values[-1], self.counts, error)
            rows = np.flatnonzero(same.any(axis=0))
            first[rows, j] = first[rows, earlier[same.argmax(axis=0)[rows]]]
        return first

    @cached_property
    def pointwise(self) -> Array:
        """(R, P, K): each row's log-likelihood ratio. Identical fits get equal values."""
        values = np.empty((*self.counts.shape, len(self.fits)))
        for part in chunks(len(self.fits), self.counts.size, _CACHED_CELLS):
            values[..., part] = np.stack([fit.pointwise for fit in self.fits[part]], axis=2)
        np.maximum(values, IMPOSSIBLE, out=values)
        rows, copies = np.nonzero(self.representative != np.arange(len(self.fits)))
        values[rows, :, copies] = values[rows, :, self.representative[rows, copies]]
        values -= np.take_along_axis(values, self.maxima.argmax(axis=1)[:, None, None], axis=2)
        return values

    @cached_property
    def totals(self) -> Array:
        """(R, K): the log-likelihood ratios of the whole data sets."""
        return np.asarray((self.counts[:, None] @ self.pointwise)[:, 0])

    @cached_property
    def ruled_out(self) -> Array:
        """(R, K): the models under which the data have probability 0."""
        return np.asarray(self.totals - self.totals.max(axis=1, keepdims=True) < IMPOSSIBLE / 2)
