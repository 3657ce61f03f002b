"""Refuse numbers that would compete as models, but are not log-likelihoods of observations.

Any numbers could be log-densities of something, so each check looks for a known mistake, and
naming the columns skips them all.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError

_PICK = "name the models' columns with --columns (in Python, `columns`)"
_STAN_NAME = re.compile(r"log_lik(\.\d+|\[\d+\])")

_FEWEST_ROWS = 10
"""Fewer rows than these show no shape, and meet a formula by chance."""
_MOST_ROWS = 5000
"""A sample of so many rows gives correlations and quantiles to about 0.02."""
_MOST_COLUMNS = 200
"""Of a wider table, checks between columns see the leader, both ends and a sample of the rest."""
_PRINTING_ERROR = 0.002
"""How far a formula may be off when its terms are printed to three decimals."""
_MOST_DIFFERENCES = 20
"""How many columns are tried as a difference, each against every pair of the others."""
_MIN_CORRELATION = 0.7
"""The rank correlation at which two columns share half of their variance."""
_LEFT_SKEW, _RIGHT_SKEW = 3, 2
"""How many times longer one tail must be than the other. The ratio is 7.5 for normal log-densities,
3.6 for exponential ones, and 2.4 for the logarithm of a half-normal measurement."""
_MISFIT, _MOST_ERROR = 0.05, 0.3
"""How far a mean likelihood ratio may be from 1: for misfit, and with its sampling error too."""
_CENTRED = 5e-5
"""A mean of so few standard deviations is 0 by design, and hardly ever by chance."""
_FAR_AHEAD = 1.0
"""A lead for each observation, in nats, that is rare between serious rivals."""
_NEAR_ZERO = 8
"""An exponential tail with so many values just above 0 has none below in 2.5% of samples."""
_FEWEST_OBSERVATIONS = 5
"""Draws for fewer observations than these cannot be told from a table of models."""
_MIN_SD = 0.5
"""A log-density varies over observations by a standard deviation of 0.7 if normal, and more for
most other families. Over posterior draws it varies by about √(parameters / observations)."""


def refuse_implausible(names: Sequence[str], values: Array) -> None:
    """The values are (n, K), and may hold -inf."""
    _refuse_counts(names, values)
    leader = int(values.sum(axis=0).argmax())
    _refuse_centred(names[leader], values[:, leader])
    if len(names) > _MOST_COLUMNS:
        if len(values) >= _FEWEST_ROWS and np.isfinite(head := values[:_MOST_COLUMNS]).all():
            _refuse_draws(names, head)
        ends = np.arange(-_MOST_DIFFERENCES, _MOST_DIFFERENCES) % len(names)
        sampled = np.linspace(0, len(names) - 1, _MOST_COLUMNS - len(ends) - 1).astype(int)
        kept = np.unique([leader, *ends, *sampled]).tolist()
        names, values, leader = [names[k] for k in kept], values[:, kept], kept.index(leader)
    if len(values) > _MOST_ROWS:
        # Not at a fixed step, which may match a period in the rows.
        values = values[np.random.default_rng(0).choice(len(values), _MOST_ROWS, replace=False)]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 2:
        return
    with np.errstate(all="ignore"):
        _refuse_likelihoods(values)
        if len(values) < _FEWEST_ROWS:
            return
        distinct = np.unique(values, axis=0)
        if len(distinct) >= _FEWEST_ROWS:
            _refuse_draws(names, values)
        if len(distinct) > 1:
            _refuse_derived(names, distinct)
        _refuse_negated(values)
        _refuse_odd_leader(names, values, distinct, leader)


def _refuse_counts(names: Sequence[str], values: Array) -> None:
    whole = (values.min(axis=0) >= 0) & values.any(axis=0)
    whole[whole] = (values[:, whole] % 1 == 0).all(axis=0)
    if whole.any() and not whole.all():
        raise InputError(
            f"Column {names[whole.argmax()]!r} holds counts or an index, not log-likelihoods. "
            f"Remove it, or {_PICK}."
        )


def _refuse_centred(name: str, column: Array) -> None:
    """Residuals and standardised covariates sum to 0, but for the rounding of each value."""
    with np.errstate(all="ignore"):
        centred = abs(column.mean()) < _CENTRED * column.std()
    if centred and len(column) >= _FEWEST_ROWS:
        raise InputError(
            f"Column {name!r} looks like data, not log-likelihoods: it would win, but it sums to "
            f"0, as residuals do. Remove it, or {_PICK}."
        )


def _refuse_likelihoods(values: Array) -> None:
    """Likelihoods come close to 0 and stop there. Nothing stops their logarithms at 0."""
    if values.min() < 0 or not values.any():
        return
    near_zero = (values <= np.maximum(values.std(axis=0), 1)).sum(axis=0)
    if values.max() <= 1 or (np.median(near_zero) >= _NEAR_ZERO and not _right_skewed(values)):
        raise InputError(
            "The values come close to 0 and none is negative, so they look like likelihoods, not "
            f"their logarithms. Take logarithms; or, if they are log-likelihoods, {_PICK}."
        )


def _refuse_negated(values: Array) -> None:
    """Negated log-densities are right-skewed. So are U-shaped ones on (0, 1), which must pass.

    Those are recognised by their likelihood ratio against the uniform density, which averages 1.
    """
    if not (_often_positive(values) and _right_skewed(values)):
        return
    if values.min() >= 0 or not _averages_one(np.exp(-values)).any():
        raise InputError(
            "The columns have a floor and a long tail upward, as negated log-likelihoods, "
            f"likelihoods and raw data do. Give log-likelihoods; if these are such, {_PICK}."
        )


def _refuse_draws(names: Sequence[str], values: Array) -> None:
    """Observations differ more than draws do, and their sum hardly varies from draw to draw."""
    sd = values.std(axis=0)
    steady = np.median(sd) < min(_MIN_SD, values.mean(axis=0).std())
    # With d parameters, the sum has variance d/2 and the columns' variances add up to d. Rival
    # models rise and fall together, so that their sum has nearly K times their variances.
    cancelling = values.sum(axis=1).var() < 2 * (sd**2).sum()
    named = sum(bool(_STAN_NAME.fullmatch(name)) for name in names) >= _FEWEST_OBSERVATIONS
    if len(names) >= _FEWEST_OBSERVATIONS and cancelling and (steady or named):
        raise InputError(
            "These look like one model's posterior draws, with a row for each draw and a column "
            "for each observation. Give each model's draws as a file of its own, or in Python a "
            f"list of arrays. If the columns are models, {_PICK}."
        )


def _refuse_derived(names: Sequence[str], distinct: Array) -> None:
    """No density is a sum, mean or maximum of others: it would not integrate to 1."""
    for k, formula, result in _formulas(names, distinct):
        error = abs(distinct[:, k] - result).max()
        if error > _PRINTING_ERROR:
            continue
        # A model midway between two others is off their mean by half its squared distance.
        distances = np.delete(((distinct - distinct[:, [k]]) ** 2).mean(axis=0), k)
        if 10 * error < distances.min():
            raise InputError(
                f"Column {names[k]!r} is {formula}, so they are not all models. "
                f"Remove what was computed from the others, or {_PICK}."
            )


def _formulas(names: Sequence[str], values: Array) -> Iterator[tuple[int, str, Array]]:
    """A column, and what a spreadsheet may have computed it as."""
    count, total, ordered = len(names), values.sum(axis=1), np.sort(values, axis=1)
    # The column of a difference has the values nearest 0, so it is the one to be named.
    order = np.argsort(abs(values).mean(axis=0)).tolist()
    top = values[:: len(values) // _FEWEST_ROWS + 1]
    for k in order:
        gaps = abs(np.exp(top) - top[:, [k]]).max(axis=0)
        for i in np.flatnonzero(gaps <= _PRINTING_ERROR).tolist():
            yield k, f"the exponential of {names[i]!r}", np.exp(values[:, i])
    if count < 3:
        return
    for k in order[:_MOST_DIFFERENCES]:
        gaps = abs(top[:, :, None] - top[:, None] - top[:, k, None, None]).max(axis=0)
        for i, j in np.argwhere(gaps <= _PRINTING_ERROR):
            if len({i, j, k}) < 3:
                continue
            if values[:, k].max() > 0 or not values[:, k].any():
                yield k, f"{names[i]!r} minus {names[j]!r}", values[:, i] - values[:, j]
            else:
                yield i, f"{names[j]!r} plus {names[k]!r}", values[:, j] + values[:, k]
    for k in order:
        yield k, "the sum of the others", total - values[:, k]
        largest = np.where(values[:, k] == ordered[:, -1], ordered[:, -2], ordered[:, -1])
        yield k, "the largest of the others", largest
        # Rounding often puts one coin midway between two others.
        if len(values) >= _FEWEST_ROWS:
            yield k, "the mean of the others", (total - values[:, k]) / (count - 1)


def _is_outlying_column(values: Array, leader: int) -> bool:
    """Rival models find the same observations surprising. Other columns do not."""
    column, rivals = values[:, leader], np.delete(values, leader, axis=1)
    alike = _rank_correlations(values) >= _MIN_CORRELATION
    if np.delete(alike[leader], leader).mean() >= 0.5:
        return False
    if np.triu(np.delete(np.delete(alike, leader, axis=0), leader, axis=1), 1).any():
        return True
    # With no resemblance to go by, only its level can set it apart.
    far_ahead = column.mean() - np.median(rivals.mean(axis=0)) > _FAR_AHEAD
    return _often_positive(column) and bool(far_ahead or rivals.max() <= 0)


def _could_be_a_density(values: Array, distinct: Array, leader: int) -> bool:
    """A far better model is outlying too, but shows one of these signs of being a density."""
    column, rivals = values[:, leader], np.delete(values, leader, axis=1)
    normalised = np.exp(distinct[:, leader]).sum() <= 1 + _MISFIT
    log_probabilities = column.max() < 0 and (normalised or column.std() > _MIN_SD)
    ratios_average_one = _averages_one(np.exp(rivals - column[:, None])).mean() >= 0.5
    return bool(log_probabilities or ratios_average_one or left_skewed(column))


def _refuse_odd_leader(names: Sequence[str], values: Array, distinct: Array, leader: int) -> None:
    if _is_outlying_column(values, leader) and not _could_be_a_density(values, distinct, leader):
        raise InputError(
            f"Column {names[leader]!r} looks like data, not log-likelihoods: it would win, but "
            f"does not rise and fall with the other columns. Remove it, or {_PICK}. "
            "Raw observations are fitted with --problem."
        )


def _often_positive(values: Array) -> bool:
    return bool((np.quantile(values, 0.75, axis=0) > 0).all())


def _rank_correlations(values: Array) -> Array:
    """Spearman's, (K, K). A constant column has NaN."""
    ranks = [
        np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right")
        for column, ordered in zip(values.T, np.sort(values.T), strict=True)
    ]
    return np.asarray(np.corrcoef(ranks))


def _averages_one(ratios: Array) -> Array:
    """For each column. If data come from f, the mean of g/f is 1 for any density g."""
    error = ratios.std(axis=0) / np.sqrt(len(ratios))
    return np.asarray(abs(ratios.mean(axis=0) - 1) <= np.fmin(_MISFIT + 3 * error, _MOST_ERROR))


def left_skewed(values: Array) -> Array:
    """As log-densities are: most observations fall near the mode, and a few far from it."""
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    return np.asarray(median - low > _LEFT_SKEW * (high - median))


def _right_skewed(values: Array) -> bool:
    """Whether most columns have a long upper tail."""
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    return bool(np.mean(high - median > _RIGHT_SKEW * (median - low)) > 0.5)
