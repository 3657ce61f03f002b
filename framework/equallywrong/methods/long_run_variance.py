"""How much dependence adds to the variance of a sum over observations.

The variance that groups or the order show is used only where it exceeds that of independent
observations. Its degrees of freedom are Satterthwaite's, for the excess alone.
"""

from functools import lru_cache

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.fitted.design import Design

_COSINES = 12
"""More would miss slower dependence, and fewer would cost independent data more power."""
_STEEP = 1.6
"""The ratio of the low frequencies to the high that independent data pass one time in 15."""
_AMPLE_GROUPS, _HIDDEN_PER_GROUP = 8, 0.1
"""Fewer groups often hide a real spread, so each one that is lacking adds this share of variance.
That holds the level at 10% with five groups whose sizes are ten times apart."""
_SKEW_WEIGHT = 1.5
"""Holds the level at 6% with 20 groups of log-normal effects. An Edgeworth expansion gives 2/3."""
_DECISIVE_T = 4
"""The allowance for skew grows with the lead up to so many standard errors, past any threshold."""
_REWEIGHTINGS = 4


def excess_variance(design: Design, sums: Array, independent: Array) -> tuple[Array, Array]:
    """What dependence adds to the variances `independent`, (m,), and its degrees of freedom.

    `sums`, (B, m), holds each of m values summed over each block of the design.
    """
    share = design.sizes[:, None] / design.sizes.sum()
    residuals = sums - share * sums.sum(axis=0)
    if not design.by_group:
        variance, freedom = _by_cosines(design.sizes, residuals)
        return np.maximum(variance - independent, 0), freedom
    bias, between = _bell_mccaffrey(share[:, 0])
    excess = ((residuals**2 / (1 - share)).sum(axis=0) - independent).clip(0) / bias
    excess = np.maximum(excess, _by_random_effects(share, sums, independent, excess))
    excess += independent * _HIDDEN_PER_GROUP * max(_AMPLE_GROUPS - len(sums), 0)
    return excess + _for_skew(residuals, sums.sum(axis=0), independent, excess), np.array(between)


@lru_cache(maxsize=1)
def _cosines(sizes: tuple[float, ...]) -> Array:
    """Kept, since one data set's comparisons all use the same, and it costs more than they do."""
    middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / sum(sizes)
    frequencies = np.arange(1, min(8 * _COSINES + 1, len(sizes)))
    return np.asarray(np.cos(np.pi * np.outer(frequencies, middles)))


def _by_cosines(sizes: Array, residuals: Array) -> tuple[Array, Array]:
    """The equal-weighted cosine estimator (Lazarus, Lewis, Stock and Watson 2018).

    Where the spectrum falls steeply, dependence is slow, and only the slowest cosines see it all.
    """
    spectrum = 2 * (_cosines(tuple(sizes.tolist())) @ residuals) ** 2
    variance, freedom = spectrum[:_COSINES].mean(axis=0), min(_COSINES, len(spectrum))
    low, high = np.split(spectrum, [2 * _COSINES])
    steep = len(high) >= 2 * _COSINES and low.mean(axis=0) > _STEEP * high.mean(axis=0)
    slowest = np.maximum(variance, spectrum[: _COSINES // 2].mean(axis=0))
    return np.where(steep, slowest, variance), np.where(steep, _COSINES // 2, freedom)


def _bell_mccaffrey(share: Array) -> tuple[float, float]:
    """The relative bias and the degrees of freedom of CR2 (Bell and McCaffrey 2002).

    The working model is Imbens and Kolesár's (2016): an effect that all of a group share. The
    residuals' covariance is then a diagonal plus a matrix of rank two.
    """
    variances, weights = share**2, 1 / (1 - share)
    factors = np.array([share, variances]) * np.sqrt(weights)
    core = np.array([[variances.sum(), -1], [-1, 0]])
    diagonal, low_rank = weights * variances, (factors * (core @ factors)).sum(axis=0)
    product = core @ factors @ factors.T
    trace = diagonal.sum() + low_rank.sum()
    squares = diagonal @ (diagonal + 2 * low_rank) + np.trace(product @ product)
    return trace / variances.sum(), trace**2 / squares


def _by_random_effects(share: Array, sums: Array, independent: Array, excess: Array) -> Array:
    """By restricted maximum likelihood, so that small groups speak for a few large ones too."""
    means, within, squares = sums / share, independent / share + 1e-100, (share**2).sum()
    between = excess / squares
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (within + between)
        total = weights.sum(axis=0)
        scatter = (means - (weights * means).sum(axis=0) / total) ** 2 + 1 / total - within
        between = np.average(scatter, axis=0, weights=weights**2).clip(0)
    return np.asarray(between * squares)


def _for_skew(residuals: Array, total: Array, independent: Array, excess: Array) -> Array:
    """A lead often comes from a shortage of rare groups that oppose it, which a tie would have."""
    variance = independent + excess + 1e-100
    rare = -np.sign(total) * (residuals**3).sum(axis=0) / ((residuals**2).sum(axis=0) + 1e-100)
    lead = np.minimum(abs(total), _DECISIVE_T * np.sqrt(variance))
    return np.asarray(_SKEW_WEIGHT * rare.clip(0) * lead * np.sqrt(excess / variance))
