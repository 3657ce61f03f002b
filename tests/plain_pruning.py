"""Felsenstein's pruning algorithm, slowly and in logarithms, as the reference for the kernels."""

import numpy as np
from scipy.linalg import expm
from scipy.special import logsumexp


def log_likelihoods(topology, masks, categories):
    """(P,). Each category has a weight, state frequencies, a rate matrix and branch lengths."""
    weights, frequencies, rates, lengths = map(np.array, zip(*categories, strict=True))
    taxa, traversal = len(topology.taxa), topology.traversal(topology.centre)
    allowed = masks[:, :taxa].T[:, :, None, None] >> np.arange(rates.shape[1]) & 1
    with np.errstate(divide="ignore"):
        partials = dict(enumerate(np.log(allowed.astype(float))))
        moves = np.log(expm(lengths.T[..., None, None] * rates).clip(0))
        for node, children in traversal:
            partials[node] = sum(
                np.logaddexp.reduce(moves[edge] + partials[child][:, :, None], axis=-1)
                for child, edge in children
            )
        return logsumexp(partials[node] + np.log(weights[:, None] * frequencies), axis=(1, 2))


def categories_of(system, lengths):
    """Those of an `EigenSystem` at one parameter value, with branch lengths (E, classes)."""
    rates = system.right[0] * system.eigenvalues[0, :, None] @ system.left[0]
    return [
        (weight, system.frequencies[0, m], rates[m] * system.rates[0, g], lengths[:, h])
        for (h, m, g), weight in np.ndenumerate(system.weights[0])
    ]


def log_density(tree, x, theta):
    """(P,): as a `TreeLikelihood`'s, at `theta`, (d,)."""
    sites, result = tree.sites, np.empty(len(x))
    lengths = theta[: tree.branch_count].reshape(sites.length_sets, -1).T
    for part, rows in tree.partitions(x):
        system = sites.eigensystem(theta[tree.branch_count :, None], part)
        partition, model = sites.sections[part]
        categories = categories_of(system, lengths[:, sites.sets_of(partition)])
        result[rows] = log_likelihoods(tree.topology, x[rows], categories)
        if model.ascertained:
            constant = np.tile(1 << np.arange(model.size)[:, None], x.shape[1])
            lost = log_likelihoods(tree.topology, constant, categories)
            result[rows] -= np.log1p(-np.exp(lost).sum())
    return result


def random_clades(rng, taxa):
    """The bit masks of a resolved tree, made by joining clades at random."""
    loose, clades = [1 << taxon for taxon in range(taxa)], []
    while len(loose) > 3:
        clades.append(loose.pop(rng.integers(len(loose))) | loose.pop(rng.integers(len(loose))))
        loose.append(clades[-1])
    return clades


def random_masks(rng, patterns, taxa, states):
    """From constant patterns to very varied ones, with a few ambiguous cells."""
    shape = patterns, taxa
    changed = rng.random(shape) < np.linspace(0, 0.8, patterns)[:, None]
    masks = 1 << np.where(changed, rng.integers(states, size=shape), rng.integers(states))
    return (masks | rng.integers(2**states, size=shape) * (rng.random(shape) < 0.1)).astype("u4")
