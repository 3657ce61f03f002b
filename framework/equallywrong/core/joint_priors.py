"""Joint priors of vectors and matrices, each as a smooth function of independent coordinates.

Arrays have the elements or the coordinates along their first axis. A matrix goes row by row.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.core.priors import Discrete, Normal, Prior, scipy_prior


@frozen(eq=False)
class JointPrior(ABC):
    shape: tuple[int, ...]
    priors: tuple[Prior | Discrete, ...]
    """Of the coordinates. There are fewer than elements if the elements are constrained."""

    @abstractmethod
    def values(self, coordinates: Array) -> Array:
        """The elements. It takes complex numbers too, so that a complex step differentiates it."""

    @abstractmethod
    def coordinates(self, values: Array) -> Array:
        """The inverse of `values`."""

    @property
    def subscripts(self) -> list[tuple[int, ...]]:
        """Of the element that each coordinate stands for in reports."""
        return list(np.ndindex(self.shape))[: len(self.priors)]


@frozen(eq=False)
class Independent(JointPrior):
    def values(self, coordinates: Array) -> Array:
        return coordinates

    def coordinates(self, values: Array) -> Array:
        return values


@frozen
class _Beta:
    """SciPy's spends several times as long on checking its arguments as on the density."""

    a: float
    b: float
    low: float = 0.0
    high: float = 1.0

    def log_density(self, x: Array) -> Array:
        special = scipy.special
        kernel = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return np.asarray(kernel - special.betaln(self.a, self.b))

    def quantile(self, u: Array) -> Array:
        return np.asarray(scipy.special.betaincinv(self.a, self.b, u))


@frozen(eq=False)
class _Simplex(JointPrior):
    """Stick-breaking: each element's fraction of what the earlier ones leave."""

    def values(self, coordinates: Array) -> Array:
        left = np.cumprod(1 - coordinates, axis=0)
        return np.concatenate([coordinates[:1], coordinates[1:] * left[:-1], left[-1:]])

    def coordinates(self, values: Array) -> Array:
        left = np.cumsum(values[::-1], axis=0)[:0:-1]
        return np.where(left > 0, values[:-1] / np.maximum(left, 1e-300), 0.5)


@frozen(eq=False)
class _Elliptical(JointPrior):
    """A normal or Student vector, by each element's residual given the earlier ones."""

    mean: Array
    factor: Array
    freedom: float = math.inf

    def values(self, coordinates: Array) -> Array:
        z = coordinates
        if math.isfinite(self.freedom):
            counts = (self.freedom + np.arange(len(z))).reshape(-1, *[1] * (z.ndim - 1))
            growth = 1 + z * z / counts
            z = z * np.sqrt(self.freedom * np.cumprod(growth, axis=0) / growth / counts)
        return np.asarray((np.tensordot(self.factor, z, axes=1).T + self.mean).T)

    def coordinates(self, values: Array) -> Array:
        z = np.tensordot(np.linalg.inv(self.factor), (values.T - self.mean).T, axes=1).T
        if math.isfinite(self.freedom):
            earlier = np.cumsum(z * z, axis=-1) - z * z
            z = z * np.sqrt((self.freedom + np.arange(len(values))) / (self.freedom + earlier))
        return z.T


@frozen(eq=False)
class _Wishart(JointPrior):
    """Bartlett's decomposition, of the matrix or of its `inverse`: a lower triangle, row by row."""

    factor: Array
    inverse: bool

    def values(self, coordinates: Array) -> Array:
        triangle = np.zeros((*coordinates.shape[1:], *self.shape), dtype=coordinates.dtype)
        triangle[..., *np.tril_indices(len(self.factor))] = np.moveaxis(coordinates, 0, -1)
        root = self.factor @ triangle
        matrix = (inverse := np.linalg.inv(root)).mT @ inverse if self.inverse else root @ root.mT
        return np.moveaxis(matrix.reshape(*coordinates.shape[1:], -1), -1, 0)

    def coordinates(self, values: Array) -> Array:
        matrix = np.moveaxis(values, 0, -1).reshape(*values.shape[1:], *self.shape)
        root = np.linalg.cholesky(np.linalg.inv(matrix) if self.inverse else matrix)
        triangle = np.linalg.solve(self.factor, root)
        return np.moveaxis(triangle[..., *np.tril_indices(len(self.factor))], -1, 0)

    @property
    def subscripts(self) -> list[tuple[int, ...]]:
        return [(i, j) for i, j in np.ndindex(self.shape) if j <= i]


def _factor(covariance: Array) -> Array:
    try:
        return np.asarray(np.linalg.cholesky(covariance))
    except np.linalg.LinAlgError:
        raise InputError(
            "Its covariance is singular, so it has no density. Leave out the elements that the "
            "others determine, and compute them in the log-density."
        ) from None


def _dirichlet(source: Any) -> JointPrior:
    alpha = np.asarray(source.alpha, dtype=float)
    if len(alpha) < 2:
        raise InputError("A Dirichlet distribution needs at least two elements.")
    rest = alpha[::-1].cumsum()[-2::-1]
    return _Simplex(alpha.shape, tuple(map(_Beta, alpha[:-1].tolist(), rest.tolist())))


def _elliptical(mean: Array, covariance: Array, freedom: float = math.inf) -> JointPrior:
    priors = [
        Normal(0, 1) if math.isinf(freedom) else scipy_prior(scipy.stats.t(freedom + j))
        for j in range(mean.size)
    ]
    return _Elliptical(mean.shape, tuple(priors), mean.ravel(), _factor(covariance), freedom)


def _wishart(freedom: float, scale: Array, inverse: bool) -> JointPrior:
    priors = [
        scipy_prior(scipy.stats.chi(freedom - i)) if i == j else Normal(0, 1)
        for i, j in zip(*np.tril_indices(len(scale)), strict=True)
    ]
    factor = _factor(np.linalg.inv(scale) if inverse else scale)
    return _Wishart(scale.shape, tuple(priors), factor, inverse)


_FAMILIES: dict[str, Callable[[Any], JointPrior]] = {
    "dirichlet": _dirichlet,
    "multivariate_normal": lambda it: _elliptical(it.mean, it.cov),
    "multivariate_t": lambda it: _elliptical(it.loc, it.shape, it.df),
    "matrix_normal": lambda it: _elliptical(it.mean, np.kron(it.rowcov, it.colcov)),
    "wishart": lambda it: _wishart(it.df, it.scale, inverse=False),
    "invwishart": lambda it: _wishart(it.df, it.scale, inverse=True),
}


def multivariate_prior(source: Any) -> JointPrior:
    """From a multivariate distribution of `scipy.stats`."""
    family, _, kind = type(source).__name__.rpartition("_")
    if family not in _FAMILIES:
        raise InputError(
            f"stats.{family or kind} cannot be a prior. The multivariate ones that can are "
            f"{', '.join(_FAMILIES)}. Build others from `vector_prior` and dependent priors."
        )
    if kind != "frozen":
        raise InputError(f"{family} needs its parameters: stats.{family}(...).")
    return _FAMILIES[family](source)


def elementwise_prior(source: Any, shape: tuple[int, ...]) -> JointPrior:
    """From a univariate distribution of `scipy.stats` whose parameters are arrays."""
    if not hasattr(source, "dist"):
        raise InputError("For arrays of parameters use a classic family, such as stats.norm.")

    def element(index: tuple[int, ...]) -> Prior | Discrete:
        args = [np.broadcast_to(value, shape)[index] for value in source.args]
        kwds = {key: np.broadcast_to(value, shape)[index] for key, value in source.kwds.items()}
        return scipy_prior(source.dist(*args, **kwds))

    return Independent(shape, tuple(map(element, np.ndindex(shape))))
