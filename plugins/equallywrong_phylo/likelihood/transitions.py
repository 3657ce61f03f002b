"""Transition matrices in NumPy, for simulation and for derivatives.

Arrays have E edges, B parameter values, H classes of branch lengths, G rate categories and S
states.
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
    count, size = system.eigenvalues.shape
    eigenvalues = system.rates[..., None] * system.eigenvalues[:, None]
    # Each matrix is a sum of the same S projections, so one matrix product gives them all.
    projections = (system.right.mT[..., None] * system.left[:, :, None]).reshape(count, size, -1)
    # As I plus a change, a short branch's small entries keep their precision.
    change = np.expm1(lengths[..., None, None] * eigenvalues[:, None, None])
    flat = change.reshape(count, -1, size) @ projections
    flat += np.eye(size).ravel()
    transitions = np.maximum(flat, 0, out=flat).reshape(*change.shape, size).swapaxes(0, 1)
    rate_matrices = (eigenvalues @ projections).reshape(count, 1, -1, size, size)
    root = system.weights[..., None] * system.frequencies[:, None, None]
    return TransitionMatrices(transitions, rate_matrices, root)
