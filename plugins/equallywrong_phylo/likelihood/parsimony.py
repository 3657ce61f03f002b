"""Rough branch lengths, to start a fit from."""

from functools import reduce

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology


def parsimony_lengths(topology: Topology, patterns: Array, counts: Array) -> Array:
    """Changes per site on each edge, in one most parsimonious reconstruction (Fitch 1971).

    They are too short, which suits Newton's method: from above it overshoots to zero.
    """

    def join(first: Array, second: Array) -> Array:
        common = first & second
        return np.where(common != 0, common, first | second)

    traversal = topology.traversal(topology.centre)
    sets = dict(enumerate(patterns[:, : len(topology.taxa)].T.astype(np.int64)))
    for node, children in traversal:
        sets[node] = reduce(join, (sets[child] for child, _ in children))
    chosen = {traversal[-1][0]: sets[traversal[-1][0]] & -sets[traversal[-1][0]]}
    changes = np.zeros(len(topology.edges))
    for node, children in reversed(traversal):
        for child, edge in children:
            kept = (sets[child] & chosen[node]) != 0
            changes[edge] = counts @ ~kept
            chosen[child] = np.where(kept, chosen[node], sets[child] & -sets[child])
    return np.asarray((changes + 0.5) / (counts.sum() + 1))
