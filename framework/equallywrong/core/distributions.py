"""An adapter over both `scipy.stats` interfaces (frozen distributions and random variables)."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError

MAX_VALUES = 5000
"""The most values of a discrete distribution that are listed."""
_LEAST_DIRECT = 10_000
"""Densities from which SciPy's copying of its arguments costs more than a check without it."""


def family_log_density(family: Any, x: Array, values: Mapping[str, Any]) -> Array:
    """Of a classic family, without the half millisecond that a frozen distribution takes."""
    method = family.logpmf if hasattr(family, "logpmf") else family.logpdf
    shape = np.broadcast_shapes(np.shape(x), *map(np.shape, values.values()))
    if math.prod(shape) >= _LEAST_DIRECT:
        # The formula is not public, so any surprise falls back on the method that is.
        with suppress(Exception):
            found, few = _by_formula(family, x, values), np.linspace(0, math.prod(shape) - 1, 7)
            at = np.unravel_index(few.astype(int), shape)
            given = {name: np.broadcast_to(value, shape)[at] for name, value in values.items()}
            public = method(np.broadcast_to(x, shape)[at], **given)
            if (
                found is not None
                and found.shape == shape
                and np.allclose(found[at], public, 1e-12, 0)
            ):
                return found
    return np.asarray(method(x, **values))


def _by_formula(family: Any, x: Array, values: Mapping[str, Any]) -> Array | None:
    """By the methods that a family overrides; None unless every argument is in its range.

    The public method first repeats each parameter for every point, and with it each constant.
    """
    shapes, loc, scale = family._parse_args(**values)
    shapes = [np.asarray(shape) for shape in shapes]
    low, high = family._get_support(*shapes)
    if not (np.all(family._argcheck(*shapes)) and np.all(scale > 0)):
        return None
    if hasattr(family, "logpmf"):
        k = x - loc
        inside = np.all((low <= k) & (k <= high) & (k == np.floor(k)))
        return np.asarray(family._logpmf(k, *shapes)) if inside else None
    z = (x - loc) / scale
    inside = z.min() > np.max(low) and z.max() < np.min(high)
    return np.asarray(family._logpdf(z, *shapes) - np.log(scale)) if inside else None


def is_scipy(thing: object) -> bool:
    return any(kind.__module__.startswith("scipy.stats") for kind in type(thing).__mro__)


@frozen(eq=False)
class Distribution:
    """Wraps a `scipy.stats` distribution, without importing `scipy.stats`."""

    source: Any

    def __attrs_post_init__(self) -> None:
        if getattr(self.source, "numargs", 0):  # Only a family has this, not a frozen member.
            name, shapes = self.source.name, self.source.shapes
            raise InputError(f"{name} needs its parameters: stats.{name}({shapes}).")

    def _call(self, old: str, new: str, *arguments: Any) -> Array:
        return np.asarray(
            getattr(self.source, old if hasattr(self.source, old) else new)(*arguments)
        )

    @property
    def univariate(self) -> bool:
        return hasattr(self.source, "support")

    @property
    def low(self) -> Any:
        return self.source.support()[0]

    @property
    def high(self) -> Any:
        return self.source.support()[1]

    @property
    def discrete(self) -> bool:
        # The newer classes have a mass function whatever they are.
        if hasattr(self.source, "icdf"):
            return any(k.__name__ == "DiscreteDistribution" for k in type(self.source).__mro__)
        return hasattr(self.source, "logpmf")

    def log_density(self, x: Array) -> Array:
        method = self.source.logpmf if self.discrete else self.source.logpdf
        if self.univariate:
            return np.asarray(method(x))
        # Multivariate distributions squeeze their results, and some want points on the last axis.
        shape = self.sample(np.random.default_rng(0), 1).shape[1:]
        points = x.reshape(-1, *shape)
        if type(self.source).__name__.startswith(("dirichlet_frozen", "wishart", "invwishart")):
            points = np.moveaxis(points, 0, -1)
        return np.reshape(method(points), x.shape[: x.ndim - len(shape)])

    def quantile(self, u: Array) -> Array:
        return self._call("ppf", "icdf", u)

    def sf(self, x: float) -> float:
        """The survival function."""
        return float(self._call("sf", "ccdf", x))

    def isf(self, tail: Array) -> Array:
        """The inverse survival function."""
        return self._call("isf", "iccdf", tail)

    def sample(self, rng: "np.random.Generator", size: int) -> Array:
        if hasattr(self.source, "rvs"):  # Asked for one vector, some drop the first axis.
            return np.asarray(self.source.rvs(size=max(size, 2), random_state=rng))[:size]
        return np.asarray(self.source.sample(size, rng=rng))

    def likely_values(self) -> Array:
        """The support of a discrete distribution, less tails whose mass is below rounding error."""
        if hasattr(listed := getattr(self.source, "dist", self.source), "xk"):
            return np.asarray(listed.xk[listed.pk > 0] - listed.xk[0] + self.source.support()[0])
        first = int(self.quantile(np.array(1e-15)))
        values = np.arange(first, int(min(first + MAX_VALUES, self.source.support()[1] + 1)))
        mass = np.exp(self.log_density(values))
        if len(values) == MAX_VALUES and mass[-1] > 1e-17:
            return values
        return np.asarray(values[(mass[::-1].cumsum()[::-1] > 1e-16) & (mass > 0)])
