"""The posterior of every topology of a few taxa by MCMC, where there are too many substitution
parameters to integrate the trees one by one."""

from collections.abc import Sequence

import numpy as np

from equallywrong import Array, Evidence
from equallywrong_phylo.likelihood.linked_tree import key_of
from equallywrong_phylo.sampling.chains import States, advance, together
from equallywrong_phylo.sampling.clades import clades_in
from equallywrong_phylo.sampling.estimates import STUDENT
from equallywrong_phylo.sampling.marginal import log_marginal
from equallywrong_phylo.sampling.posterior import sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.topology import Topology

PRECISION = 0.003
"""The standard error to reach in each tree's posterior."""
_PILOT_PRECISION = 0.05
_STRETCH, _STRETCHES = 250, (6, 400)
"""Each chain runs so many sweeps at a time, within these numbers of times."""
_THINNING = 5
"""Of the samples that are kept for the marginal likelihood."""
_MOST_RELATIVE_ERROR = 0.5
"""A rarer tree keeps the marginal likelihood that its own integral gave."""


def _identities(keys: Array) -> Array:
    """Of trees (..., E), whatever the order of their edges."""
    return np.asarray((keys * (keys >> 17)).sum(axis=-1))


def _frequencies(counts: Array) -> tuple[Array, Array]:
    """With their errors, from the counts (stretches, chains, K)."""
    shares, (stretches, chains, _) = counts / _STRETCH, counts.shape
    between_chains = STUDENT * shares.mean(axis=0).std(axis=0, ddof=1) / chains**0.5
    between_batches = shares.std(axis=(0, 1), ddof=1) / (stretches * chains) ** 0.5
    errors = np.maximum(between_chains, between_batches).clip(1 / counts.sum())
    return shares.mean(axis=(0, 1)), errors


def sampled_evidence(
    target: Target, topologies: Sequence[Topology], rough: Evidence, rng: np.random.Generator
) -> Evidence:
    """For all `topologies` of the taxa. Those that are seldom visited rest on `rough`."""
    pilot = sample_trees(target, None, _PILOT_PRECISION, rng, map, lambda _: None, thorough=False)
    keys = np.array([[key_of(split, target.taxa) for split in one.edges] for one in topologies])
    chains: Sequence[States] = pilot.chains
    counts: list[list[Array]] = []
    kept = [[chain] for chain in chains]
    while len(counts) < _STRETCHES[1]:
        chains = [advance(target, one, pilot.proposals, _STRETCH, 1, rng).states for one in chains]
        for samples, chain in zip(kept, chains, strict=True):
            samples.append(chain.take(np.arange(0, _STRETCH, _THINNING)))
        found = (_identities(clades_in(chain.trees))[:, None] for chain in chains)
        counts.append([(one == _identities(keys)).sum(axis=0) for one in found])
        posterior, error = _frequencies(np.array(counts))
        if len(counts) >= _STRETCHES[0] and error.max() <= PRECISION:
            break
    whole, whole_error = log_marginal(target, [together(one) for one in kept], rng, map)
    visited = error < _MOST_RELATIVE_ERROR * posterior
    own = whole + np.log(len(topologies) * np.maximum(posterior, error))
    # A rough value is measured from the leaders', and cannot be above what was never reached.
    shift = np.median((own - rough.log_marginal[0])[visited])
    logs = np.where(visited, own, np.minimum(rough.log_marginal[0] + shift, own))
    relative = np.where(visited, error / np.maximum(posterior, error), rough.log_marginal_error[0])
    weights = np.exp(logs - logs.max())
    return Evidence(
        logs[None],
        np.hypot(whole_error, relative)[None],
        (weights / weights.sum())[None],
        error[None],
        np.array([error.max() > PRECISION]),
        ~visited & rough.bounded,
    )
