"""What every optimiser returns, and the one rule for when two of its results are the same mode."""

from typing import Protocol, Self

import numpy as np
from attrs import astuple, frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.linalg import apply
from equallywrong.optimize.objectives import Objective

_SAME_WITHIN = 2
"""Standard deviations. Converged searches end far nearer, and separate modes lie further apart."""
_ALONG_THE_WAY = np.array([0.1, 0.35, 0.6, 0.9])
"""Where a valley is sought between two modes: unevenly, so that symmetry cannot hide it."""


@frozen(eq=False)
class Mode:
    """Local maxima, with the objective's gradient and negative Hessian there.

    Each array ends in the axis of R data sets, or in (R, M) for M searches of each.
    """

    theta: Array
    value: Array
    gradient: Array
    precision: Array
    converged: Array

    @property
    def parts(self) -> tuple[Array, ...]:
        return astuple(self, recurse=False)

    def grouped(self, count: int) -> Self:
        """With the last axis split into so many data sets, each with as many searches."""
        return type(self)(
            *(p.reshape(*p.shape[:-1], count, p.shape[-1] // count) for p in self.parts)
        )

    def take(self, *index: Array | slice | int) -> Self:
        return type(self)(*(np.ascontiguousarray(part[..., *index]) for part in self.parts))

    def put(self, rows: Array, new: "Mode") -> None:
        for part, values in zip(self.parts, new.parts, strict=True):
            part[..., rows] = values

    def highest(self) -> Self:
        """The best of each data set's M."""
        return self.take(np.arange(len(self.value)), self.value.argmax(axis=1))

    def ranked(self) -> Self:
        """With each data set's M in falling order."""
        order = np.argsort(-self.value, axis=1, kind="stable")
        return self.take(np.arange(len(order))[:, None], order)

    def distance(self, theta: Array) -> Array:
        """(R,): Mahalanobis's, from each mode to `theta`, (d, R)."""
        offset = theta - self.theta
        return np.asarray(np.sqrt(abs((offset * apply(self.precision, offset)).sum(axis=0))))


class Optimiser(Protocol):
    def maximise(self, objective: Objective, start: Array, tolerance: float) -> Mode:
        """From `start`, (d, R), until a further step would gain less than `tolerance`."""


def multiplicities(modes: Mode, usable: Array, objective: Objective | None = None) -> Array:
    """(R, M): how many of the `usable` searches found each of the ranked modes; 0 for a repeat.

    A search repeats a higher one that is within two standard deviations. Given the `objective`, it
    also repeats one from which no valley parts it, as along a ridge.
    """
    counts = usable.astype(int)
    searches = [modes.take(m) for m in range(counts.shape[1])] if counts.shape[1] > 1 else []
    for m, lower in enumerate(searches):
        for k, higher in enumerate(searches[:m]):
            if (both := (counts[:, k] > 0) & (counts[:, m] > 0)).any():
                same = higher.distance(lower.theta) <= _SAME_WITHIN
                if objective is not None and not same.all():
                    path = (lower.theta - higher.theta)[..., None] * _ALONG_THE_WAY
                    lowest = objective.value(higher.theta[..., None] + path).min(axis=1)
                    same |= lowest >= lower.value - 1
                counts[both & same, k] += 1
                counts[both & same, m] = 0
    return counts
