"""Ready-made true distributions."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias, cast

import numpy as np
import scipy
from attrs import field, frozen

from equallywrong.core.batch import Array, Batch, chunks, distinct
from equallywrong.core.distributions import MAX_VALUES, Distribution, is_scipy
from equallywrong.core.errors import InputError, ModelError
from equallywrong.core.protocols import TrueDistribution

Sampler: TypeAlias = Callable[["np.random.Generator", int], Array]
MAX_OBSERVATIONS = 10**7
"""The largest data set that is drawn an observation at a time."""
_OBSERVATIONS_PER_DRAW = 10**6
_GROUPS = 32
"""Batches into which a fixed sample is split, for a batch-means estimate of its error."""


@frozen(eq=False)
class Categorical:
    """A true distribution on finitely many points. Data sets are multinomial counts, at any n.

    Parameters
    ----------
    points : array_like
        (P, ...): the outcomes.
    probabilities : array_like
        (P,), summing to 1.
    multiplicity : array_like
        How many outcomes each point stands for, where no model tells them apart. A point's
        probability is that of its whole class.
    """

    points: Array = field(converter=np.asarray)
    probabilities: Array = field(converter=np.asarray)
    multiplicity: Array = field(default=np.ones(1), converter=np.asarray)

    def __attrs_post_init__(self) -> None:
        if self.probabilities.shape != self.points.shape[:1]:
            raise InputError("A Categorical needs one probability for each point.")
        if not (self.probabilities.min() >= 0 and abs(self.probabilities.sum() - 1) < 1e-9):
            raise InputError(
                "The truth's probabilities must be at least 0 and sum to 1; they reach down to "
                f"{self.probabilities.min():g} and sum to {self.probabilities.sum():.10g}."
            )

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        counts = rng.multinomial(n, self.expectation().weights[0], replicates)
        seen = counts.any(axis=0)
        return Batch(self.points[seen], counts[:, seen])

    def expectation(self) -> Batch:
        return Batch(self.points, self.probabilities / self.probabilities.sum())

    def log_density(self, x: Array) -> Array:
        known = self.points
        _, labels = distinct(np.concatenate([known, x]))
        mass = np.bincount(
            labels[: len(known)], self.probabilities / self.multiplicity, minlength=len(labels)
        )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mass[labels[len(known) :]]))


@frozen(eq=False)
class Sampled:
    """A true distribution that is known only through a sampler.

    Parameters
    ----------
    sampler : callable
        `sampler(rng, size)` returns independent observations, (size, ...).
    size : int
        The size of the one fixed sample whose means serve as expectations. Results carry its Monte
        Carlo error.
    """

    sampler: Sampler
    size: int = 100_000

    def __attrs_post_init__(self) -> None:
        if not 1000 <= self.size <= MAX_OBSERVATIONS:
            raise InputError(
                f"A sampled truth's size must lie in [1000, {MAX_OBSERVATIONS:.0e}], "
                f"not {self.size}."
            )

    def _sample(self, rng: "np.random.Generator", size: int) -> Array:
        try:
            values = np.asarray(self.sampler(rng, size))
        except Exception as error:
            raise ModelError(f"The truth's sampler raised {error!r}.") from error
        if values.shape[:1] != (size,) or values.dtype.kind not in "biuf":
            raise ModelError(
                f"Asked for {size} observations, the truth's sampler returned {values.dtype} "
                f"of shape {values.shape}. It needs numbers, with one row an observation."
            )
        if not np.isfinite(values).all():
            raise ModelError("The truth's sampler returned a value that is not finite.")
        return values

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        if n > MAX_OBSERVATIONS:
            raise InputError(
                f"This truth is drawn an observation at a time, so n can be at most "
                f"{MAX_OBSERVATIONS:.0e}. A forecast takes any n."
            )
        # Whole numbers shrink to counts, so drawing in parts bounds the memory.
        sizes = [rows.stop - rows.start for rows in chunks(replicates, n, _OBSERVATIONS_PER_DRAW)]
        first = self._sample(rng, n * sizes[0])
        parts = chain([first], (self._sample(rng, n * size) for size in sizes[1:]))
        if first.dtype.kind != "f" and len(distinct(first)[0]) <= n:
            return _tabulate(parts, n)
        points = np.concatenate(list(parts)).reshape(replicates, n, *first.shape[1:])
        return Batch(points, np.ones((replicates, n)), shared=False)

    def expectation(self) -> Batch:
        return self._expectation

    @cached_property
    def _expectation(self) -> Batch:
        each = -(-int(self.size) // _GROUPS)
        points, index = distinct(self._sample(np.random.default_rng(0), each * _GROUPS))
        groups = np.array(
            [np.bincount(part, minlength=len(points)) for part in np.split(index, _GROUPS)]
        )
        mean = groups.mean(axis=0)
        perturbed = mean + (groups - mean) / np.sqrt(_GROUPS * (_GROUPS - 1))
        return Batch(points, np.vstack([mean, perturbed]) / each)


def _tabulate(parts: Iterable[Array], n: int) -> Batch:
    """Counts on shared points, from parts that each hold some whole data sets of size n."""
    seen, tables = [], []
    for values in parts:
        points, index = distinct(values)
        seen.append(points)
        tables.append([np.bincount(row, minlength=len(points)) for row in index.reshape(-1, n)])
    points, index = distinct(np.concatenate(seen))
    columns = np.split(index, np.cumsum([len(part) for part in seen])[:-1])
    counts = [
        np.bincount(part_columns, row, len(points))
        for part_columns, table in zip(columns, tables, strict=True)
        for row in table
    ]
    return Batch(points, counts)


def normal_nodes() -> Batch:
    """Give quadrature nodes and weights for expectations under the standard normal distribution.

    This is the trapezoid rule, which is exact to rounding for smooth functions, with a step fine
    enough for densities with a kink.

    Returns
    -------
    Batch
        Its first row of weights is the rule. The others are coarser rules on the same nodes, which
        estimate the error, as `TrueDistribution.expectation` asks.

    Examples
    --------
    >>> from equallywrong.extending import normal_nodes
    >>> nodes = normal_nodes()
    >>> print(f"{nodes.weights[0] @ nodes.points**4:.3f}")
    3.000
    """
    step = np.arange(-820, 821)
    z = step / 100
    rules = np.exp(-z * z / 2) * [
        step % every == first for every, first in ((1, 0), (2, 0), (3, 1))
    ]
    return Batch(z, rules / rules.sum(axis=1, keepdims=True))


@frozen(eq=False)
class _SampledWithDensity(Sampled):
    """A sampled truth with a known density."""

    distribution: Distribution = field(kw_only=True)

    def log_density(self, x: Array) -> Array:
        return self.distribution.log_density(x)


@frozen(eq=False)
class _Continuous(_SampledWithDensity):
    """A univariate continuous truth. Its quantile function maps `normal_nodes` to its own."""

    def expectation(self) -> Batch:
        nodes, distribution = normal_nodes(), self.distribution
        tail = scipy.special.ndtr(-abs(nodes.points))
        x = np.where(nodes.points < 0, distribution.quantile(tail), distribution.isf(tail))
        # Rounding puts the farthest nodes on an end of the support, where densities may vanish.
        low, high = distribution.source.support()
        inside = np.nextafter(low, high), np.nextafter(high, low)
        # Dropping the outermost nodes estimates the error from truncating a heavy tail.
        trimmed = nodes.weights[0] * (tail > 1e-12)
        return Batch(x.clip(*inside), np.vstack([nodes.weights, trimmed / trimmed.sum()]))


def scipy_truth(distribution: Any) -> TrueDistribution:
    """A `scipy.stats` distribution, with all of its parameters set, as a truth."""
    wrapped = Distribution(distribution)
    if not wrapped.univariate:
        return _SampledWithDensity(wrapped.sample, distribution=wrapped)
    if not np.isfinite(wrapped.quantile(np.array(0.5))):
        raise InputError("The truth's distribution has parameters outside their range.")
    if not wrapped.discrete:
        return _Continuous(wrapped.sample, distribution=wrapped)
    if len(values := wrapped.likely_values()) >= MAX_VALUES:
        return _SampledWithDensity(wrapped.sample, distribution=wrapped)
    return Categorical(values, np.exp(wrapped.log_density(values)))


def as_truth(truth: Any) -> TrueDistribution:
    return scipy_truth(truth) if is_scipy(truth) else cast(TrueDistribution, truth)
