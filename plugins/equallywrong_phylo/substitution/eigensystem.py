"""The eigendecomposition of time-reversible rate matrices."""

import numpy as np
from attrs import frozen

from equallywrong import Array


@frozen(eq=False)
class EigenSystem:
    """M rate matrices at B parameter values, with the rate categories and their weights.

    There are S states, G rate categories and H classes of branch lengths.
    """

    frequencies: Array
    """(B, M, S)"""
    eigenvalues: Array
    right: Array
    left: Array
    """A rate matrix is right · diag(eigenvalues) · left: (B, M, S), and (B, M, S, S) twice."""
    rates: Array
    """(B, G)"""
    weights: Array
    """(B, H, M, G)"""

    def of_matrix(self, m: int) -> "EigenSystem":
        """One part of the mixture, whose weights sum to its own."""
        arrays = self.frequencies, self.eigenvalues, self.right, self.left
        frequencies, eigenvalues, right, left = (array[:, m, None] for array in arrays)
        weights = self.weights[:, :, m, None]
        return EigenSystem(frequencies, eigenvalues, right, left, self.rates, weights)

    @property
    def root(self) -> Array:
        """(B, H, M G, S): the joint probability of each class, category and state."""
        joint = self.weights[..., None] * self.frequencies[:, None, :, None]
        return joint.reshape(*joint.shape[:2], -1, joint.shape[-1])


def decompose_rate_matrix(exchangeabilities: Array, frequencies: Array) -> tuple[Array, ...]:
    """Frequencies, eigenvalues and right and left eigenvectors of each Q, at a mean rate of 1.

    The arguments are (..., S, S) and (..., S). A reversible Q is similar to a symmetric matrix,
    which is the one decomposed.
    """
    root, identity = np.sqrt(frequencies)[..., None], np.eye(frequencies.shape[-1])
    exit_rates = exchangeabilities @ frequencies[..., None]
    symmetric = exchangeabilities * root.mT * root - exit_rates * identity
    eigenvalues, vectors = np.linalg.eigh(symmetric / (frequencies[..., None, :] @ exit_rates))
    eigenvalues[..., -1] = 0
    return frequencies, eigenvalues, vectors / root, (vectors * root).mT
