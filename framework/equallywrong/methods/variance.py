"""The variance of a lead in log-likelihood, in its independent and its dependent part."""

from typing import Self

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.core.batch import Array

_MOST_ABSORBED = 0.8
"""More parameters than groups cannot all be of whole groups, and must not rule out any verdict."""
_HIDDEN_BY_FITTING = 3
"""The effective sample size of a fit's ratios overstates the unnamed groups about so many times."""
_CHANCE_EFFECT = 1.4
"""Independent observations show a larger design effect along their order one time in six."""


@frozen(eq=False)
class Variance:
    """Of each summed log-likelihood ratio, (R, K)."""

    independent: Array
    """If the observations were independent."""
    excess: Array
    """What their dependence adds."""
    freedom: Array | float = np.inf
    """The degrees of freedom of the excess."""
    groups: int | None = None
    """How many it was measured between; None if along the order."""

    @property
    def design_effect(self) -> Array:
        """The factor by which dependence multiplies the variance (Kish 1965)."""
        return np.asarray(1 + self.excess / (self.independent + 1e-100))

    @property
    def clear_excess(self) -> Array:
        """The excess, faded out where chance alone often gives as much."""
        return np.asarray(self.excess * (self.design_effect - _CHANCE_EFFECT).clip(0, 1))

    def after_fitting(self, parameters: Array, n: Array) -> Self:
        """With the excess that so many fitted parameters may have absorbed, as covariates of whole
        groups do. Each takes the place of one independent unit."""
        units = self.groups or n / self.design_effect / _HIDDEN_BY_FITTING
        absorbed = np.minimum(parameters / units, _MOST_ABSORBED)
        absorbed = absorbed * self.clear_excess / (self.excess + 1e-100)
        return evolve(
            self, excess=self.excess / (1 - absorbed), freedom=self.freedom * (1 - absorbed)
        )

    def degrees_of_freedom(self, whole: Array) -> Array:
        """Of a variance `whole`, of which only the excess is uncertain."""
        return np.asarray(self.freedom / np.maximum(self.excess / (whole + 1e-100), 1e-6) ** 2)

    def tail(self, t: Array, whole: Array) -> Array:
        """The one-sided p-value of a lead of `t` standard errors, each the root of `whole`."""
        if not self.excess.any():
            return np.asarray(scipy.special.ndtr(-t))
        return np.asarray(scipy.special.stdtr(self.degrees_of_freedom(whole), -t))
