"""The horizon: the sample size up to which chance often puts the more wrong model ahead."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import MAX_SIZE, Array
from equallywrong.core.layout import parameter_count
from equallywrong.core.protocols import Model, TrueDistribution
from equallywrong.optimize.fitting import fit

_ONE_SIGMA = 0.1587
"""Φ(-1): how often a normal sum is negative when its mean is one standard deviation."""
_MAX_LYAPUNOV_RATIO = 0.25
"""Lyapunov's ratio, below which a sum's distribution is within about 0.03 of the normal."""
_BINS, _DRAWS = 64, 2000
"""The most support points and the number of draws with which a sum is simulated."""
_REFITS, _MAX_REFITTED_SIZE = 400, 2000
"""How many data sets are fitted at each size, and the largest size."""


def horizon(pseudo_true: PseudoTrueFits, leader: int, rival: int) -> float:
    """The n up to which the `rival` fit has the higher likelihood with probability at least Φ(-1).

    If the summed log-likelihood ratio is normal by then, this is its variance per observation over
    the squared gap in divergence. Otherwise the sum is simulated. If that shows that rare
    observations dominate the variance, both models are refitted to simulated data, since a sample
    without those observations also has different estimates.
    """
    gap = pseudo_true.gaps[rival] - pseudo_true.gaps[leader]
    if not gap:
        return math.inf
    nodes, contrast = pseudo_true.nodes, pseudo_true.contrast(rival, leader)
    n = float(nodes.variance(contrast) / gap**2)
    if n <= 1 or nodes.lyapunov_ratio(contrast) < _MAX_LYAPUNOV_RATIO * math.sqrt(n):
        return n
    summed = _crossing(lambda size: probability_behind(contrast, size, nodes), min(4 * n, MAX_SIZE))
    if not (summed < n / 10 and 30 * summed <= _MAX_REFITTED_SIZE):
        return summed
    fits = pseudo_true.fits[leader], pseudo_true.fits[rival]
    models = [pseudo_true.comparison.models[local.model] for local in fits]
    return _crossing(
        lambda size: _refitted_probability(models, pseudo_true.comparison.truth, size),
        max(30 * summed, 300),
    )


def _crossing(probability_at: Callable[[int], float], largest: float) -> float:
    """The last n up to `largest` at which a probability is Φ(-1), interpolated on a log grid."""
    sizes = np.unique(np.geomspace(2, largest, 2 + round(2 * math.log(largest))).round())
    later = 0.0, largest
    for size in sizes[::-1]:
        if (probability := probability_at(int(size))) >= _ONE_SIGMA:
            return float(np.interp(_ONE_SIGMA, [later[0], probability], [later[1], size]))
        later = probability, size
    return 1.0


def _refitted_probability(models: Sequence[Model], truth: TrueDistribution, n: int) -> float:
    """How often the first model has the lower maximised log-likelihood, penalised by d/2."""
    batch = truth.draw(np.random.default_rng(0), n, _REFITS)
    first, second = (fit(m, batch).log_likelihood - parameter_count(m) / 2 for m in models)
    return float((first < second).mean())


def probability_behind(contrast: Array, n: int, nodes: Nodes) -> float:
    """The probability that n log-likelihood ratios, `contrast`, have a negative sum; simulated."""
    order = np.argsort(contrast)
    values, weights = contrast[order], nodes.weights[order]
    if len(values) > _BINS:  # Pooled in bins that narrow toward both tails.
        middle = (weights.cumsum() - weights / 2).clip(1e-15, 1 - 1e-15)
        bins = np.unique((scipy.special.ndtri(middle) * _BINS / 16).round(), return_inverse=True)[1]
        pooled = np.bincount(bins, weights)
        values, weights = np.bincount(bins, weights * values) / pooled, pooled
    counts = np.random.default_rng(0).multinomial(n, weights / weights.sum(), _DRAWS)
    return float((counts @ values < 0).mean())
