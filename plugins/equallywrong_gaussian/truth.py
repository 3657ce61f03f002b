"""The standard normal as a truth, at a cost that does not grow with n."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array, Batch
from equallywrong.extending import normal_nodes

_RAW_UP_TO = 128


@cache
def _grid(order: int, dimensions: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.array(list(product(range(order), repeat=dimensions)))
    return nodes[index], (weights / weights.sum())[index].prod(axis=1)


@frozen
class StandardNormal:
    """N(0, I). In one dimension a point is a number; in more, a vector."""

    dimensions: int = 1
    raw: bool = False
    """Whether to draw every observation, however large the sample."""

    def _points(self, vectors: Array) -> Array:
        return vectors[..., 0] if self.dimensions == 1 else vectors

    def log_density(self, x: Array) -> Array:
        return np.asarray(-(x**2 + np.log(2 * np.pi)).reshape(len(x), -1).sum(axis=1) / 2)

    def expectation(self) -> Batch:
        if self.dimensions == 1:
            return normal_nodes()
        (fine, fine_mass), (coarse, coarse_mass) = (_grid(k, self.dimensions) for k in (5, 4))
        weights = [np.r_[fine_mass, coarse_mass] / 2, np.r_[fine_mass, 0 * coarse_mass]]
        return Batch(np.r_[fine, coarse], weights)

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        """Draw a large sample as a few weighted points with an exactly drawn mean and covariance.

        Those are sufficient for any normal model. The standardised residuals are independent of
        them, and multinomial counts on Gauss-Hermite nodes give them the right low moments for
        resampling.
        """
        d = self.dimensions
        if self.raw or n <= _RAW_UP_TO:
            points = rng.standard_normal((replicates, n, d))
            return Batch(self._points(points), np.ones((replicates, n)), shared=False)
        nodes, weights = _grid(12 if d == 1 else 4, d)
        counts = rng.multinomial(n, weights, replicates)
        centred = nodes - (counts @ nodes / n)[:, None]
        scatter = (centred * counts[..., None]).mT @ centred
        white = centred @ np.linalg.inv(np.linalg.cholesky(scatter)).mT
        # Bartlett's factor of a Wishart matrix.
        factor = np.tril(rng.standard_normal((replicates, d, d)), -1)
        factor += np.eye(d) * np.sqrt(rng.chisquare(n - 1 - np.arange(d), (replicates, 1, d)))
        points = white @ factor.mT + rng.standard_normal((replicates, 1, d)) / np.sqrt(n)
        return Batch(self._points(points), counts, shared=False)


@frozen
class Balance(StandardNormal):
    """N(0, 1), for normal models alone: to them a data set is its mean and variance."""

    def outcomes(self, n: int) -> Iterator[tuple[Batch, Array]]:
        """Quadrature over mean and variance by a Fibonacci lattice, whose halves give the error."""
        k = np.arange(10946)
        u, v = (k + 0.5) / len(k), (k * 6765 % len(k) + 0.5) / len(k)
        mean = scipy.special.ndtri(u) / np.sqrt(n)
        sd = np.sqrt(scipy.special.chdtri(n - 1, v) / n) if n > 1 else 0 * v
        batch = Batch(np.c_[mean - sd, mean + sd], np.full((len(k), 2), n / 2), shared=False)
        yield batch, np.array([np.ones(len(k)), 2 * (k % 2), 2 * (k // 2 % 2)]) / len(k)
