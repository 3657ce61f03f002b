"""Discrete gamma rates across sites."""

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array

_SHAPE_RANGE = 2e-3, 1e4
"""Beyond these shapes the categories' rates hardly change, and the quantiles lose precision."""


def gamma_rates(alpha: Array, categories: int) -> Array:
    """(B, categories): the mean rate of each equally likely category (Yang 1994)."""
    alpha, below = alpha.clip(*_SHAPE_RANGE), np.zeros((len(alpha), categories + 1))
    cuts = scipy.special.gammaincinv(alpha, np.arange(1, categories) / categories)
    below[:, 1:-1], below[:, -1] = scipy.special.gammainc(alpha + 1, cuts), 1
    return np.diff(below) * categories


@frozen
class TransformedShapePrior:
    """The prior of 1 / (1 + α), where the gamma shape α is exponential with mean 1.

    Under +I+G, invariant sites and a small α are confounded. On this scale the ridge that they make
    in the likelihood is nearly straight.
    """

    low: float = 0.0
    high: float = 1.0

    def log_density(self, x: Array) -> Array:
        return np.asarray(1 - 1 / x - 2 * np.log(x))

    def quantile(self, u: Array) -> Array:
        return np.asarray(1 / (1 - np.log(u)))
