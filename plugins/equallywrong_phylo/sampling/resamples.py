"""Short chains on resamples of the data: to find rival trees, and for the bagged posterior."""

import numpy as np
from attrs import evolve

from equallywrong import Array
from equallywrong.extending import Design
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, joined
from equallywrong_phylo.moves.state import LENGTH, NNI, SPR_ABOVE, SPR_BELOW

from .chains import Proposals, States, advance
from .clades import clades_in
from .ensemble import Ensemble
from .keyed import Keyed, summed
from .target import Target
from .threads import Map

_EXPLORED = 24
_INFLATION = 4
"""Of the resamples' variance over the bootstrap's. A rival that is two standard errors behind then
wins one time in six, and is missed by all `_EXPLORED` about once in a hundred."""
_STRETCHES = 20
"""Without genes, half of the resamples weigh so many stretches of neighbouring sites."""
_SEARCH_DEPTH, _SEARCH_SWEEPS = 20.0, 3
"""On a resample, SPRs cross valleys that are about so many log units deep."""
_SPR_RATE = 0.3
_BAGGING_SWEEPS = 24
"""On each resample, of which the first third is burn-in."""


def _searching(proposals: Proposals) -> Proposals:
    """What was learnt of the moves' success does not hold for other data."""
    rates = proposals.table.attempt_rates.copy()
    rates[:, [LENGTH, NNI]] = 1
    parts = [evolve(part, stuck=False) for part in proposals.parts]
    return Proposals(proposals.table._replace(attempt_rates=rates), parts)


def _perturbed(counts: Array, design: Design | None, rng: np.random.Generator) -> Array:
    """Weights of a Bayesian bootstrap: of sites, or with a design of genes or stretches."""
    if design is None:
        weights: Array = rng.gamma(counts / _INFLATION)
    else:
        rows = np.arange(len(design.rows))
        blocks = design.blocks if design.by_group else rows * _STRETCHES // len(rows)
        drawn = rng.gamma(1 / _INFLATION, size=blocks.max() + 1)
        weights = np.bincount(design.rows, drawn[blocks], len(counts))
    return np.asarray(weights * counts.sum() / weights.sum())


def explore_resamples(ensemble: Ensemble, design: Design | None) -> LinkedTree:
    """Trees that data like these might favour. The ensemble learns of them."""
    target, proposals = ensemble.target, _searching(ensemble.proposals)
    proposals.table.attempt_rates[:, [SPR_BELOW, SPR_ABOVE]] = _SPR_RATE
    proposals = Proposals(proposals.table._replace(spr_depth=_SEARCH_DEPTH), proposals.parts, 0)

    def search(job: tuple[int, np.random.Generator]) -> LinkedTree:
        k, rng = job
        start = ensemble.chains[k % len(ensemble.chains)]
        counts = _perturbed(target.counts, design if k % 2 else None, rng)
        return advance(target, start, proposals, 1, _SEARCH_SWEEPS, rng, counts).states.trees

    trees = joined(list(ensemble.map(search, enumerate(ensemble.rng.spawn(_EXPLORED)))))
    ensemble.learn_of(trees)
    return trees


def bagged_posteriors(
    target: Target,
    starts: States,
    proposals: Proposals,
    resamples: Array,
    rng: np.random.Generator,
    map: Map,
) -> Keyed:
    """Each split's mean posterior over `resamples` (B, P) of the counts, and its standard error."""
    proposals, count = _searching(proposals), len(resamples)

    def frequencies(job: tuple[Array, np.random.Generator]) -> Keyed:
        counts, rng = job
        start = starts.take(rng.integers(len(starts), size=1))
        found = advance(target, start, proposals, _BAGGING_SWEEPS, 1, rng, counts).states
        keys = clades_in(found.trees)[_BAGGING_SWEEPS // 3 :]
        distinct, times = np.unique(keys, return_counts=True)
        return Keyed(distinct, (times[:, None] / len(keys)) ** [1, 2] / count)

    moments = summed(*map(frequencies, zip(resamples, rng.spawn(count), strict=True)))
    means, squares = moments.rows.T
    errors = np.sqrt((np.maximum(squares - means**2, 0) + 1 / count) / count)
    return Keyed(moments.keys, np.c_[means.clip(0, 1), errors])
