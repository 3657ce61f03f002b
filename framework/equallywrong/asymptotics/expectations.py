"""Expectations under the true distribution, by quadrature or Monte Carlo."""

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, Batch, by_columns
from equallywrong.core.errors import ModelError
from equallywrong.core.protocols import TrueDistribution

SIGMAS = 4
"""An inexact expectation counts as zero within this many of its errors."""
_TAIL_BANDS = 1e-14, 1e-11
"""Weights that bound the outermost nodes of a quadrature rule, and those next inside."""


@frozen(eq=False)
class Nodes:
    """Points and weights for expectations under the truth."""

    points: Array
    weights: Array
    perturbations: Array
    """(G, P): changes of the weights. The norm of their effects on a mean is its error."""

    def mean(self, values: Array) -> Array:
        return np.asarray(values @ self.weights)

    def error(self, values: Array) -> Array:
        """The error of the mean of `values`, (..., P)."""
        return np.asarray(np.linalg.norm(values @ self.perturbations.T, axis=-1))

    def standardise(self, values: Array) -> Array:
        """Vectors whose dot products are the covariances of `values`, (..., P)."""
        return np.asarray((values - self.mean(values)[..., None]) * np.sqrt(self.weights))

    def variance(self, values: Array) -> float:
        return float((self.standardise(values) ** 2).sum())

    def lyapunov_ratio(self, values: Array) -> float:
        """The standardised third absolute moment, as in the Berry-Esseen bound."""
        return float(self.mean(abs(values - self.mean(values)) ** 3) / self.variance(values) ** 1.5)

    def diverges(self, values: Array) -> bool:
        """Whether the mean of `values` is infinite: the outermost band adds as much as the next."""
        terms, band = abs(values) * self.weights, np.digitize(self.weights, _TAIL_BANDS)
        outer, inner = terms[band == 0].sum(), terms[band == 1].sum()
        return bool(len(self.perturbations) and outer > max(0.9 * inner, 1e-6))

    def expected(self, n: float) -> Batch:
        """The data set of size n that has every point at its expected count."""
        return Batch(self.points, self.weights * n)


def nodes_of(truth: TrueDistribution) -> Nodes:
    batch = truth.expectation()
    weights = batch.weights[0]
    if not (batch.shared and weights.min() >= 0 and abs(weights.sum() - 1) < 1e-8):
        raise ModelError(
            "The truth's expectation needs shared points, and weights that are at least 0 and "
            f"sum to 1; they sum to {weights.sum():.10g}."
        )
    kept = weights > 0
    points = by_columns(batch.points[kept])
    return Nodes(points, weights[kept], (batch.weights[1:] - weights)[:, kept])
