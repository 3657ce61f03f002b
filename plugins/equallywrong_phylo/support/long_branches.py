"""Detect the shape of tree that long-branch attraction produces (Felsenstein 1978)."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology

_LONG = 0.3
"""Substitutions per site. On shorter branches, few sites change twice."""
_DEPTH_RATIO, _EDGE_RATIO = 1.5, 3
"""Attraction needs subtrees well deeper than the other two, and than the edge between them."""
_MOST_MOVED, _WORTH_MOVING = 4, 0.1
"""So many of the longest branches are tried in every other place, if they are at least this long.
That is less than `_LONG`, because a poor model also makes long branches look short."""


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


def long_subtrees(topology: Topology, lengths: Array) -> list[int]:
    """The taxa that hang on each of the longest branches: of its two sides, the smaller."""
    longest = np.argsort(-lengths, kind="stable")[:_MOST_MOVED].tolist()
    return [
        min((topology.beyond(node, edge) for node in topology.ends[edge]), key=int.bit_count)
        for edge in longest
        if lengths[edge] > _WORTH_MOVING
    ]
