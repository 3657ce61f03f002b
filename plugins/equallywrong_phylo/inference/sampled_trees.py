"""The posterior of every topology of a few taxa by MCMC, where there are too many substitution
parameters to integrate the trees one by one."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy
from attrs import evolve

from equallywrong import Array, Evidence, Prior, Tolerance
from equallywrong.extending import Analysis, Design, Fit
from equallywrong_phylo.likelihood.linked_tree import key_of
from equallywrong_phylo.likelihood.tree_model import TreeModel
from equallywrong_phylo.sampling.chains import States, advance, together
from equallywrong_phylo.sampling.clades import clades_in
from equallywrong_phylo.sampling.estimates import PERIODS, standard_errors
from equallywrong_phylo.sampling.marginal import log_marginal
from equallywrong_phylo.sampling.posterior import sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.topology import Topology

from .fitting import inside
from .marginals import OPTIMISER_ERROR, analysis_from
from .site_data import SiteData
from .variant_fits import fit_in_turn

_PRECISION = 0.003
"""The standard error to reach in each tree's posterior."""
_PILOT_PRECISION = 0.05
_STRETCH, _STRETCHES = 250, 400
"""Each chain runs so many sweeps at a time, at most so often."""
_THINNING = 5
"""Of the samples that are kept for the marginal likelihood."""
_MOST_RELATIVE_ERROR = 0.5
"""A rarer tree's frequency says too little of its marginal likelihood."""
_MOST_INTEGRATED, _ROUGH = 2, Tolerance(posterior=1, log_marginal=0.5, effort=800)
"""So many of those, the best fitting, are integrated to give their Bayes factors."""


def _identities(keys: Array) -> Array:
    """Of trees (..., E), whatever the order of their edges."""
    return np.asarray((keys * (keys >> 17)).sum(axis=-1))


def _frequencies(counts: Array) -> tuple[Array, Array]:
    """With their errors, from the counts (stretches, chains, K)."""
    shares = np.stack([part.sum(axis=0) for part in np.split(counts, PERIODS)]).T / counts.sum()
    errors = standard_errors(shares.mT).clip(1 / counts.sum())
    return shares.sum(axis=(1, 2)), errors


def _fits(target: Target, trees: Sequence[TreeModel]) -> Iterator[Fit]:
    fitted = fit_in_turn(target, [tree.topology for tree in trees])
    for tree, (found, theta) in zip(trees, fitted, strict=True):
        pointwise, converged = found.pointwise[None], np.array([found.converged])
        yield Fit(inside(tree, theta)[:, None], pointwise @ target.counts, pointwise, converged)


def _sampled(
    target: Target, topologies: Sequence[Topology], rng: np.random.Generator
) -> tuple[Array, Array, tuple[float, float]]:
    """The posteriors, their errors, and the log marginal likelihood over all trees."""
    pilot = sample_trees(target, None, _PILOT_PRECISION, rng, map, lambda _: None, thorough=False)
    keys = np.array([[key_of(split, target.taxa) for split in one.edges] for one in topologies])
    known = _identities(keys)
    chains: Sequence[States] = pilot.chains
    counts: list[list[Array]] = []
    kept = [[chain] for chain in chains]
    while len(counts) < _STRETCHES:
        chains = [advance(target, one, pilot.proposals, _STRETCH, 1, rng).states for one in chains]
        for samples, chain in zip(kept, chains, strict=True):
            samples.append(chain.take(np.arange(0, _STRETCH, _THINNING)))
        found = (_identities(clades_in(chain.trees))[:, None] for chain in chains)
        counts.append([(one == known).sum(axis=0) for one in found])
        if len(counts) % PERIODS == 0:
            posterior, error = _frequencies(np.array(counts))
            if error.max() <= _PRECISION:
                break
    return posterior, error, log_marginal(target, [together(one) for one in kept], rng, map)


def sampled_analysis(
    trees: Sequence[TreeModel],
    data: SiteData,
    prior: Prior,
    seed: int,
    design: Design | None,
    resamples: int | None,
) -> Analysis:
    """Of every topology of the taxa."""
    target, rng = Target(data, prior), np.random.default_rng(seed)
    fits = list(_fits(target, trees))
    starts = [[fit.theta] for fit in fits]
    posterior, error, (whole, whole_error) = _sampled(target, [t.topology for t in trees], rng)
    visited, share = error < _MOST_RELATIVE_ERROR * posterior, np.maximum(posterior, error)
    logs, log_errors = whole + np.log(len(trees) * share), np.hypot(whole_error, error / share)

    # A seldom visited tree lies below that. The maxima give a guess, which an integral may replace.
    maxima, best = np.array([fit.log_likelihood[0] for fit in fits]), posterior.argmax()
    guesses, guess_errors = logs[best] + maxima - maxima[best], np.full(len(trees), np.inf)
    bounded = ~visited
    if len(rare := [k for k in np.argsort(-maxima) if not visited[k]][:_MOST_INTEGRATED]):
        rough = analysis_from([trees[k] for k in rare], data, prior, [starts[k] for k in rare])
        found = evolve(rough, tolerance=_ROUGH, seed=seed).evidence
        guesses[rare], guess_errors[rare] = found.log_marginal[0], found.log_marginal_error[0]
        bounded[rare] = found.bounded[0]
    logs = np.where(visited, logs, np.minimum(guesses, logs))
    log_errors = np.where(visited, log_errors, guess_errors)
    evidence = Evidence(
        logs[None],
        log_errors[None],
        scipy.special.softmax(logs)[None],
        error[None],
        np.array([error.max() > _PRECISION]),
        bounded[None],
    )
    analysis = analysis_from(trees, data, prior, starts)
    analysis = evolve(analysis, seed=seed, resamples=resamples, design=design)
    return analysis.with_results(fits, evidence, OPTIMISER_ERROR)
