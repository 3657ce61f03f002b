"""Random numbers in kernels. Each thread has its own stream, which an entry point seeds."""

# ruff: noqa: NPY002
import numpy as np

from equallywrong_phylo.compiled.jit import kernel


@kernel
def reseed(seed: int) -> None:
    np.random.seed(seed)


@kernel
def uniform() -> float:
    """In (0, 1), so that its logarithm and its odds are finite."""
    return max(np.random.random(), 1e-17)


@kernel
def normal() -> float:
    return np.random.standard_normal()


@kernel
def gamma(shape: float) -> float:
    return np.random.standard_gamma(shape)
