"""Redraw a clade from the distribution of earlier samples' subsplits (Zhang and Matsen 2018).

The clade is divided again and again, each part given its sister, until the parts are divided as the
tree already has them. So one proposal can cross between peaks that lie many rearrangements apart.
New edges get lengths from gamma distributions, and those that border them keep their quantiles in
theirs. The least certain new edge is fitted to the others, since it may lie on a ridge with them.
"""

import math

from equallywrong_phylo.compiled.jit import inlined, kernel
from equallywrong_phylo.compiled.random import gamma, uniform
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.likelihood.messages import copy_tree, set_lengths, use_tree

from .hashing import row_of
from .lengths import (
    SHORTEST,
    count_edge,
    cube_root_moments,
    draw_lengths,
    fit_proposal,
    log_gamma_density,
    log_weight,
    tree_log_prior,
)
from .state import GAINED, LOST, MOST_REDRAWN, Sampler
from .subsplits import draw_subsplit, length_of, subsplit_probability

_KEEP = 0.5
"""The chance that a clade which the tree already has is left as it is, without a draw."""
_KEY, _HALF, _EXPANDED, _NODES = range(4)
"""The rows of a `region`. The first three describe the clades in the order drawn: the i-th to be
expanded has the parts 2i + 1 and 2i + 2. The last lists the expanded nodes of either tree."""
_VARIANCE, _EDGE, _DENSITY = range(3)
"""In `weights`: of the least certain new edge so far."""


@kernel
def _half_with(tree: LinkedTree, key: int) -> int:
    found = -1
    for half in range(len(tree.keys)):
        found = max(found, half if tree.keys[half] == key else -1)
    return found


@inlined
def _child(tree: LinkedTree, half: int) -> int:
    """The smaller key of a clade's two parts; 0 for a tip."""
    key = tree.keys[tree.ring[half] ^ 1] if tree.ring[half] >= 0 else 0
    return int(min(key, key ^ tree.keys[half]))


@inlined
def _sister(tree: LinkedTree, half: int) -> int:
    first = tree.ring[half ^ 1]
    if first < 0:
        return 0
    return int(tree.keys[first ^ 1 if tree.keys[first] & 1 else tree.ring[first] ^ 1])


@kernel
def _draw_region(s: Sampler, top: int) -> int:
    """The number of new nodes; 0 if the draw changes nothing, or cannot be made."""
    region, tree = s.region, s.work.tree
    region[_KEY, 0], region[_HALF, 0], nodes, place = tree.keys[top], top, 0, 0
    while place <= 2 * nodes:
        key, half = region[_KEY, place], region[_HALF, place]
        child = present = _child(tree, half) if half >= 0 else -1
        if present and (present < 0 or not place or uniform() > _KEEP):
            sister = region[_KEY, ((place - 1) ^ 1) + 1] if place else _sister(tree, top)
            child = draw_subsplit(s.table.subsplits, key, sister, min(place, 1))
        region[_EXPANDED, place] = child != present
        if child < 0 or (child != present and nodes == MOST_REDRAWN):
            return 0
        if child != present:
            for part in range(2 * nodes + 1, 2 * nodes + 3):
                region[_KEY, part], region[_HALF, part] = child, _half_with(tree, child)
                child ^= key
            nodes += 1
        place += 1
    return nodes


@kernel
def _weigh_edge(s: Sampler, tree: LinkedTree, half: int, fresh: bool, new: bool) -> float:
    """The log-density of a `fresh` edge's lengths, which are drawn first if the tree is `new`.

    Any other edge of the proposal is turned into a normal score, and then back. The Jacobian of
    that takes the density's place. It is infinite if the score is too low for any new length.
    """
    key, table, result, proposed = tree.keys[half], s.table, 0.0, s.proposed.lengths[half >> 1]
    usual = table.lengths[row_of(table.splits, key)]
    mean, shape = length_of(table.subsplits, key, _sister(tree, half), _child(tree, half), usual)
    centre, spread = cube_root_moments(shape)
    for k in range(len(table.scales)):
        scale = mean * table.scales[k]
        if fresh:
            if new:
                proposed[k] = max(gamma(shape) * scale / shape, SHORTEST)
            result += log_gamma_density(tree.lengths[half >> 1, k], shape, shape / scale)
            continue
        root = centre + spread * proposed[k] if new else (proposed[k] / scale) ** (1 / 3)
        if not root > 0:
            return math.inf
        proposed[k] = scale * root**3 if new else (root - centre) / spread
        result -= math.log(spread * scale * root**2)
    if fresh and mean**2 / shape > s.weights[_VARIANCE]:
        s.weights[_VARIANCE], s.weights[_EDGE] = mean**2 / shape, half >> 1
        result, s.weights[_DENSITY] = s.weights[_DENSITY], result
    return result


@kernel
def _weigh_region(s: Sampler, tree: LinkedTree, nodes: int, new: bool) -> float:
    """The log-probability of proposing `tree` from the other, but for the edge to be fitted.

    It lists the tree's nodes.
    """
    s.weights[_VARIANCE] = s.weights[_DENSITY] = 0
    region, subsplits, top = s.region, s.table.subsplits, s.region[_HALF, 0]
    chance = subsplit_probability(
        subsplits, tree.keys[top], _sister(tree, top), _child(tree, top), 0
    )
    region[_NODES, 0], count = top, 1
    result = math.log(chance) + _weigh_edge(s, tree, top, count > 1, new)
    for node in range(nodes):
        down = region[_NODES, node]
        for _ in range(2):
            down = tree.ring[down]
            half, expanded, drawn = down ^ 1, True, False
            key, child = tree.keys[half], _child(tree, half)
            for place in range(2 * nodes + 1):
                if region[_KEY, place] == key:
                    expanded, drawn = region[_EXPANDED, place] != 0, True
            if child:
                chance = subsplit_probability(subsplits, key, _sister(tree, half), child, 1)
                if _half_with(s.work.tree, key) >= 0 if new else drawn:
                    chance = (1 - _KEEP) * chance + (0 if expanded else _KEEP)
                result += math.log(chance)
            result += _weigh_edge(s, tree, half, expanded, new)
            if expanded:
                region[_NODES, count], count = half, count + 1
    return result


@kernel
def _link_region(s: Sampler, nodes: int) -> None:
    """Put the new nodes in `proposed`, with the half-edges of the listed old ones."""
    region, tree = s.region, s.proposed
    whole, count = tree.keys[0] ^ tree.keys[1], 0
    for place in range(2 * nodes + 1):
        if region[_EXPANDED, place]:
            half, key, count = region[_NODES, count], region[_KEY, place], count + 1
            region[_HALF, place], tree.keys[half], tree.keys[half ^ 1] = half, key, key ^ whole
    for node in range(nodes):
        half, swap = region[_NODES, node], int(uniform() < 0.5)
        a, b = region[_HALF, 2 * node + 1 + swap] ^ 1, region[_HALF, 2 * node + 2 - swap] ^ 1
        tree.ring[half], tree.ring[a], tree.ring[b] = a, b, half


@kernel
def _weigh_fitted(s: Sampler, edge: int, new: bool) -> float:
    """The log-posterior over the density of an edge's lengths, which are drawn first if `new`."""
    lengths = s.work.tree.lengths[edge]
    if tree_log_prior(s, s.work.tree) == -math.inf:
        return -math.inf
    count_edge(s, edge, -1.0)
    fit_proposal(s, edge, s.trials[0])
    if new:
        draw_lengths(s, s.trials[0])
        set_lengths(s.work, edge, s.trials[0])
    weight = log_weight(s, lengths)
    count_edge(s, edge, 1.0)
    return weight


@kernel
def update_clade(s: Sampler, half: int) -> float:
    """Redraw the clade on a half-edge's side. Returns the probability of a change."""
    w, tree, saved, proposed = s.work, s.work.tree, s.saved, s.proposed
    nodes = _draw_region(s, half)
    if not nodes:
        return 0.0
    copy_tree(tree.ring, tree.keys, tree.lengths, proposed)
    gain = _weigh_region(s, tree, nodes, False)
    if not math.isfinite(gain):
        return 0.0
    old_edge = int(s.weights[_EDGE])
    _link_region(s, nodes)
    gain -= _weigh_region(s, proposed, nodes, True)
    if not math.isfinite(gain):
        return 0.0
    s.fitted[0] += nodes - 2
    gain -= _weigh_fitted(s, old_edge, False)
    for k in range(len(s.totals)):
        proposed.lengths[int(s.weights[_EDGE]), k] = SHORTEST
    copy_tree(tree.ring, tree.keys, tree.lengths, saved)
    use_tree(w, proposed.ring, proposed.keys, proposed.lengths)
    gain += _weigh_fitted(s, int(s.weights[_EDGE]), True)
    probability = math.exp(min(gain, 0.0))
    for node in range(1, nodes):
        lost, gained = saved.keys[s.region[_NODES, node]], tree.keys[s.region[_NODES, node]]
        if _half_with(tree, lost) < 0:
            s.tally[row_of(s.table.splits, lost), LOST] += probability
        if _half_with(saved, gained) < 0:
            s.tally[row_of(s.table.splits, gained), GAINED] += probability
    if uniform() >= probability:
        use_tree(w, saved.ring, saved.keys, saved.lengths)
        tree_log_prior(s, tree)
    return probability
