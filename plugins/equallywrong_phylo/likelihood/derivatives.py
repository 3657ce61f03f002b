"""The gradient and Hessian of a tree's log-likelihood, for data sets that share their patterns.

Pruning gives exact derivatives in the branch lengths and in each transition probability.
Substitution parameters act only through the transition matrices, so the chain rule needs finite
differences of those small matrices alone.
"""

from functools import reduce
from operator import add

import numpy as np

from equallywrong import Array, Batch

from .pruning import Derivatives, differentiate
from .tree_likelihood import TreeLikelihood

_GRADIENT_STEP, _HESSIAN_STEP = 1e-5, 1e-4
"""Finite-difference steps, relative to the distance from a bound. The second is the larger
because it differences a gradient that has rounding error from the first."""


def gradient(tree: TreeLikelihood, batch: Batch, theta: Array) -> tuple[Array, Array]:
    """The log-likelihood (R,) and its gradient (d, R)."""
    value, score = np.zeros(len(batch)), np.zeros(theta.shape)
    for part, rows in tree.partitions(batch.points):
        found, part_score = _in_part(tree, part, batch.points[rows], batch.weights[:, rows], theta)
        value += found.value
        score += part_score
    return value, score


def expansion(tree: TreeLikelihood, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood (R,), its gradient (d, R) and its Hessian (d, d, R)."""
    value, score = np.zeros(len(batch)), np.zeros(theta.shape)
    hessian = np.zeros((len(theta), *theta.shape))
    for part, rows in tree.partitions(batch.points):
        x, weights, branches = batch.points[rows], batch.weights[:, rows], tree.branch_indices(part)
        found, part_score = _in_part(tree, part, x, weights, theta, second=True)
        value += found.value
        score += part_score
        hessian[np.ix_(branches, branches)] += found.hessian.T
        if len(others := tree.substitution_indices(part)):
            columns = _differenced_columns(tree, part, x, weights, theta, part_score)
            hessian[:, others] += columns
            hessian[np.ix_(others, branches)] += columns[branches].swapaxes(0, 1)
    return value, score, hessian


def _in_part(
    tree: TreeLikelihood, part: int, x: Array, weights: Array, theta: Array, second: bool = False
) -> tuple[Derivatives, Array]:
    """One partition's derivatives from pruning, and its gradient (d, B) by the chain rule."""
    matrices = tree.transition_matrices(theta, part)

    def in_block(run: slice, block: slice) -> Derivatives:
        tips = tree.tips(x[block], part)
        return differentiate(tree.traversal, matrices[run], *tips, weights[run, block], second)

    # Derivatives keep many partial likelihoods alive at once, so their blocks are smaller.
    runs, blocks = tree.blocks(theta.shape[1], len(x), part, crowding=6 if second else 3)
    found = Derivatives.joined([reduce(add, (in_block(run, b) for b in blocks)) for run in runs])
    score, dp_dt = np.zeros(theta.shape), matrices.rate_matrices @ matrices.transitions
    score[tree.branch_indices(part)] = found.along_lengths(dp_dt)
    if second:
        diagonal = np.arange(found.hessian.shape[1])
        found.hessian[:, diagonal, diagonal] += found.along_lengths(
            matrices.rate_matrices @ dp_dt
        ).T
    if len(others := tree.substitution_indices(part)):
        down, up = _perturbed(tree, theta, others, _GRADIENT_STEP)
        below = tree.transition_matrices(down.reshape(len(theta), -1), part)
        above = tree.transition_matrices(up.reshape(len(theta), -1), part)
        edges, *shape = found.transitions.shape
        moved = (above.transitions - below.transitions).reshape(edges, len(others), *shape)
        shifted = (above.root - below.root).reshape(len(others), *found.root.shape)
        change = np.einsum("embhgij,ebhgij->mb", moved, found.transitions)
        change += np.einsum("mbhgs,bhgs->mb", shifted, found.root)
        score[others] = change / (up - down).sum(axis=0)
    return found, score


def _differenced_columns(
    tree: TreeLikelihood, part: int, x: Array, weights: Array, theta: Array, score: Array
) -> Array:
    """(d, m, B): the Hessian's columns for the m parameters that are not lengths."""
    others, here = tree.substitution_indices(part), theta[:, None]
    down, up = _perturbed(tree, theta, others, _HESSIAN_STEP)
    beside = np.where((up - here).sum(axis=0) >= (here - down).sum(axis=0) / 2, up, down)
    flat = beside.reshape(len(theta), -1)
    _, moved = _in_part(tree, part, x, np.tile(weights, (len(others), 1)), flat)
    columns: Array = (moved.reshape(beside.shape) - score[:, None]) / (beside - here).sum(axis=0)
    columns[others] = (columns[others] + columns[others].swapaxes(0, 1)) / 2
    return columns


def _perturbed(
    tree: TreeLikelihood, theta: Array, which: Array, size: float
) -> tuple[Array, Array]:
    """Two stacks (d, m, B) of `theta`, with each of m parameters in turn lower and higher."""
    low, high = tree.bounds[:, which, None]
    values, at = theta[which], (which, np.arange(len(which)))
    step = size * np.maximum(np.minimum(values - low, high - values), 1e-2)
    down, up = (np.repeat(theta[:, None], len(which), axis=1) for _ in range(2))
    down[at] = np.maximum(values - step, np.minimum(values, low + 1e-9))
    up[at] = np.minimum(values + step, np.maximum(values, high - 1e-9))
    return down, up
