"""Choose among weighed trees, and tally the probabilities of the changes that each would make."""

import math

from equallywrong import Array
from equallywrong_phylo.compiled.jit import kernel
from equallywrong_phylo.compiled.random import uniform

from .hashing import row_of
from .state import GAINED, LOST, Sampler


@kernel
def choose(weights: Array, count: int) -> int:
    """Liu's (1996) Metropolised Gibbs step from the first of `count` log weights.

    The others are replaced by the probabilities of moving to each.
    """
    largest, whole = weights[0], 0.0
    for i in range(count):
        largest = max(largest, weights[i])
    for i in range(count):
        weights[i] = math.exp(weights[i] - largest)
        whole += weights[i]
    chosen, u = 0, uniform()
    for i in range(1, count):
        weights[i] /= max(whole - min(weights[0], weights[i]), 1e-300)
        if 0 < u <= weights[i]:
            chosen = i
        u -= weights[i]
    return chosen


@kernel
def tally_change(s: Sampler, lost: int, gained: int, probability: float) -> None:
    s.tally[row_of(s.table.splits, lost), LOST] += probability
    s.tally[row_of(s.table.splits, gained), GAINED] += probability
