"""Priors of single numbers. A parameter's bounds are its prior's support."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np
import scipy
from attrs import field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.distributions import MAX_VALUES, Distribution
from equallywrong.core.errors import InputError


@runtime_checkable
class Prior(Protocol):
    """The protocol of a continuous prior: a proper density on an interval.

    It has the methods `log_density(x)` and `quantile(u)`, both elementwise.

    Attributes
    ----------
    low, high : float
        The ends of the support, which may be infinite. They are the parameter's bounds.
    """

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    def log_density(self, x: Array) -> Array:
        """Elementwise, and normalised. It is only called between the bounds."""

    def quantile(self, u: Array) -> Array:
        """The inverse of the distribution function, elementwise."""


@frozen
class Uniform:
    """A uniform prior.

    Parameters
    ----------
    low, high : float
        The ends of its support.
    """

    low: float
    high: float

    def log_density(self, x: Array) -> Array:
        return np.full(np.shape(x), -math.log(self.high - self.low))

    def quantile(self, u: Array) -> Array:
        return self.low + u * (self.high - self.low)


@frozen
class Exponential:
    """An exponential prior on (0, ∞).

    Parameters
    ----------
    mean : float
        The reciprocal of its rate.
    """

    mean: float
    low: float = field(default=0.0, init=False, repr=False)
    high: float = field(default=math.inf, init=False, repr=False)

    def log_density(self, x: Array) -> Array:
        return np.asarray(x * (-1 / self.mean) - np.log(self.mean))

    def quantile(self, u: Array) -> Array:
        return np.asarray(-self.mean * np.log1p(-u))


@frozen
class Normal:
    """A normal prior, optionally truncated.

    Parameters
    ----------
    mean, sd : float
        The mean and standard deviation before truncation.
    low, high : float
        The ends of its support.
    """

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    def _tails(self) -> tuple[Array | float, Array | float, Array | float]:
        """A sign that reflects a far upper tail, for precision; the CDF at `low`; the mass
        retained. In a dependent prior, the mean and standard deviation are arrays.
        """
        if self.low == -math.inf and self.high == math.inf:
            return 1.0, 0.0, 1.0
        side = np.where(self.low > self.mean, -1.0, 1.0)
        first, last = (
            scipy.special.ndtr(side * (end - self.mean) / self.sd) for end in (self.low, self.high)
        )
        return side, first, side * (last - first)

    def log_density(self, x: Array) -> Array:
        constant = np.log(self.sd * math.sqrt(2 * math.pi) * self._tails()[2])
        return np.asarray(-0.5 * ((x - self.mean) / self.sd) ** 2 - constant)

    def quantile(self, u: Array) -> Array:
        side, first, mass = self._tails()
        return np.asarray(self.mean + side * self.sd * scipy.special.ndtri(first + side * u * mass))


def floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(value) for value in values)


@frozen
class Discrete:
    """A prior on finitely many values.

    Parameters
    ----------
    values : iterable of float
        The support.
    weights : iterable of float
        The values' probabilities, up to a factor; equal by default.
    """

    values: tuple[float, ...] = field(converter=floats)
    weights: tuple[float, ...] = field(converter=floats)

    @weights.default
    def _equal(self) -> tuple[float, ...]:
        return (1.0,) * len(self.values)


@frozen(eq=False)
class _Truncated:
    """A truncated SciPy distribution.

    `inverse` is its quantile function or its inverse survival function, whichever is more precise
    here. `first` and `last` are the matching tail probabilities at `low` and `high`.
    """

    distribution: Distribution
    low: float
    high: float
    inverse: Callable[[Array], Array]
    first: float
    last: float

    def log_density(self, x: Array) -> Array:
        return self.distribution.log_density(x) - math.log(abs(self.last - self.first))

    def quantile(self, u: Array) -> Array:
        return self.inverse(self.first + u * (self.last - self.first))


def scipy_prior(
    distribution: Any, low: float = -math.inf, high: float = math.inf
) -> Prior | Discrete:
    """Make a prior from a `scipy.stats` distribution, optionally truncated.

    Parameters
    ----------
    distribution : scipy.stats distribution
        Univariate, with all of its parameters set.
    low, high : float
        The interval to truncate it to.

    Returns
    -------
    Prior or Discrete
        Normalised on that interval.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from scipy import stats
    >>> half_cauchy = ew.scipy_prior(stats.cauchy(), low=0)
    >>> half_cauchy.low, half_cauchy.high
    (0.0, inf)
    """
    wrapped = Distribution(distribution)
    if not wrapped.univariate:
        raise InputError("A multivariate prior cannot be truncated. Give it without scipy_prior.")
    if wrapped.discrete:
        values = wrapped.likely_values()
        if len(values) >= MAX_VALUES and high > values[-1]:
            raise InputError(f"A discrete prior cannot have more than {MAX_VALUES} likely values.")
        values = values[(low <= values) & (values <= high)]
        return Discrete(values, np.exp(wrapped.log_density(values)))
    first, last = distribution.support()
    low, high = float(max(low, first)), float(min(high, last))
    if wrapped.sf(low) < 0.5:  # Measured from the nearer end, a far tail stays precise.
        return _Truncated(wrapped, low, high, wrapped.isf, *map(wrapped.sf, (low, high)))
    return _Truncated(wrapped, low, high, wrapped.quantile, *map(distribution.cdf, (low, high)))


def quantile_of(prior: Prior | Discrete, u: Array) -> Array:
    """The quantiles of a prior of either kind, whose values keep their given order."""
    if not isinstance(prior, Discrete):
        return prior.quantile(u)
    mass = np.cumsum(prior.weights)
    return np.asarray(np.take(prior.values, mass.searchsorted(u * mass[-1])))


def require_proper(prior: Prior | Discrete, name: str, model: str) -> None:
    if cause := impropriety(prior):
        raise InputError(f"The prior of {name!r} in model {model!r} is improper: {cause}.")


def impropriety(prior: Prior | Discrete) -> str | None:
    """Why a prior is improper, or None. Compares its density with the slope of its quantiles."""
    if isinstance(prior, Discrete):
        proper = len(prior.values) == len(prior.weights) > 0
        proper = proper and all(0 < weight < math.inf for weight in prior.weights)
        return None if proper else "it needs one positive weight for each value"
    if not isinstance(prior, Prior):
        return "it needs low, high, log_density and quantile"
    u = np.array([0.163, 0.517, 0.841])
    try:
        with np.errstate(all="ignore"):
            x, before, after = (prior.quantile(u + shift) for shift in (0, -1e-4, 1e-4))
            if not (np.isfinite(x).all() and prior.low <= x[0] < x[2] <= prior.high):
                return f"its 16% and 84% points, {x[0]:g} and {x[2]:g}, are not finite and rising"
            scale = np.median(np.exp(prior.log_density(x)) * (after - before) / 2e-4)
    except (ArithmeticError, ValueError) as error:
        return f"it raised {error!r}"
    if not abs(scale - 1) < 0.01:
        return f"near {x[1]:.4g} its density is {scale:.4g} times what its quantiles imply"
    return None
