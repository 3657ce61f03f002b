"""Quartets whose sites fall into classes, each with branch lengths of its own, under JC."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Parameter
from equallywrong_phylo.likelihood.quartets.jukes_cantor import JukesCantorTree
from equallywrong_phylo.substitution.stick_breaking import (
    falling_shares,
    scattered_classes,
    share_parameters,
)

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
    """A site's class is unknown. Classes are numbered by falling share, which leaves one of each
    set of relabellings and does not change the marginal likelihood."""

    many_peaked = True

    def log_density(self, x: Array, theta: Array) -> Array:
        flat = theta.reshape(len(theta), -1)
        shares = falling_shares(flat[5 * self.classes :]).T
        chance = sum(
            share * self.tree.chances(x, flat[5 * h : 5 * h + 5]) for h, share in enumerate(shares)
        )
        return np.asarray(np.log(chance)).T.reshape(*theta.shape[1:-1], -1)

    def start(self, batch: Batch) -> Array:
        lengths, shares = scattered_classes(np.full(5, 0.2), self.classes)
        return np.repeat(np.r_[lengths, shares][:, None], len(batch), axis=1)


@frozen
class Partitioned(_Classes):
    """A site's class is known, and is the last column of its point."""

    shares: tuple[float, ...]

    def log_density(self, x: Array, theta: Array) -> Array:
        result = np.empty((*theta.shape[1:-1], len(x)))
        for h, share in enumerate(self.shares):
            if (own := x[:, -1] == h).any():
                result[..., own] = self.tree.log_density(
                    x[own, :-1], theta[5 * h : 5 * h + 5]
                ) + np.log(share)
        return result

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        value = batch.weights @ np.log(self.shares)[batch.points[:, -1]]
        gradient, hessian = np.zeros(theta.shape), np.zeros((len(theta), *theta.shape))
        for h in range(self.classes):
            if (own := batch.points[:, -1] == h).any():
                at, part = (
                    slice(5 * h, 5 * h + 5),
                    Batch(batch.points[own, :-1], batch.weights[:, own]),
                )
                more, gradient[at], hessian[at, at] = self.tree.derivatives(part, theta[at])
                value += more
        return value, gradient, hessian


def mixtures(trees: Sequence[JukesCantorTree], classes: int) -> list[Mixture]:
    shares = share_parameters([f"class_{h + 1}" for h in range(classes)])
    return [Mixture(tree, classes, (*_lengths(tree, classes), *shares)) for tree in trees]


def partitioned(trees: Sequence[JukesCantorTree], shares: tuple[float, ...]) -> list[Partitioned]:
    return [Partitioned(tree, len(shares), _lengths(tree, len(shares)), shares) for tree in trees]
