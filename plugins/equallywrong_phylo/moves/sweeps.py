"""Run a chain. A sweep walks around the tree, so that each step reuses the last one's messages.

The state is the tree and a half-edge. The walk and every move leave the half-edge uniform, and a
sweep has a fixed number of steps, so the posterior is exactly stationary.
"""

from typing import NamedTuple

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point, inlined, kernel
from equallywrong_phylo.compiled.random import reseed, uniform
from equallywrong_phylo.compiled.references import by_reference
from equallywrong_phylo.likelihood.evaluation import copy_values
from equallywrong_phylo.likelihood.kernels import use_systems
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.likelihood.messages import log_likelihood

from .hashing import row_of
from .lengths import count_edge, fit_proposal, log_weight, tree_log_prior, update_lengths
from .nni import update_arrangement
from .parameters import Pool, update_parameters
from .redraw import update_clade
from .spr import update_attachment
from .state import (
    LENGTH,
    MOVED,
    NNI,
    PRESENT,
    REDRAW,
    REDRAWS,
    SPENT,
    SPR_BELOW,
    TRIED,
    Sampler,
    split_key,
)

_RATES_ALONE = 3
"""One in so many updates of the parameters is of the partitions' rates alone."""


class Samples(NamedTuple):
    trees: LinkedTree
    log_likelihoods: Array
    part_rates: Array
    draws: Array
    """(samples, parts): rows of the pool."""


@inlined
def _tries(s: Sampler, row: int, move: int) -> bool:
    tried = bool(uniform() < s.table.attempt_rates[row, move])
    s.tally[row, TRIED + move] += tried
    return tried


@inlined
def _record(s: Sampler, row: int, move: int, moved: float) -> None:
    s.tally[row, MOVED + move] += moved
    s.tally[row, SPENT + move] += s.fitted[0]
    s.fitted[0] = 0


@kernel
def _step(s: Sampler, half: int) -> None:
    ring, edge, above = s.work.tree.ring, half >> 1, s.work.tree.keys[half] & 1
    row = row_of(s.table.splits, split_key(s.work.tree, edge))
    count_edge(s, edge, -1.0)
    rearranging = not above and min(ring[half], ring[half ^ 1]) >= 0 and _tries(s, row, NNI)
    if not above and (rearranging or _tries(s, row, LENGTH)):
        weight = update_lengths(s, edge)
        _record(s, row, LENGTH, 1.0)
        if rearranging:
            _record(s, row, NNI, update_arrangement(s, half, weight))
            row = row_of(s.table.splits, split_key(s.work.tree, edge))
    if ring[half ^ 1] >= 0 and _tries(s, row, SPR_BELOW + above):
        fit_proposal(s, edge, s.trials[0])
        weight = log_weight(s, s.work.tree.lengths[edge])
        _record(s, row, SPR_BELOW + above, update_attachment(s, half, weight))
    count_edge(s, edge, 1.0)
    for _ in range(REDRAWS if not above and ring[half] >= 0 else 0):
        if _tries(s, row, REDRAW):
            _record(s, row, REDRAW, update_clade(s, half))


@entry_point
def run_sweeps(sampler: Sampler, draws: Pool, samples: Samples, thinning: int, seed: int) -> None:
    """Fill `samples`, one in `thinning` sweeps, from the workspace's tree and rates.

    The draws of the pool are spread evenly over the sweeps.
    """
    s, pool, out = by_reference(sampler), by_reference(draws), by_reference(samples)
    w, tree, sweeps = s.work, s.work.tree, len(out.draws) * thinning
    reseed(seed)
    copy_values(pool.systems[0], w.systems)
    use_systems(w)
    half, draw = int(uniform() * len(tree.ring)), 1
    for sweep in range(1, sweeps + 1):
        tree_log_prior(s, tree)
        for _ in range(len(tree.ring)):
            _step(s, half)
            half = (half if tree.ring[half] < 0 else tree.ring[half]) ^ 1
        while draw * sweeps <= sweep * (len(pool.systems) - 1):
            update_parameters(s, pool, draw if draw % _RATES_ALONE else 0)
            draw += 1
        for edge in range(len(w.source)):
            s.tally[row_of(s.table.splits, split_key(tree, edge)), PRESENT] += 1
        if sweep % thinning == 0:
            i = sweep // thinning - 1
            out.log_likelihoods[i] = log_likelihood(w, half >> 1)
            for h in range(len(tree.ring)):
                out.trees.ring[i, h], out.trees.keys[i, h] = tree.ring[h], tree.keys[h]
                copy_values(tree.lengths[h >> 1], out.trees.lengths[i, h >> 1])
            for p in range(len(w.partitions)):
                out.part_rates[i, p], out.draws[i, p] = w.part_rates[p], pool.current[p]
