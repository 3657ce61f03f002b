"""Calibrated support: how sure the data are that one model is less wrong than every other."""

import numpy as np
import scipy

from equallywrong.core.batch import Array
from equallywrong.fitted.analysis import IMPOSSIBLE, Analysis, Method, Support
from equallywrong.methods.maximised import exactly

_MARGIN = 0.98
"""Asks for 2 standard errors instead of 1.96, so that what the corrections miss stays under 5%."""


def leads(analysis: Analysis, leader: Array) -> Array:
    """(R, K): by how many standard errors each data set's `leader` beats each model.

    This is Vuong's statistic, made safe for few, skewed or lumpy observations.
    """
    rows, weights = np.arange(len(leader)), analysis.batch.weights
    n = analysis.batch.n[:, None]
    d = analysis.pointwise[rows, :, leader][..., None] - analysis.pointwise
    total = _sum(weights, d)
    mean = total / n
    centred = d - mean[:, None]
    squares, cubes = _sum(weights, d * d), _sum(weights, abs(d) * d * d)
    variance, third = _sum(weights, centred**2) / n, _sum(weights, centred**2 * centred) / n
    varies = variance > 1e-12 * mean**2
    with np.errstate(all="ignore"):
        # A lead often comes from a shortage of rare observations that favour the rival, and then
        # the sample understates the variance. At a tie there would be more of them.
        rare = np.where(varies, -third / variance, _unseen_blow(analysis, leader, mean))
        at_tie = n * (variance + mean * rare - mean**2)
        # One observation of the size that matters is discounted: a continuity correction.
        discount = np.maximum(cubes / squares, rare / 2)
        counts = analysis.parameter_counts
        overfit = np.maximum(counts[leader, None] - counts, 0) / 2
        error = np.sqrt(np.maximum(squares, at_tie) + analysis.fit_error[:, None] ** 2)
        z = (total - discount - overfit) / error
    refuted = ((d > -IMPOSSIBLE / 2) & (weights[..., None] > 0)).any(axis=1)
    return np.where(refuted, np.inf, np.where(squares > 0, z, 0.0))


def _sum(weights: Array, values: Array) -> Array:
    """Over the observations: from (R, P) and (R, P, K) to (R, K)."""
    return np.asarray((weights[:, None] @ values)[:, 0])


def _unseen_blow(analysis: Analysis, leader: Array, mean: Array) -> Array:
    """If every observation is the same, what any other would cost the leader, (R, K)."""
    own = analysis.log_likelihood[np.arange(len(leader)), leader] / analysis.batch.n
    blow = np.log(np.expm1(own[:, None] - mean) / np.expm1(own[:, None])) + mean
    return np.where(own[:, None] <= 0, np.fmin(blow, 30), 0.0)


def _calibrated(analysis: Analysis) -> Support:
    """The leader gets 1 less its largest p-value, and its rivals share the rest by theirs."""
    leader = np.argmax(analysis.totals - analysis.parameter_counts / 2, axis=1)
    rows = np.arange(len(leader))
    p = 2 * scipy.special.ndtr(-_MARGIN * leads(analysis, leader).clip(0, 37))
    p[rows, leader] = 0
    weakest, total = p.max(axis=1), p.sum(axis=1)
    # However weak its lead, the leader gets no less than any rival.
    own = np.maximum(1 - weakest, weakest / (weakest + total))
    support = p * ((1 - own) / total)[:, None]
    support[rows, leader] = own
    return exactly(analysis, support)


CALIBRATED = Method(
    "calibrated", "Recommended. At any tie, passes 0.95 in at most 5% of data sets.", _calibrated
)
