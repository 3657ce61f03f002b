"""The gradient and Hessian of a tree's log-likelihood, for data sets that share their points.

Pruning gives exact derivatives in the branch lengths and in each entry of a `Chain`. The other
parameters act only through those small matrices, so only the matrices are differenced.
"""

from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from equallywrong import Array, Batch
from equallywrong_phylo.likelihood.pruning import Chain, Slopes, slopes

if TYPE_CHECKING:
    from equallywrong_phylo.likelihood.tree_model import TreeModel


def gradient(tree: "TreeModel", batch: Batch, theta: Array) -> tuple[Array, Array]:
    """The log-likelihood (R,) and its gradient (d, R)."""
    value, slope = np.zeros(len(batch)), np.zeros(theta.shape)
    for part, own in tree.partitions(batch.points):
        found = _slopes(tree, part, batch.points[own], batch.weights[:, own], theta, second=False)
        value += found.value
        slope += _gradient(tree, part, theta, tree.chain(theta, part), found)
    return value, slope


def expansion(tree: "TreeModel", batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood (R,), its gradient (d, R) and its Hessian (d, d, R)."""
    value, slope = np.zeros(len(batch)), np.zeros(theta.shape)
    hessian = np.zeros((len(theta), *theta.shape))
    for part, own in tree.partitions(batch.points):
        x, weights = batch.points[own], batch.weights[:, own]
        found = _slopes(tree, part, x, weights, theta, second=True)
        links = tree.chain(theta, part)
        own_slope = _gradient(tree, part, theta, links, found)
        value += found.value
        slope += own_slope
        branches = tree.branches_of(part)
        hessian[np.ix_(branches, branches)] += _hessian_in_lengths(links, found)
        if len(others := tree.others_of(part)):
            columns = _differenced_columns(tree, part, x, weights, theta, own_slope)
            hessian[:, others] += columns
            hessian[np.ix_(others, branches)] += columns[branches].swapaxes(0, 1)
    return value, slope, hessian


def _slopes(
    tree: "TreeModel", part: int, x: Array, weights: Array, theta: Array, *, second: bool
) -> Slopes:
    # Derivatives keep many conditional likelihoods alive at once, so their blocks are smaller.
    runs, blocks = tree.blocks(theta.shape[1], len(x), part, crowding=6 if second else 3)
    rows = []
    for run in runs:
        links = tree.chain(theta[:, run], part)
        by_block = (
            slopes(tree.traversal, links, *tree.tips(x[at], part), weights[run, at], second=second)
            for at in blocks
        )
        rows.append(reduce(add, by_block))
    return Slopes.joined(rows)


def _by_length(found: Slopes, change: Array) -> Array:
    """(H E, B): the effect of a `change` in each branch's transition matrices."""
    effects: Array = np.einsum("ebhgij,ebhgij->heb", found.transitions, change)
    return effects.reshape(-1, len(found.value))


def _gradient(tree: "TreeModel", part: int, theta: Array, links: Chain, found: Slopes) -> Array:
    result = np.zeros(theta.shape)
    result[tree.branches_of(part)] = _by_length(found, links.generator @ links.transitions)
    if len(others := tree.others_of(part)):
        down, up = _nudged(tree, theta, others, 1e-5)
        below, above = (tree.chain(end.reshape(len(theta), -1), part) for end in (down, up))
        edges, *shape = found.transitions.shape
        moved = (above.transitions - below.transitions).reshape(edges, len(others), *shape)
        shifted = (above.root - below.root).reshape(len(others), *found.root.shape)
        change = np.einsum("embhgij,ebhgij->mb", moved, found.transitions)
        change += np.einsum("mbhgs,bhgs->mb", shifted, found.root)
        result[others] = change / (up - down).sum(axis=0)
    return result


def _hessian_in_lengths(links: Chain, found: Slopes) -> Array:
    assert found.cross is not None
    twice = _by_length(found, links.generator @ links.generator @ links.transitions)
    cross = found.cross.reshape(-1, len(twice), len(twice)).T
    return np.asarray(cross + np.eye(len(twice))[..., None] * twice)


def _differenced_columns(
    tree: "TreeModel", part: int, x: Array, weights: Array, theta: Array, slope: Array
) -> Array:
    """(d, m, B): the Hessian's columns for the m parameters that are not lengths."""
    others, here = tree.others_of(part), theta[:, None]
    down, up = _nudged(tree, theta, others, 1e-4)
    beside = np.where((up - here).sum(axis=0) >= (here - down).sum(axis=0) / 2, up, down)
    flat = beside.reshape(len(theta), -1)
    found = _slopes(tree, part, x, np.tile(weights, (len(others), 1)), flat, second=False)
    moved = _gradient(tree, part, flat, tree.chain(flat, part), found).reshape(beside.shape)
    columns: Array = (moved - slope[:, None]) / (beside - here).sum(axis=0)
    columns[others] = (columns[others] + columns[others].swapaxes(0, 1)) / 2
    return columns


def _nudged(tree: "TreeModel", theta: Array, which: Array, size: float) -> tuple[Array, Array]:
    """Two stacks (d, m, B) of `theta`, with each of m parameters in turn lower and higher."""
    low, high = tree.bounds[:, which, None]
    own, at = theta[which], (which, np.arange(len(which)))
    step = size * np.maximum(np.minimum(own - low, high - own), 1e-2)
    down, up = (np.repeat(theta[:, None], len(which), axis=1) for _ in range(2))
    down[at] = np.maximum(own - step, np.minimum(own, low + 1e-9))
    up[at] = np.minimum(own + step, np.maximum(own, high - 1e-9))
    return down, up
