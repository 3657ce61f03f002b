"""Least-squares fits, and pairs of them as the framework's measures of support take them."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Evidence
from equallywrong.extending import Design, Fit, FittedModels
from equallywrong_regression.data import RegressionData, Subset


@frozen(eq=False)
class LinearFit:
    """The regression of the response on one subset and an intercept, with normal errors."""

    data: RegressionData
    subset: Subset

    @cached_property
    def columns(self) -> list[int]:
        return self.data.columns(sorted(self.subset))

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.data.gram[np.ix_(self.columns, self.columns)])

    @cached_property
    def slopes(self) -> Array:
        """Of the standardised columns."""
        gram = self.data.gram
        return np.linalg.solve(gram[np.ix_(self.columns, self.columns)], gram[self.columns, -1])

    def _combined(self, coefficients: Array) -> Array:
        """(n,): the sum of the columns times these, without a copy of the columns."""
        padded = np.zeros(len(self.data.gram))
        padded[self.columns] = coefficients
        return np.asarray(self.data.values @ padded)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.data.values[:, -1] - self._combined(self.slopes))

    @property
    def log_densities(self) -> Array:
        variance = np.mean(self.residuals**2)
        return np.asarray(-(self.residuals**2 / variance + np.log(2 * np.pi * variance)) / 2)

    def _basis(self) -> Array:
        """(n, k + 1): orthonormal, and spanning the intercept and the columns."""
        root = np.linalg.cholesky(self.data.gram[np.ix_(self.columns, self.columns)])
        columns = self.data.values[:, self.columns] @ np.linalg.inv(root).T
        return np.column_stack([np.full(self.data.n, self.data.n**-0.5), columns])

    def scores(self) -> Array:
        """(n, k + 2): of the coefficients and the variance, standardised by the information."""
        z = self.residuals / np.sqrt(np.mean(self.residuals**2))
        return np.column_stack([self._basis() * z[:, None], (z**2 - 1) / np.sqrt(2 * len(z))])

    @cached_property
    def _deleted_residuals(self) -> Array:
        """Each row's residual from the fit without it, as HC3 errors use."""
        leverage = (self._basis() ** 2).sum(axis=1)
        return np.asarray(self.residuals / np.maximum(1 - leverage, 1 / self.data.n))

    def row_weights(self, predictor: int) -> Array:
        """(n,): what the responses are multiplied by, to sum to a slope or a factor's contrast."""
        own = np.isin(self.columns, self.data.columns([predictor]))
        contrast = own * (1.0 if own.sum() == 1 else self.slopes)
        return self._combined(self._inverse @ contrast)

    def influence(self, predictor: int) -> Array:
        """(n,): what each row adds to the error of that sum."""
        return np.asarray(self.row_weights(predictor) * self._deleted_residuals)


@frozen
class _Named:
    name: str


@frozen(eq=False)
class Pair(FittedModels):
    """Two models of one data set, from each row's log-densities."""

    log_densities: tuple[Array, Array]
    design: Design | None
    seed: int = 0
    resamples: int | None = None
    weights: Sequence[float] = (1.0, 1.0)

    @property
    def models(self) -> list[_Named]:
        return [_Named("first"), _Named("second")]

    @cached_property
    def batch(self) -> Batch:
        return Batch(np.arange(n := len(self.log_densities[0])), np.ones(n))

    @cached_property
    def fits(self) -> list[Fit]:
        rows = (values[None] for values in self.log_densities)
        return [Fit(np.empty((0, 1)), row.sum(axis=1), row, np.ones(1, bool)) for row in rows]

    @property
    def parameter_counts(self) -> Array:
        return np.zeros(2, dtype=int)

    @property
    def evidence(self) -> Evidence:
        raise NotImplementedError("A pair has likelihoods only. `Subsets` has the posterior.")


@frozen(eq=False)
class FittedPair(Pair):
    """Two regressions, whose parameters may overfit."""

    has_scores: ClassVar[bool] = True
    regressions: tuple[LinearFit, ...] = ()

    @property
    def parameter_counts(self) -> Array:
        return np.array([len(fit.columns) + 2 for fit in self.regressions])

    def scores(self, k: int) -> Array:
        return self.regressions[k].scores()[None]


def fitted_pair(data: RegressionData, first: Subset, second: Subset) -> FittedPair:
    a, b = fits = LinearFit(data, first), LinearFit(data, second)
    return FittedPair((a.log_densities, b.log_densities), data.design, regressions=fits)


def perturbation(scores: Array, design: Design | None) -> Pair:
    """A fit, and one a standard error away along `scores`: their lead depends as the scores do."""
    scores = scores / (np.linalg.norm(scores) or 1)
    return Pair((np.zeros(len(scores)), scores - (scores.sum() + 0.5) / len(scores)), design)
