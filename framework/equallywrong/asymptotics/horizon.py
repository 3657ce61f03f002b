"""For how long a less wrong model's lead can be lost to chance."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import MAX_SIZE, Array
from equallywrong.core.protocols import Model, TrueDistribution
from equallywrong.optimize.fitting import fit

_ONE_SIGMA = 0.1587
"""Φ(-1): how often a normal sum is negative when its mean is one standard deviation."""
_MOST_SKEW = 0.25
"""Lyapunov's ratio, below which a sum's distribution is within about 0.03 of the normal."""
_BINS, _DRAWS = 64, 2000
_REFITS, _MOST_REFITTED = 400, 2000
"""How many data sets are fitted at each size, and the largest size."""


def horizon(pseudo_true: PseudoTrueFits, leader: int, rival: int) -> float:
    """The n up to which one fit's rival is ahead of it in a sixth of data sets.

    That is C / gap² if the summed log-likelihood ratio is normal by then. If not, sums are drawn.
    If they show that rare observations make up C, the models are fitted to drawn data, since a
    sample that lacks those observations has other best fits too.
    """
    gap = pseudo_true.gaps[rival] - pseudo_true.gaps[leader]
    if not gap:
        return math.inf
    nodes, contrast = pseudo_true.nodes, pseudo_true.contrast(rival, leader)
    n = float(nodes.variance(contrast) / gap**2)
    if n <= 1 or nodes.lyapunov_ratio(contrast) < _MOST_SKEW * math.sqrt(n):
        return n
    summed = _crossing(lambda size: share_behind(contrast, size, nodes), min(4 * n, MAX_SIZE))
    if not (summed < n / 10 and 30 * summed <= _MOST_REFITTED):
        return summed
    fits = pseudo_true.fits[leader], pseudo_true.fits[rival]
    models = [pseudo_true.comparison.models[local.model] for local in fits]
    return _crossing(
        lambda size: _share_fitted_behind(models, pseudo_true.comparison.truth, size),
        max(30 * summed, 300),
    )


def _crossing(share_at: Callable[[int], float], largest: float) -> float:
    """The last n up to the `largest` at which a share is one sixth."""
    sizes = np.unique(np.geomspace(2, largest, 2 + round(2 * math.log(largest))).round())
    later = 0.0, largest
    for size in sizes[::-1]:
        if (share := share_at(int(size))) >= _ONE_SIGMA:
            return float(np.interp(_ONE_SIGMA, [later[0], share], [later[1], size]))
        later = share, size
    return 1.0


def _share_fitted_behind(models: Sequence[Model], truth: TrueDistribution, n: int) -> float:
    """The share of data sets in which the first model fits worse, allowing for overfitting."""
    batch = truth.draw(np.random.default_rng(0), n, _REFITS)
    first, second = (fit(m, batch).log_likelihood - len(m.parameters) / 2 for m in models)
    return float((first < second).mean())


def share_behind(contrast: Array, n: int, nodes: Nodes) -> float:
    """The share of data sets in which n values of the contrast have a negative sum."""
    order = np.argsort(contrast)
    values, weights = contrast[order], nodes.weights[order]
    if len(values) > _BINS:  # Pooled in bins that narrow toward both tails.
        middle = (weights.cumsum() - weights / 2).clip(1e-15, 1 - 1e-15)
        bins = np.unique((scipy.special.ndtri(middle) * _BINS / 16).round(), return_inverse=True)[1]
        pooled = np.bincount(bins, weights)
        values, weights = np.bincount(bins, weights * values) / pooled, pooled
    counts = np.random.default_rng(0).multinomial(n, weights / weights.sum(), _DRAWS)
    return float((counts @ values < 0).mean())
