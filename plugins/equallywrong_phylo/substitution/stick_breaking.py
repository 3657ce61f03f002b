"""The stick-breaking transform between a simplex and independent fractions in (0, 1)."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array, Parameter


@frozen
class _StickBreakingPrior:
    """Beta(1, `others`). A sequence of them gives a flat Dirichlet prior on the simplex."""

    others: int
    low: float = 0.0
    high: float = 1.0

    def log_density(self, x: Array) -> Array:
        return np.asarray(np.log(self.others) + (self.others - 1) * np.log1p(-x))

    def quantile(self, u: Array) -> Array:
        return np.asarray(-np.expm1(np.log1p(-u) / self.others))


def simplex_parameters(names: Sequence[str]) -> list[Parameter]:
    """One for each name but the last, which takes the rest."""
    return [
        Parameter(name, _StickBreakingPrior(len(names) - 1 - j))
        for j, name in enumerate(names[:-1])
    ]


def to_simplex(fractions: Array) -> Array:
    """Proportions (B, k), from the stick-breaking fractions (k - 1, B)."""
    ones = np.ones((1, fractions.shape[1]))
    return np.asarray((np.r_[fractions, ones] * np.r_[ones, (1 - fractions).cumprod(axis=0)]).T)


def from_simplex(values: Array) -> Array:
    """The fractions (k - 1,) that give proportions like `values`."""
    return np.asarray((values / values[::-1].cumsum()[::-1])[:-1])


def ordered_simplex(fractions: Array) -> Array:
    """(B, k): flat Dirichlet proportions in decreasing order, by a linear map (Rényi 1953)."""
    spacings = to_simplex(fractions) / np.arange(1, len(fractions) + 2)
    return np.asarray(spacings[:, ::-1].cumsum(axis=1)[:, ::-1])


def from_ordered_simplex(values: Array) -> Array:
    """The fractions (k - 1,) for which `ordered_simplex` is like these decreasing `values`."""
    return from_simplex(-np.diff(values, append=0) * np.arange(1, len(values) + 1))


def mixture_starts(lengths: Array, classes: int, count: int = 8) -> tuple[Array, Array]:
    """M starting values for a mixture: lengths (classes E, M) and fractions (classes - 1, M).

    They range from classes that differ only in rate to ones that differ at random in every branch.
    """
    rng = np.random.default_rng(0)
    scatter = rng.standard_normal((classes, len(lengths), count)) * np.linspace(0, 1.5, count)
    rates = np.geomspace(0.4, 2.5, classes)[:, None, None] ** np.resize([1, -1], count)
    fractions = np.resize([0.3, 0.7, 0.97], (classes - 1, count))
    return (lengths[:, None] * rates * np.exp(scatter)).reshape(-1, count), fractions
