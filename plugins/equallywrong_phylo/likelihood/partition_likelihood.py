"""Run the kernels on one partition of an alignment. Importing this module imports Numba."""

import threading
from functools import lru_cache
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
from .transitions import transition_matrices
from .traversal_kernels import Inputs, Outputs, traverse
from .workspace import Columns, Workspace, _aligned, new_workspace, packed, workspace_bytes

_MOST_BLOCKS = 16
"""In a chunk of patterns: enough to repay each edge's transition matrices. More would only spill
out of the CPU cache."""
_MOST_BYTES = 2**25
"""A large tree takes smaller chunks, so that the workspaces that are kept stay small."""
_KEPT = 8
"""Workspaces: one for each shape of model that an analysis is likely to alternate between."""
_NO_MATRICES = Matrices(np.empty((0, 0, 0)), np.empty((0, 0)), np.empty((0, 0)))


@frozen(eq=False)
class Derivatives:
    """As `Outputs`, for the topology's own edges."""

    values: Array
    slopes: Array
    """(H E, B)"""
    outer_products: Array
    hessians: Array
    """(H E, H E, B)"""


@frozen(eq=False)
class PartitionLikelihood:
    """Its methods take an eigensystem and branch lengths (B, E, H), at B parameter values."""

    tree: RootedTree
    substitution: Substitution
    masks: Array

    def pointwise(self, system: EigenSystem, lengths: Array) -> Array:
        """(B, P): the log-likelihood of each pattern."""
        count, patterns = len(lengths), len(self.masks)
        unwanted = (np.empty([0] * axes) for axes in (3, 5, 3))
        found = Outputs(np.zeros(count), np.empty((count, patterns)), *unwanted)
        self._fill(found, system, lengths, np.zeros((1, patterns)))
        return found.pointwise

    def derivatives(
        self, system: EigenSystem, lengths: Array, weights: Array, *, outer: bool, second: bool
    ) -> Derivatives:
        """With `outer` products and `second` derivatives if asked for. Rows of `weights` repeat in
        turn."""
        (count, edges, classes), resolved = lengths.shape, len(self.tree.order)
        size = self.substitution.size
        found = Outputs(
            np.zeros(count),
            np.empty((0, 0)),
            np.zeros((count, resolved, classes)),
            np.zeros((count * outer, resolved, system.weights[0].size, size, size)),
            np.zeros((count * second, resolved * classes, resolved * classes)),
        )
        self._fill(found, system, lengths, weights)
        rows = (np.argsort(self.tree.order)[:edges] * classes + np.arange(classes)[:, None]).ravel()
        return Derivatives(
            found.values,
            found.slopes[:, :edges].T.reshape(-1, count),
            found.outer_products[:, :edges],
            _symmetric(found.hessians, rows) if second else found.hessians,
        )

    def _fill(self, found: Outputs, system: EigenSystem, lengths: Array, weights: Array) -> None:
        (count, edges, classes), resolved = lengths.shape, len(self.tree.order)
        taxa, second = (resolved + 3) // 2, len(found.hessians) > 0
        [columns], _ = columns_of(SiteModel((self.substitution,)), self.masks[:0], taxa)
        work = _workspace(threading.get_ident(), taxa, **asdict(columns) | {"masks": None})
        work.tree.ring[:] = self.tree.ring
        padded = np.zeros((count, resolved, classes))
        padded[:, :edges] = lengths
        inputs = Inputs(
            _plain(self.masks, np.uint32),
            self.substitution.size,
            _plain(weights),
            _plain(packed([system])),
            padded,
            RootedTree(*(_plain(array, array.dtype) for array in self.tree)),
            _matrices(system, padded) if second else _NO_MATRICES,
            _aligned(room_needed(work, len(self.masks), hessian=second), float),
        )
        traverse(work, inputs, found)


def _plain(array: Array, dtype: Any = float) -> Array:
    """Contiguous and writeable, since any other kind of array would compile the kernels again."""
    return np.require(array, dtype, "CW")


def _matrices(system: EigenSystem, lengths: Array) -> Matrices:
    (count, edges, classes), at = lengths.shape, transition_matrices(system, lengths)
    return Matrices(
        _plain(at.transitions.swapaxes(0, 1).reshape(count, edges, -1)),
        _plain(at.rate_matrices.repeat(classes, axis=1).reshape(count, -1)),
        _plain(at.root.reshape(count, -1)),
    )


def _symmetric(lower: Array, rows: Array) -> Array:
    """(n, n, B): these rows and columns of matrices (B, N, N) that have only a lower triangle."""
    return np.asarray(lower.T[np.minimum.outer(rows, rows), np.maximum.outer(rows, rows)])


@lru_cache(_KEPT)
def _workspace(thread: int, taxa: int, **shape: Any) -> Workspace:
    """For one thread's use, on any tree and any patterns."""
    block = evolve(Columns(**shape), masks=np.zeros((LANES, taxa), np.uint32))
    blocks = np.clip(_MOST_BYTES // workspace_bytes([block], float), 1, _MOST_BLOCKS)
    return new_workspace([evolve(block, masks=np.tile(block.masks, (blocks, 1)))], float)
