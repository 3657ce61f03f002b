"""Summaries of support over many data sets, in memory that does not grow with their number."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, wins

BINS, SIDE = 40, 20
"""The bins of a histogram, and the triangles along a side of a ternary one."""
_MOST_CAUSES = 5


@frozen
class Row:
    """One number of a summary."""

    n: float
    method: str
    statistic: str
    value: float
    error: float


def statistics(
    support: Array, names: Sequence[str], best: int | None, tie: Array | float = 1e-9
) -> dict[str, Array]:
    """Each statistic's value, between 0 and 1, for each data set of `support`, (R, K)."""
    support = np.asfortranarray(support)  # Reductions across a few columns are far faster so.
    largest, smallest = support.max(axis=1), support.min(axis=1)
    values = {
        "max>0.95": largest > 0.95,
        "max>0.99": largest > 0.99,
        "min<0.01": smallest < 0.01,
        "min<0.05": smallest < 0.05,
        "mean_max": largest,
        "mean_min": smallest,
    }
    for kind, columns in (("mean", support), ("top", wins(support, tie))):
        values |= {f"{kind}:{name}": column for name, column in zip(names, columns.T, strict=True)}
    if best is not None:
        of_best, rival = support[:, best], np.delete(support, best, axis=1).max(axis=1)
        values |= {
            "best>0.95": of_best > 0.95,
            "best<0.01": of_best < 0.01,
            "best<0.05": of_best < 0.05,
            "wrong>0.95": rival > 0.95,
            "wrong>0.99": rival > 0.99,
        }
    return values


def rejections(p_values: Array, best: int | None) -> dict[str, Array]:
    """For tests: whether one model alone, and the best one alone, is left at the 5% level."""
    kept = p_values >= 0.05
    alone = kept.sum(axis=1) == 1
    return {"alone": alone} | ({} if best is None else {"best_alone": alone & kept[:, best]})


def histogram(support: Array, weights: Array | None = None, *, simplex: bool = True) -> Array:
    """Counts of the first support for two models, and of the largest for four or more.

    For three, (SIDE, SIDE, 2): small triangles by the first two supports, upright and upturned.
    That needs supports on the `simplex`; others are counted by their largest.
    """
    if support.shape[1] == 3 and simplex:
        first, second, third = (support * SIDE * (1 - 1e-9)).astype(int).T
        upturned = first + second + third < SIDE - 1
        index = (first * SIDE + second) * 2 + upturned
        return np.bincount(index, weights, 2 * SIDE**2).reshape(SIDE, SIDE, 2)
    shown = support[:, 0] if support.shape[1] == 2 else support.max(axis=1)
    return np.bincount((shown * BINS).astype(int).clip(0, BINS - 1), weights, BINS)


@frozen(eq=False)
class Tally:
    """Running sums of the statistics of one method at one n."""

    names: tuple[str, ...]
    count: int
    failures: int
    sums: Array
    squares: Array
    histogram: Array
    causes: tuple[str, ...] = ()
    """The first few different causes of failure."""
    single: Sequence[Row] | None = None
    """For the one expected data set: its rows, whose errors are numerical and not from sampling."""

    @classmethod
    def of(
        cls,
        support: Array,
        failed: Array,
        names: Sequence[str],
        best: int | None,
        *,
        test: bool = False,
        simplex: bool = True,
    ) -> Self:
        # A data set with no answer at all stays in the count, as one that supports nothing.
        support = np.where(np.isnan(support), 1 / len(names), support)
        values = statistics(support, names, best) | (rejections(support, best) if test else {})
        table = np.array(list(values.values()), dtype=float)
        sums, squares = table.sum(axis=1), (table**2).sum(axis=1)
        counts = histogram(support, simplex=simplex)
        return cls(tuple(values), len(support), int(failed.sum()), sums, squares, counts)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.names,
            self.count + other.count,
            self.failures + other.failures,
            self.sums + other.sums,
            self.squares + other.squares,
            self.histogram + other.histogram,
        ).caused_by(self.causes + other.causes)

    def caused_by(self, causes: Iterable[str]) -> Self:
        return evolve(self, causes=tuple(dict.fromkeys(causes))[:_MOST_CAUSES])

    def rows(self, n: float, method: str) -> list[Row]:
        """Means with standard errors, widened by all that the failed data sets could change."""
        if self.single is not None:
            return list(self.single)
        # Pseudo-counts of half a 0 and half a 1 keep the error above 0 when all data sets agree.
        total = self.count + 1
        variance = (self.squares + 0.5) / total - ((self.sums + 0.5) / total) ** 2
        errors = np.sqrt(np.maximum(variance, 0) / self.count) + self.failures / self.count
        return [
            Row(n, method, name, float(value), float(error))
            for name, value, error in zip(self.names, self.sums / self.count, errors, strict=True)
        ]
