"""The gradient and Hessian of a tree's log-likelihood, for data sets that share their patterns.

The kernels give exact derivatives in the branch lengths and in each transition probability.
Substitution parameters act only through the transition matrices, so the chain rule needs finite
differences of those small matrices alone. Their columns of the Hessian are finite differences of
the gradient.
"""

import numpy as np

from equallywrong import Array, Batch

from .tree_likelihood import TreeLikelihood

_GRADIENT_STEP, _HESSIAN_STEP = 1e-5, 1e-4
"""Finite-difference steps, relative to the distance from a bound. The second is the larger
because it differences a gradient that has rounding error from the first."""
_MOST_ENTRIES = 2**21
"""Of transition matrices at a time, which bounds the memory that a profile mixture takes."""


def gradient(tree: TreeLikelihood, batch: Batch, theta: Array) -> tuple[Array, Array]:
    """The log-likelihood (R,) and its gradient (d, R)."""
    value, score = np.zeros(len(batch)), np.zeros(theta.shape)
    for part, rows in tree.partitions(batch.points):
        x, weights = batch.points[rows], batch.weights[:, rows]
        part_value, part_score, _ = _in_part(tree, part, x, weights, theta)
        value += part_value
        score += part_score
    return value, score


def expansion(tree: TreeLikelihood, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood (R,), its gradient (d, R) and its Hessian (d, d, R)."""
    value, score = np.zeros(len(batch)), np.zeros(theta.shape)
    hessian = np.zeros((len(theta), *theta.shape))
    for part, rows in tree.partitions(batch.points):
        x, weights, branches = batch.points[rows], batch.weights[:, rows], tree.branch_indices(part)
        part_value, part_score, in_lengths = _in_part(tree, part, x, weights, theta, second=True)
        value += part_value
        score += part_score
        hessian[np.ix_(branches, branches)] += in_lengths
        if len(others := tree.substitution_indices(part)):
            columns = _differenced_columns(tree, part, x, weights, theta, part_score)
            hessian[:, others] += columns
            hessian[np.ix_(others, branches)] += columns[branches].swapaxes(0, 1)
    return value, score, hessian


def _in_part(
    tree: TreeLikelihood, part: int, x: Array, weights: Array, theta: Array, second: bool = False
) -> tuple[Array, Array, Array]:
    """One partition's log-likelihood (B,) and gradient (d, B); with `second`, also its Hessian in
    the branch lengths."""
    if len(chunks := _chunks(tree, part, theta.shape[1])) > 1:
        pieces = [
            _in_part(tree, part, x, weights[some % len(weights)], theta[:, some], second)
            for some in chunks
        ]
        value, score, hessian = (np.concatenate(terms, -1) for terms in zip(*pieces, strict=True))
        return value, score, hessian
    likelihood, score = tree.of_partition(x, part), np.zeros(theta.shape)
    found = likelihood.derivatives(*tree.in_partition(theta, part), weights, second=second)
    score[tree.branch_indices(part)] = found.lengths
    if len(others := tree.substitution_indices(part)):
        score[others] = _chain_rule(tree, part, theta, found.transitions, found.root)
    return found.value, score, found.hessian


def _chunks(tree: TreeLikelihood, part: int, count: int, values: int = 1) -> list[Array]:
    """The indices of items that each need transition matrices at so many parameter `values`."""
    _, model = tree.sites.sections[part]
    entries = values * len(tree.topology.edges) * model.hidden_states * model.size
    step = max(_MOST_ENTRIES // entries, 1)
    return [np.arange(start, min(start + step, count)) for start in range(0, count, step)]


def _chain_rule(
    tree: TreeLikelihood, part: int, theta: Array, by_transition: Array, by_root: Array
) -> Array:
    """(m, B): the gradient in the m parameters that are not lengths."""
    others, (edges, *shape) = tree.substitution_indices(part), by_transition.shape
    down, up = _perturbed(tree, theta, others, _GRADIENT_STEP)
    beside = np.stack([down, up], axis=1)
    root = tree.in_partition(beside.reshape(len(theta), -1), part)[0].root
    root = root.reshape(2, len(others), *by_root.shape)
    change = np.einsum("mbhgs,bhgs->mb", root[1] - root[0], by_root)
    moving = np.flatnonzero(~tree.sites.only_weighs(tree.sites.sections[part][0]))
    for some in _chunks(tree, part, len(moving), 2 * theta.shape[1]):
        at = tree.transition_matrices(beside[:, :, moving[some]].reshape(len(theta), -1), part)
        lower, higher = at.transitions.reshape(edges, 2, len(some), *shape).swapaxes(0, 1)
        change[moving[some]] += np.einsum("embhgij,ebhgij->mb", higher - lower, by_transition)
    return np.asarray(change / (up - down).sum(axis=0))


def _differenced_columns(
    tree: TreeLikelihood, part: int, x: Array, weights: Array, theta: Array, score: Array
) -> Array:
    """(d, m, B): the Hessian's columns for the m parameters that are not lengths."""
    others, here = tree.substitution_indices(part), theta[:, None]
    down, up = _perturbed(tree, theta, others, _HESSIAN_STEP)
    beside = np.where((up - here).sum(axis=0) >= (here - down).sum(axis=0) / 2, up, down)
    flat = beside.reshape(len(theta), -1)
    _, moved, _ = _in_part(tree, part, x, weights, flat)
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
