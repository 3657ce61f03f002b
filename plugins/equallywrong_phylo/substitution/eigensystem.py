"""The eigendecomposition of a time-reversible rate matrix."""

import numpy as np
from attrs import frozen

from equallywrong import Array


@frozen(eq=False)
class EigenSystem:
    """A rate matrix Q at B parameter values, with its rate categories and their weights.

    There are S states, G rate categories and H classes of branch lengths.
    """

    frequencies: Array
    """(B, S)"""
    eigenvalues: Array
    right: Array
    left: Array
    """The rate matrix is right · diag(eigenvalues) · left: (B, S), (B, S, S) and (B, S, S)."""
    rates: Array
    """(B, G)"""
    weights: Array
    """(B, H, G)"""


def decompose_rate_matrix(exchangeabilities: Array, frequencies: Array) -> tuple[Array, ...]:
    """Frequencies, eigenvalues and right and left eigenvectors of Q, at a mean rate of 1.

    A reversible Q is similar to a symmetric matrix, which is the one decomposed.
    """
    root, identity = np.sqrt(frequencies), np.eye(frequencies.shape[1])
    exit_rates = (exchangeabilities @ frequencies[..., None])[..., 0]
    symmetric = exchangeabilities * root[:, None] * root[..., None] - exit_rates[:, None] * identity
    mean_rate = (exit_rates * frequencies).sum(axis=1)
    eigenvalues, vectors = np.linalg.eigh(symmetric / mean_rate[:, None, None])
    eigenvalues[:, -1] = 0
    return frequencies, eigenvalues, vectors / root[..., None], vectors.mT * root[:, None]
