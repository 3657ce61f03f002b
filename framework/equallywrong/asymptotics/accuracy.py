"""How far the large-sample approximation may be from real data sets of a finite size."""

import numpy as np

from equallywrong.asymptotics.expectations import SIGMAS, Nodes
from equallywrong.asymptotics.limits import TOLERANCE, local_posteriors, one_per_ridge
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import Array
from equallywrong.marginal.evidence import evidence

_BERRY_ESSEEN = 0.12
"""The error of a normal probability, per unit of Lyapunov's ratio over √n.

It is meant to be typical, so it lies between the 0.066 of the first Edgeworth term at the centre
and the worst-case constant of the Berry-Esseen theorem, which is over 0.4.
"""
_NORMAL_DENSITY_AT_0 = 0.4
"""1/√(2π), which turns a shift in standard deviations into a change of probability."""
_QUADRATIC_FROM, _MAX_CHECK_COST = 1e5, 20_000
"""Non-quadratic terms are measured only below this n, and this many nodes times parameters.

They fall as 1/√n, and measuring them takes a full integration of every model.
"""
_TAIL_SLOPE, _TAIL_FLOOR = 3, 10
"""A probability p takes 3√(p(1 - p)) of an error: all of it from about 0.13 to 0.87.

The floor, in multiples of the error, keeps an approximate 0 or 1 from passing for exact.
"""


def probability_error(probabilities: Array, error: float) -> Array:
    """Scale an `approximation_error` to each probability. Those near 0 or 1 are off by less."""
    scale = _TAIL_SLOPE * np.sqrt(abs(probabilities * (1 - probabilities))) + _TAIL_FLOOR * error
    return np.asarray(error * np.minimum(1, scale))


def approximation_error(pseudo_true: PseudoTrueFits, n: float) -> float:
    """Estimate the error of a probability that is computed from `limits.posteriors` at size n.

    Three terms add in quadrature: the sums are not yet normal, the expectations are inexact, and
    the log-likelihoods are not yet quadratic. It is a heuristic, not a bound.
    """
    if n not in (known := pseudo_true.approximation_errors):
        known[n] = _approximation_error(pseudo_true, n)
    return known[n]


def _approximation_error(pseudo_true: PseudoTrueFits, n: float) -> float:
    nodes, rivals = pseudo_true.nodes, pseudo_true.rivals(n)
    if np.isinf(n) or len({pseudo_true.fits[i].model for i in rivals}) == 1:
        return 0.0
    members = one_per_ridge(pseudo_true, rivals)
    contrasts = [pseudo_true.contrast(i) for i in members]
    # Scores move the log Bayes factor by order 1, which matters less as its variance grows.
    score_weight = 1 / max(1, np.sqrt(n * max(map(nodes.variance, contrasts))) / 2)
    summands = [(contrast, 1.0) for contrast in contrasts]
    summands += [(score, score_weight) for i in members for score in pseudo_true.fits[i].scores]
    ratios = [w * nodes.lyapunov_ratio(x) for x, w in summands if nodes.variance(x) > 1e-14]
    terms = [
        _BERRY_ESSEEN * max(ratios, default=0) / np.sqrt(n),
        max(_expectation_error(nodes, contrast, n) for contrast in contrasts),
        score_weight * _quadratic_error(pseudo_true, members, n),
    ]
    return min(1.0, float(np.linalg.norm(terms)))


def _expectation_error(nodes: Nodes, contrast: Array, n: float) -> float:
    """How far the error in a mean log-likelihood ratio can move the probability of its sign."""
    if (sd := np.sqrt(nodes.variance(contrast))) <= 1e-7:
        return 0.0
    shift = np.sqrt(n) * float(nodes.error(contrast)) / sd
    z = max(0, np.sqrt(n) * float(nodes.mean(contrast)) / sd - SIGMAS * shift)
    return float(min(0.5, _NORMAL_DENSITY_AT_0 * shift * np.exp(-z * z / 2)))


def _quadratic_error(pseudo_true: PseudoTrueFits, members: list[int], n: float) -> float:
    """The largest difference between the exact and the quadratic posterior, on expected data."""
    cost = len(pseudo_true.nodes.weights) * max(len(pseudo_true.fits[i].theta) for i in members)
    if n >= _QUADRATIC_FROM or cost >= _MAX_CHECK_COST:
        return 0.0
    exact = evidence(
        pseudo_true.comparison.models,
        pseudo_true.nodes.expected(n),
        weights=pseudo_true.comparison.weights,
        tolerance=TOLERANCE,
        starts=pseudo_true.starts(n),
    )
    sums = [n * pseudo_true.drift(i)[None] for i in members]
    return float(abs(exact.posterior - local_posteriors(pseudo_true, members, sums, n)[0]).max())
