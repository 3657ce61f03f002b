"""The sample spaces that a truth's points might come from, as rules of integration.

A plugin does not declare its sample space, so a density is tried on each of these.
"""

from collections.abc import Iterator
from itertools import product
from typing import TypeAlias

import numpy as np
import scipy

from equallywrong.asymptotics.expectations import Nodes
from equallywrong.core.batch import Array
from equallywrong.optimize.lattices import lattices

Rule: TypeAlias = tuple[Array, Array]
"""Points, and the measure of each."""

_T, _STEP = np.linspace(-25, 25, 20001, retstep=True)
_ATOM_WEIGHT = 15
"""An atom outweighs both its neighbours so many times, which no rounded or quadrature node does."""
_MOST_LEVELS = 5
"""A column of no more values may flag how each observation ended."""


def whole(values: Array) -> Array:
    """Whether each column holds only whole numbers."""
    return np.asarray((values == np.round(values)).all(axis=0))


def quantile_rows(weights: Array) -> Array:
    """Three typical points of those with these weights."""
    return np.asarray(np.searchsorted(weights.cumsum() / weights.sum(), [0.21, 0.52, 0.83]))


def levels(values: Array) -> Array:
    """A column's distinct values if they are few, and otherwise none."""
    found = np.unique(values)
    return found if len(found) <= _MOST_LEVELS else found[:0]


def atoms(values: Array, weights: Array) -> Array:
    """The values of a continuous column that have a probability of their own."""
    points, index = np.unique(values, return_inverse=True)
    if whole(values) or len(points) <= _MOST_LEVELS:
        return points[:0]
    mass = np.r_[0, np.bincount(index, weights), 0]
    return np.asarray(points[mass[1:-1] > _ATOM_WEIGHT * np.maximum(mass[:-2], mass[2:])])


def _quartiles(values: Array, weights: Array) -> Array:
    return np.asarray(
        np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    )


def _interval(values: Array, weights: Array, low: float, high: float) -> Rule:
    """The trapezoid rule on an interval, after a logistic or sinh change of variable.

    Nodes are densest where the values are. On a half-line, logarithms remove a pole at the end.
    """
    if np.isfinite(low) and np.isfinite(high):
        fraction = scipy.special.expit(1.4 * _T)
        return low + (high - low) * fraction, (high - low) * fraction * (1 - fraction) * 1.4 * _STEP
    if np.isfinite(high):
        x, measure = _interval(-values, weights, -high, np.inf)
        return -x, measure
    if np.isinf(low):
        lower, middle, upper = _quartiles(values, weights)
        scale = (upper - lower) / 4 or 1.0
        return middle + scale * np.sinh(_T), scale * np.cosh(_T) * _STEP
    inside = values > low
    lower, middle, upper = np.log(_quartiles(values[inside] - low, weights[inside]))
    scale = (upper - lower) / 4 or 1.0
    logs = middle + scale * np.sinh(_T / 3)
    kept = abs(logs) < 300
    distance = np.exp(logs[kept])
    return low + distance, distance * scale * np.cosh(_T[kept] / 3) * _STEP / 3


def _natural_lows(values: Array) -> list[float]:
    return [-np.inf, 0.0] if values.min() >= 0 else [-np.inf]


def plain_rules(values: Array, weights: Array) -> Iterator[Rule]:
    """For one column: ranges of whole numbers; or the line, a half-line, (0, 1) or the circle."""
    if whole(values):
        first, last = int(values.min()), int(values.max())
        reach = 3000 + 3 * (last - first)
        for low, high in (
            (first, last),
            (min(first, 0), last),
            (min(first, 1), last + reach),
            (min(first, 0), last + reach),
            (first - reach, last + reach),
        ):
            x = np.arange(low, min(high, low + 10**6) + 1).astype(values.dtype)
            yield x, np.ones(len(x))
        return
    for start in _natural_lows(values):
        yield _interval(values, weights, start, np.inf)
    if 0 <= values.min() <= values.max() <= 1:
        yield _interval(values, weights, 0, 1)
    if np.ptp(values) <= 2 * np.pi + 1e-6:
        middle = (values.min() + values.max()) / 2
        yield _interval(values, weights, middle - np.pi, middle + np.pi)


def mixed_rules(values: Array, weights: Array) -> Iterator[Rule]:
    """For one column: its atoms beside an interval, which they may bound, as censoring does."""
    if not len(found := atoms(values, weights)) or (atomic := np.isin(values, found)).all():
        return
    values, weights = values[~atomic], weights[~atomic]
    lows = [*found[found < values.min()][-1:], *_natural_lows(values)]
    highs = [*found[found > values.max()][:1], np.inf, *[1.0] * int(values.max() <= 1)]
    for low, high in product(dict.fromkeys(lows), dict.fromkeys(highs)):
        x, measure = _interval(values, weights, low, high)
        yield np.r_[found, x], np.r_[np.ones(len(found)), measure]


def along(row: Array, column: int, rule: Rule) -> Rule:
    """The rule for one column, with the others held as they are in `row`."""
    x = np.tile(row, (len(rule[0]), 1))
    x[:, column] = rule[0]
    return x, rule[1]


def censored_rules(flat: Array, weights: Array, column: int, flag: int) -> Iterator[list[Rule]]:
    """For points (P, m) of which one level of `flag` marks those censored at their `column`.

    Given its limit, an observation is either seen on one side of it, or is the atom at the limit.
    So this holds whether the limit is fixed or random. Each list has a rule for several limits.
    """
    values, marks = flat[:, column], levels(flat[:, flag])
    if whole(values) or len(marks) < 2:
        return
    for mark, side in product(marks, [*_natural_lows(values), np.inf]):
        censored, rules = flat[:, flag] == mark, []
        for row in flat[censored][quantile_rows(weights[censored])]:
            low, high = sorted([side, row[column]])
            if not ((low < values) & (values < high)).any():
                break
            x, measure = along(row, column, _interval(values, weights, low, high))
            seen = [np.where(np.arange(len(row)) == flag, m, x) for m in marks if m != mark]
            rules.append((np.vstack([row, *seen]), np.r_[1, np.tile(measure, len(seen))]))
        else:
            yield rules


def summed_rules(flat: Array) -> Iterator[Rule]:
    """Boxes of whole numbers around the points (P, m), each with its measure, (1, S)."""
    first, last = flat.min(axis=0), flat.max(axis=0)
    reach = last - first + 5
    for low, high in (
        (first, last),
        (first, last + reach),
        (np.minimum(first, 0), last + reach),
        (first - reach, last + reach),
    ):
        if np.prod(high - low + 1.0) <= 10**6:
            x = np.indices((high - low + 1).astype(int)).reshape(len(low), -1).T + low
            yield x.astype(flat.dtype), np.ones((1, len(x)))


def sampled_rules(flat: Array, nodes: Nodes) -> Iterator[Rule]:
    """Quasi-Monte Carlo importance sampling from a wide logistic distribution around the truth."""
    mean, centred = nodes.mean(flat.T), nodes.standardise(flat.T)
    factor = 1.2 * np.linalg.cholesky(centred @ centred.T + 1e-12 * np.eye(len(mean)))
    u = lattices(len(mean), 16, 4096, np.random.default_rng(0))
    x = mean + (factor @ scipy.special.logit(u).reshape(len(mean), -1)).T
    yield x, np.diag(factor).prod() / (u * (1 - u)).prod(axis=0) / 4096
