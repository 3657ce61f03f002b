"""Recognise nested models in a table whose numbers of parameters are not given.

Let d be the pointwise log-likelihood ratio of a larger model to one that is nested in it. Then Σd²
is about 2φΣd, where φ is the dispersion: 1 for a true model. Each d is also about a residual times
a change in the fit, so it is largest where the log-likelihood is lowest.
"""

import numpy as np

from equallywrong.core.batch import Array

_MOST_UNSTATED = 100
"""The most extra parameters to suspect, so that a large lead can be stable all the same."""
_LEAST_RATIO, _SLACK = 0.6, 1.6
"""Σd² / 2Σd lies above the first, and below the second times the dispersion, with 15 extra
parameters or more. Overfitting by fewer never looks significant."""
_TAIL_POWER = 1.1
"""Overdispersed data have heavy tails too, which make that ratio vary more."""
_LEAST_CORRELATION = 0.15
"""Between the size of d and the misfit. For normal regressions it is 0.65."""
_FLAT = 0.3
"""Log-likelihoods that vary less, as a fair coin's do, say nothing of residuals."""
_CURVE = 0.02
"""Rows of about equal likelihood differ in d by less than this share of its spread, if d is a
function of one variable. With 15 extra parameters or more they differ by over 0.1."""


def has_nested_ratio(larger: Array, smaller: Array) -> bool:
    """Whether two columns of log-likelihoods, (n,), have the sums that nested models have."""
    with np.errstate(all="ignore"):
        d, dispersion = larger - smaller, np.sqrt(2 * max(larger.var(), smaller.var()))
        return bool(
            _LEAST_RATIO < d @ d / (2 * d.sum()) < _SLACK * max(1, dispersion) ** _TAIL_POWER
        )


def unstated_parameters(larger: Array, smaller: Array) -> int:
    """The most extra parameters by which `larger` may owe its lead to overfitting."""
    if not has_nested_ratio(larger, smaller):
        return 0
    d, misfit = larger - smaller, -(larger + smaller) / 2
    with np.errstate(all="ignore"):
        unrelated = misfit.std() > _FLAT and np.corrcoef(abs(d), misfit)[0, 1] < _LEAST_CORRELATION
    if unrelated or _is_curve(smaller, d):
        return 0
    return min(_MOST_UNSTATED, len(d) // 2, len(np.unique(larger)) - 1)


def _is_curve(x: Array, d: Array) -> bool:
    """As for two distributions of one sample, which differ by few parameters if any."""
    shuffled = np.random.default_rng(0).permutation(len(d))
    ranked = d[shuffled][np.argsort(x[shuffled], kind="stable")]
    gaps = np.min([abs(ranked - np.roll(ranked, step)) for step in (-2, -1, 1, 2)], axis=0)
    return bool(np.median(gaps) < _CURVE * d.std())
