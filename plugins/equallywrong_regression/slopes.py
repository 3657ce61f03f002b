"""One slope, with a standard error and a test that do not assume the model to be true."""

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array
from equallywrong.extending import dependence_of
from equallywrong_regression.fits import LinearFit, perturbation

_ORDER_FREEDOM = 12
"""The degrees of freedom with which the framework measures dependence along the order."""


@frozen
class Slope:
    """In the table's units."""

    value: float
    error: float
    """By the HC3 sandwich, widened for dependence."""
    freedom: float

    @property
    def p_value(self) -> float:
        """Of Wald's two-sided test."""
        if not self.error:
            return 1.0
        return float(2 * scipy.special.stdtr(self.freedom, -abs(self.value) / self.error))


def slope_of(fit: LinearFit, predictor: int) -> Slope:
    """Of a predictor with one column. Its degrees of freedom count the units that bear on it."""
    data, design, influence = fit.data, fit.data.design, fit.influence(predictor)
    widening = dependence_of(perturbation(influence, design), 0, 1).widening
    weights = fit.row_weights(predictor) ** 2
    freedom = min(_effective_count(weights), data.n - len(fit.columns)) - 1
    if design and widening > 1:
        groups = _effective_count(np.bincount(design.blocks, weights))
        between = groups - 1 if design.by_group else _ORDER_FREEDOM
        freedom = min(freedom, between / (1 - widening**-2) ** 2)  # Satterthwaite's.
    (column,) = data.columns([predictor])
    scale = data.lengths[-1] / data.lengths[column]
    value, error = fit.slopes[fit.columns.index(column)], widening * np.linalg.norm(influence)
    return Slope(float(scale * value), float(scale * error), max(freedom, 1))


def _effective_count(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
