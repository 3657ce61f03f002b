"""The log-likelihood of site patterns on a tree, and the layout of its parameters."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Discrete, Parameter, Prior
from equallywrong_phylo.substitution.eigensystem import EigenSystem
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.topology import Topology, Traversal

from .rooted_tree import RootedTree, rooted
from .transitions import TransitionMatrices, transition_matrices

if TYPE_CHECKING:
    from .partition_likelihood import PartitionLikelihood

_VALUES_AT_ONCE = 2048
"""Of the parameters, for one rate matrix. It bounds the memory that their eigensystems take."""


@frozen(eq=False)
class TreeLikelihood:
    """A `Model` whose parameters are the branch lengths, set by set, and then those of `sites`.

    A point is a site pattern: a row of state masks, with its section's index last if there are
    several. A `part` is the index of such a section.
    """

    name: str
    topology: Topology
    sites: SiteModel
    parameters: tuple[Parameter, ...]

    @cached_property
    def traversal(self) -> Traversal:
        return self.topology.traversal(self.topology.centre)

    @cached_property
    def rooted(self) -> RootedTree:
        return rooted(self.topology)

    @cached_property
    def branch_count(self) -> int:
        return len(self.topology.edges) * self.sites.length_sets

    @cached_property
    def bounds(self) -> Array:
        """(2, d): each parameter's lower and upper bound."""
        priors = [cast(Prior | Discrete, parameter.prior) for parameter in self.parameters]
        ends = [(0, np.inf) if isinstance(p, Discrete) else (p.low, p.high) for p in priors]
        return np.array(ends, dtype=float).T

    def _sets_of(self, part: int) -> slice:
        return self.sites.sets_of(self.sites.sections[part][0])

    def branch_indices(self, part: int) -> Array:
        """The indices among the parameters of one partition's branch lengths."""
        sets = np.arange(self.branch_count).reshape(self.sites.length_sets, -1)
        return sets[self._sets_of(part)].ravel()

    def substitution_indices(self, part: int) -> Array:
        """The indices of the other parameters that a partition's likelihood depends on."""
        return self.branch_count + self.sites.parameters_of(self.sites.sections[part][0])

    def cost(self, batch: Batch) -> int:
        """The size of all partial likelihoods in one evaluation."""
        hidden = max(part.hidden_states for part in self.sites.parts)
        return len(self.topology.edges) * len(batch.points) * hidden

    @property
    def splits(self) -> dict[int, int]:
        """The split of each parameter that is the length of an internal branch."""
        edges, splits = len(self.topology.edges), self.topology.splits
        return {j: splits[j % edges] for j in range(self.branch_count) if j % edges < len(splits)}

    def lengths(self, theta: Array) -> Array:
        """Each branch's mean length over sites, at `theta`, (d,)."""
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1)
        system = self.sites.eigensystem(theta[self.branch_count :, None], 0)
        weights = self.sites.sizes if self.sites.unlinked else system.weights[0].sum((1, 2))
        return np.asarray(np.average(sets, axis=0, weights=weights))

    def in_partition(self, theta: Array, part: int) -> tuple[EigenSystem, Array]:
        """A partition's eigensystem, and its branch lengths (B, E, H), at `theta`, (d, B)."""
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1, theta.shape[1])
        system = self.sites.eigensystem(theta[self.branch_count :], part)
        return system, sets[self._sets_of(part)].T

    def transition_matrices(self, theta: Array, part: int) -> TransitionMatrices:
        return transition_matrices(*self.in_partition(theta, part))

    def partitions(self, x: Array) -> Iterator[tuple[int, Array | slice]]:
        """Each section with its rows of `x`: a slice if they are adjacent, to avoid copies."""
        several = len(self.sites.sections) > 1
        for part in range(len(self.sites.sections)):
            if len(rows := np.flatnonzero(x[:, -1] == part) if several else np.arange(len(x))):
                adjacent = rows[-1] - rows[0] < len(rows)
                yield part, slice(rows[0], rows[-1] + 1) if adjacent else rows

    def of_partition(self, x: Array, part: int) -> "PartitionLikelihood":
        """The compiled likelihood of one partition's patterns."""
        # Numba takes long to import, and a model that only simulates does without it.
        from .ascertainment import AscertainedLikelihood
        from .partition_likelihood import PartitionLikelihood

        _, model = self.sites.sections[part]
        kind = AscertainedLikelihood if model.ascertained else PartitionLikelihood
        return kind(self.rooted, model, x)

    def log_density(self, x: Array, theta: Array) -> Array:
        if x.ndim > 2:  # Each data set has points of its own.
            return np.stack(
                [self.log_density(points[0], theta[:, r]) for r, points in enumerate(x)]
            )
        flat = theta.reshape(len(theta), -1)
        result = np.empty((flat.shape[1], len(x)))
        for part, rows in self.partitions(x):
            likelihood = self.of_partition(x[rows], part)
            step = _VALUES_AT_ONCE // likelihood.substitution.matrices
            for start in range(0, len(result), step):
                some = slice(start, start + step)
                result[some, rows] = likelihood.pointwise(*self.in_partition(flat[:, some], part))
        return result.reshape(*theta.shape[1:-1], -1)
