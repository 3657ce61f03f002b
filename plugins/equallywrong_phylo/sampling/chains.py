"""One chain's state, and a stretch of sweeps from it."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, empty_trees, joined
from equallywrong_phylo.moves.state import CladeTable, new_sampler
from equallywrong_phylo.moves.sweeps import Samples, run_sweeps

from .parameter_draws import PartProposal, draw_pool
from .substitution import MOST_SYSTEM_BYTES, PartFit
from .target import Target

_LOCAL_SWEEPS = 6
"""Local draws of the parameters keep a chain near one centre, so it gets another so often."""


@frozen(eq=False)
class States:
    """N states of chains."""

    trees: LinkedTree
    parameters: Sequence[Array]
    """For each partition (N, m), on the unconstrained scale."""
    part_rates: Array
    """(N, parts)"""
    log_likelihoods: Array

    def __len__(self) -> int:
        return len(self.part_rates)

    def take(self, which: slice | Array) -> "States":
        parameters = [values[which] for values in self.parameters]
        return States(
            self.trees.take(which), parameters, self.part_rates[which], self.log_likelihoods[which]
        )


def together(states: Sequence[States]) -> States:
    return States(
        joined([one.trees for one in states]),
        [np.concatenate(part) for part in zip(*(one.parameters for one in states), strict=True)],
        np.concatenate([one.part_rates for one in states]),
        np.concatenate([one.log_likelihoods for one in states]),
    )


@frozen(eq=False)
class Proposals:
    table: CladeTable
    parts: Sequence[PartProposal]
    draws_per_sweep: float = 0.5
    """Updates of the substitution parameters and rates. With 0 they are held."""

    def fits_at(self, states: States) -> list[PartFit]:
        """Each partition's, moved to the mean of these states."""
        rows = zip(self.parts, states.parameters, states.part_rates.mean(axis=0), strict=True)
        return [
            evolve(part.fit, estimate=np.r_[values.mean(axis=0), np.log(rate)])
            for part, values, rate in rows
        ]


@frozen(eq=False)
class Stretch:
    """What a chain did."""

    states: States
    tally: Array
    outcomes: Array
    """(2, parts): the draws from the adapted proposals that were rejected, and accepted."""


def advance(
    target: Target,
    start: States,
    proposals: Proposals,
    count: int,
    thinning: int,
    rng: np.random.Generator,
    counts: Array | None = None,
) -> Stretch:
    """`count` more samples after the last of `start`, one in `thinning` sweeps.

    Other `counts` of the patterns give a heated chain, or one on a resample.
    """
    sampler = new_sampler(target.workspace(counts), target.length_prior, proposals.table)
    sampler.work.tree.assign(start.trees.take(-1))
    sampler.work.part_rates[:] = start.part_rates[-1]
    sizes = [(count, thinning)]
    pool_bytes = count * thinning * proposals.draws_per_sweep * sampler.work.systems.nbytes
    if pool_bytes > MOST_SYSTEM_BYTES or (pool_bytes and any(p.stuck for p in proposals.parts)):
        pieces = np.array_split(np.ones(thinning), -(-thinning // _LOCAL_SWEEPS))
        sizes = [(1, len(piece)) for piece in pieces] * count
    found, outcomes = [start], np.zeros((2, len(proposals.parts)))
    for saved, sweeps in sizes:
        draws = int(np.ceil(saved * sweeps * proposals.draws_per_sweep))
        current = [values[-1] for values in found[-1].parameters]
        pool, free, local = draw_pool(target, proposals.parts, current, draws, rng)
        trees = empty_trees(target.taxa, target.data.sites.length_sets, saved)
        rates = np.empty((saved, len(free)))
        samples = Samples(trees, np.empty(saved), rates, np.empty(rates.shape, np.int64))
        run_sweeps(sampler, pool, samples, sweeps, int(rng.integers(2**32)))
        parameters = [z[rows] for z, rows in zip(free, samples.draws.T, strict=True)]
        found.append(States(trees, parameters, rates, samples.log_likelihoods))
        outcomes += pool.outcomes * ~local
    step = max(len(sizes) // count, 1)
    return Stretch(together(found[step::step]), sampler.tally, outcomes)
