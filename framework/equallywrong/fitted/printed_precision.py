"""The error that printing adds to a table's log-likelihoods, and the columns that it hides."""

from collections.abc import Iterator, Sequence

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.fitted.likelihood_ratios import same_fit
from equallywrong.io.tables import Scores

_ONE_UNIT, _LAST_DIGIT = 1.01, 9.5
"""Differences in units of the last printed digit, with room for binary rounding."""
_COARSE = 0.005
"""With a larger unit (two decimals or fewer) the last digit is real, but for one unit."""
_NEGLIGIBLE = 0.1
"""A lead in log-likelihood that moves a posterior by 0.025 at most."""
_DECISIVE = 1.0
"""A lead that moves an even posterior to 0.73, and so cannot be passed off as a tie."""
_SCREENING_ROWS = 20
"""So few rows dismiss nearly every candidate, and save a pass over the whole table."""


def rounded_copies(scores: Scores, names: Sequence[str], among: Array) -> Iterator[tuple[int, int]]:
    """Pairs (i, j): column j differs from an earlier i in the last digit, and is the same fit.

    Differences of one unit may all be rounding, so the error is their largest possible sum.
    Larger differences are allowed only a negligible error. Both columns are `among` those given.
    """
    part = slice(None) if len(among) == len(names) else among
    values, head, names = scores.values[:, part], slice(_SCREENING_ROWS), [names[k] for k in among]
    resolution = np.broadcast_to(scores.resolution, scores.values.shape)[:, part]
    resolution = resolution if resolution.any() else np.asarray(_resolution(values))
    unit = np.broadcast_to(resolution, values.shape)
    for j in range(1, values.shape[1]):
        for i in _within_last_digit(values[head], unit[head], np.arange(j), j):
            if not len(_within_last_digit(values, unit, np.array([i]), j)):
                continue
            differ = values[:, i] != values[:, j]
            gap, counts = values[differ, i] - values[differ, j], scores.counts[differ]
            rounding = _ONE_UNIT * np.maximum(unit[differ, i], unit[differ, j])
            lead, one_unit = abs(counts @ gap), (abs(gap) <= rounding).all()
            if one_unit and lead > max(_DECISIVE, 3 * np.sqrt(counts @ gap**2)):
                raise InputError(
                    f"{names[i]} and {names[j]} differ by one unit of the last digit at most, yet "
                    f"that adds up to a lead of {lead:.3g}, which may be real or rounding. "
                    "Give the log-likelihoods with more digits."
                )
            if same_fit(gap, counts, max(_NEGLIGIBLE, counts @ rounding if one_unit else 0)):
                yield among[i], among[j]
                break


def _resolution(values: Array) -> Array | float:
    """One unit of the last digit, for numbers that were once printed or single precision."""
    sizes = np.where(np.isfinite(values), abs(values), 0)
    with np.errstate(over="ignore"):
        # Values with two decimals or fewer are more likely to be exact than rounded.
        if not np.array_equal(sizes.round(2), sizes):
            for decimals in range(3, 11):
                parts = sizes[:_SCREENING_ROWS], sizes
                if all(np.array_equal(part.round(decimals), part) for part in parts):
                    return 10.0**-decimals
        single = sizes.astype(np.float32)
    return np.spacing(single) if np.array_equal(single, sizes) else 0.0


def _within_last_digit(values: Array, unit: Array, candidates: Array, j: int) -> Array:
    """The candidate columns that are within the last printed digit of column j in every row."""
    column, others = values[:, j, None], values[:, candidates]
    with np.errstate(invalid="ignore"):
        last = np.maximum(unit[:, j, None], unit[:, candidates])
        near = abs(others - column) <= np.where(last < _COARSE, _LAST_DIGIT, _ONE_UNIT) * last
    return np.asarray(candidates[(near | (others == column)).all(axis=0)])
