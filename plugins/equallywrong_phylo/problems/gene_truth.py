"""A truth whose observation is a gene: its counts of the 15 classes of site pattern.

Genes are too many to list. But log-likelihoods and scores are linear in the counts, so the theory
needs only the counts' means and covariances. Expectations therefore use a fixed sample of genes,
raked to have exactly those moments and the species tree's symmetries.
Other expectations keep a Monte Carlo error, which the further rows of weights measure.
"""

from functools import cached_property, partial
from typing import Self

import numpy as np
from attrs import field, frozen

from equallywrong import Array, Batch, ComputationError, InputError, Sampled

from .coalescent import Coalescent

MAX_SITES = 10_000
"""Counts then fit 16 bits."""
_MAX_GENES = 10**6
"""Bounds the memory of a data set, which has a row for each gene."""
_GENES_AT_ONCE = 2**14
"""Bounds the memory of a draw."""
_SAMPLE = 1024
"""Genes before relabelling. A quarter of them must cover the 225 pairs of patterns."""
_GROUPS = 32
"""Batches of the sample, for a batch-means estimate of its error."""
_TOLERANCE, _MAX_STEPS = 1e-12, 100
"""Raking ends when each moment has this relative error. It seldom takes over ten Newton steps."""
_RANK = 1e-9
"""Smaller relative singular values belong to moments that symmetry makes the same."""


@frozen(eq=False)
class Genes(Sampled):
    """Unlinked genes of equal length, with no recombination inside one."""

    coalescent: Coalescent = field(kw_only=True)
    sites: int = field(kw_only=True)

    @classmethod
    def of(cls, coalescent: Coalescent, sites: int) -> Self:
        return cls(partial(_draw, coalescent, sites), _SAMPLE, coalescent=coalescent, sites=sites)

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        if n > _MAX_GENES:
            raise InputError(
                f"n counts genes, each of which is drawn, so it can be at most {_MAX_GENES:.0e}. "
                "A forecast takes any n."
            )
        return super().draw(rng, n, replicates)

    def expectation(self) -> Batch:
        return self._raked

    @cached_property
    def _raked(self) -> Batch:
        genes, weights = _importance_sample(self.coalescent, self.sites)
        images = genes[:, self.coalescent.symmetries]
        statistics = _relative_moments(images, self.coalescent.moments(), self.sites)
        weights = _rake(weights, statistics)
        rows = np.vstack([weights, weights + _perturbations(weights, statistics)])
        count = images.shape[1]
        return Batch(images.reshape(-1, 15), np.repeat(rows / count, count, axis=1))


def _draw(coalescent: Coalescent, sites: int, rng: "np.random.Generator", size: int) -> Array:
    genes = np.empty((size, 15), dtype=np.int16)
    for start in range(0, size, _GENES_AT_ONCE):
        part = genes[start : start + _GENES_AT_ONCE]
        part[:] = rng.multinomial(sites, coalescent.draw(rng, len(part)))
    return genes


def _importance_sample(coalescent: Coalescent, sites: int) -> tuple[Array, Array]:
    """Genes and their weights, with every pattern and pair of patterns present, however rare.

    A quarter of the genes have one site from the uniform distribution, and a quarter have two.
    """
    rng, index = np.random.default_rng(0), np.arange(_SAMPLE)
    p = coalescent.draw(rng, _SAMPLE)
    uniform = np.minimum(np.array([0, 0, 1, 2])[index % 4], sites)
    genes = rng.multinomial(sites - uniform, p)
    genes[index, index // 4 % 15] += uniform > 0
    genes[index, index // 60 % 15] += uniform > 1
    ratio = 1 / (15 * p)
    terms = genes * ratio
    one = terms.sum(axis=1) / sites
    pairs = (terms.sum(axis=1) ** 2 - (terms * ratio).sum(axis=1)).clip(0)
    two = pairs / (sites * (sites - 1)) if sites > 1 else one
    weights = 1 / (2 + one + two)
    return genes.astype(np.int16), weights / weights.sum()


def _relative_moments(images: Array, pairs: Array, sites: int) -> Array:
    """(N, M): statistics of expectation 1, each averaged over a gene's `images`, (N, G, 15).

    They are the counts of each pair of patterns at two different sites, which determine the first
    two moments; or, in a gene of one site, of each pattern.
    """
    counts = images.astype(float)
    single = counts.mean(axis=1)
    if sites == 1:
        return np.asarray(single / pairs.sum(axis=1))
    seen = counts.mT @ counts / counts.shape[1] - single[..., None] * np.eye(15)
    i, j = np.triu_indices(15)
    return np.asarray(seen[:, i, j] / (sites * (sites - 1) * pairs[i, j]))


def _decomposed(weights: Array, statistics: Array) -> tuple[Array, Array]:
    """An orthonormal basis (N, K) of the weighted statistics, and the map (M, K) onto it."""
    weighted = np.sqrt(weights)[:, None] * statistics
    norms = np.linalg.norm(weighted, axis=0)
    basis, sizes, axes = np.linalg.svd(weighted / norms, full_matrices=False)
    kept = sizes > _RANK * sizes[0]
    return basis[:, kept], axes[kept].T / sizes[kept] / norms[:, None]


def _rake(weights: Array, statistics: Array) -> Array:
    """Tilt the weights exponentially until each of the statistics has mean 1."""
    for _ in range(_MAX_STEPS):
        shortfall = 1 - weights @ statistics
        if abs(shortfall).max() < _TOLERANCE:
            return weights
        onto = _decomposed(weights, statistics)[1]
        step = statistics @ onto @ (shortfall @ onto)
        weights = weights * np.exp(step / max(1, step.max()))
    raise ComputationError("No sample of genes could be given the coalescent's moments.")


def _perturbations(weights: Array, statistics: Array) -> Array:
    """(groups, N): changes of the weights, a batch at a time, that leave the raked means alone."""
    root, basis = np.sqrt(weights), _decomposed(weights, statistics)[0]
    batches = np.repeat(np.eye(_GROUPS), _SAMPLE // _GROUPS, axis=1) * root
    return np.asarray((batches - batches @ basis @ basis.T) * root)
