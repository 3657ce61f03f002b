"""From a user's table of log-likelihoods to an analysis."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.comparison import check_models
from equallywrong.core.errors import InputError
from equallywrong.fitted.analysis import Analysis
from equallywrong.io.tables import Scores

_ONE_UNIT = 1.01
"""Of the last printed digit, with room for the error of binary subtraction."""
_NEGLIGIBLE = 0.1
"""A lead in log-likelihood that moves a posterior by 0.025 at most."""
_DECISIVE = 1.0
"""A lead that moves an even posterior to 0.73, and so cannot be passed off as a tie."""


@frozen
class _Column:
    """A model that was fitted elsewhere. An observation is a row of log-likelihoods."""

    name: str
    index: int
    fitted_elsewhere: int
    parameters: tuple[()] = ()

    def log_density(self, x: Array, theta: Array) -> Array:
        return x[..., self.index]

    def log_marginal(self, batch: Batch) -> Array:
        """Schwarz's approximation, which is all that maximised likelihoods allow."""
        if not self.fitted_elsewhere:
            return np.full(len(batch), np.nan)
        values = np.where(batch.weights > 0, batch.points[..., self.index], 0) * batch.weights
        return np.asarray(values.sum(axis=1) - self.fitted_elsewhere / 2 * np.log(batch.n))


def analysis_of_scores(
    scores: Scores, names: Sequence[str] | None, parameters: Sequence[float] | None
) -> tuple[Analysis, list[str]]:
    """With notices. Columns that differ only by their rounding are made the same."""
    many, notices = len(scores.names), list(scores.notices)
    names = scores.names if names is None else [str(name) for name in names]
    if len(names) != many:
        raise InputError(f"There are {many} models, but {len(names)} names.")
    counts: list[Any] = [0] * many if parameters is None else np.atleast_1d(parameters).tolist()
    whole = all(isinstance(d, Real) and float(d) >= 0 and d % 1 == 0 for d in counts)
    if len(counts) != many or not whole:
        raise InputError(
            f"Give a whole number of parameters for each of the {many} models, in a list."
        )
    models = [_Column(name, k, int(counts[k])) for k, name in enumerate(names)]
    check_models(models, [1.0] * many)
    values = np.array(scores.values, order="F")
    if (scores.counts @ values > 0).all():
        notices.append(
            "Every column has a positive sum. Check that they hold log-likelihoods, not their "
            "negatives, likelihoods or raw observations."
        )
    for original, copy in _copies(scores, names):
        values[:, copy] = values[:, original]
        notices.append(
            f"{names[original]} and {names[copy]} differ at most in the last digit, so they count "
            "as the same fit."
        )
    return Analysis(models, [1.0] * many, Batch(values, scores.counts)), notices


def _copies(scores: Scores, names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each column that repeats an earlier one but for rounding, after the first that it repeats."""
    values, counts = scores.values, scores.counts
    resolution = scores.resolution if np.any(scores.resolution) else _resolution(values)
    unit = np.broadcast_to(resolution, values.shape)
    for j in range(1, values.shape[1]):
        # A few rows dismiss nearly every candidate.
        for i in _alike(values[:20], unit[:20], np.arange(j), j):
            if not len(_alike(values, unit, np.array([i]), j)):
                continue
            differ = values[:, i] != values[:, j]
            gap = values[differ, i] - values[differ, j]
            lead, error = abs(counts[differ] @ gap), np.sqrt(counts[differ] @ gap**2)
            one_unit = (abs(gap) <= _ONE_UNIT * unit[:, [i, j]].max(axis=1)[differ]).all()
            if one_unit and lead > max(_DECISIVE, 3 * error):
                raise InputError(
                    f"{names[i]} and {names[j]} differ by one unit of the last digit at most, yet "
                    f"that adds up to a lead of {lead:.3g}, which may be real or rounding. "
                    "Give the log-likelihoods with more digits."
                )
            if one_unit or max(lead, error) < _NEGLIGIBLE:
                yield i, j
                break


def _resolution(values: Array) -> Array | float:
    """Of binary numbers, which may once have been printed or stored in single precision."""
    sizes = np.where(np.isfinite(values), abs(values), 0)
    with np.errstate(over="ignore"):
        # Fewer decimals than these are more likely to be exact than rounded.
        if not np.array_equal(sizes.round(2), sizes):
            for decimals in range(3, 11):
                if all(np.array_equal(part.round(decimals), part) for part in (sizes[:20], sizes)):
                    return 10.0**-decimals
        single = sizes.astype(np.float32)
    return np.spacing(single) if np.array_equal(single, sizes) else 0.0


def _alike(values: Array, unit: Array, candidates: Array, j: int) -> Array:
    """The candidate columns that are within the last printed digit of column j in every row."""
    column, others = values[:, j, None], values[:, candidates]
    with np.errstate(invalid="ignore"):
        last = np.maximum(unit[:, j, None], unit[:, candidates])
        # In a table with few decimals the last digit is real, but for one unit of rounding.
        near = abs(others - column) <= np.where(last < 0.005, 9.5, _ONE_UNIT) * last
    return np.asarray(candidates[(near | (others == column)).all(axis=0)])
