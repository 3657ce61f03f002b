"""Randomised quasi-Monte Carlo points, without the 0.7 s that importing `scipy.stats.qmc` takes."""

from functools import cache

import numpy as np

from equallywrong.core.batch import Array


@cache
def _generator(d: int, size: int) -> Array:
    """A rank-1 lattice, built component by component for the least worst-case error."""
    k = np.arange(size)
    x = k / size
    kernel = 1 + 0.1 * 2 * np.pi**2 * (x * x - x + 1 / 6)
    coprime = np.flatnonzero(np.gcd(k[: size // 2 + 1], size) == 1)
    rng = np.random.default_rng(size)
    chosen, product = [1], kernel
    for _ in range(1, d):
        candidates = rng.permutation(coprime)[: max(4, 2**17 // size)]
        columns = kernel[candidates[:, None] * k % size]
        best = np.argmin(columns @ product)
        chosen.append(candidates[best])
        product = product * columns[best]
    return np.array(chosen[:d], dtype=int)


def lattices(d: int, groups: int, size: int, rng: "np.random.Generator") -> Array:
    """Independently shifted lattices in the open unit cube, (d, groups, size)."""
    base = _generator(d, size)[:, None, None] * np.arange(size) % size / size
    shifted = (base + rng.random((d, groups, 1))) % 1
    # The tent transform makes any integrand periodic, which is what a lattice integrates well.
    return np.asarray(abs(2 * shifted - 1).clip(1e-15, 1 - 1e-15))
