"""Refuse columns that hold every posterior draw of every observation, end to end.

They would pass for a huge sample. Folded at the right length, such a column is a matrix in which
each observation keeps much the same value through all the draws. The observations come in cycles if
it was flattened draw by draw, and otherwise in runs.
"""

import math

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError

_FEWEST_ROWS, _FEWEST_OBSERVATIONS, _FEWEST_CYCLES, _SHORTEST_RUN = 200, 5, 4, 20
_SCREENED = 40
"""Draws, and ten times as many observations, that show how much of the variance is between them."""
_SLIGHT, _ALIKE, _VERY_ALIKE = 0.05, 0.5, 0.9
"""Intraclass correlations. That of draws is about 1 / (1 + 2 parameters / observations)."""
_NEAR_BEST, _MOST_TRIED = 0.8, 3
"""Any multiple of the right length folds well too, so the shortest good ones are tried."""
_LONGEST_SEASON, _LONG_RUN = 31, 100
"""Shorter cycles may be a series' seasons, and shorter runs a subject's rows."""
_JUMP = 2
"""Between runs, relative to the steps within them. Sorted data and smooth series have none."""
_MOST_DRIFT = 0.5
"""The squared gap between the means of two halves, over the variance. Sorted data have 3."""
_LOW_RANK = 0.15
"""Observations' mean squared correlation over draws, past chance. It is 1 / parameters."""
_CANCELLING, _CANCELLING_ERRORS = 0.8, 4
"""Near a posterior's mode the scores cancel, so a draw's total has half the variance that
independent rows would give it. The ratio must be under the first, and so many errors under 1."""


def refuse_flattened(values: Array) -> None:
    """The values are (N, K). The first two models decide."""
    total, columns = len(values), values.T[:2]
    if total < _FEWEST_ROWS or not np.isfinite(columns).all():
        return
    columns = np.ascontiguousarray(columns)
    small = [d for d in range(1, math.isqrt(total) + 1) if total % d == 0]
    sizes = [n for n in sorted({*small, *(total // d for d in small)}) if n >= _FEWEST_OBSERVATIONS]
    cycles = [columns.reshape(2, -1, n) for n in sizes if total >= _FEWEST_CYCLES * n]
    runs = [columns.reshape(2, n, -1).mT for n in sizes if total >= _SHORTEST_RUN * n]
    for foldings in cycles, runs:
        alike = np.array([_intraclass_correlations(f) for f in foldings]).reshape(-1, 2)
        mean = alike.mean(axis=1)
        for k in np.flatnonzero(mean > max(_SLIGHT, _NEAR_BEST * mean.max(initial=0)))[
            :_MOST_TRIED
        ]:
            if _look_like_draws(foldings[k], alike[k].min(), in_runs=foldings is runs):
                _, draws, n = foldings[k].shape
                raise InputError(
                    f"The {total:,} rows look like {draws:,} posterior draws of {n:,} "
                    "observations, flattened. Give each model's draws as an array or a file of its "
                    "own, with a row for each draw and a column for each observation. If they are "
                    "repeated measurements, give the subjects to --groups (in Python, `groups`)."
                )


def _intraclass_correlations(folded: Array) -> Array:
    """The share of each model's variance that lies between the observations of (2, draws, n)."""
    # Not at a fixed step, which may match a period in the rows.
    rng, (_, draws, n) = np.random.default_rng(0), folded.shape
    rows = rng.choice(draws, (min(draws, _SCREENED), 1), replace=False)
    part = folded[:, rows, rng.choice(n, min(n, 10 * _SCREENED), replace=False)]
    within, whole = part.var(axis=1, ddof=1).mean(axis=1), part.var(axis=(1, 2))
    return np.asarray((whole - within) / (whole + 1e-100))


def _look_like_draws(folded: Array, alike: float, *, in_runs: bool) -> bool:
    _, draws, n = folded.shape
    # Discrete data repeat exactly, as does a model without parameters.
    first = folded[:, :_LONG_RUN, :_SCREENED]
    moves = np.ptp(first, axis=1) > 0
    varied = (moves.mean(axis=1) > 0.5) & [len(np.unique(m)) > _SCREENED for m in first]
    if not varied.any():
        return False
    folded, first = folded[varied], first[varied]
    if not in_runs and alike > (_ALIKE if n > _LONGEST_SEASON else _VERY_ALIKE):
        return True
    if in_runs and alike > _VERY_ALIKE and draws >= _LONG_RUN:
        jumps = np.median(abs(folded[:, 0, 1:] - folded[:, -1, :-1]))
        if jumps > _JUMP * abs(np.diff(first, axis=1)).mean():
            return True
    early, late = (half.mean(axis=1) for half in np.array_split(folded, 2, axis=1))
    variances = folded.var(axis=1).sum(axis=1)
    if (((early - late) ** 2).sum(axis=1) > _MOST_DRIFT * variances).any():
        return False
    correlations = np.corrcoef(first[0].T[moves[varied][0]])
    squares = np.mean(correlations[np.triu_indices(len(correlations), 1)] ** 2)
    if alike > _ALIKE and squares > _LOW_RANK + 2 / first.shape[1]:
        return True
    most = min(1 - _CANCELLING_ERRORS * math.sqrt(2 / draws), _CANCELLING)
    return bool((folded.sum(axis=2).var(axis=1) < most * variances).all())
