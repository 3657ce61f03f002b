"""Link functions: the logit, logarithm or identity that takes an interval to the whole line."""

import math

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.priors import Normal

ONE_SIGMA = 0.158655, 0.841345
"""The quantiles that lie one standard deviation from a normal mean."""
_MOST = 700
"""Of a logarithm, so that it stays finite on a bound and its exponential does not overflow."""


@frozen
class Link:
    low: float
    high: float

    def free(self, x: Array) -> Array:
        if math.isinf(self.low) and math.isinf(self.high):
            return x
        below, above = (abs(x - end) if math.isfinite(end) else 1 for end in (self.low, self.high))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(np.log(np.divide(below, above)).clip(-_MOST, _MOST))

    def bounded(self, y: Array) -> Array:
        """The inverse of `free`."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray(self.low + (self.high - self.low) * scipy.special.expit(y))
        if math.isfinite(self.low):
            return np.asarray(self.low + np.exp(np.minimum(y, _MOST)))
        return self.high - np.exp(np.minimum(-y, _MOST)) if math.isfinite(self.high) else y

    def log_slope(self, y: Array) -> Array | float:
        """Of `bounded`."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray(math.log(self.high - self.low) - y - 2 * np.logaddexp(0, -y))
        return y if math.isfinite(self.low) else -y if math.isfinite(self.high) else 0.0


@frozen
class LinkedNormal:
    """A prior that is normal on the scale of its link."""

    low: float
    high: float
    normal: Normal

    def log_density(self, x: Array) -> Array:
        y = (link := Link(self.low, self.high)).free(x)
        return self.normal.log_density(y) - link.log_slope(y)

    def quantile(self, u: Array) -> Array:
        return Link(self.low, self.high).bounded(self.normal.quantile(u))
