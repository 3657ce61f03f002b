"""The one shape of data: points with weights."""

from typing import Any, Self, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike, NDArray

from equallywrong.core.errors import InputError

Array: TypeAlias = NDArray[Any]

MAX_SIZE = 10**12
"""Past this many observations, rounding alone moves a log-likelihood by more than 0.001."""


def _rows(weights: ArrayLike) -> Array:
    return np.atleast_2d(np.asarray(weights, dtype=float))


@frozen(eq=False)
class Batch:
    """R data sets, each a weight on P points.

    A sample has counts for weights, expected data fractional counts, and a distribution
    probabilities, so one routine fits them all, at a cost that follows P and not n.

    `weights` is (R, P). `points` is (P, ...) if `shared`, else (R, P, ...).
    """

    points: Array = field(converter=np.asarray)
    weights: Array = field(converter=_rows)
    shared: bool = True

    def __attrs_post_init__(self) -> None:
        expected = self.weights.shape[1:] if self.shared else self.weights.shape
        if self.weights.ndim != 2 or self.points.shape[: len(expected)] != expected:
            raise InputError(
                f"Points of shape {self.points.shape} do not match "
                f"weights of shape {self.weights.shape}."
            )

    @classmethod
    def of(cls, observations: ArrayLike) -> Self:
        """One data set, from its observations (n, ...)."""
        points, index = distinct(np.asarray(observations))
        return cls(points, np.bincount(index))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n(self) -> Array:
        """The size of each data set, (R,)."""
        return np.asarray(self.weights.sum(axis=1))

    def take(self, rows: Array | slice) -> Self:
        """Some of the data sets."""
        points = self.points if self.shared else self.points[rows]
        return evolve(self, points=points, weights=self.weights[rows])


def distinct(observations: Array) -> tuple[Array, Array]:
    """The distinct points among observations (n, ...), in order, and which one each is."""
    if observations.ndim == 1:
        return np.unique(observations, return_inverse=True)
    # Many times faster than `np.unique` along an axis.
    rows = observations.reshape(len(observations), -1)
    order = np.lexsort(rows.T[::-1])
    new = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)]
    index = np.empty(len(rows), dtype=int)
    index[order] = new.cumsum() - 1
    return observations[order[new]], index


def chunks(count: int, cost: int, budget: int) -> list[slice]:
    """Slices of `count` items, of `cost` each, that keep within `budget` where one item does."""
    step = max(1, budget // max(1, cost))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def log_sum_exp(values: Array, axis: int = -1) -> Array:
    """As SciPy's `logsumexp`, which is several times slower on small arrays."""
    top = values.max(axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis))


def normalise(log_values: Array, axis: int = -1) -> Array:
    """Probabilities in proportion to exp(log_values); NaN where every one is impossible."""
    with np.errstate(invalid="ignore"):
        values = np.exp(log_values - log_values.max(axis=axis, keepdims=True))
    return np.asarray(values / values.sum(axis=axis, keepdims=True))


def wins(support: Array, tolerance: Array | float = 1e-9) -> Array:
    """Each model's share of first place in each row of (..., K), with ties split evenly."""
    top = support >= support.max(axis=-1, keepdims=True) - tolerance
    with np.errstate(invalid="ignore"):
        return np.asarray(top / top.sum(axis=-1, keepdims=True))
