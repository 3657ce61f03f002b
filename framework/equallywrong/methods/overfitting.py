"""The lead in likelihood that a model's extra parameters gain by fitting noise.

Under a true model each gains 1/2. Under a wrong one they gain tr(J⁻¹K)/2 in all (Takeuchi 1976),
which for counts with six times the Poisson variance is six times as much.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.io.fits.records import LeaveOneOut
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.variance import Variance

_MOST_VARIANCE = 1.5
"""Each fitted parameter adds 1/2 to the variance of a lead, but those that the rivals share cancel.
This much holds the level from n = 25 on censored lifetimes, and costs about a point of power."""
_MOST_PER_SQUARE = 3
"""Fitting adds about as much to Σd², so two fits that hardly differ cannot hide more than this."""
_NESTED_WITHIN, NESTED_CAUTION = 1.35, 3
"""Models look nested if the dispersion that their sums imply is within this factor of the expected.
Distinct ones can look so by chance, so the p-value is multiplied by the second."""
_SLACK = 1.5
"""By how much the dispersion may pass what the spread of the log-likelihoods suggests."""


@frozen(eq=False)
class Optimism:
    """What fitting adds to the leader's lead over each model, (R, K)."""

    extra: Array
    """The leader's extra parameters."""
    dispersion: Array
    """What each gains, relative to a true model's 1/2. It is at least 1."""
    variance: Array
    """What to add to Σd², for the variance of the lead (compare Shi 2015)."""
    dependence: Variance
    """With what the extra parameters may have absorbed of it."""
    nested: Array
    """Whether the sums are those of a model that is nested in the leader."""
    nested_p: Array
    """There, the p-value of the quasi-likelihood F test; elsewhere 1."""

    @property
    def mean(self) -> Array:
        return np.asarray(self.extra * self.dispersion / 2)


def optimism(
    units: SamplingUnits, leader: Array, total: Array, squares: Array, variance: Variance
) -> Optimism:
    """From the sums of the leader's differences, and of their squares."""
    fitted, sizes = units.fitted, units.fitted.parameter_counts
    stated = np.maximum(sizes[leader, None] - sizes, 0)
    extra, ones = np.maximum(stated, fitted.unstated_parameters), np.ones(total.shape)
    fitting = (sizes[leader, None] + sizes) / 2 if fitted.parameters_known else np.inf
    unseen = np.minimum(fitting, np.minimum(_MOST_VARIANCE, _MOST_PER_SQUARE * squares))
    if fitted.leave_one_out:
        unseen = _cross_validation_variance(fitted.leave_one_out, leader) * ones
    if not extra.any():
        return Optimism(extra, ones, unseen, variance, extra > 0, ones)
    variance = variance.after_fitting(stated, units.n)
    with np.errstate(all="ignore"):
        # Nested models have Σd² near both 2φΣd and φ²k, for k extra parameters of dispersion φ.
        whole = squares + variance.clear_excess
        implied = whole / (2 * abs(total))
        if fitted.has_scores:
            dispersion = expected = np.fmax(1, _takeuchi(units, leader, extra > 0) / extra)
        else:
            spread, effect = _spread(units, leader), variance.design_effect
            expected, most = spread * effect, _SLACK * spread**2 * effect
            dispersion = np.fmax(1, np.fmin(implied, np.sqrt(whole / extra)).clip(max=most))
        nested = (stated > 0) & (total > 0) & (implied < _NESTED_WITHIN * expected)
        freedom = np.minimum(variance.degrees_of_freedom(squares + variance.excess), units.n)
        p = scipy.special.fdtrc(extra, freedom, 2 * total / extra / np.fmax(implied, dispersion))
    # The extra parameters add φ²k to Σd², but only half as much to the variance.
    counted_twice = np.minimum(dispersion**2 * extra, squares) / 2
    return Optimism(
        extra,
        dispersion,
        np.where(nested, 0, unseen) - counted_twice * (stated > 0),
        variance,
        nested,
        np.where(nested, np.minimum(NESTED_CAUTION * p, 1), 1),
    )


def _cross_validation_variance(fits: Sequence[LeaveOneOut], leader: Array) -> Array:
    """What Σd² misses of the variance of a lead in leave-one-out density, (R, K).

    Even fits that hardly differ hide some, since a useless parameter costs each observation alike
    (Sivula, Magnusson, Matamoros and Vehtari 2020). Where importance sampling fails it flatters a
    model, so the leader's whole penalty there counts as error.
    """
    sampling = np.nan_to_num([fit.error for fit in fits]) ** 2
    flattery = np.array([fit.penalties[fit.unreliable].sum() for fit in fits])
    return np.asarray(_MOST_VARIANCE + sampling + (sampling + flattery**2)[leader, None])


def _takeuchi(units: SamplingUnits, leader: Array, smaller: Array) -> Array:
    """(R, K): the leader's tr(J⁻¹K) less that of each `smaller` model."""
    sizes, traces = units.fitted.parameter_counts, np.zeros(smaller.shape)
    for k in {*leader[smaller.any(axis=1)], *np.flatnonzero(smaller.any(axis=0))}:
        if sizes[k]:
            # Residuals are smaller than errors, by what the fit absorbs.
            inflation = units.n[:, 0] / np.maximum(units.n[:, 0] - sizes[k], 1)
            traces[:, k] = inflation * units.dependent_squares(units.fitted.scores(k))
    return np.asarray((traces[np.arange(len(leader)), leader, None] - traces) * smaller)


def _spread(units: SamplingUnits, leader: Array) -> Array:
    """(R, 1): √2 times the standard deviation of the leader's log-likelihoods, or 1.

    For normal residuals it is the dispersion of a mean, and its square that of a variance.
    """
    values = np.array([units.fitted.fits[k].pointwise[r] for r, k in enumerate(leader)])[..., None]
    return np.asarray(np.sqrt(np.fmax(1, 2 * units.scatter(values) / units.n)))
