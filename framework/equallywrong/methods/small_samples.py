"""Small-sample corrections to bootstrap proportions and p-values.

The bootstrap treats the sample variance as known and the fits as exact, so two units that agree
make every resample agree. Each rival is therefore compared with the leader by Student's t and by a
sign test as well. Both corrections vanish as the sample grows.
"""

from typing import Self

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Support
from equallywrong.methods.sampling_unit import SamplingUnits


@frozen(eq=False)
class SmallSampleCorrection:
    """One-sided p-values (R, K) of each model against the leader, under the null of a tie."""

    leading: Array
    """Marks the leader, and the models with an identical fit."""
    normal: Array
    """By the normal approximation, which is Vuong's (1989) test."""
    t_excess: Array
    """What Student's t adds to that, with the fits' numerical error in its variance."""
    sign_floor: Array
    """2⁻ᵐ: the probability that the m units that favour the leader all do so by chance."""

    @classmethod
    def of(cls, fitted: FittedModels, leader: Array | None = None, spread: float = 1.0) -> Self:
        """`leader`, (R,), defaults to the highest likelihood. `spread` scales standard errors."""
        ratios, units = fitted.ratios, SamplingUnits(fitted)
        if leader is None:
            leader = ratios.totals.argmax(axis=1)
        rows, n = np.arange(len(leader)), units.n
        total = ratios.totals[rows, leader, None] - ratios.totals
        (scatter,) = units.summaries(leader, lambda d: [units.scatter(d)])
        variance, rounding = units.variance(leader, scatter), ratios.rounding[:, None]
        normal = scipy.special.ndtr(
            -total / spread / np.sqrt(scatter + variance.excess + rounding**2)
        )
        whole = variance.independent + variance.excess + ratios.error[:, None] ** 2
        freedom = np.minimum(np.maximum(n - 1, 1), variance.degrees_of_freedom(whole))
        behind = (total > rounding) & ~ratios.ruled_out
        student = scipy.special.stdtr(freedom, -total / spread / np.sqrt(whole))
        return cls(
            ratios.representative == ratios.representative[rows, leader, None],
            normal,
            np.where(behind, (student - normal).clip(0), 0),
            np.where(behind, 0.5 ** np.maximum(units.in_favour(leader, variance), 1), 0),
        )

    def for_leader(self, values: Array) -> Array:
        """The leader's p-value or proportion of wins, (R, ...), corrected downward."""
        excess, floor = (p.max(axis=1, keepdims=True) for p in (self.t_excess, self.sign_floor))
        return np.asarray(np.minimum(values * (1 - excess), 1 - floor))

    def p_values(self, values: Array) -> Array:
        """The p-values of a test, (R, K), corrected."""
        rivals = np.maximum(values + self.t_excess, self.sign_floor).clip(0, 1)
        return np.where(self.leading, self.for_leader(values), rivals)

    def proportions(self, support: Support) -> Support:
        """Proportions that sum to 1, with what the leader loses passed to its rivals."""
        held = (support.values * self.leading).sum(axis=1, keepdims=True)
        lost, claims = held - self.for_leader(held), np.maximum(self.t_excess, self.sign_floor)
        gained = lost * claims / (claims.sum(axis=1, keepdims=True) + 1e-300)
        kept = 1 - self.leading * lost / (held + 1e-300)
        return evolve(support, values=support.values * kept + gained)
