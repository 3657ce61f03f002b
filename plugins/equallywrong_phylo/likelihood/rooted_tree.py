"""A topology rooted at its first taxon, in the form in which the kernels traverse it."""

from typing import NamedTuple

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology


class RootedTree(NamedTuple):
    """Edges keep the topology's numbers, and further ones resolve any polytomies.

    Half-edge 2e is the end of edge e that is nearer the root.
    """

    ring: Array
    """As in `LinkedTree`."""
    order: Array
    """The edges in post-order, so the first taxon's is last."""
    sizes: Array
    """For each edge, how many lie below it."""


def rooted(topology: Topology) -> RootedTree:
    taxa, first, spare = len(topology.taxa), len(topology.splits), len(topology.ends)
    [(top, _)] = topology.neighbours[0]
    ring = np.zeros(2 * (2 * taxa - 3), np.int32)
    ring[2 * first], ring[2 * first + 3 : 2 * spare : 2] = ~0, ~np.arange(1, taxa)
    above, below = {top: first}, {}
    for node, children in reversed(topology.traversal(top, without=first)):
        above.update(children)
        edges = [edge for _, edge in children]
        while len(edges) > 2:
            below[spare], edges = edges[:2], [*edges[2:], spare]
            spare += 1
        below[above[node]] = edges
    order, waiting, sizes = [], [first], np.zeros(spare, int)
    while waiting:
        order.append(waiting.pop())
        waiting += below.get(order[-1], [])
    for edge in filter(below.__contains__, reversed(order)):
        a, b = below[edge]
        ring[[2 * edge + 1, 2 * a, 2 * b]] = 2 * a, 2 * b, 2 * edge + 1
        sizes[edge] = sizes[a] + sizes[b] + 2
    return RootedTree(ring, np.array(order[::-1]), sizes)
