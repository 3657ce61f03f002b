"""Choose among an internal edge's three arrangements, each with a length of its own."""

import math

from equallywrong_phylo.compiled.jit import kernel
from equallywrong_phylo.likelihood.messages import interchange, set_lengths

from .choice import choose, tally_change
from .hashing import row_of
from .lengths import draw_lengths, fit_proposal, log_weight
from .state import NNI, Sampler


@kernel
def update_arrangement(s: Sampler, half: int, weight: float) -> float:
    """From the present `weight`, at the half-edge whose side lacks the first taxon.

    Returns the probability of a change. Splits are tried at different rates, which the weights
    allow for.
    """
    w, edge, ring, keys = s.work, half >> 1, s.work.tree.ring, s.work.tree.keys
    sibling = ring[ring[half ^ 1]] if keys[ring[half ^ 1] ^ 1] & 1 else ring[half ^ 1]
    children, before = (ring[half], ring[ring[half]]), keys[half]
    s.weights[0] = weight + math.log(s.table.attempt_rates[row_of(s.table.splits, before), NNI])
    for k in range(1, 3):
        interchange(w, edge, sibling, children[k - 1])
        fit_proposal(s, edge, s.trials[k])
        draw_lengths(s, s.trials[k])
        rate = s.table.attempt_rates[row_of(s.table.splits, keys[half]), NNI]
        s.weights[k] = log_weight(s, s.trials[k]) + math.log(rate)
        interchange(w, edge, sibling, children[k - 1])
    chosen = choose(s.weights, len(s.weights))
    for k in range(1, 3):
        tally_change(s, before, before ^ keys[sibling] ^ keys[children[k - 1]], s.weights[k])
    if chosen:
        interchange(w, edge, sibling, children[chosen - 1])
        set_lengths(w, edge, s.trials[chosen])
    return float(s.weights[1] + s.weights[2])
