"""Kernels for one partition's likelihood on a fixed tree, and its derivatives.

The patterns pass through a small workspace in chunks, so memory does not grow with the alignment.
"""

from typing import NamedTuple

import numpy as np

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point, kernel
from equallywrong_phylo.compiled.references import by_reference
from equallywrong_phylo.compiled.simd import LANES, address

from .derivative_kernels import Matrices, add_hessian_rows, add_outer_products, keep_reciprocals
from .evaluation import copy_values
from .kernels import operands, set_pointwise, use_systems
from .messages import gather, log_likelihood
from .rooted_tree import RootedTree
from .workspace import Workspace


class Inputs(NamedTuple):
    """B parameter values. `weights` may have fewer rows, which repeat in turn."""

    masks: Array
    """(P, taxa or more)"""
    states: int
    weights: Array
    """(rows, P)"""
    systems: Array
    lengths: Array
    """(B, E, H)"""
    tree: RootedTree
    matrices: Matrices
    room: Array


class Outputs(NamedTuple):
    """They start as zeros. Any but `values` is skipped if it has no rows."""

    values: Array
    """(B,): weighted log-likelihoods."""
    pointwise: Array
    """(B, P)"""
    outer_products: Array
    """(B, E, categories, S, S): as `add_outer_products` gives them."""
    hessians: Array
    """(B, E H, E H): as `add_hessian_rows` gives them."""


@kernel
def _use_patterns(w: Workspace, given: Inputs, start: int, count: int) -> None:
    """Shrink the workspace to these patterns, and fill in its tips."""
    part, masks = w.parts[0], given.masks
    part.blocks = part.observed = (count + LANES - 1) // LANES
    for taxon in range((len(w.source) + 3) // 2):
        tip, _, rows, _, _ = operands(w, part, ~taxon, ~taxon)
        for p in range(part.blocks * LANES):
            mask = np.int64(masks[start + min(p, count - 1), taxon])
            at = (p // LANES * rows + 1) * LANES + p % LANES
            for state in range(given.states):
                tip[at + state * LANES] = mask >> state & 1


@kernel
def _add_derivatives(w: Workspace, given: Inputs, b: int, found: Outputs) -> None:
    keep_reciprocals(w)
    for k in range(len(given.tree.order)):
        edge = given.tree.order[k]
        gather(w, 2 * edge)
        gather(w, 2 * edge + 1)
        add_outer_products(w, edge, given.room, address(found.outer_products[b, edge], 0))
        if len(found.hessians):
            add_hessian_rows(w, given.tree, k, given.matrices, b, given.room, found.hessians[b])


@entry_point
def traverse(work: Workspace, inputs: Inputs, outputs: Outputs) -> None:
    """Fill the outputs, in a workspace that has one partition and the tree's ring."""
    w, given, found = by_reference(work), by_reference(inputs), by_reference(outputs)
    patterns, order, lengths = len(given.masks), given.tree.order, given.lengths
    for start in range(0, patterns, len(w.weights)):
        count = min(len(w.weights), patterns - start)
        _use_patterns(w, given, start, count)
        for b in range(len(lengths)):
            if b < len(given.weights) or len(given.weights) > 1:
                weights = given.weights[b % len(given.weights)]
                for p in range(w.parts[0].blocks * LANES):
                    w.weights[p] = weights[start + p] if p < count else 0.0
            for edge in range(len(order)):
                for h in range(lengths.shape[2]):
                    w.tree.lengths[edge, h] = lengths[b, edge, h]
            copy_values(given.systems[b], w.systems)
            use_systems(w)
            found.values[b] += log_likelihood(w, order[0])
            if len(found.pointwise):
                set_pointwise(w)
                for p in range(count):
                    found.pointwise[b, start + p] = w.pointwise[p]
            if len(found.outer_products):
                _add_derivatives(w, given, b, found)
