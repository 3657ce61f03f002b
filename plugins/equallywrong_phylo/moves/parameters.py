"""Update each partition's substitution parameters, together with its rate.

The parameters come from a pool of independent draws, whose eigensystems NumPy has prepared.
"""

import math
from typing import NamedTuple

from equallywrong import Array
from equallywrong_phylo.compiled.jit import kernel
from equallywrong_phylo.compiled.random import normal, uniform
from equallywrong_phylo.likelihood.evaluation import copy_values
from equallywrong_phylo.likelihood.kernels import use_systems
from equallywrong_phylo.likelihood.messages import log_likelihood

from .lengths import log_prior
from .state import Sampler

_BESIDE, _ALONE = 0.3, 2.2
"""The random step of a log rate, in standard deviations: beside new parameters, and alone."""


class Pool(NamedTuple):
    """Draws of the parameters. The first is the chain's value at the start."""

    systems: Array
    log_weights: Array
    """(draws, parts): the log of prior over proposal."""
    log_rates: Array
    """(draws, parts): the log of the rate that suits each draw, up to a constant."""
    steps: Array
    """(parts,): the conditional standard deviation of each log rate."""
    shares: Array
    """(parts,): each partition's share of the sites of its branch lengths."""
    current: Array
    """(parts,): the draw that each partition has."""
    factors: Array
    """(parts,): the proposed change of each rate."""
    outcomes: Array
    """(2, parts): how many new draws were rejected, and accepted."""


@kernel
def use_draw(s: Sampler, pool: Pool, p: int, draw: int) -> None:
    w = s.work
    for i in range(
        w.partitions[p].system,
        w.partitions[p + 1].system if p + 1 < len(w.partitions) else len(w.systems),
    ):
        w.systems[i] = pool.systems[draw, i]


@kernel
def _rescale(s: Sampler, pool: Pool, p: int) -> None:
    """Bring the mean rate back to 1 after a partition's has changed. The lengths take up the rest.

    The mean is summed afresh, because a rounding error in it would be multiplied at every move.
    """
    w, part, factor = s.work, s.work.partitions[p], 0.0
    for other in range(len(w.partitions)):
        if w.partitions[other].first_set == part.first_set:
            factor += pool.shares[other] * w.part_rates[other]
    for k in range(part.first_set, part.first_set + part.classes):
        s.totals[k] *= factor
        for edge in range(len(w.source)):
            w.tree.lengths[edge, k] *= factor
    for other in range(len(w.partitions)):
        if w.partitions[other].first_set == part.first_set:
            w.part_rates[other] /= factor


@kernel
def update_parameters(s: Sampler, pool: Pool, new: int) -> None:
    """All partitions are proposed in one pass over the tree, and accepted one by one.

    With a `new` draw of 0, only the rates are.
    """
    w, edges = s.work, len(s.work.source)
    log_likelihood(w, edges - 1)
    copy_values(w.values, s.values)
    for p in range(len(w.partitions)):
        draw = new or pool.current[p]
        shift = pool.log_rates[draw, p] - pool.log_rates[pool.current[p], p]
        pool.factors[p] = math.exp(shift + pool.steps[p] * (_BESIDE if new else _ALONE) * normal())
        w.part_rates[p] *= pool.factors[p]
        use_draw(s, pool, p, draw)
    use_systems(w)
    log_likelihood(w, edges - 1)
    for p in range(len(w.partitions)):
        w.part_rates[p] /= pool.factors[p]
    for p in range(len(w.partitions)):
        part, share, draw = (
            w.partitions[p],
            pool.shares[p] * w.part_rates[p],
            new or pool.current[p],
        )
        factor, sharing = 1 + share * (pool.factors[p] - 1), 0
        for other in range(len(w.partitions)):
            sharing += w.partitions[other].first_set == part.first_set
        # The Jacobian, for lengths and for the flat Dirichlet prior on shares of the total rate.
        gain = (part.classes * edges - sharing) * math.log(factor) + math.log(pool.factors[p])
        gain += w.values[p] - s.values[p]
        gain += pool.log_weights[draw, p] - pool.log_weights[pool.current[p], p]
        for k in range(part.first_set, part.first_set + part.classes):
            gain += log_prior(s, s.totals[k] * factor) - log_prior(s, s.totals[k])
            for edge in range(edges if s.prior.upper < math.inf else 0):
                gain = gain if w.tree.lengths[edge, k] * factor <= s.prior.upper else -math.inf
        accepted = math.log(uniform()) < gain
        pool.outcomes[int(accepted), p] += new > 0
        if accepted:
            pool.current[p] = draw
            w.part_rates[p] *= pool.factors[p]
            _rescale(s, pool, p)
        else:
            use_draw(s, pool, p, pool.current[p])
    use_systems(w)
