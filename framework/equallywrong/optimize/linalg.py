"""Many small symmetric matrices, (d, d, R), at once: ten times LAPACK's speed when d is small."""

from contextlib import suppress
from functools import cache

import numpy as np

from equallywrong.core.batch import Array

_SMALL = 16


@cache
def upper_triangle(d: int, offset: int = 0) -> tuple[Array, ...]:
    """As `np.triu_indices`, which takes longer than most work on one small matrix."""
    return np.triu_indices(d, offset)


def diagonal(matrices: Array) -> Array:
    """A writeable view of the diagonals, (d, R)."""
    return np.asarray(np.einsum("iir->ir", matrices))


def apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("ijr,jr->ir", matrices, vectors))


def covariance(precision: Array, floor: Array) -> Array:
    """The inverse of `precision` plus the positive diagonal `floor`, (d, R) or (d, 1).

    A matrix that is not positive definite has its negative curvatures turned over first.
    """
    inverse = precision.copy()
    diagonal(inverse)[:] += floor
    sizes = np.abs(diagonal(precision)) + floor
    definite = np.ones(precision.shape[2], dtype=bool)
    if large := len(precision) > _SMALL:
        for r in range(len(definite)):
            try:
                root = np.linalg.inv(np.linalg.cholesky(inverse[:, :, r]))
                inverse[:, :, r] = root.T @ root
            except np.linalg.LinAlgError:
                definite[r] = False
    with np.errstate(all="ignore"):
        for j in range(0 if large else len(inverse)):  # Gauss-Jordan elimination, in place
            pivot = inverse[j, j].copy()
            definite &= pivot > 1e-13 * sizes[j]
            column = inverse[:, j].copy()
            inverse[:, j] = 0
            inverse[j, j] = 1
            row = inverse[j] / pivot
            inverse -= column[:, None] * row
            inverse[j] = row
    if not definite.all():
        rows = np.flatnonzero(~definite)
        unit = np.sqrt(sizes[:, None, rows]) * np.sqrt(sizes[:, rows])
        values, vectors = np.linalg.eigh((precision[:, :, rows] / unit).T)
        least = np.einsum("rij,ir->rj", vectors**2, (floor / sizes)[:, rows])
        values = np.abs(values) + least + 1e-12
        inverse[:, :, rows] = (vectors / values[:, None] @ vectors.mT).T / unit
    return inverse


def cholesky(matrices: Array) -> Array:
    """Lower triangular factors. Rounding cannot make a pivot vanish."""
    if len(matrices) > _SMALL:
        with suppress(np.linalg.LinAlgError):
            return np.ascontiguousarray(np.linalg.cholesky(matrices.T).transpose(1, 2, 0))
    rest = matrices.copy()
    factor = np.zeros_like(rest)
    for j in range(len(rest)):
        rest[j, j] = np.maximum(rest[j, j], 1e-14 * matrices[j, j])
        factor[j:, j] = rest[j:, j] / np.sqrt(rest[j, j])
        rest[j + 1 :, j + 1 :] -= factor[j + 1 :, j, None] * factor[j + 1 :, j]
    return factor


def decouple(precision: Array, held: Array) -> Array:
    """Cut the ties between each `held` coordinate, (d, R), and all the others."""
    free = ~held
    result = precision * (free[:, None] & free)
    diagonal(result)[:] = np.where(held, np.abs(diagonal(precision)), diagonal(precision))
    return np.asarray(result)
