"""A tree whose likelihood carries the ratio of the gamma-Dirichlet prior to an independent one.

The integrand is then the exact posterior over the branch lengths themselves, whose ridges are
straight. The prior's density 1 / T^(m-1) has a pole at a tree length T of 0, which only enough
substitutions cancel. The ratio enters as the density of one more point, of weight 1.
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Exponential, Model, Parameter

from .length_proportions import HasDerivatives


@frozen(eq=False)
class _WithPriorRatio:
    tree: Model
    sets: Sequence[Array]
    """The indices of each set's branch lengths."""
    mean: float
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.tree.name

    def _log_ratio(self, total: Array, m: int) -> Array:
        """Of the two priors' densities, for m branches whose lengths sum to `total`."""
        constant = math.lgamma(m) + m * math.log(self.mean / m) - math.log(self.mean)
        return np.asarray(constant + (m - 1) * (total / self.mean - np.log(total)))

    def log_density(self, x: Array, theta: Array) -> Array:
        values = self.tree.log_density(x[:, :-1], theta)
        values[..., x[:, -1] == 1] = sum(
            self._log_ratio(theta[at].sum(axis=0), len(at)) for at in self.sets
        )
        return values

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        sites = Batch(batch.points[:-1, :-1], batch.weights[:, :-1])
        value, gradient, hessian = cast(HasDerivatives, self.tree).derivatives(sites, theta)
        for at in self.sets:
            total, m = theta[at].sum(axis=0), len(at)
            value += self._log_ratio(total, m)
            gradient[at] += (m - 1) * (1 / self.mean - 1 / total)
            hessian[np.ix_(at, at)] += (m - 1) / total**2
        return value, gradient, hessian


def with_prior_ratio(tree: Model, sets: Sequence[Array], mean: float) -> Model:
    """The tree with a gamma-Dirichlet prior of this `mean` on each of its `sets` of lengths.

    Its data must come from `with_ratio_point`.
    """
    parameters = list(tree.parameters)
    for at in sets:
        for j in at:
            parameters[j] = Parameter(parameters[j].name, Exponential(mean / len(at)))
    return _WithPriorRatio(tree, sets, mean, tuple(parameters))


def with_ratio_point(batch: Batch) -> Batch:
    """Shared site patterns, and then the point for the ratio, which a new last column flags."""
    points = np.pad(np.r_[batch.points, batch.points[-1:]], ((0, 0), (0, 1)))
    points[-1, -1] = 1
    return Batch(points, np.c_[batch.weights, np.ones(len(batch))])
