"""Parameters and their priors. A parameter's bounds are its prior's support."""

import math
from collections.abc import Iterable
from typing import Protocol, runtime_checkable

import numpy as np
import scipy
from attrs import field, frozen

from equallywrong.base.data import Array
from equallywrong.base.errors import InputError


@runtime_checkable
class Prior(Protocol):
    """A proper density on the interval from `low` to `high`."""

    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...

    def log_density(self, x: Array) -> Array:
        """Elementwise, and normalised. It is only called between the bounds."""

    def quantile(self, u: Array) -> Array:
        """The inverse of the distribution function, elementwise."""


def _require(proper: bool, prior: object, need: str) -> None:
    if not proper:
        raise InputError(f"{prior} is not a proper prior: it needs {need}.")


@frozen
class Uniform:
    low: float
    high: float

    def __attrs_post_init__(self) -> None:
        _require(0 < self.high - self.low < math.inf, self, "finite ends, with low below high")

    def log_density(self, x: Array) -> Array:
        return np.full(np.shape(x), -math.log(self.high - self.low))

    def quantile(self, u: Array) -> Array:
        return self.low + u * (self.high - self.low)


@frozen
class Exponential:
    mean: float
    low: float = field(default=0.0, init=False, repr=False)
    high: float = field(default=math.inf, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        _require(0 < self.mean < math.inf, self, "a positive, finite mean")

    def log_density(self, x: Array) -> Array:
        return x * (-1 / self.mean) - math.log(self.mean)

    def quantile(self, u: Array) -> Array:
        return np.asarray(-self.mean * np.log1p(-u))


@frozen
class Normal:
    """A normal distribution, truncated to `low` and `high` if they are given."""

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    def __attrs_post_init__(self) -> None:
        _require(0 < self.sd < math.inf, self, "a positive, finite sd")
        _require(self._tails()[2] > 0, self, "some mass between low and high")

    def _tails(self) -> tuple[float, float, float]:
        """The side measured from, which keeps a far tail precise; the mass before; the mass."""
        side = -1.0 if self.low > self.mean else 1.0
        first, last = (
            math.erfc(-side * (end - self.mean) / self.sd / math.sqrt(2)) / 2
            for end in (self.low, self.high)
        )
        return side, first, side * (last - first)

    def log_density(self, x: Array) -> Array:
        constant = math.log(self.sd * math.sqrt(2 * math.pi) * self._tails()[2])
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - constant

    def quantile(self, u: Array) -> Array:
        side, first, mass = self._tails()
        return np.asarray(self.mean + side * self.sd * scipy.special.ndtri(first + side * u * mass))


def floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(value) for value in values)


@frozen
class Discrete:
    """A prior on finitely many values, in proportion to `weights` (equal by default)."""

    values: tuple[float, ...] = field(converter=floats)
    weights: tuple[float, ...] = field(converter=floats)

    @weights.default
    def _equal(self) -> tuple[float, ...]:
        return (1.0,) * len(self.values)

    def __attrs_post_init__(self) -> None:
        proper = len(self.values) == len(self.weights) > 0
        proper = proper and all(0 < weight < math.inf for weight in self.weights)
        _require(proper, self, "one positive weight for each value")


@frozen
class Parameter:
    name: str
    prior: Prior | Discrete
