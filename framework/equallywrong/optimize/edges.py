"""The two edges of a parameter's range, each with a coordinate u > 0 that tends to 0 there.

A family often has another as its limit at an edge: the negative binomial tends to the Poisson, and
Student's t to the normal. The density is then usually smooth in u, which is the distance from a
finite bound, the reciprocal of a positive parameter, or the exponential of an unbounded one.
"""

import math

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.priors import Prior


@frozen
class Edge:
    sign: int
    """-1 for the lower edge, and 1 for the upper one."""
    bound: float
    opposite: float
    """The bound at the other edge."""
    power: int = 1
    """2 if the density is smooth in the square of the distance, as in a standard deviation's."""

    def coordinate(self, theta: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            if math.isfinite(self.bound):
                return np.asarray(abs(self.bound - theta) ** self.power)
            if math.isfinite(self.opposite):
                return np.asarray(1 / abs(theta - self.opposite))
            return np.asarray(np.exp(-self.sign * theta))

    def parameter(self, u: Array) -> Array:
        """The inverse of `coordinate`."""
        with np.errstate(divide="ignore"):
            if math.isfinite(self.bound):
                return np.asarray(self.bound - self.sign * u ** (1 / self.power))
            if math.isfinite(self.opposite):
                return np.asarray(self.opposite + self.sign / u)
            return np.asarray(-self.sign * np.log(u))

    def log_jacobian(self, u: Array) -> Array:
        """Of `parameter`."""
        if math.isfinite(self.bound):
            return np.asarray((1 / self.power - 1) * np.log(u) - np.log(self.power))
        return np.asarray(-np.log(u) * (2 if math.isfinite(self.opposite) else 1))

    @property
    def room(self) -> float:
        """The coordinate of the opposite bound."""
        return float(self.coordinate(np.array(self.opposite)))

    def spelled(self, name: str) -> str:
        """The coordinate, as a formula in its parameter's name."""
        origin = self.bound if math.isfinite(self.bound) else self.opposite
        if not math.isfinite(origin):
            return f"exp({'-' * (self.sign > 0)}{name})"
        distance = f"|{name} - {origin:g}|" if origin else f"|{name}|"
        return f"{distance}^{self.power}" if math.isfinite(self.bound) else f"1/{distance}"


def edges_of(prior: Prior) -> tuple[Edge, Edge]:
    return Edge(-1, prior.low, prior.high), Edge(1, prior.high, prior.low)


@frozen
class PriorOfCoordinate:
    """The prior of an edge's coordinate, which that of its parameter implies."""

    prior: Prior
    edge: Edge
    low: float = 0.0

    @property
    def high(self) -> float:
        return self.edge.room

    def log_density(self, x: Array) -> Array:
        return np.asarray(
            self.prior.log_density(self.edge.parameter(x)) + self.edge.log_jacobian(x)
        )

    def quantile(self, u: Array) -> Array:
        return self.edge.coordinate(self.prior.quantile(1 - u if self.edge.sign > 0 else u))
