"""The mean posterior over bootstrap resamples, each fitted afresh (Huggins and Miller 2023)."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong.extending import Dependence, bootstrap_counts, dependence_of
from equallywrong_regression.data import COLLINEAR, RegressionData, Subset
from equallywrong_regression.fits import LinearFit, Pair, perturbation
from equallywrong_regression.subsets import Subsets, regressed

Resampled: TypeAlias = Literal["rows", "groups", "runs"]

_FEWEST, _MOST, _WORK = 100, 1000, 4 * 10**7
"""The default number of resamples lies between the first two, and is as many as visit about so
many subsets, which takes a second."""
_SUBSETS_PER_ROW = 5
"""Drawing and summing one row of a resample takes about as long as so many subsets."""
_CELLS = 2**21
"""Bounds the memory of the resamples that are drawn at once."""
_CLEAR_WIDENING, _RUNS = 1.6, 20
"""Independent rows widen a coefficient's error by the first in about one data set of 200. Past it,
resamples draw that many runs of neighbours, which see the same slow changes as the verdict does."""


@frozen(eq=False)
class Bagged:
    """Posteriors on B resamples."""

    inclusion: Array
    """(B, p)"""
    leading: Array
    """(B, m): of the subsets that were asked for."""
    singular: int
    """The resamples in which a column was constant or collinear, or the fit was perfect."""


def mean_and_error(draws: Array) -> tuple[Array, Array]:
    """Of probabilities (B, m). The Monte Carlo error is at least 1 / B."""
    return draws.mean(axis=0), np.sqrt((draws.var(axis=0) + 1 / len(draws)) / len(draws))


def default_resamples(data: RegressionData) -> int:
    count = _WORK // (2 ** len(data.names) + _SUBSETS_PER_ROW * data.n)
    return min(max(count // _FEWEST * _FEWEST, _FEWEST), _MOST)


@frozen(eq=False)
class SamplingUnit:
    """What resamples draw."""

    comparison: Pair
    """For `bootstrap_counts`, which draws the groups of its design if they show any dependence."""
    drawn: Resampled
    dependence: Dependence


def sampling_unit(data: RegressionData) -> SamplingUnit:
    """Resamples serve every predictor, so the unit is that of the most dependent coefficient.

    Along the order they draw runs: the effective number of rows may be too few to fit a regression.
    """
    full, design = LinearFit(data, frozenset(range(len(data.names)))), data.design

    def widening(scores: Array) -> float:
        return dependence_of(perturbation(scores, design), 0, 1).widening

    scores = max(map(full.influence, full.subset), key=widening)
    found = dependence_of(perturbation(scores, design), 0, 1, "row")
    found = Dependence(found.basis, found.unit, found.count, found.widening)
    drawn: Resampled
    if design and design.by_group:
        # Predictors of whole groups can absorb all the spread that the coefficients would show.
        scores, drawn = max(scores, data.values[:, -1], key=widening), "groups"
    elif design and found.widening > _CLEAR_WIDENING:
        design, drawn = design.labelled(np.arange(data.n) * _RUNS // data.n), "runs"
    else:
        design, drawn = None, "rows"
    return SamplingUnit(
        perturbation(scores, design), drawn if widening(scores) > 1 else "rows", found
    )


def bag(
    subsets: Subsets,
    unit: Pair,
    leading: Sequence[Subset],
    count: int,
    seed: int,
    progress: Callable[[float], None],
) -> Bagged:
    data, rng = subsets.data, np.random.default_rng(seed)
    step = max(1, _CELLS // max(data.n, data.gram.size, 2 ** len(data.names) * 2))
    inclusion, shares, singular = [], [], 0
    for start in range(0, count, step):
        counts = bootstrap_counts(unit, rng, min(step, count - start))
        grams = np.stack([_correlations(data.values, row) for row in counts], axis=2)
        resampled = Subsets.of(data, subsets.log_prior, grams, counts.sum(axis=1).astype(float))
        found = resampled.posterior(1 / count)  # Which is within the Monte Carlo error.
        inclusion.append(found.inclusion)
        shares.append(np.exp([resampled.log_weight(s) - found.log_total for s in leading]).T)
        singular += _singular(grams)
        progress(min((start + step) / count, 1))
    return Bagged(np.vstack(inclusion), np.vstack(shares).clip(max=1), singular)


def _correlations(values: Array, counts: Array) -> Array:
    """Of a resample. A constant column has none, but a constant response is all unexplained."""
    rooted = (values - counts @ values / counts.sum()) * np.sqrt(counts)[:, None]
    gram = rooted.T @ rooted
    scale = np.sqrt(np.where(np.diag(gram) > COLLINEAR**2, np.diag(gram), np.inf))
    gram /= np.outer(scale, scale)
    gram[-1, -1] = 1
    return np.asarray(gram)


def _singular(grams: Array) -> int:
    found = np.zeros(grams.shape[2], dtype=bool)
    while len(grams):
        found |= grams[0, 0] <= COLLINEAR
        grams = regressed(grams, 1)
    return int(found.sum())
