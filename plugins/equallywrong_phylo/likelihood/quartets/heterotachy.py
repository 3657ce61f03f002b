"""Quartets whose sites fall into classes, each with branch lengths of its own, under JC."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Parameter
from equallywrong_phylo.substitution.stick_breaking import (
    mixture_starts,
    ordered_simplex,
    simplex_parameters,
)

from .jukes_cantor import JukesCantorTree

ANALYSES = ("JC", *(f"JC+H{k}" for k in range(2, 7)), "partitioned")


def _lengths(tree: JukesCantorTree, classes: int) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(f"{p.name}[{h + 1}]", p.prior) for h in range(classes) for p in tree.parameters
    )


@frozen
class _Classes:
    tree: JukesCantorTree
    classes: int
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.tree.name

    @property
    def splits(self) -> dict[int, tuple[int, ...]]:
        return {5 * h: self.tree.shape.left for h in range(self.classes)}


@frozen
class Mixture(_Classes):
    """A mixture of branch lengths, in which a site's class is unknown.

    Classes are ordered by decreasing proportion, which removes label switching and does not change
    the marginal likelihood.
    """

    many_peaked = True

    def log_density(self, x: Array, theta: Array) -> Array:
        flat = theta.reshape(len(theta), -1)
        proportions = ordered_simplex(flat[5 * self.classes :]).T
        likelihood = sum(
            proportion * self.tree.pattern_probabilities(x, flat[5 * h : 5 * h + 5])
            for h, proportion in enumerate(proportions)
        )
        return np.asarray(np.log(likelihood)).T.reshape(*theta.shape[1:-1], -1)

    def start(self, batch: Batch) -> Array:
        lengths, proportions = mixture_starts(np.full(5, 0.2), self.classes)
        return np.repeat(np.r_[lengths, proportions][:, None], len(batch), axis=1)


@frozen
class Partitioned(_Classes):
    """A site's class is known, and is the last column of its point."""

    proportions: tuple[float, ...]

    def _classes_in(self, x: Array) -> list[tuple[Array, slice]]:
        """For each class that occurs, its rows of `x` and its parameters."""
        return [(x[:, -1] == h, slice(5 * h, 5 * h + 5)) for h in np.unique(x[:, -1]).tolist()]

    def log_density(self, x: Array, theta: Array) -> Array:
        result = np.empty((*theta.shape[1:-1], len(x)))
        for rows, at in self._classes_in(x):
            result[..., rows] = self.tree.log_density(x[rows, :-1], theta[at])
        return np.asarray(result + np.log(self.proportions)[x[:, -1]])

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        value = batch.weights @ np.log(self.proportions)[batch.points[:, -1]]
        gradient, hessian = np.zeros(theta.shape), np.zeros((len(theta), *theta.shape))
        for rows, at in self._classes_in(batch.points):
            part = Batch(batch.points[rows, :-1], batch.weights[:, rows])
            more, gradient[at], hessian[at, at] = self.tree.derivatives(part, theta[at])
            value += more
        return value, gradient, hessian


def mixtures(trees: Sequence[JukesCantorTree], classes: int) -> list[Mixture]:
    proportions = simplex_parameters([f"class_{h + 1}" for h in range(classes)])
    return [Mixture(tree, classes, (*_lengths(tree, classes), *proportions)) for tree in trees]


def partitioned(trees: Sequence[JukesCantorTree], share: float) -> list[Partitioned]:
    """With two known classes, of which the first has this `share` of the sites."""
    return [Partitioned(tree, 2, _lengths(tree, 2), (share, 1 - share)) for tree in trees]
