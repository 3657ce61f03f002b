"""Spot the shape of tree in which long branches attract."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology


def _depth(topology: Topology, lengths: Array, node: int, edge: int) -> float:
    """From the near end of an edge to the tips beyond `node`, averaged at each fork."""
    depths = [0.0] * len(topology.neighbours)
    for own, children in topology.traversal(node, without=edge):
        depths[own] = float(np.mean([depths[child] + lengths[e] for child, e in children]))
    return float(depths[node] + lengths[edge])


def joins_long_branches(topology: Topology, lengths: Array, edge: int) -> bool:
    """Whether the two deepest of the four subtrees around an edge are sisters, and both are twice
    as deep as the shallowest and far longer than the edge."""
    depths = np.array([_depth(topology, lengths, *pair) for pair in topology.around(edge)])
    order = np.argsort(depths)
    sisters = order[2] // 2 == order[3] // 2
    return bool(sisters and depths[order[2]] > max(2 * depths[order[0]], 3 * lengths[edge], 0.1))
