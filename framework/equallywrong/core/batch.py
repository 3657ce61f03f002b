"""Data sets as weighted points, and small array routines that every layer uses."""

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
    """R data sets, each given as weights on P points.

    A sample has counts for weights, expected data have fractional counts, and a distribution has
    probabilities. One routine therefore fits them all, at a cost that grows with P and not with n.
    `Batch.of(observations)` makes one data set from raw observations.

    Parameters
    ----------
    points : array_like
        (P, ...) if `shared`, else (R, P, ...).
    weights : array_like
        (R, P), or (P,) for one data set.
    shared : bool
        Whether all the data sets have the same points.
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
        return cls(by_columns(points), np.bincount(index))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n(self) -> Array:
        """The size of each data set, (R,)."""
        return np.asarray(self.weights.sum(axis=1))

    def take(self, rows: Array | slice) -> Self:
        """The batch of the data sets that `rows` selects."""
        points = self.points if self.shared else self.points[rows]
        return evolve(self, points=points, weights=self.weights[rows])


def distinct(observations: Array) -> tuple[Array, Array]:
    """The sorted distinct points among observations (n, ...), and each one's index into them."""
    if observations.ndim == 1:
        return np.unique(observations, return_inverse=True)
    # Many times faster than `np.unique` along an axis.
    rows = observations.reshape(len(observations), -1)
    order = np.lexsort(rows.T[::-1])
    new = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)]
    index = np.empty(len(rows), dtype=int)
    index[order] = new.cumsum() - 1
    return observations[order[new]], index


def by_columns(points: Array) -> Array:
    """With each column of real points (P, ...) together in memory, since models read `x[..., j]`.

    With a dozen columns that is several times as fast.
    """
    return np.asfortranarray(points) if points.dtype.kind == "f" else points


def chunks(count: int, cost: int, budget: int) -> list[slice]:
    """Split `count` items, each of `cost`, into slices within `budget`, or of one item."""
    step = max(1, budget // max(1, cost))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def log_sum_exp(values: Array, axis: int = -1) -> Array:
    """As SciPy's `logsumexp`, which is several times slower on small arrays."""
    top = values.max(axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis))


def normalise(log_values: Array, axis: int = -1) -> Array:
    """The softmax of `log_values`; NaN where all of them are -inf."""
    with np.errstate(invalid="ignore"):
        values = np.exp(log_values - log_values.max(axis=axis, keepdims=True))
    return np.asarray(values / values.sum(axis=axis, keepdims=True))


def wins(support: Array, tolerance: Array | float = 1e-9) -> Array:
    """Indicators of the largest entry in each row of (..., K), with ties split evenly."""
    top = support >= support.max(axis=-1, keepdims=True) - tolerance
    with np.errstate(invalid="ignore"):
        return np.asarray(top / top.sum(axis=-1, keepdims=True))
