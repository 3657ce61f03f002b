"""The log-likelihood of site patterns on a tree, and the layout of its parameters."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Discrete, Parameter
from equallywrong_phylo.substitution.site_model import SiteModel
from equallywrong_phylo.topology import Topology, Traversal

from .pruning import TransitionMatrices, log_likelihoods, transition_matrices

_BLOCK_SIZE = 24_000
"""Numbers in one partial likelihood array, so that a node's work stays in the CPU cache."""


@frozen(eq=False)
class TreeLikelihood:
    """A `Model` whose parameters are the branch lengths, set by set, and then those of `sites`.

    A point is a site pattern: a row of state masks, with its partition's index last if there are
    several partitions.
    """

    name: str
    topology: Topology
    sites: SiteModel
    parameters: tuple[Parameter, ...]

    @cached_property
    def traversal(self) -> Traversal:
        return self.topology.traversal(self.topology.centre)

    @cached_property
    def branch_count(self) -> int:
        return len(self.topology.edges) * self.sites.length_sets

    @cached_property
    def bounds(self) -> Array:
        """(2, d): each parameter's lower and upper bound."""
        priors = [parameter.prior for parameter in self.parameters]
        ends = [(0, np.inf) if isinstance(p, Discrete) else (p.low, p.high) for p in priors]
        return np.array(ends, dtype=float).T

    def branch_indices(self, part: int) -> Array:
        """The indices among the parameters of one partition's branch lengths."""
        sets = np.arange(self.branch_count).reshape(self.sites.length_sets, -1)
        return sets[self.sites.sets_of(part)].ravel()

    def substitution_indices(self, part: int) -> Array:
        """The indices of the other parameters that a partition's likelihood depends on."""
        return self.branch_count + self.sites.parameters_of(part)

    def cost(self, batch: Batch) -> int:
        """The size of all partial likelihoods in one evaluation; each takes about a nanosecond."""
        return len(self.topology.edges) * len(batch.points) * self.sites.parts[0].hidden_states

    @property
    def splits(self) -> dict[int, int]:
        """The split of each parameter that is the length of an internal branch."""
        edges, splits = len(self.topology.edges), self.topology.splits
        return {j: splits[j % edges] for j in range(self.branch_count) if j % edges < len(splits)}

    def lengths(self, theta: Array) -> Array:
        """Each branch's mean length over sites, at `theta`, (d,)."""
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1)
        system = self.sites.eigensystem(theta[self.branch_count :, None], 0)
        weights = self.sites.sizes if self.sites.unlinked else system.weights[0].sum(axis=1)
        return np.asarray(np.average(sets, axis=0, weights=weights))

    def transition_matrices(self, theta: Array, part: int) -> TransitionMatrices:
        sets = theta[: self.branch_count].reshape(self.sites.length_sets, -1, theta.shape[1])
        lengths = sets[self.sites.sets_of(part)].transpose(1, 2, 0)
        system = self.sites.eigensystem(theta[self.branch_count :], part)
        return transition_matrices(system, lengths)

    def partitions(self, x: Array) -> Iterator[tuple[int, Array | slice]]:
        """Each partition with its rows of `x`: a slice if they are adjacent, to avoid copies."""
        several = len(self.sites.parts) > 1
        for part in range(len(self.sites.parts)):
            if len(rows := np.flatnonzero(x[:, -1] == part) if several else np.arange(len(x))):
                adjacent = rows[-1] - rows[0] < len(rows)
                yield part, slice(rows[0], rows[-1] + 1) if adjacent else rows

    def tips(self, x: Array, part: int) -> tuple[list[Array], Array | float]:
        """The partial likelihood at each tip, and the log of their scaling factor."""
        masks = np.ascontiguousarray(x[:, : len(self.topology.taxa)].T, dtype=np.uint32)
        bits = 1 << np.arange(self.sites.parts[part].size, dtype=np.uint32)[:, None]
        return list((masks[:, None] & bits != 0).astype(float)), 0.0

    def blocks(
        self, count: int, patterns: int, part: int, crowding: int = 1
    ) -> tuple[list[slice], list[slice]]:
        """Slices of parameter values, and of patterns, of which `crowding` fit in the cache."""
        substitution = self.sites.parts[part]
        room = max(64, _BLOCK_SIZE // (crowding * substitution.hidden_states))
        width = -(-patterns // max(1, round(patterns / room)))
        height = max(1, room // max(width, 4 * substitution.size))
        runs = [slice(i, i + height) for i in range(0, count, height)]
        return runs, [slice(i, i + width) for i in range(0, patterns, width)]

    def log_density(self, x: Array, theta: Array) -> Array:
        if x.ndim > 2:  # Each data set has points of its own.
            return np.stack(
                [self.log_density(points[0], theta[:, r]) for r, points in enumerate(x)]
            )
        flat = theta.reshape(len(theta), -1)
        result = np.empty((flat.shape[1], len(x)))
        for part, rows in self.partitions(x):
            many = self._values_at_once(part)
            for some in (slice(i, i + many) for i in range(0, len(result), many)):
                result[some, rows] = self._log_likelihoods(x[rows], flat[:, some], part)
        return result.reshape(*theta.shape[1:-1], -1)

    def _values_at_once(self, part: int) -> int:
        states, hidden_states = self.sites.parts[part].size, self.sites.parts[part].hidden_states
        entries = len(self.topology.edges) * hidden_states * states + states**3
        return max(8, 8 * _BLOCK_SIZE // entries)

    def _log_likelihoods(self, x: Array, theta: Array, part: int) -> Array:
        """(B, P), for the patterns of one partition."""
        matrices, result = self.transition_matrices(theta, part), np.empty((theta.shape[1], len(x)))
        runs, blocks = self.blocks(*result.shape, part)
        for block in blocks:
            tips, log_scale = self.tips(x[block], part)
            for run in runs:
                result[run, block] = (
                    log_likelihoods(self.traversal, matrices[run], tips) + log_scale
                )
        return result
