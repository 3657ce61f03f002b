"""Arrays of log-likelihoods, with a row for each posterior draw."""

from typing import Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.fits.records import MAX_DRAWN_VALUES, Draws, Observations
from equallywrong.io.tables.checks import check_limit

_FEWEST_DRAWS = 50
"""Fewer leave too short a tail to fit a Pareto distribution to."""
_COMMON_SHARE, _ROWS_DIFFER = 0.25, 2
"""Rows are observations if they explain this share of the variance within columns, and their means
spread so many times wider than the columns'. Draws explain about 1/2n."""
_SCREENED = 500


def array_draws(values: Any) -> Draws:
    """From (draws, n), or (chains, draws, ...). Stan's own order, (draws, chains, n), also does."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("its draws differ in length.") from None
    if array.dtype.kind not in "fiu" or np.ma.is_masked(values):
        raise InputError("its draws must all be numbers.")
    if array.ndim == 2:
        array = array[None]
        _refuse_transposed(array[0, :_SCREENED, :_SCREENED])
    elif array.shape[0] > array.shape[1]:
        array = array.swapaxes(0, 1)
    array = array.reshape(*array.shape[:2], np.prod(array.shape[2:], dtype=int))
    return checked_draws(Draws(Observations(array.shape[2]), array))


def checked_draws(draws: Draws) -> Draws:
    chains, length, n = (values := draws.log_likelihood).shape
    check_limit(values.size, MAX_DRAWN_VALUES, "log-likelihoods")
    if n < 2:
        raise InputError(
            "it has one log-likelihood for all the data. Leave-one-out needs one for each "
            "observation."
        )
    if chains * length < _FEWEST_DRAWS:
        raise InputError(
            f"it has {chains * length} draws of {n:,} observations, and leave-one-out needs at "
            f"least {_FEWEST_DRAWS}. Give more, with a row for each draw."
        )
    if not (finite := np.isfinite(values)).all():
        chain, draw, i = map(int, np.unravel_index(finite.argmin(), finite.shape))
        labels = draws.observations.labels
        raise InputError(
            f"observation {labels[i] if labels else i + 1} has a log-likelihood of "
            f"{values[chain, draw, i]} in draw {draw + 1} of chain {chain + 1}. If it is missing "
            "from the data, leave it out of every fit."
        )
    return draws


def _refuse_transposed(values: Array) -> None:
    if values.size < 4 or not np.isfinite(values).all():
        return
    rows, columns = values.mean(axis=1), values.mean(axis=0)
    common = rows.var() > _COMMON_SHARE * values.var(axis=0).mean()
    if common and rows.std() > _ROWS_DIFFER * columns.std() and len(columns) > 1:
        raise InputError(
            "its rows look like observations, since all the columns rise and fall together. Give "
            "a row for each draw and a column for each observation: transpose it."
        )
