"""Fit trees to one alignment, each from the best start that is already known."""

from collections.abc import Sequence

import numpy as np

from equallywrong import Array, Batch, fit
from equallywrong_phylo.inference.quasi_newton import climb, precision_at
from equallywrong_phylo.likelihood.tree_model import TreeModel

_GLIMPSE = 2000
"""A large alignment is first fitted on about so many sites."""


def fit_trees(trees: Sequence[TreeModel], batch: Batch) -> list[Array]:
    """Each tree's maximum-likelihood parameters, (d,)."""
    found: list[Array] = []
    for tree in trees:
        if tree.sites.is_mixture:
            found.append(fit(tree, batch).theta[:, 0])
            continue
        if len(batch.points) > 1.5 * _GLIMPSE:
            found.append(_fit_large(tree, batch))
            continue
        start = tree.start(batch)[:, 0, 0]
        if found:
            start = _borrowed(tree, trees[0], found[0], start)
        found.append(_fit_small(tree, batch, start))
    return found


def _fit_small(tree: TreeModel, batch: Batch, start: Array) -> Array:
    """Cautious steps first, as Newton's can leap onto the plateau at a gamma shape of 0."""
    near = climb(tree, batch, start, precision_at(tree, batch, start), gain=0.01)
    return np.asarray(fit(tree, batch, [near[:, None]]).theta[:, 0])


def _fit_large(tree: TreeModel, batch: Batch) -> Array:
    """To within a thousandth of a log unit, with Hessians of only a glimpse of the sites."""
    sites, counts = batch.n[0], np.rint(batch.weights[0]).astype(int)
    few = np.random.default_rng(0).multivariate_hypergeometric(counts, _GLIMPSE)
    glimpse = Batch(batch.points[few > 0], few[few > 0])
    start = tree.start(batch)[:, 0, 0]
    rough = climb(tree, glimpse, start, precision_at(tree, glimpse, start), gain=3)
    start = _off_the_bounds(tree, rough, start)

    precision = precision_at(tree, glimpse, start) * sites / _GLIMPSE
    # The glimpse may have missed every change on a short branch, so each is given one more.
    at = np.arange(tree.branch_count)
    precision[at, at] += np.minimum(sites / _GLIMPSE, sites * start[at]) / start[at] ** 2
    return climb(tree, batch, start, precision, gain=0.003)


def _borrowed(tree: TreeModel, other: TreeModel, theta: Array, own: Array) -> Array:
    """The other tree's fit, but for the branches that it lacks, which keep their `own` start."""
    new = [j for j, split in tree.splits.items() if other.splits[j] != split]
    start = _off_the_bounds(tree, theta, own)
    start[new] = own[new]
    return start


def _off_the_bounds(tree: TreeModel, theta: Array, safe: Array) -> Array:
    """What is 0 or huge in one fit need not be in the next, and Newton would leave it slowly."""
    lengths = np.arange(len(theta)) < tree.branch_count
    huge = (theta > np.maximum(20 * safe, 2)) | ~lengths & (abs(theta - 1) < 1e-4)
    return np.where(huge, safe, np.maximum(theta, safe / np.where(lengths, 20, 5)))
