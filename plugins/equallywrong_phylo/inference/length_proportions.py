"""A tree in the coordinates in which the gamma-Dirichlet prior is independent.

A set of m branch lengths becomes its total and m - 1 stick-breaking fractions. The posterior is
regular in these however few the substitutions. But where one branch is far less certain than the
rest, it lies along a curved ridge, which is costly to integrate.
"""

from collections.abc import Sequence
from typing import Protocol, cast, runtime_checkable

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Discrete, Exponential, Model, Parameter
from equallywrong.extending import Starts, is_multimodal
from equallywrong_phylo.substitution.stick_breaking import (
    from_simplex,
    simplex_parameters,
    to_simplex,
)

_LONGEST_START = 3.0
"""Substitutions per site. A saturated branch's fit is arbitrary, and would crowd out the rest."""


@runtime_checkable
class HasDerivatives(Protocol):
    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]: ...


@frozen(eq=False)
class _ByProportions:
    tree: Model
    sets: Sequence[Array]
    """The indices of each set's branch lengths, which here hold its total and its fractions."""
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.tree.name

    @property
    def many_peaked(self) -> bool:
        return is_multimodal(self.tree)

    def _with_lengths(self, theta: Array) -> Array:
        """The tree's own parameters."""
        flat = theta.reshape(len(theta), -1).copy()
        for at in self.sets:
            flat[at] = flat[at[0]] * to_simplex(flat[at[1:]]).T
        return flat.reshape(theta.shape)

    def log_density(self, x: Array, theta: Array) -> Array:
        return self.tree.log_density(x, self._with_lengths(theta))


@frozen(eq=False)
class _DifferentiableByProportions(_ByProportions):
    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        tree, plain = cast(HasDerivatives, self.tree), self._with_lengths(theta)
        value, gradient, hessian = tree.derivatives(batch, plain)
        for at in self.sets:
            # A length is a product of one linear factor for each coordinate up to its own.
            total, left = theta[at[:1]], 1 - theta[at[1:]]
            log_slopes, m = np.r_[1 / total, -1 / left], len(at)
            jacobian = np.tri(m)[..., None] * plain[at, None] * log_slopes
            jacobian[np.arange(m - 1), np.arange(1, m)] = np.r_[total, left[:-1]].cumprod(axis=0)
            jacobian = jacobian.transpose(2, 0, 1)
            gradient[at] = np.einsum("rja,jr->ar", jacobian, gradient[at])
            hessian[at] = (jacobian.mT @ hessian[at].transpose(2, 0, 1)).transpose(1, 2, 0)
            hessian[:, at] = (hessian[:, at].transpose(2, 0, 1) @ jacobian).transpose(1, 2, 0)
            cross = np.tri(m, k=-1)[..., None] * gradient[at, None] * log_slopes
            hessian[np.ix_(at, at)] += cross + cross.swapaxes(0, 1)
        return value, gradient, hessian


def by_proportions(tree: Model, sets: Sequence[Array], mean: float) -> Model:
    """The tree with a gamma-Dirichlet prior of this `mean` on each of its `sets` of lengths."""
    parameters = list(tree.parameters)
    for h, at in enumerate(sets):
        fractions = simplex_parameters([f"fraction of {parameters[j].name}" for j in at])
        total = Parameter(f"tree length[{h + 1}]", Exponential(mean))
        for j, parameter in zip(at, [total, *fractions], strict=True):
            parameters[j] = parameter
    kind = _DifferentiableByProportions if isinstance(tree, HasDerivatives) else _ByProportions
    return kind(tree, sets, tuple(parameters))


def starts_by_proportions(tree: Model, sets: Sequence[Array], starts: Starts, n: float) -> Starts:
    """The tree's `starts` for n sites, in the coordinates of `by_proportions`."""
    if not starts:
        return None
    # Starts leave out the parameters that are held, such as a collapsed branch.
    row_of = np.cumsum([not isinstance(p.prior, Discrete) for p in tree.parameters]) - 1
    converted = [None if known is None else known.copy() for known in starts]
    for theta in (theta for theta in converted if theta is not None):
        for rows in (row_of[at] for at in sets):
            # Half a substitution more on each branch gives proportions even to a tree of length 0.
            lengths = np.minimum(theta[rows], _LONGEST_START) + 0.5 / n
            theta[rows] = np.vstack([lengths.sum(0), np.apply_along_axis(from_simplex, 0, lengths)])
    return converted
