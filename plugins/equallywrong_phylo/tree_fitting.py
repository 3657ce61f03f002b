"""Fit trees to one alignment, each from the best start that is already known."""

from collections.abc import Sequence

import numpy as np

from equallywrong import Array, Batch, Tolerance, fit
from equallywrong_phylo.likelihood.model import TreeModel

_GLIMPSE = 2000
"""A large alignment is first fitted on about so many sites."""


def fit_trees(trees: Sequence[TreeModel], batch: Batch) -> list[Array]:
    """Each tree's maximum-likelihood parameters, (d,)."""
    found: list[Array] = []
    for tree in trees:
        if tree.sites.parts[0].classes > 1:
            found.append(fit(tree, batch).theta[:, 0])
            continue
        start = _borrowed(tree, trees[0], found[0], batch) if found else _glimpsed(tree, batch)
        found.append(fit(tree, batch, [start[:, None]]).theta[:, 0])
    return found


def _glimpsed(tree: TreeModel, batch: Batch) -> Array:
    start, counts = tree.start(batch)[:, 0, 0], np.rint(batch.weights[0]).astype(int)
    if len(counts) < 1.5 * _GLIMPSE:
        return start
    few = np.random.default_rng(0).multivariate_hypergeometric(counts, _GLIMPSE)
    rough = fit(tree, Batch(batch.points[few > 0], few[few > 0]), [start[:, None]]).theta[:, 0]
    return _off_the_bounds(tree, rough, start)


def _borrowed(tree: TreeModel, other: TreeModel, theta: Array, batch: Batch) -> Array:
    """The other tree's fit, but for the branches that it lacks."""
    own = tree.start(batch)[:, 0, 0]
    new = [j for j, split in tree.splits.items() if other.splits[j] != split]
    start = _off_the_bounds(tree, theta, own)
    start[new] = own[new]
    return start


def _off_the_bounds(tree: TreeModel, theta: Array, safe: Array) -> Array:
    """What is 0 or huge in one fit need not be in the next, and Newton would leave it slowly."""
    lengths = np.arange(len(theta)) < tree.branch_count
    wild = (
        (theta < safe / 20)
        | (theta > np.maximum(20 * safe, 2))
        | (~lengths & (abs(theta - 1) < 1e-4))
    )
    return np.where(wild, safe, theta)


def tolerance_for(tree: TreeModel, batch: Batch) -> Tolerance:
    """As precise as a long MCMC run, with a cap on the work of about half a minute a tree."""
    part = tree.sites.parts[0]
    cost = (
        len(tree.topology.edges) * len(batch.points) * part.size * part.classes * max(part.gamma, 1)
    )
    return Tolerance(
        posterior=0.002,
        log_marginal=max(0.03, 0.001 * len(tree.parameters)),
        effort=float(np.clip(2e10 / cost, 200, 2**18)),
    )
