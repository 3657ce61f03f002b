"""A coin as a truth, and a value or an interval of p as a model. Tails is 0 and heads is 1."""

from collections.abc import Iterator

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array, Batch, Categorical, InputError, Parameter, Uniform

FACES = np.array([0, 1])
_TAIL_SDS, _TAIL_COUNTS = 7.5, 15
"""Counts are negligible past so many standard deviations, plus a margin for skewed tails."""
_MOST_LISTED, _STRATA = 800_000, 2**16
"""More counts, as past n = 10¹⁰, give way to so many evenly spaced ones. That moves a probability
by at most 5e-5, which is about what rounding in the log-likelihoods does at n = 10¹²."""


@frozen(eq=False)
class Coin(Categorical):
    """A truth that can list its data sets, one for each number of heads or run of them."""

    def outcomes(self, n: int) -> Iterator[tuple[Batch, Array]]:
        p = float(self.probabilities[1])
        radius = _TAIL_SDS * np.sqrt(n * p * (1 - p)) + _TAIL_COUNTS if 0 < p < 1 else 0
        first, last = max(0, np.floor(n * p - radius)), min(n, np.ceil(n * p + radius))
        stride = 1 if last - first < _MOST_LISTED else (last - first) // _STRATA
        heads = np.arange(first, last + 1, stride)
        # By ratios of neighbours, since factorials of a large n would lose all precision.
        middle = heads[:-1] + stride / 2
        steps = stride * np.log((n - middle + 0.5) * p / ((middle + 0.5) * (1 - p)))
        log_probability = np.r_[0, steps.cumsum()]
        probability = np.exp(log_probability - log_probability.max())
        if stride > 1:  # Coarser rules on the same counts show the error.
            place = np.arange(len(heads))
            probability = probability * np.array([place >= 0, place % 2 == 0, place % 3 == 1])
        probability /= probability.sum(axis=-1, keepdims=True)
        for start in range(0, len(heads), 20_000):
            part = slice(start, start + 20_000)
            yield Batch(FACES, np.c_[n - heads[part], heads[part]]), probability[..., part]


def coin(p: float) -> Coin:
    return Coin(FACES, np.array([1 - p, p]))


@frozen
class Bias:
    """p is uniform from `low` to `high`. Equal ends make a point, with no parameter."""

    name: str
    low: float
    high: float

    def __attrs_post_init__(self) -> None:
        if self.low > self.high:
            raise InputError(
                f"{self.name}'s low end, {self.low}, is above its high end, {self.high}."
            )

    @property
    def parameters(self) -> list[Parameter]:
        return [] if self.low == self.high else [Parameter("p", Uniform(self.low, self.high))]

    def log_density(self, x: Array, theta: Array) -> Array:
        p = theta[0] if len(theta) else self.low
        return np.asarray(np.log(np.where(x == 1, p, np.where(x == 0, 1 - p, 0.0))))

    def log_marginal(self, batch: Batch) -> Array:
        """The beta-binomial marginal: a difference of incomplete beta functions, from the nearer
        tail.
        """
        if self.low == self.high:
            return np.full(len(batch), np.nan)
        a, b = (1 + (batch.weights * (batch.points == face)).sum(axis=1) for face in (1, 0))
        mirrored = a / (a + b) < (self.low + self.high) / 2
        first, second = np.where(mirrored, b, a), np.where(mirrored, a, b)
        below, above = (
            scipy.special.betainc(first, second, np.where(mirrored, 1 - other, end))
            for end, other in ((self.low, self.high), (self.high, self.low))
        )
        # Where the mass underflows or cancels, NaN asks for numerical integration.
        precise = (above > 1e-280) & (above - below > 1e-7 * above) & np.isclose(a + b - 2, batch.n)
        mass = np.where(precise, above - below, np.nan)
        return np.asarray(scipy.special.betaln(a, b) + np.log(mass / (self.high - self.low)))
