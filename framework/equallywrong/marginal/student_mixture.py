"""Mixtures of elliptical distributions, fitted to particles (R, d, N) by a few steps of EM."""

import math

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks, normalise
from equallywrong.optimize.linalg import cholesky, covariance, diagonal, upper_triangle


def freedom_for(d: int) -> int:
    """Degrees of freedom that keep the tails heavy, yet waste few points in many dimensions."""
    return d + 3


@frozen(eq=False)
class Mixture:
    """K components for each of R samples, in coordinates that standardise the whole sample."""

    origin: Array
    """(R, d, 1)"""
    axes: Array
    """(R, d, d)"""
    weights: Array
    """(R, K)"""
    means: Array
    """(d, R K)"""
    covariances: Array
    """(d, d, R K)"""

    def place(self, standard: Array) -> Array:
        """Carry a stratum of points, (K, d, S), into each component: (R, d, K S)."""
        (count, many), d = self.weights.shape, len(self.means)
        factors = self.axes[:, None] @ cholesky(self.covariances).T.mT.reshape(count, many, d, d)
        centres = self.axes[:, None] @ self.means.T.reshape(count, many, d, 1)
        placed = factors @ standard + (centres + self.origin[:, None])
        return np.asarray(placed.transpose(0, 2, 1, 3).reshape(count, d, -1))

    def log_student_density(self, x: Array, freedom: int) -> Array:
        """(R, N), when each component is a Student distribution."""
        count, d, size = x.shape
        forms, log_heights = _forms(self.weights, self.means, self.covariances)
        log_heights -= np.log(np.einsum("rii->ri", self.axes)).sum(axis=1, keepdims=True)
        log_heights += math.lgamma((freedom + d) / 2) - math.lgamma(freedom / 2)
        top = log_heights.max(axis=1, keepdims=True)
        heights = np.exp(log_heights - top)[:, None]
        x = np.linalg.inv(self.axes) @ (x - self.origin)
        total = np.empty((count, size))
        for part in chunks(size, count * forms.shape[2], 2**17):
            tails = np.log1p(abs(forms / freedom @ _monomials(x[..., part])))
            total[:, part] = (heights @ np.exp(tails * -((freedom + d) / 2)))[:, 0]
        return np.asarray(np.log(total) + (top - d / 2 * math.log(freedom * math.pi)))


def _monomials(x: Array) -> Array:
    """1, each coordinate and each product of two, which make every quadratic a matrix product."""
    count, d, size = x.shape
    result = np.empty((count, 1 + d + d * (d + 1) // 2, size))
    result[:, 0], result[:, 1 : 1 + d] = 1, x
    start = 1 + d
    for i in range(d):
        np.multiply(x[:, i, None], x[:, i:], out=result[:, start : start + d - i])
        start += d - i
    return result


def _forms(weights: Array, means: Array, covariances: Array) -> tuple[Array, Array]:
    """Each component's squared distance as weights on the monomials, and its log height."""
    d = len(means)
    precision = covariance(covariances, np.full((d, 1), 1e-300))
    pull = np.einsum("ijr,jr->ir", precision, means)
    i, j = upper_triangle(d)
    square = precision[i, j] * (2 - (i == j))[:, None]
    forms = np.concatenate([(pull * means).sum(axis=0)[None], -2 * pull, square])
    log_volume = np.log(diagonal(cholesky(covariances))).sum(axis=0).reshape(weights.shape)
    return forms.T.reshape(*weights.shape, -1), np.log(weights) - log_volume


def fit_mixture(x: Array, seeds: Array, wide: float) -> Mixture:
    """One component for each of the uniform `seeds`, and a last, of weight `wide`, over them
    all."""
    count, d, size = x.shape
    origin = x.mean(axis=2, keepdims=True)
    x = x - origin
    whole = x @ x.mT / size
    axes = np.linalg.cholesky(whole + np.eye(d) * (1e-10 * whole + 1e-26 * origin**2 + 1e-200))
    x = np.linalg.inv(axes) @ x
    monomials, many, identity = _monomials(x), len(seeds), np.eye(d)[..., None]
    first = ((np.arange(many) + seeds) / many * size).astype(int)
    means = x[:, :, first].transpose(1, 0, 2).reshape(d, -1)
    covariances = np.repeat(identity / 4, count * many, axis=2)
    weights = np.full((count, many), 1 / many)
    i, j = upper_triangle(d)
    for _ in range(3 + many // 2):
        forms, log_heights = _forms(weights, means, covariances)
        forms[..., 0] -= 2 * log_heights
        member = normalise(forms / -2 @ monomials, axis=1)
        sums = (member @ monomials.mT).reshape(count * many, -1).T
        members = sums[0] + 1e-9
        means = sums[1 : 1 + d] / members
        covariances[i, j] = covariances[j, i] = sums[1 + d :] - members * means[i] * means[j]
        # A component with few members is shrunk toward the pooled covariance.
        pooled = covariances.reshape(d, d, count, many).sum(axis=3) / size + 1e-9 * identity
        covariances = (covariances + d * np.repeat(pooled, many, axis=2)) / (members + d)
        weights = (members / size + 0.02 / many).reshape(count, many)

    def with_last(values: Array, last: Array | float) -> Array:
        values = values.reshape(*values.shape[:-1], count, many)
        extra = np.broadcast_to(last, (*values.shape[:-1], 1))
        return np.concatenate([values, extra], axis=-1).reshape(*values.shape[:-2], -1)

    return Mixture(
        origin,
        axes,
        with_last(weights.ravel(), wide).reshape(count, -1),
        with_last(means, 0.0),
        with_last(covariances, 4 * identity[..., None]),
    )
