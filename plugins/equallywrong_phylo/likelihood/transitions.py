"""Transition matrices in NumPy, for simulation and for derivatives.

Arrays have E edges, B parameter values, H classes of branch lengths, S states and G
categories: one for each rate matrix and rate.
"""

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.substitution.eigensystem import EigenSystem


@frozen(eq=False)
class TransitionMatrices:
    transitions: Array
    """(E, B, H, G, S, S)"""
    rate_matrices: Array
    """(B, 1, G, S, S): the rate matrix of each category."""
    root: Array
    """(B, H, G, S): the joint probability of each class, category and state."""


def transition_matrices(system: EigenSystem, lengths: Array) -> TransitionMatrices:
    """P(t) = exp(Qt) from the eigendecomposition of Q, for branch lengths (B, E, H)."""
    (count, matrices, size), (_, edges, classes) = system.eigenvalues.shape, lengths.shape
    eigenvalues = system.rates[:, None, :, None] * system.eigenvalues[:, :, None]
    # A rate matrix's transitions are sums of the same S projections: one product gives them all.
    projections = system.right.mT[..., None] * system.left[..., None, :]
    projections = projections.reshape(count, 1, matrices, size, -1)
    # As I plus a change, a short branch's small entries keep their precision.
    change = np.expm1(lengths.reshape(count, 1, -1, 1, 1) * eigenvalues[:, :, None])
    flat = change.reshape(count, matrices, -1, size) @ projections[:, 0]
    flat += np.eye(size).ravel()
    by_matrix = np.maximum(flat, 0, out=flat).reshape(count, matrices, edges, classes, -1)
    transitions = by_matrix.transpose(2, 0, 3, 1, 4).reshape(edges, count, classes, -1, size, size)
    rate_matrices = (eigenvalues[:, None] @ projections).reshape(count, 1, -1, size, size)
    return TransitionMatrices(transitions, rate_matrices, system.root)
