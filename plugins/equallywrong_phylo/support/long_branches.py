"""Detect the shape of tree that long-branch attraction produces (Felsenstein 1978)."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology

_LONG = 0.3
"""Substitutions per site. On shorter branches, few sites change twice."""
_DEPTH_RATIO, _EDGE_RATIO = 1.5, 3
"""Attraction needs subtrees well deeper than the other two, and than the edge between them."""


def _depth(topology: Topology, lengths: Array, node: int, edge: int) -> float:
    """From the near end of an edge to the tips beyond `node`, averaged at each fork."""
    depths = [0.0] * len(topology.neighbours)
    for parent, children in topology.traversal(node, without=edge):
        depths[parent] = float(np.mean([depths[child] + lengths[e] for child, e in children]))
    return float(depths[node] + lengths[edge])


def joins_long_branches(topology: Topology, lengths: Array, edge: int) -> bool:
    """Whether both subtrees at one end of an edge are long, in themselves and by comparison."""
    depths = np.reshape(
        [_depth(topology, lengths, *pair) for pair in topology.around(edge)], (2, 2)
    )
    rivals = np.maximum(
        _DEPTH_RATIO * depths.max(axis=1)[::-1], max(_EDGE_RATIO * lengths[edge], _LONG)
    )
    return bool((depths.min(axis=1) > rivals).any())
