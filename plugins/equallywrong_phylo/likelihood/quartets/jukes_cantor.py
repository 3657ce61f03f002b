"""Small trees under Jukes-Cantor, where a whole batch of likelihoods is one matrix product.

A branch of length t keeps the state with probability e = exp(-4t/3), and otherwise draws it
afresh. Summing over which branches keep it, a pattern's probability is a fixed combination of
products of the e: 13 products for four taxa, and 5 for three.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Categorical, Parameter


@frozen
class Shape:
    """An unrooted tree with one internal branch, whose lengths are linear in its parameters."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    """The taxa at the two ends of the internal branch."""
    lengths: tuple[tuple[float, ...], ...]
    """For the internal branch and then each taxon's, its length for one unit of each parameter."""

    @property
    def taxa(self) -> int:
        return len(self.left) + len(self.right)


@cache
def pattern_classes(taxa: int) -> tuple[Array, Array]:
    """One site pattern for each class that JC tells apart, as state masks; and the classes' sizes.

    They come in alphabetical order: xxxx, xxxy, xxyx, xxyy, xxyz, xyxx, ...
    """
    _, first, sizes = np.unique(class_of(taxa), return_index=True, return_counts=True)
    return (1 << np.array(list(product(range(4), repeat=taxa)))[first]).astype(np.uint32), sizes


@cache
def class_of(taxa: int) -> Array:
    """The class of each of the 4^taxa patterns, in alphabetical order."""
    every = product(range(4), repeat=taxa)
    relabelled = [[list(dict.fromkeys(row)).index(state) for state in row] for row in every]
    return np.unique(relabelled, axis=0, return_inverse=True)[1]


def _coefficients(shape: Shape, patterns: Array, kept: Array) -> Array:
    """(M, P): the coefficient of the product over each set of branches in `kept`, (M, branches)."""
    allowed = (patterns[..., None] >> np.arange(4) & 1).astype(float)
    mean = allowed.mean(axis=2, keepdims=True)
    tips = np.where(kept[:, None, 1:, None], allowed - mean, mean)
    left, right = (tips[:, :, side].prod(axis=2) for side in (shape.left, shape.right))
    apart = left.mean(axis=2) * right.mean(axis=2)
    return np.asarray(np.where(kept[:, :1], (left * right).mean(axis=2) - apart, apart))


@cache
def _products(shape: Shape) -> tuple[Array, Array]:
    """The sets of branches whose product can appear, and each one's decay rates, (M, d)."""
    kept = np.array(list(product([False, True], repeat=1 + shape.taxa)))
    kept = kept[_coefficients(shape, pattern_classes(shape.taxa)[0], kept).any(axis=1)]
    return kept, kept @ np.array(shape.lengths) * (4 / 3)


@lru_cache(maxsize=64)
def _cached(shape: Shape, patterns: bytes) -> tuple[Array, Array]:
    masks = np.frombuffer(patterns, dtype=np.uint32).reshape(-1, shape.taxa)
    coefficients = _coefficients(shape, masks, _products(shape)[0])
    # The first product is the constant. Written as the value at zero length plus terms in e - 1,
    # a rare pattern on a short tree loses no precision to cancellation.
    coefficients[0] = coefficients.sum(axis=0)
    return -_products(shape)[1], coefficients


def _expansion(shape: Shape, patterns: Array) -> tuple[Array, Array]:
    """Exponents (M, d) and coefficients (M, P) of the patterns' probabilities."""
    return _cached(shape, np.ascontiguousarray(patterns, dtype=np.uint32).tobytes())


def _terms(exponents: Array, theta: Array) -> Array:
    terms = exponents @ theta
    np.expm1(terms[1:], out=terms[1:])
    terms[0] = 1
    return np.asarray(terms)


_TINY = 1e-100
"""A floor for likelihoods, whose squared reciprocals the Hessian needs."""


@frozen
class JukesCantorTree:
    """A `Model` of site patterns, each a row of state masks."""

    name: str
    shape: Shape
    parameters: tuple[Parameter, ...]

    @property
    def splits(self) -> dict[int, tuple[int, ...]]:
        return {0: self.shape.left}

    def pattern_probabilities(self, x: Array, theta: Array) -> Array:
        """(P, N): the probability of each pattern, at `theta`, (d, N)."""
        exponents, coefficients = _expansion(self.shape, x)
        likelihood = coefficients.T @ _terms(exponents, theta)
        return np.asarray(
            likelihood if likelihood.min() >= _TINY else np.maximum(likelihood, _TINY)
        )

    def log_density(self, x: Array, theta: Array) -> Array:
        likelihood = self.pattern_probabilities(x, theta.reshape(len(theta), -1))
        return np.asarray(np.log(likelihood, out=likelihood).T).reshape(*theta.shape[1:-1], -1)

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        exponents, coefficients = _expansion(self.shape, batch.points)
        (many, d), counts = exponents.shape, np.ascontiguousarray(batch.weights.T)
        terms = _terms(exponents, theta)
        likelihood = np.maximum(coefficients.T @ terms, _TINY)
        ratio = counts / likelihood
        terms += 1
        scores = (exponents.T[:, None] * coefficients.T).reshape(-1, many) @ terms
        scores = scores.reshape(d, *likelihood.shape)
        scores *= np.sqrt(ratio / likelihood)
        terms *= coefficients @ ratio
        second = (exponents.T[:, None] * exponents.T).reshape(-1, many) @ terms
        hessian = second.reshape(d, d, -1) - np.einsum("ipr,jpr->ijr", scores, scores)
        return np.einsum("pr,pr->r", counts, np.log(likelihood)), exponents.T @ terms, hessian


def site_patterns(shape: Shape, theta: Sequence[float], alpha: float = np.inf) -> Categorical:
    """A tree's distribution of patterns, with continuous gamma rates of shape `alpha`."""
    patterns, sizes = pattern_classes(shape.taxa)
    exponents, coefficients = _expansion(shape, patterns)
    decay = exponents @ np.asarray(theta, dtype=float)
    # Averaged over gamma rates, exp(-L) becomes (1 + L/α)^-α.
    terms = np.expm1(decay if np.isinf(alpha) else -alpha * np.log1p(-decay / alpha))
    terms[0] = 1
    return Categorical(patterns, np.maximum(terms @ coefficients, 0) * sizes, sizes)
