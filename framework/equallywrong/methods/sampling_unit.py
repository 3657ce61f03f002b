"""The sampling unit: what counts as one independent draw from the truth.

No other file assumes that anything is independent. Standard errors, resamples and sample sizes all
come from here. Without a `Design`, each observation is a unit.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.long_run_variance import excess_variance
from equallywrong.methods.rell import RellSampler
from equallywrong.methods.variance import Variance

_CACHED_CELLS, _FEW_MODELS = 2**16, 16
"""Models are taken in parts that fit the processor's cache, but never fewer at a time."""


@frozen(eq=False)
class SamplingUnits:
    """The observations of R data sets, as P distinct rows with counts, and their dependence."""

    fitted: FittedModels

    @property
    def counts(self) -> Array:
        """(R, P)"""
        return self.fitted.batch.weights

    @property
    def n(self) -> Array:
        """(R, 1): the number of observations."""
        return np.asarray(self.counts.sum(axis=1, keepdims=True))

    def summaries(self, leader: Array, of: Callable[[Array], Sequence[Array]]) -> list[Array]:
        """Statistics (R, K) `of` the log-likelihood ratios of each data set's `leader`, (R,).

        `of` gets the ratios to some of the models at a time, (R, P, some), to save memory.
        """
        values = self.fitted.ratios.pointwise
        leading = values[np.arange(len(leader)), :, leader][..., None]
        found = [of(leading - values[..., part]) for part in self._parts()]
        return [np.hstack(parts) for parts in zip(*found, strict=True)]

    def _parts(self) -> list[slice]:
        rows = self.counts.size
        return chunks(len(self.fitted.models), rows, max(_CACHED_CELLS, _FEW_MODELS * rows))

    def sum(self, values: Array) -> Array:
        """Over the observations, from (R, P, K) to (R, K)."""
        return np.asarray((self.counts[:, None] @ values)[:, 0])

    def scatter(self, values: Array) -> Array:
        """The summed squared deviations from the mean, from (R, P, K) to (R, K)."""
        return self.sum((values - (self.sum(values) / self.n)[:, None]) ** 2)

    def variance(self, leader: Array, scatter: Array) -> Variance:
        """Of the leader's log-likelihood ratios, which have this `scatter`."""
        independent = scatter * self.n / np.maximum(self.n - 1, 1)
        if (design := self.fitted.design) is None:
            return Variance(independent, np.zeros(scatter.shape))
        sums, known = self.fitted.block_ratios, self.fitted.excess_variances
        if (k := int(leader[0])) not in known:
            parts = (
                excess_variance(design, sums[:, leader] - sums[:, part], independent[0, part])
                for part in self._parts()
            )
            known[k] = np.hstack([np.broadcast_arrays(*part) for part in parts])
        excess, freedom = known[k]
        real = ~self.fitted.ratios.ruled_out & (excess > self.fitted.ratios.rounding[0] ** 2)
        return Variance(independent, excess * real, freedom, len(sums) if design.by_group else None)

    def variance_against(self, model: int) -> Variance:
        """Of one data set's log-likelihood ratios of this model to each."""
        leader = np.array([model])
        return self.variance(leader, *self.summaries(leader, lambda d: [self.scatter(d)]))

    def lead_of(self, leader: Array) -> tuple[Array, Array, Variance]:
        """The sum of the leader's ratios, the sum of their squares, and the first's variance."""
        total, squares, scatter = self.summaries(
            leader, lambda d: (self.sum(d), self.sum(d * d), self.scatter(d))
        )
        return total, squares, self.variance(leader, scatter)

    def dependent_squares(self, values: Array) -> Array:
        """(R,): the summed variances of the sums of a fit's m scores, (R, P, m)."""
        squares = self.sum(values**2)
        if (design := self.fitted.design) is None:
            return np.asarray(squares.sum(axis=1))
        excess, _ = excess_variance(design, sums := design.block_sums(values[0]), squares[0])
        groups = len(sums) if design.by_group else None
        whole = Variance(squares.sum(axis=1), excess.sum(keepdims=True), groups=groups)
        whole = whole.after_fitting(np.array(values.shape[2]), self.n[:, 0])
        return np.asarray(whole.independent + whole.excess)

    def in_favour(self, leader: Array, variance: Variance) -> Array:
        """(R, K): how many independent units favour the leader over each model."""
        least, design = self.fitted.ratios.rounding[:, None], self.fitted.design
        (rows,) = self.summaries(leader, lambda d: [self.sum(d > least[..., None])])
        if design is None or not design.by_group:
            return rows
        sums = self.fitted.block_ratios
        return np.where(variance.excess > 0, (sums[:, leader] - sums > least).sum(axis=0), rows)

    @cached_property
    def _against_best(self) -> Variance:
        return self.variance_against(int(self.fitted.ratios.maxima[0].argmax()))

    @cached_property
    def _design_effect(self) -> float:
        """For the closest rival of the best fit."""
        if self.fitted.design is None:
            return 1.0
        variance, ratios = self._against_best, self.fitted.ratios
        whole = (variance.independent + variance.excess)[0]
        t = np.where(whole > 0, abs(ratios.totals[0]) / np.sqrt(whole + 1e-100), np.inf)
        return float(variance.design_effect[0, np.where(ratios.ruled_out[0], np.inf, t).argmin()])

    def resample(self, rng: "np.random.Generator", data_sets: Array, *, predictive: bool) -> Array:
        """(B, P): the rows' counts in one bootstrap resample of each of `data_sets`, (B,).

        A `predictive` resample is drawn with the weights of a Bayesian bootstrap (Rubin 1981), so
        it also reflects uncertainty about the truth. Dependent groups are drawn whole. Under
        dependence along the order, the effective number of observations is drawn, and scaled up.
        """
        design, effect = self.fitted.design, self._design_effect
        if design is not None and design.by_group and effect > 1:
            groups = np.ones((len(data_sets), len(design.sizes)))
            return design.row_counts(_multinomial(rng, groups, predictive))
        if effect == 1:
            return _multinomial(rng, self.counts[data_sets], predictive)
        drawn = _multinomial(rng, self.counts[data_sets] / effect, predictive)
        return np.asarray(drawn * self.n / drawn.sum(axis=1, keepdims=True))

    def rell_samplers(self) -> Iterator[RellSampler]:
        """For each data set, a sampler of log-likelihoods at the original fits."""
        ratios = self.fitted.ratios
        values, counts = self._rell_units()
        parts = values, counts, ratios.totals, ratios.representative, ratios.ruled_out
        return map(RellSampler.of, *parts)

    def _rell_units(self) -> tuple[Array, Array]:
        """Rows or groups, (R, U, K), spread so that their resamples have the dependent variance."""
        ratios, design = self.fitted.ratios, self.fitted.design
        if design is None or not (variance := self._against_best).excess.any():
            return ratios.pointwise, self.counts
        if design.by_group and self._design_effect > 1:
            counts = np.ones((1, len(design.sizes)))
            residuals = self.fitted.block_ratios - design.sizes[:, None] * ratios.totals / self.n
            scatter = (residuals**2).sum(axis=0) + 1e-100
            factor = (variance.independent + variance.excess) / scatter
        else:
            counts, factor = self.counts, variance.design_effect
            residuals = ratios.pointwise[0] - ratios.totals / self.n
        residuals *= np.sqrt(factor)
        residuals += ratios.totals / counts.sum()
        return residuals[None], counts


def bootstrap_counts(fitted: FittedModels, rng: "np.random.Generator", count: int) -> Array:
    """Draw bootstrap resamples of one data set, in whatever unit is independent.

    Parameters
    ----------
    fitted : FittedModels
        Of one data set. The unit is that of the best model's lead over its closest rival.
    rng : numpy.random.Generator
        The source of randomness.
    count : int
        The number of resamples.

    Returns
    -------
    array, (count, P)
        How often each resample has each row.

    Examples
    --------
    >>> import numpy as np
    >>> import equallywrong as ew
    >>> from equallywrong.extending import Analysis, bootstrap_counts
    >>> coins, tosses = ew.experiment("fair-coin"), ew.Batch.of([1] * 6 + [0] * 4)
    >>> fitted = Analysis(coins.models, coins.weights, tosses)
    >>> bootstrap_counts(fitted, np.random.default_rng(0), 3).sum(axis=1).tolist()
    [10, 10, 10]
    """
    return SamplingUnits(fitted).resample(rng, np.zeros(count, int), predictive=False)


def _multinomial(rng: "np.random.Generator", counts: Array, predictive: bool) -> Array:
    weights = rng.gamma(counts) if predictive else counts
    sizes = np.rint(counts.sum(axis=1)).astype(int)
    return rng.multinomial(sizes, weights / weights.sum(axis=1, keepdims=True))
