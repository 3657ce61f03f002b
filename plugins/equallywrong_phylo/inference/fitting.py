"""Fit candidate trees to one alignment, in the way that suits its size and model."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from equallywrong import Array, Batch, Prior, fit
from equallywrong.extending import fit_by_gradient
from equallywrong_phylo.likelihood.tree_model import TreeModel

from .profile_fits import fit_profile_mixture, is_separable, with_one_matrix, with_profile_hessian
from .site_data import SiteData

_MOST_BYTES, _SUBSAMPLE = 1e9, 2000
"""An alignment whose partial likelihoods take more is fitted in chunks. It is first fitted on
about so many sites, and takes its Hessians from them."""
_COSTLY_PROFILES = 1e7
"""Past this `cost`, an exact Hessian of a profile mixture takes seconds."""
_ROUGH = 3
"""The tolerance in log-likelihood of a fit that is only a start."""
_LEAST_CURVATURE = 0.01
"""Of a standardised Hessian: keeps the first steps along a flat direction short."""


def inside(tree: TreeModel, theta: Array) -> Array:
    """`theta`, (d,), just inside its bounds, on which the likelihood may vanish."""
    return np.asarray(theta.clip(tree.bounds[0] + 1e-10, tree.bounds[1] - 1e-10))


def precision_at(tree: TreeModel, batch: Batch, theta: Array) -> Array:
    """(d, d): the negative Hessian, with every eigenvalue made positive."""
    hessian = tree.derivatives(batch, theta[:, None])[2][..., 0]
    unit = np.sqrt(abs(np.diag(hessian)) + 1)
    values, vectors = np.linalg.eigh(hessian / unit / unit[:, None])
    return np.asarray(vectors * (abs(values) + _LEAST_CURVATURE) @ vectors.T * unit * unit[:, None])


def fit_trees(trees: Sequence[TreeModel], batch: Batch) -> list[Array]:
    """Each tree's maximum-likelihood parameters, (d,), closely enough to start Newton's method."""
    first = trees[0]
    if first.sites.is_mixture:
        return [fit(tree, batch).theta[:, 0] for tree in trees]
    if is_separable(first):
        return [_fit_profiles(tree, batch) for tree in trees]
    # Numba takes long to import, and a quartet under JC does without it.
    from equallywrong_phylo.sampling.target import Target

    from .variant_fits import fit_in_turn

    data = SiteData(first.topology.taxa, batch, first.sites, [], np.empty(0, int))
    target = Target(data, cast(Prior, first.parameters[0].prior))
    if target.workspace_bytes > _MOST_BYTES:
        return [_fit_large(tree, batch) for tree in trees]
    found = fit_in_turn(target, [tree.topology for tree in trees])
    return [inside(tree, theta) for tree, (_, theta) in zip(trees, found, strict=True)]


def with_hessian(tree: TreeModel, batch: Batch, theta: Array) -> TreeModel:
    """A copy that reuses a Hessian at its fit, if computing one is costly."""
    if is_separable(tree) and tree.cost(batch) > _COSTLY_PROFILES:
        return with_profile_hessian(tree, batch, theta)
    return tree.with_reference(batch, theta)


def _fit_profiles(tree: TreeModel, batch: Batch) -> Array:
    plain = with_one_matrix(tree)
    start = plain.start(batch)[:, 0, 0]
    rough = fit_by_gradient(plain, batch, start, precision_at(plain, batch, start), _ROUGH)
    start = _off_the_bounds(plain, rough, start)
    return inside(tree, fit_profile_mixture(tree, batch, start, precision_at(plain, batch, start)))


def _fit_large(tree: TreeModel, batch: Batch) -> Array:
    """By BFGS, whose gradients cost a tenth of a Hessian."""
    sites, counts = batch.n[0], np.rint(batch.weights[0]).astype(int)
    size = min(_SUBSAMPLE, int(sites))
    few = np.random.default_rng(0).multivariate_hypergeometric(counts, size)
    subsample = Batch(batch.points[few > 0], few[few > 0])
    start = tree.start(batch)[:, 0, 0]
    rough = fit_by_gradient(tree, subsample, start, precision_at(tree, subsample, start), _ROUGH)
    start = _off_the_bounds(tree, rough, start)

    precision = precision_at(tree, subsample, start) * sites / size
    # The subsample may have missed every change on a short branch, so each is given one more.
    at = np.arange(tree.branch_count)
    precision[at, at] += np.minimum(sites / size, sites * start[at]) / start[at] ** 2
    return inside(tree, fit_by_gradient(tree, batch, start, precision, 0.003))


def _off_the_bounds(tree: TreeModel, theta: Array, safe: Array) -> Array:
    """What is 0 or huge in one fit need not be in the next, and Newton would leave it slowly."""
    lengths = np.arange(len(theta)) < tree.branch_count
    huge = (theta > np.maximum(20 * safe, 2)) | ~lengths & (abs(theta - 1) < 1e-4)
    return np.where(huge, safe, np.maximum(theta, safe / np.where(lengths, 20, 5)))
