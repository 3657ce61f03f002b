"""The lead in likelihood that a model's extra parameters gain by fitting noise.

Under a true model each gains 1/2. Under a wrong one they gain tr(J⁻¹K)/2 in all (Takeuchi 1976),
which for counts with six times the Poisson variance is six times as much.
"""

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.methods.sampling_unit import SamplingUnits, Variance

_MOST_VARIANCE = 1.5
"""Each fitted parameter adds 1/2 to the variance of a lead, but those that the rivals share cancel.
This much holds the level from n = 25 on censored lifetimes, and costs about a point of power."""
_SLACK = 1.5
"""By how much the dispersion may pass what the spread of the log-likelihoods suggests."""


def optimism_variance(units: SamplingUnits, leader: Array) -> Array:
    """(R, K): what fitting adds to the variance of the leader's lead (compare Shi 2015)."""
    sizes = units.fitted.parameter_counts
    unknown = 0 if units.fitted.parameters_known else np.inf
    return np.asarray(np.minimum((sizes[leader, None] + sizes) / 2 + unknown, _MOST_VARIANCE))


def optimism(
    units: SamplingUnits, leader: Array, total: Array, squares: Array, variance: Variance
) -> Array:
    """(R, K): the part of the leader's lead `total` that is expected from overfitting.

    It is never less than under a true model. `squares` is the sum of the squared differences.
    """
    fitted, sizes = units.fitted, units.fitted.parameter_counts
    extra = np.maximum(sizes[leader, None] - sizes, fitted.unstated_parameters)
    if not extra.any():
        return np.zeros(extra.shape)
    if fitted.has_scores:
        return np.asarray(np.maximum(extra, _takeuchi(units, leader, extra > 0)) / 2)
    # Nested models have Σd² near both 2φΣd and φ²k, for a dispersion φ and k extra parameters.
    whole = squares + variance.excess
    with np.errstate(all="ignore"):
        dispersion = np.fmin(whole / (2 * abs(total)), np.sqrt(whole / extra))
    most = _SLACK * _dispersion_bound(units, leader) * variance.design_effect
    return np.asarray(extra / 2 * np.fmax(1, np.minimum(dispersion, most)))


def _takeuchi(units: SamplingUnits, leader: Array, smaller: Array) -> Array:
    """(R, K): the leader's tr(J⁻¹K) less that of each `smaller` model."""
    sizes, traces = units.fitted.parameter_counts, np.zeros(smaller.shape)
    for k in {*leader[smaller.any(axis=1)], *np.flatnonzero(smaller.any(axis=0))}:
        if sizes[k]:
            # Residuals are smaller than errors, by what the fit absorbs.
            inflation = units.n[:, 0] / np.maximum(units.n[:, 0] - sizes[k], 1)
            traces[:, k] = inflation * units.dependent_squares(units.fitted.scores(k))
    return np.asarray((traces[np.arange(len(leader)), leader, None] - traces) * smaller)


def _dispersion_bound(units: SamplingUnits, leader: Array) -> Array:
    """(R, 1): twice the variance of the leader's log-likelihoods, or 1.

    For normal residuals it is the dispersion of a variance, and the square of that of a mean.
    """
    values = np.array([units.fitted.fits[k].pointwise[r] for r, k in enumerate(leader)])[..., None]
    scatter = units.sum((values - (units.sum(values) / units.n)[:, None]) ** 2)
    return np.asarray(np.fmax(1, 2 * scatter / units.n))
