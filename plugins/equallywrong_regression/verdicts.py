"""The verdict on one predictor: does the best subset that has it beat each way of lacking it?"""

import math
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from equallywrong.extending import CALIBRATED, Dependence, dependence_of
from equallywrong_regression.data import RegressionData, Subset
from equallywrong_regression.fits import LinearFit, fitted_pair
from equallywrong_regression.slopes import slope_of
from equallywrong_regression.subsets import Subsets

Verdict: TypeAlias = Literal["stable", "overconfident", "unresolved", "disfavoured"]

STRONG = 0.95
"""The conventional threshold of strong support."""
LEAST_BAGGED = 0.9
"""Resamples repeat the whole search, which calibrated support does not. With 0.95, a t statistic of
7 would fall short in over a tenth of large data sets."""
_WALD_CAUTION = 1000
"""On large samples the likelihood asks a t statistic of just over 4 of a predictor. With its
p-value multiplied by this, Wald's test asks as much, and so matters only where outliers or few rows
blunt the likelihood."""
_SWAP_CAUTION = 10**7
"""Likewise, this asks a t statistic of about 6 beside a stand-in. Of two equal predictors, one
seldom gets so far unless the other is plainly needed too."""
_STANDS_IN = 0.5
"""A predictor with a smaller partial correlation carries under a quarter of another's effect."""


@frozen
class Contest:
    """A subset that has the predictor, against one that lacks it."""

    leader: Subset
    rival: Subset
    calibrated: float


def verdict(posterior: float, bagged: float, calibrated: float) -> Verdict:
    """On a predictor that is more likely in than out."""
    if posterior <= STRONG:
        return "unresolved"
    return "stable" if calibrated > STRONG and bagged > LEAST_BAGGED else "overconfident"


def closest_contest(subsets: Subsets, best: Subset, predictor: int) -> tuple[Contest, Dependence]:
    """The contest in which the predictor has the least calibrated support."""
    data, best = subsets.data, best | {predictor}
    dropped = best - {predictor}
    contests = [Contest(best, dropped, _improves(data, dropped, predictor, _WALD_CAUTION))]
    for alone, swapped in _swaps(subsets, best, predictor):
        needed = _by_wald(data, swapped, predictor, _SWAP_CAUTION)
        contests.append(Contest(alone, swapped, max(_calibrated(data, alone, swapped), needed)))
    (rival,) = subsets.without(predictor).posterior(0.5, leading=1).leading
    if rival != dropped:
        # It may differ from the best in much else, so it also loses if the predictor improves it.
        support = max(_calibrated(data, best, rival), _improves(data, rival, predictor))
        contests.append(Contest(best, rival, support))
    closest = min(contests, key=lambda contest: contest.calibrated)
    return closest, dependence_of(fitted_pair(data, closest.leader, closest.rival), 0, 1, "row")


def _calibrated(data: RegressionData, leader: Subset, rival: Subset) -> float:
    return float(CALIBRATED.compute(fitted_pair(data, leader, rival)).values[0, 0])


def _by_wald(data: RegressionData, subset: Subset, predictor: int, caution: float) -> float:
    """The support for adding the predictor, by the test of its slope. A factor has no one slope."""
    if data.widths[predictor] > 1:
        return 0.0
    return 1 - caution * slope_of(LinearFit(data, subset | {predictor}), predictor).p_value


def _improves(data: RegressionData, subset: Subset, predictor: int, caution: float = 1) -> float:
    """The support for adding the predictor, by the likelihood or by its slope."""
    by_likelihood = _calibrated(data, subset | {predictor}, subset)
    return max(by_likelihood, _by_wald(data, subset, predictor, caution))


def _swaps(subsets: Subsets, best: Subset, predictor: int) -> Iterator[tuple[Subset, Subset]]:
    """The predictor against each that could stand in for it, beside the rest of `best`."""
    for other in subsets.without(predictor).candidates:
        both, alone, swapped = best | {other}, best - {other}, (best | {other}) - {predictor}
        if _partial_correlation(subsets.data, predictor, other, alone & swapped) < _STANDS_IN:
            continue
        # If the other is needed as well, then nothing is being chosen between them.
        odds = subsets.log_weight(both)[0] - subsets.log_weight(alone)[0]
        likely = odds > math.log(STRONG / (1 - STRONG))
        if not (likely and _improves(subsets.data, alone, other) > STRONG):
            yield alone, swapped


def _partial_correlation(data: RegressionData, first: int, second: int, given: Subset) -> float:
    """For factors, the largest canonical correlation."""
    columns = data.columns([*given, first, second])
    a, b = data.widths[first], data.widths[second]
    root = np.linalg.cholesky(data.gram[np.ix_(columns, columns)])
    basis, _ = np.linalg.qr(root[-b:, -a - b :].T)
    return float(np.linalg.norm(basis[:a], 2))
