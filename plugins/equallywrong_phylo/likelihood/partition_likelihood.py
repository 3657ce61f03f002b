"""Run the kernels on one partition of an alignment. Importing this module imports Numba."""

import threading
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from attrs import asdict, evolve, frozen

from equallywrong import Array
from equallywrong_phylo.compiled.simd import LANES
from equallywrong_phylo.substitution.eigensystem import EigenSystem
from equallywrong_phylo.substitution.models import Substitution
from equallywrong_phylo.substitution.site_model import SiteModel

from .derivative_kernels import Matrices, room_needed
from .evaluation import columns_of
from .rooted_tree import RootedTree
from .transitions import TransitionMatrices, transition_matrices
from .traversal_kernels import Inputs, Outputs, traverse
from .workspace import (
    Columns,
    Workspace,
    aligned_zeros,
    new_workspace,
    packed,
    padded,
    workspace_bytes,
)

_MOST_BLOCKS = 8
"""In a chunk of patterns: enough to repay each edge's transition matrices. More would only spill
out of the CPU cache."""
_MOST_BYTES = 2**25
"""A large tree takes smaller chunks, so that the workspaces that are kept stay small."""
_KEPT = 16
"""Workspaces: one for each shape of model that an analysis is likely to alternate between."""
_NO_MATRICES = Matrices(np.empty((0, 0, 0)), np.empty((0, 0)), np.empty((0, 0)))


@frozen(eq=False)
class Derivatives:
    """A weighted log-likelihood (B,), and its derivatives."""

    value: Array
    transitions: Array
    root: Array
    """In each entry of the `TransitionMatrices`."""
    lengths: Array
    """(H E, B)"""
    hessian: Array
    """(H E, H E, B), in the lengths; empty unless it was asked for."""


@frozen(eq=False)
class PartitionLikelihood:
    """Its methods take an eigensystem and branch lengths (B, E, H), at B parameter values."""

    tree: RootedTree
    substitution: Substitution
    masks: Array

    def pointwise(self, system: EigenSystem, lengths: Array) -> Array:
        """(B, P): the log-likelihood of each pattern."""
        if self.substitution.profiles:  # One profile at a time stays in the CPU cache.
            single = evolve(self, substitution=evolve(self.substitution, profiles=0))
            each = (system.of_matrix(m) for m in range(self.substitution.matrices))
            return reduce(np.logaddexp, (single._pointwise(one, lengths) for one in each))
        return self._pointwise(system, lengths)

    def _pointwise(self, system: EigenSystem, lengths: Array) -> Array:
        count, patterns = len(lengths), len(self.masks)
        pointwise, no_products = np.empty((count, patterns)), np.empty((0,) * 5)
        found = Outputs(np.zeros(count), pointwise, no_products, np.empty((0, 0, 0)))
        self._fill(found, system, self._resolved(lengths), np.zeros((1, patterns)), _NO_MATRICES)
        return pointwise

    def derivatives(
        self, system: EigenSystem, lengths: Array, weights: Array, *, second: bool
    ) -> Derivatives:
        """With the Hessian if `second`. The rows of `weights` repeat in turn."""
        (count, edges, classes), size = lengths.shape, self.substitution.size
        resolved, order = self._resolved(lengths), self.tree.order
        at = transition_matrices(system, resolved)
        found = Outputs(
            np.zeros(count),
            np.empty((0, 0)),
            np.zeros((count, len(order), system.weights[0].size, *[padded(size)] * 2)),
            np.zeros((count * second, resolved[0].size, resolved[0].size)),
        )
        self._fill(found, system, resolved, weights, _flattened(at) if second else _NO_MATRICES)
        products = (
            found.outer_products[..., :size, :size].swapaxes(0, 1).reshape(at.transitions.shape)
        )
        by_transition = products[:edges] * at.root[..., None]
        by_root = (products[order[-1]] * at.transitions[order[-1]]).sum(axis=-1)
        dp_dt = at.rate_matrices @ at.transitions[:edges]
        by_length = np.einsum("ebhgij,ebhgij->heb", by_transition, dp_dt).reshape(-1, count)
        rows = (np.argsort(order)[:edges] * classes + np.arange(classes)[:, None]).ravel()
        hessian = _symmetric(found.hessians, rows) if second else np.empty(0)
        return Derivatives(found.values, by_transition, by_root, by_length, hessian)

    def _resolved(self, lengths: Array) -> Array:
        """With a length of 0 for each edge that resolves a polytomy."""
        resolved = np.zeros((len(lengths), len(self.tree.order), lengths.shape[2]))
        resolved[:, : lengths.shape[1]] = lengths
        return resolved

    def _fill(
        self, found: Outputs, system: EigenSystem, lengths: Array, weights: Array, at: Matrices
    ) -> None:
        taxa = (len(self.tree.order) + 3) // 2
        [columns], _ = columns_of(SiteModel((self.substitution,)), self.masks[:0], taxa)
        shape = asdict(columns) | {"masks": None, "unobservable": None}
        work = _workspace(threading.get_ident(), taxa, **shape)
        work.tree.ring[:] = self.tree.ring
        inputs = Inputs(
            _plain(self.masks, np.uint32),
            self.substitution.size,
            _plain(weights),
            _plain(packed(system)),
            lengths,
            RootedTree(*(_plain(array, array.dtype) for array in self.tree)),
            at,
            aligned_zeros(
                room_needed(work, len(self.masks), hessian=len(found.hessians) > 0), float
            ),
        )
        traverse(work, inputs, found)


def _plain(array: Array, dtype: Any = float) -> Array:
    """Contiguous and writeable, since any other kind of array would compile the kernels again."""
    return np.require(array, dtype, ("C", "W"))


def _flattened(at: TransitionMatrices) -> Matrices:
    edges, count, classes = at.transitions.shape[:3]
    return Matrices(
        _plain(_padded(at.transitions, 2).swapaxes(0, 1).reshape(count, edges, -1)),
        _plain(_padded(at.rate_matrices, 2).repeat(classes, axis=1).reshape(count, -1)),
        _plain(_padded(at.root, 1).reshape(count, -1)),
    )


def _padded(array: Array, axes: int) -> Array:
    """With zeros for the kernels' impossible states, on the last so many axes."""
    more = padded(array.shape[-1]) - array.shape[-1]
    return np.pad(array, [(0, 0)] * (array.ndim - axes) + [(0, more)] * axes) if more else array


def _symmetric(lower: Array, rows: Array) -> Array:
    """(n, n, B): these rows and columns of matrices (B, N, N) that have only a lower triangle."""
    half = lower.take(rows, axis=1).take(rows, axis=2)
    np.einsum("bii->bi", half)[:] /= 2
    return np.asarray((half + half.mT).T)


@lru_cache(_KEPT)
def _workspace(thread: int, taxa: int, **shape: Any) -> Workspace:
    """For one thread's use, on any tree and any patterns."""
    block = evolve(Columns(**shape), masks=np.zeros((LANES, taxa), np.uint32))
    blocks = np.clip(_MOST_BYTES // workspace_bytes([block], float), 1, _MOST_BLOCKS)
    return new_workspace([evolve(block, masks=np.tile(block.masks, (blocks, 1)))], float)
