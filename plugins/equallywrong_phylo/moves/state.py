"""All that the moves read and write, as named tuples of arrays."""

from typing import NamedTuple

import numpy as np

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, empty_trees
from equallywrong_phylo.likelihood.workspace import Workspace

from .hashing import Index
from .subsplits import Subsplits

LENGTH, NNI, SPR_BELOW, SPR_ABOVE, REDRAW = range(MOVES := 5)
"""The moves that are tried at a split. An SPR prunes one of its sides."""
PRESENT, GAINED, LOST, TRIED = range(4)
MOVED, SPENT, COLUMNS = TRIED + MOVES, TRIED + 2 * MOVES, TRIED + 3 * MOVES
"""The columns of a tally: the sweeps that end with the split; the summed probabilities of moves
that would gain it, and lose it; and for each move its tries, its probabilities of a change, and
the edges that it fitted."""
REDRAWS = 4
"""Tries at one visit of a clade. Nothing else may cross between its peaks."""
MOST_REDRAWN = 24
"""Nodes in one proposal from conditional clades. Larger ones are hardly ever accepted."""


class LengthPrior(NamedTuple):
    """The log-density of a set of lengths that sum to T is -rate T - power log T, up to a constant,
    where none exceeds `upper`."""

    rate: float
    power: float
    upper: float


class CladeTable(NamedTuple):
    """What earlier samples say of each split, as a clade of the tree rooted at the first taxon.

    The last row stands for every split that is not in the table. Lengths are fractions of `scales`.
    """

    splits: Index
    lengths: Array
    attempt_rates: Array
    """(rows, MOVES)"""
    subsplits: Subsplits
    scales: Array
    """(sets,): typical tree lengths."""
    spr_depth: float
    """The mean distance of an SPR's threshold below the present log weight."""


class Regrafts(NamedTuple):
    """The edges that one SPR has tried, as a search tree whose root is the present place."""

    parent: Array
    path: Array
    """(edges, 3): the half-edges that lead from the parent's place, and back to it."""
    branch: Array
    """How many of its own neighbours each has tried."""
    fractions: Array
    """(edges, sets): where on the edge the subtree is attached."""
    returns: Array
    """Likewise for the step back."""
    pendant: Array
    splits: Array
    """(edges, 2): the keys that the step from the parent loses and gains."""
    weights: Array


class Sampler(NamedTuple):
    work: Workspace
    prior: LengthPrior
    table: CladeTable
    tally: Array
    fitted: Array
    """(1,): the edges that have been fitted, as a measure of work."""
    totals: Array
    """(sets,): the tree length. While an edge is updated, that edge is left out."""
    gammas: Array
    """(2, sets): the shape and rate of the proposal for one edge."""
    trials: Array
    """(3, sets): proposed lengths."""
    values: Array
    """(parts,): the log-likelihoods before a proposal."""
    weights: Array
    regrafts: Regrafts
    saved: LinkedTree
    proposed: LinkedTree
    baseline: Array
    """Empty, but in a scan for rivals: the pointwise log-likelihoods of the tree itself."""
    region: Array
    """(4, 2 MOST_REDRAWN + 1): the nodes of a proposal from conditional clades."""


def new_sampler(work: Workspace, prior: LengthPrior, table: CladeTable) -> Sampler:
    edges, sets = work.tree.lengths.shape
    taxa, whole = (edges + 3) // 2, np.int64
    regrafts = Regrafts(
        np.zeros(edges, whole),
        np.zeros((edges, 3), whole),
        np.zeros(edges, whole),
        np.zeros((edges, sets)),
        np.zeros((edges, sets)),
        np.zeros((edges, sets)),
        np.zeros((edges, 2), whole),
        np.zeros(edges),
    )
    return Sampler(
        work,
        prior,
        table,
        np.zeros((len(table.lengths), COLUMNS)),
        np.zeros(1),
        np.zeros(sets),
        np.ones((2, sets)),
        np.zeros((3, sets)),
        np.zeros(len(work.partitions)),
        np.zeros(3),
        regrafts,
        empty_trees(taxa, sets),
        empty_trees(taxa, sets),
        np.zeros(0),
        np.zeros((4, 2 * MOST_REDRAWN + 1), whole),
    )


@inlined
def split_key(tree: LinkedTree, edge: int) -> int:
    return int(tree.keys[2 * edge + (tree.keys[2 * edge] & 1)])
