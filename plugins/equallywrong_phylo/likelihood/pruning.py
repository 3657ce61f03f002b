"""Felsenstein's (1981) pruning algorithm, with exact derivatives in the branch lengths.

Partial likelihoods are (B, H, G, S, P): parameter values, classes of branch lengths, rate
categories, states and site patterns. E counts edges.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np
from attrs import astuple, frozen

from equallywrong import Array
from equallywrong_phylo.substitution.eigensystem import EigenSystem
from equallywrong_phylo.topology import Traversal

_UNSCALED_TIPS = 16
"""So many tips cannot underflow a likelihood that matters, so rescaling waits for more."""
_TINY = 1e-280
"""A floor for likelihoods, which keeps their logarithms and reciprocals finite."""


@frozen(eq=False)
class TransitionMatrices:
    """P(t) for every edge and rate category, with the rate matrices and root distribution."""

    transitions: Array
    """(E, B, H, G, S, S)"""
    rate_matrices: Array
    """(B, 1, G, S, S): the rate matrix of each category."""
    root: Array
    """(B, H, G, S): the joint probability of each class, category and state."""

    def __getitem__(self, run: slice) -> "TransitionMatrices":
        """At some of the B values of the parameters."""
        return TransitionMatrices(self.transitions[:, run], self.rate_matrices[run], self.root[run])


def transition_matrices(system: EigenSystem, lengths: Array) -> TransitionMatrices:
    """P(t) = exp(Qt) from the eigendecomposition of Q, for branch lengths (E, B, H)."""
    count, size = system.eigenvalues.shape
    eigenvalues = system.rates[..., None] * system.eigenvalues[:, None]
    # Each matrix is a sum of the same S projections, so one matrix product gives them all.
    projections = (system.right.mT[..., None] * system.left[:, :, None]).reshape(count, size, -1)
    # As I plus a change, a short branch's small entries keep their precision.
    change = np.expm1(lengths.swapaxes(0, 1)[..., None, None] * eigenvalues[:, None, None])
    flat = change.reshape(count, -1, size) @ projections
    flat += np.eye(size).ravel()
    transitions = np.maximum(flat, 0, out=flat).reshape(*change.shape, size).swapaxes(0, 1)
    rate_matrices = (eigenvalues @ projections).reshape(count, 1, -1, size, size)
    root = system.weights[..., None] * system.frequencies[:, None, None]
    return TransitionMatrices(transitions, rate_matrices, root)


def _propagate(matrices: Array, partial: Array) -> Array:
    if partial.ndim > 2:
        return np.asarray(matrices @ partial)
    # A tip is the same in every category, so one large product serves them all.
    product: Array = matrices.reshape(-1, len(partial)) @ partial
    return product.reshape(*matrices.shape[:-1], -1)


@frozen(eq=False)
class Pruned:
    partials: dict[int, Array]
    """By node. All but the root's are dropped unless they were to be kept."""
    messages: dict[int, Array]
    """By edge: the partial below it, carried to its upper end."""
    scales: dict[int, Array]
    """By node: the factor that its partial was multiplied by, where it was rescaled."""
    log_scale: Array | float


def prune(
    traversal: Traversal, matrices: TransitionMatrices, tips: Sequence[Array], *, keep: bool = False
) -> Pruned:
    """The post-order pass. With `keep`, it retains what a pre-order pass needs."""
    partials, scales = dict(enumerate(tips)), {}
    messages: dict[int, Array] = {}
    unscaled = dict.fromkeys(partials, 1)
    log_scale: Array | float = 0.0
    for node, children in traversal:
        incoming = [
            _propagate(matrices.transitions[edge], partials[child] if keep else partials.pop(child))
            for child, edge in children
        ]
        partial = np.multiply(incoming[0], incoming[1], out=None if keep else incoming[0])
        for message in incoming[2:]:
            partial *= message
        unscaled[node] = sum(unscaled[child] for child, _ in children)
        if unscaled[node] > _UNSCALED_TIPS:
            largest = np.maximum(partial.max(axis=(1, 2, 3), keepdims=True), _TINY)
            scales[node], unscaled[node] = 1 / largest, 1
            partial *= scales[node]
            log_scale = log_scale + np.log(largest[:, 0, 0, 0])
        partials[node] = partial
        if keep:
            messages.update(zip((edge for _, edge in children), incoming, strict=True))
    return Pruned(partials, messages, scales, log_scale)


def _site_likelihoods(matrices: TransitionMatrices, partial: Array) -> Array:
    count = len(partial)
    likelihood = matrices.root.reshape(count, 1, -1) @ partial.reshape(count, -1, partial.shape[-1])
    return np.asarray(np.maximum(likelihood[:, 0], _TINY))


def log_likelihoods(
    traversal: Traversal, matrices: TransitionMatrices, tips: Sequence[Array]
) -> Array:
    """(B, P): the log-likelihood of each pattern."""
    pruned = prune(traversal, matrices, tips)
    at_root = pruned.partials[traversal[-1][0]]
    return np.asarray(np.log(_site_likelihoods(matrices, at_root)) + pruned.log_scale)


@frozen(eq=False)
class Derivatives:
    """A weighted log-likelihood (B,), and its derivatives in each entry of the matrices."""

    value: Array
    transitions: Array
    root: Array
    hessian: Array
    """(B, H E, H E), in the branch lengths; empty unless it was asked for. Pruning leaves out the
    diagonal terms in d²P/dt², which follow from `transitions`."""

    def along_lengths(self, change: Array) -> Array:
        """(H E, B): the chain rule, for the derivative `change` of each transition matrix."""
        effects: Array = np.einsum("ebhgij,ebhgij->heb", self.transitions, change)
        return effects.reshape(-1, len(self.value))

    def __add__(self, other: "Derivatives") -> "Derivatives":
        """For two blocks of patterns."""
        return Derivatives(*map(np.add, astuple(self), astuple(other)))

    @staticmethod
    def joined(parts: Sequence["Derivatives"]) -> "Derivatives":
        """For several slices of the B parameter values."""
        value, entries, root, cross = zip(*map(astuple, parts), strict=True)
        return Derivatives(np.hstack(value), np.hstack(entries), np.vstack(root), np.vstack(cross))


def differentiate(
    traversal: Traversal,
    matrices: TransitionMatrices,
    tips: Sequence[Array],
    log_scale: Array | float,
    weights: Array,
    second: bool,
) -> Derivatives:
    """A post-order and a pre-order pass, for pattern `weights`, (B, P).

    With `second`, the result has the Hessian's cross terms.
    """
    pruned, top = prune(traversal, matrices, tips, keep=True), traversal[-1][0]
    likelihood = _site_likelihoods(matrices, pruned.partials[top])
    value = (weights * (np.log(likelihood) + pruned.log_scale + log_scale)).sum(axis=1)
    weights = np.maximum(weights, 1e-20)
    ratio = (weights / likelihood)[:, None, None, None]
    # Pre-order partials, scaled so that the dot product with the post-order one is the weight.
    outside = {top: matrices.root[..., None] * ratio}
    by_transition = np.empty_like(matrices.transitions)
    for node, children in reversed(traversal):
        upper = outside[node] * pruned.scales[node] if node in pruned.scales else outside[node]
        for child, edge in children:
            above = reduce(
                np.multiply, (pruned.messages[e] for _, e in children if e != edge), upper
            )
            by_transition[edge] = above @ pruned.partials[child].mT
            if second or child >= len(tips):
                outside[child] = matrices.transitions[edge].mT @ above
    by_root = (pruned.partials[top] @ ratio.mT)[..., 0]
    cross = _cross_terms(traversal, matrices, pruned, outside, weights) if second else np.empty(0)
    return Derivatives(value, by_transition, by_root, cross)


def _dots(first: Array, second: Array) -> Array:
    """(B, H, m, n), from two stacks (B, H, m or n, G, S, P)."""
    return np.asarray(
        first.reshape(*first.shape[:3], -1) @ second.reshape(*second.shape[:3], -1).mT
    )


def _cross_terms(
    traversal: Traversal,
    matrices: TransitionMatrices,
    pruned: Pruned,
    outside: dict[int, Array],
    weights: Array,
) -> Array:
    """Mixed second derivatives in the lengths of every pair of edges.

    Each edge's derivative is propagated toward the root, and paired with every other's at their
    common ancestor. That costs one likelihood for each level of depth, where finite differences
    would cost one for each edge.
    """
    many, count, classes = matrices.transitions.shape[:3]
    pairs = np.zeros((count, classes, many, many))
    scores = np.empty((count, classes, many, weights.shape[1]))
    stacks: dict[int, tuple[list[int], Array]] = {}
    for node, children in traversal:
        # Carry the derivatives below each child up its edge, pairing each with that edge's own.
        carried = {}
        for child, edge in children:
            message, upper_times_q = (
                pruned.messages[edge],
                matrices.rate_matrices.mT @ outside[child],
            )
            scores[:, :, edge] = (upper_times_q * pruned.partials[child]).sum(axis=(2, 3))
            below, stack = stacks.pop(child, ([], message))
            at_top = np.empty((count, classes, len(below) + 1, *message.shape[2:]))
            np.matmul(matrices.rate_matrices, message, out=at_top[:, :, -1])
            if below:
                pairs[:, :, edge, below] = _dots(upper_times_q[:, :, None], stack)[:, :, 0]
                np.matmul(matrices.transitions[edge][:, :, None], stack, out=at_top[:, :, :-1])
            carried[edge] = [*below, edge], at_top
        scale = pruned.scales.get(node)
        upper = outside[node] if scale is None else outside[node] * scale
        # Pair the derivatives that come up different edges.
        for a, b in combinations(sorted(carried, key=lambda e: len(carried[e][0])), 2):
            rest = reduce(
                np.multiply, (pruned.messages[e] for e in carried if e not in (a, b)), upper
            )
            rows, columns = np.ix_(carried[a][0], carried[b][0])
            pairs[:, :, rows, columns] = _dots(carried[a][1] * rest[:, :, None], carried[b][1])
        # Each derivative of this node's partial takes the other children as they are.
        if node != traversal[-1][0]:
            edges = [edge for edges_below, _ in carried.values() for edge in edges_below]
            stack, used = np.empty((count, classes, len(edges), *upper.shape[2:])), 0
            for edge, (edges_below, at_top) in carried.items():
                others = [pruned.messages[e] for e in carried if e != edge]
                factor = reduce(np.multiply, others if scale is None else [*others, scale])
                np.multiply(
                    at_top, factor[:, :, None], out=stack[:, :, used : used + len(edges_below)]
                )
                used += len(edges_below)
            stacks[node] = edges, stack
    # That was the likelihood's Hessian; its logarithm's is less by the scores' outer product.
    flat = scores.reshape(count, classes * many, -1)
    cross = -(flat / weights[:, None] @ flat.mT).reshape(count, classes, many, classes, many)
    for h in range(classes):
        cross[:, h, :, h] += pairs[:, h] + pairs[:, h].mT
    return np.asarray(cross).reshape(count, classes * many, -1)
