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
_AT_ONCE = 10**6
_GROUPS = 32


@frozen(eq=False)
class Categorical:
    """A truth on finitely many points. A draw costs the same at any n.

    A point may stand for a class of `multiplicity` outcomes that no model tells apart; its
    probability is then that of the whole class.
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
    """A truth that can only be sampled: `sampler(rng, size)` returns observations (size, ...).

    Expectations are means over one fixed sample of `size`, and carry its error.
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
        sizes = [rows.stop - rows.start for rows in chunks(replicates, n, _AT_ONCE)]
        first = self._sample(rng, n * sizes[0])
        parts = chain([first], (self._sample(rng, n * size) for size in sizes[1:]))
        if first.dtype.kind != "f" and len(distinct(first)[0]) <= n:
            return _counted(parts, n)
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


def _counted(parts: Iterable[Array], n: int) -> Batch:
    """Counts on shared points, from parts that each hold some whole data sets of size n."""
    seen, tables = [], []
    for values in parts:
        points, index = distinct(values)
        seen.append(points)
        tables.append([np.bincount(row, minlength=len(points)) for row in index.reshape(-1, n)])
    points, index = distinct(np.concatenate(seen))
    columns = np.split(index, np.cumsum([len(part) for part in seen])[:-1])
    counts = [
        np.bincount(own, row, len(points))
        for own, table in zip(columns, tables, strict=True)
        for row in table
    ]
    return Batch(points, counts)


def normal_nodes() -> Batch:
    """The trapezoid rule for the standard normal, fine enough for densities with a kink.

    On smooth functions it is exact to rounding. Coarser rules within it measure the error.
    """
    step = np.arange(-820, 821)
    z = step / 100
    rules = np.exp(-z * z / 2) * [
        step % every == first for every, first in ((1, 0), (2, 0), (3, 1))
    ]
    return Batch(z, rules / rules.sum(axis=1, keepdims=True))


@frozen(eq=False)
class _Known(Sampled):
    """A sampled truth with a known density."""

    distribution: Distribution = field(kw_only=True)

    def log_density(self, x: Array) -> Array:
        return self.distribution.log_density(x)


@frozen(eq=False)
class _Continuous(_Known):
    """On the real line, where quantiles give expectations by quadrature."""

    def expectation(self) -> Batch:
        nodes, distribution = normal_nodes(), self.distribution
        tail = scipy.special.ndtr(-abs(nodes.points))
        x = np.where(nodes.points < 0, distribution.quantile(tail), distribution.upper(tail))
        # Rounding puts the farthest nodes on an end of the support, where densities may vanish.
        low, high = distribution.source.support()
        inside = np.nextafter(low, high), np.nextafter(high, low)
        # What the last nodes add shows how much a heavy tail may hold beyond them.
        trimmed = nodes.weights[0] * (tail > 1e-12)
        return Batch(x.clip(*inside), np.vstack([nodes.weights, trimmed / trimmed.sum()]))


def scipy_truth(distribution: Any) -> TrueDistribution:
    """A `scipy.stats` distribution, with all of its parameters set, as a truth."""
    wrapped = Distribution(distribution)
    if not wrapped.univariate:
        return _Known(wrapped.sample, distribution=wrapped)
    if not np.isfinite(wrapped.quantile(np.array(0.5))):
        raise InputError("The truth's distribution has parameters outside their range.")
    if not wrapped.discrete:
        return _Continuous(wrapped.sample, distribution=wrapped)
    if len(values := wrapped.likely_values()) >= MAX_VALUES:
        return _Known(wrapped.sample, distribution=wrapped)
    return Categorical(values, np.exp(wrapped.log_density(values)))


def as_truth(truth: Any) -> TrueDistribution:
    return scipy_truth(truth) if is_scipy(truth) else cast(TrueDistribution, truth)
