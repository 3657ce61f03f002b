"""The eigendecomposition of a time-reversible rate matrix."""

import numpy as np
from attrs import frozen

from equallywrong import Array


@frozen(eq=False)
class EigenSystem:
    """A reversible Markov process at B values of its parameters, with H classes of branch
    lengths and G categories of rate."""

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


def decompose_rate_matrix(
    exchangeabilities: Array, frequencies: Array
) -> tuple[Array, Array, Array, Array]:
    """The first four fields of a `EigenSystem`, by way of the rate matrix's symmetric form."""
    root, identity = np.sqrt(frequencies), np.eye(frequencies.shape[1])
    exit_rates = (exchangeabilities @ frequencies[..., None])[..., 0]
    symmetric = exchangeabilities * root[:, None] * root[..., None] - exit_rates[:, None] * identity
    mean_rate = (exit_rates * frequencies).sum(axis=1)
    eigenvalues, vectors = np.linalg.eigh(symmetric / mean_rate[:, None, None])
    eigenvalues[:, -1] = 0
    return frequencies, eigenvalues, vectors / root[..., None], vectors.mT * root[:, None]
