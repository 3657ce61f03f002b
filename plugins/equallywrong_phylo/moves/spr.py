"""Prune a subtree, weigh every nearby place for it, and choose one.

The search goes on past an edge only if its log weight is above a random threshold. As in slice
sampling (Neal 2003), the same edges would be found from any of them, so the move is exact.
"""

import math

from equallywrong import Array
from equallywrong_phylo.compiled.jit import kernel
from equallywrong_phylo.compiled.random import uniform
from equallywrong_phylo.likelihood.kernels import evaluate, set_pointwise
from equallywrong_phylo.likelihood.messages import interchange, outdate, set_lengths, slots
from equallywrong_phylo.likelihood.workspace import Workspace

from .choice import choose, tally_change
from .lengths import SHORTEST, draw_lengths, fit_proposal, log_weight
from .state import Sampler, split_key

_NEAR_WORTH = 0.15
"""Of a move to an adjacent edge. An NNI does as much for less, but changes only one length."""


@kernel
def regraft(w: Workspace, stem: int, toward: int, onto: int, fractions: Array) -> int:
    """Move the node of the half-edge `stem` across the edge `toward`, onto the next edge.

    It lands at `fractions` of that edge's lengths. Returns the half-edge that leads back.
    """
    ring, lengths = w.tree.ring, w.tree.lengths
    behind = ring[toward] if ring[toward] != stem else ring[stem]
    aside = ring[onto] if ring[onto] != toward ^ 1 else ring[toward ^ 1]
    outdate(w, behind >> 1)
    outdate(w, toward >> 1)
    outdate(w, onto >> 1)
    for k in range(len(fractions)):
        lengths[behind >> 1, k] += lengths[toward >> 1, k]
        lengths[toward >> 1, k] = max(fractions[k] * lengths[onto >> 1, k], SHORTEST)
        lengths[onto >> 1, k] = max((1 - fractions[k]) * lengths[onto >> 1, k], SHORTEST)
    interchange(w, toward >> 1, stem, aside)
    return int(behind)


@kernel
def _log_room(s: Sampler, stem: int) -> float:
    """For the edge that the subtree is on: its length, over the density of the place on it.

    Places are drawn from the arcsine distribution, because a new branch is often short.
    """
    first, lengths, room = s.work.tree.ring[stem], s.work.tree.lengths, 0.0
    for k in range(lengths.shape[1]):
        a, b = lengths[first >> 1, k], lengths[s.work.tree.ring[first] >> 1, k]
        room += 0.5 * math.log(a * b)
    return room


@kernel
def _next_edge(s: Sampler, stem: int, place: int) -> tuple[int, int]:
    """The half-edges `toward` and `onto` of a place's next untried neighbour, or -1."""
    ring, r = s.work.tree.ring, s.regrafts
    while r.branch[place] < (2 if place else 4):
        turn = r.branch[place]
        r.branch[place] += 1
        toward = r.path[place, 1] if place else ring[stem] if turn < 2 else ring[ring[stem]]
        if ring[toward ^ 1] >= 0:
            return toward, ring[ring[toward ^ 1]] if turn & 1 else ring[toward ^ 1]
    return -1, -1


@kernel
def _standardised_lead(s: Sampler) -> float:
    """Of the `baseline` over the tree that was last evaluated."""
    set_pointwise(s.work)
    lead, squares = 0.0, 1.0
    for i in range(len(s.baseline)):
        difference = s.baseline[i] - s.work.pointwise[i]
        lead += s.work.weights[i] * difference
        squares += s.work.weights[i] * difference * difference
    return lead / math.sqrt(squares)


@kernel
def _weigh(s: Sampler, stem: int, place: int, threshold: float) -> bool:
    """The place where the subtree now is. Returns whether it is above the threshold."""
    r, pendant = s.regrafts, s.regrafts.pendant[place]
    fit_proposal(s, stem >> 1, pendant)
    if len(s.baseline):
        above = evaluate(s.work, pendant) > threshold
        r.weights[place] = _standardised_lead(s)
        return above
    draw_lengths(s, pendant)
    weight = log_weight(s, pendant)
    r.weights[place] = _given_threshold(s, stem, weight) if weight > threshold else -math.inf
    return weight > threshold


@kernel
def _given_threshold(s: Sampler, stem: int, weight: float) -> float:
    """The density of the threshold takes up a part of the log weight."""
    return weight * (1 - 1 / s.table.spr_depth) + _log_room(s, stem)


@kernel
def search(s: Sampler, stem: int, weight: float) -> int:
    """Fill `regrafts`, depth first, and return their number. The tree ends as it began.

    With a `baseline` nothing is random, and the weights are its leads in standard errors.
    """
    w, r, lengths, sets = s.work, s.regrafts, s.work.tree.lengths, len(s.totals)
    random = not len(s.baseline)
    threshold = weight + s.table.spr_depth * (math.log(uniform()) if random else -1)
    r.weights[0], r.branch[0], r.parent[0] = _given_threshold(s, stem, weight), 0, 0
    place, count = 0, 1
    while True:
        toward, onto = _next_edge(s, stem, place)
        if toward < 0 and not place:
            return count
        if toward < 0:
            regraft(w, stem, r.path[place, 0] ^ 1, r.path[place, 2], r.returns[place])
            place = r.parent[place]
            continue
        behind = w.tree.ring[toward] if w.tree.ring[toward] != stem else w.tree.ring[stem]
        for k in range(sets):
            near = lengths[toward >> 1, k]
            r.returns[count, k] = near / (near + lengths[behind >> 1, k])
            r.fractions[count, k] = math.sin(math.pi / 2 * uniform()) ** 2 if random else 0.5
        r.splits[count, 0] = split_key(w.tree, toward >> 1)
        regraft(w, stem, toward, onto, r.fractions[count])
        r.splits[count, 1] = split_key(w.tree, toward >> 1)
        r.parent[count], r.path[count, 0], r.path[count, 1] = place, toward, onto
        r.path[count, 2] = behind
        r.branch[count] = 0 if _weigh(s, stem, count, threshold) else 2
        place, count = count, count + 1


@kernel
def update_attachment(s: Sampler, half: int, weight: float) -> float:
    """Move the subtree on a half-edge's side. Returns the probability of a change, by its worth."""
    w, r, stem = s.work, s.regrafts, half ^ 1
    first, second = slots(w.tree.ring, stem)
    for k in range(len(s.totals)):
        if w.tree.lengths[first, k] + w.tree.lengths[second, k] > s.prior.upper:
            return 0.0
    count = search(s, stem, weight)
    chosen, moved = choose(r.weights, count), 0.0
    for place in range(count - 1, 0, -1):
        if r.weights[place] > 0:
            tally_change(s, r.splits[place, 0], r.splits[place, 1], r.weights[place])
            r.weights[r.parent[place]] += r.weights[place]
            if not r.parent[r.parent[place]]:
                moved += r.weights[place] * (1 - _NEAR_WORTH if r.parent[place] else _NEAR_WORTH)
    steps, place = 0, chosen
    while place:
        r.branch[steps], steps, place = place, steps + 1, r.parent[place]
    for step in range(steps - 1, -1, -1):
        place = r.branch[step]
        regraft(w, stem, r.path[place, 0], r.path[place, 1], r.fractions[place])
    if chosen:
        set_lengths(w, half >> 1, r.pendant[chosen])
    return moved
