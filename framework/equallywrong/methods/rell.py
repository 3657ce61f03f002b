"""Resampling of estimated log-likelihoods: RELL (Kishino, Miyata and Hasegawa 1990)."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array, chunks

_FEW_POINTS = 32
"""A data set with no more distinct points is resampled exactly."""
_MAX_HEAVY = 128
"""Bounds the cost of a resample, which is in proportion to the points that are drawn exactly."""
_HEAVY_LEVERAGE = 0.003
"""A point with a larger share of some contrast's variance would make a normal sum inaccurate."""
_MANY_MODELS, _MOST_NORMAL = 100, 1000
"""The normal approximation costs the cube of the number of models. So all points are resampled
exactly past the second number, and past the first if there are no more points than models."""
BATCH_DRAWS = 3 * 10**6
"""Resamples times models that are held in memory at once: 24 MB an array."""


@frozen(eq=False)
class RellSampler:
    """Draws bootstrap log-likelihoods of one data set, under its C distinct, possible models.

    Heavy points, which have high leverage on some contrast between the models, are resampled
    exactly. The sum of the other, light points is drawn from its normal approximation.
    """

    column_of: Array
    """(K,): which of the C stands for each model, or -1 if it is ruled out."""
    totals: Array
    """(C,): the log-likelihoods of the data."""
    n: float
    heavy: Array
    """(H, C)"""
    heavy_counts: Array
    light_mean: Array
    light_axes: Array
    """(C, C): a square root of the light points' covariance; (C, 0) if there are none."""
    heavy_columns: Array | slice = field(factory=lambda: slice(None))
    """The C columns of `heavy` that count, if it has more."""

    @classmethod
    def of(
        cls, values: Array, counts: Array, totals: Array, representative: Array, ruled_out: Array
    ) -> Self:
        """From sampling units' log-likelihoods (U, K) and counts (U,). The rest are (K,)."""
        distinct = np.unique(representative[~ruled_out])
        column_of = np.where(ruled_out, -1, np.searchsorted(distinct, representative))
        if len(distinct) > _MOST_NORMAL or len(distinct) >= max(len(values), _MANY_MODELS):
            # The values stay where they are, since a copy could be large.
            none = np.empty((len(distinct), 0))
            return cls(
                column_of, totals[distinct], counts.sum(), values, counts, none, none, distinct
            )
        values, counts = values[np.ix_(counts > 0, distinct)], counts[counts > 0]
        heavy = _is_heavy(values, counts)
        light = _moments(values[~heavy], counts[~heavy])
        return cls(column_of, totals[distinct], counts.sum(), values[heavy], counts[heavy], *light)

    def for_models(self, values: Array, ruled_out: float = 0.0) -> Array:
        """From the distinct models' values (C, ...) to all the models' (K, ...)."""
        result = values[self.column_of].astype(float, copy=False)
        result[self.column_of < 0] = ruled_out
        return result

    def batches(
        self, rng: "np.random.Generator", count: int, scale: float = 1.0
    ) -> Iterator[Array]:
        """As `draw`, a few resamples at a time if there are many models."""
        for part in chunks(count, len(self.column_of), BATCH_DRAWS):
            yield self.draw(rng, part.stop - part.start, scale)

    def draw(self, rng: "np.random.Generator", count: int, scale: float = 1.0) -> Array:
        """(C, count): log-likelihoods of resamples of `scale` n observations, rescaled to n."""
        size = max(1, round(scale * self.n))
        heavy_sizes = rng.binomial(size, min(1, self.heavy_counts.sum() / self.n), count)
        sums = np.zeros((len(self.totals), count))
        if len(self.heavy):
            # Many models make a long product, which is fast only for many resamples at once.
            for part in chunks(count, len(self.heavy), max(2**15, self.heavy.size // 8)):
                sums[:, part] = self._heavy_sums(rng, heavy_sizes[part])
        if self.light_axes.size:
            noise = self.light_axes @ rng.standard_normal(sums.shape)
            sums += noise * np.sqrt(size - heavy_sizes)
            sums += np.outer(self.light_mean, size - heavy_sizes)
        return sums * (self.n / size)

    def _heavy_sums(self, rng: "np.random.Generator", sizes: Array) -> Array:
        counts, points = self.heavy_counts, len(self.heavy)
        if counts.sum() > 4 * points or (counts % 1).any():
            drawn = rng.multinomial(sizes, counts / counts.sum())
        else:
            # For rare points, picking observations is several times faster than a multinomial.
            observations = np.repeat(np.arange(points), counts.astype(int))
            cells = observations.take(rng.integers(len(observations), size=sizes.sum()))
            cells += np.repeat(np.arange(len(sizes)) * points, sizes)
            drawn = np.bincount(cells, minlength=len(sizes) * points).reshape(-1, points)
        return np.asarray(drawn.astype(float) @ self.heavy).T[self.heavy_columns]


def _moments(values: Array, counts: Array) -> tuple[Array, Array]:
    """The mean (C,) of points (P, C), and a square root of their covariance."""
    if not len(values):
        return np.zeros(values.shape[1]), values.T
    weights = counts / counts.sum()
    mean = weights @ values
    centred = (values - mean) * np.sqrt(weights)[:, None]
    covariance = centred.T @ centred
    # Through correlations, so that a model far from the rest costs a close pair no precision.
    sd = np.sqrt(covariance.diagonal())[:, None] + 1e-150
    sizes, vectors = np.linalg.eigh(covariance / sd / sd.T)
    return mean, sd * vectors * np.sqrt(sizes.clip(0))


def _is_heavy(values: Array, counts: Array) -> Array:
    """(P,): the points of most leverage on any contrast between the models."""
    if len(values) <= _FEW_POINTS:
        return np.ones(len(values), dtype=bool)
    mean, axes = _moments(values, counts)
    white = (values - mean) @ np.linalg.pinv(axes, rtol=1e-7).T
    leverage = np.einsum("pc,pc->p", white, white) / counts.sum()
    heavy = leverage > _HEAVY_LEVERAGE
    heavy[np.argsort(-leverage)[_MAX_HEAVY:]] = False
    return np.asarray(heavy)
