"""A quartet whose tips are the four subtrees around an internal branch of a larger tree.

A point holds one site pattern's partial likelihoods, in one or more sets of columns, and then its
partition's index. A set is the log of the scaling factor followed by the four subtrees' partials.
Points are stored column by column, so that a model reads its set as a view.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch

from . import derivatives
from .pruning import TransitionMatrices, prune
from .tree_likelihood import TreeLikelihood


@frozen(eq=False)
class SubtreeQuartet(TreeLikelihood):
    """A `Model` of partial likelihoods, with five branch lengths free and `sites` held fixed."""

    held: Array
    """The values of the substitution parameters."""
    column_set: int = 0

    def substitution_indices(self, part: int) -> Array:
        return np.arange(0)

    def transition_matrices(self, theta: Array, part: int) -> TransitionMatrices:
        held = np.repeat(self.held[:, None], theta.shape[1], axis=1)
        return super().transition_matrices(np.r_[theta, held], part)

    def tips(self, x: Array, part: int) -> tuple[list[Array], Array | float]:
        substitution = self.sites.parts[part]
        columns = x.T[self.column_set * _set_width(self) :]
        partials = columns[1 : 1 + 4 * substitution.hidden_states]
        shape = 4, 1, substitution.classes, -1, substitution.size, len(x)
        return list(partials.reshape(shape)), columns[0]

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        return derivatives.expansion(self, batch, theta)


def _set_width(tree: TreeLikelihood) -> int:
    return 1 + 4 * max(part.hidden_states for part in tree.sites.parts)


def subtree_partials(tree: TreeLikelihood, x: Array, theta: Array, edge: int) -> Array:
    """Points with one set of columns, for the subtrees around `edge` at `theta`, (d,)."""
    traversals = [
        (node, tree.topology.traversal(node, without=stem))
        for node, stem in tree.topology.around(edge)
    ]
    columns = np.zeros((_set_width(tree) + 1, len(x)))
    for part, rows in tree.partitions(x):
        matrices, patterns = tree.transition_matrices(theta[:, None], part), np.arange(len(x))[rows]
        columns[-1, rows], size = part, matrices.root.size
        for block in (patterns[run] for run in tree.blocks(1, len(patterns), part)[1]):
            tips, _ = tree.tips(x[block], part)
            for j, (node, traversal) in enumerate(traversals):
                pruned = prune(traversal, matrices, tips)
                partial = np.broadcast_to(pruned.partials[node], (*matrices.root.shape, len(block)))
                columns[1 + j * size : 1 + (j + 1) * size, block] = partial.reshape(size, -1)
                columns[0, block] += np.ravel(pruned.log_scale)
    return columns.T


def join_column_sets(points: Sequence[Array]) -> Array:
    """Points that hold the sets of several calls of `subtree_partials`, in order."""
    *others, last = points
    return np.concatenate([*(x.T[:-1] for x in others), last.T]).T if others else last
