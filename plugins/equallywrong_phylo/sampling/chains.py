"""One chain's state, and a stretch of sweeps from it."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, empty_trees, joined
from equallywrong_phylo.moves.parameters import Pool
from equallywrong_phylo.moves.state import CladeTable, new_sampler
from equallywrong_phylo.moves.sweeps import Samples, run_sweeps

from .substitution import PartFit, Student, log_prior, systems_of
from .target import Target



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
    fits: Sequence[PartFit]
    parameters: Sequence[Student]
    draws_per_sweep: float = 0.5


def advance(
    target: Target,
    start: States,
    proposals: Proposals,
    count: int,
    thinning: int,
    rng: np.random.Generator,
    counts: Array | None = None,
    hold_parameters: bool = False,
) -> tuple[States, Array]:
    """`count` more samples after the last of `start`, and the tally of their sweeps.

    Other `counts` of the patterns give a heated chain, or one on a resample.
    """
    work, parts = target.workspace(counts), target.data.sites.parts
    for array, value in zip(work.tree, start.trees, strict=True):
        array[:] = value[-1]
    work.part_rates[:] = start.part_rates[-1]
    draws = 0 if hold_parameters else int(np.ceil(count * thinning * proposals.draws_per_sweep))
    free = [
        np.r_[current[-1:], proposal.draw(rng, draws)]
        for current, proposal in zip(start.parameters, proposals.parameters, strict=True)
    ]
    log_weights = [
        log_prior(part, z) - proposal.log_density(z)
        for part, z, proposal in zip(parts, free, proposals.parameters, strict=True)
    ]
    pool = Pool(
        systems_of(parts, free),
        np.stack(log_weights, axis=1),
        np.stack([fit.log_rates(z) for fit, z in zip(proposals.fits, free, strict=True)], axis=1),
        np.array([fit.precision[-1, -1] ** -0.5 for fit in proposals.fits]),
        target.shares,
        np.zeros(len(parts), np.int64),
        np.ones(len(parts)),
    )
    trees = empty_trees(target.taxa, target.data.sites.length_sets, count)
    rates = np.empty((count, len(parts)))
    samples = Samples(trees, np.empty(count), rates, np.empty(rates.shape, np.int64))
    sampler = new_sampler(work, target.length_prior, proposals.table)
    run_sweeps(sampler, pool, samples, thinning, int(rng.integers(2**32)))
    parameters = [z[rows] for z, rows in zip(free, samples.draws.T, strict=True)]
    return States(trees, parameters, rates, samples.log_likelihoods), sampler.tally
