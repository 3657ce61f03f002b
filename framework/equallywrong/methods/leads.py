"""One model's lead over each rival, and what resampling misses of its uncertainty.

A resample takes the observations' spread for the truth's, and the fits for exact. So two rows that
agree make every resample agree. The allowances here fade as observations accumulate.
"""

from typing import Self

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.fitted.analysis import Analysis, Support


@frozen(eq=False)
class Leads:
    """Each array is (R, K). Chances are those of falling so far behind the leader at a tie."""

    leading: Array
    """The leader and its twins."""
    normal: Array
    """The chance by the normal approximation, which is Vuong's test."""
    excess: Array
    """What Student's t adds to that, with the error of the fits in its variance."""
    least: Array
    """The chance that the m observations that favour the leader all do so by luck, 2⁻ᵐ."""

    @classmethod
    def of(cls, analysis: Analysis, leader: Array | None = None, spread: float = 1.0) -> Self:
        """`leader`, (R,), defaults to the highest likelihood. `spread` scales standard errors."""
        if leader is None:
            leader = analysis.totals.argmax(axis=1)
        rows, weights = np.arange(len(leader)), analysis.batch.weights[:, None]
        n = analysis.batch.n[:, None]
        d = analysis.pointwise[rows, :, leader][..., None] - analysis.pointwise
        total = analysis.totals[rows, leader, None] - analysis.totals
        scatter = (weights @ (d - (total / n)[:, None]) ** 2)[:, 0]
        rounding, freedom = analysis.rounding[:, None], np.maximum(n - 1, 1)
        normal = scipy.special.ndtr(-total / spread / np.sqrt(scatter + rounding**2))
        error = np.sqrt(scatter * n / freedom + analysis.fit_error[:, None] ** 2)
        behind = (total > rounding) & ~analysis.ruled_out
        student = scipy.special.stdtr(freedom, -total / spread / error)
        favouring = (weights @ (d > rounding[..., None]))[:, 0]
        return cls(
            analysis.twin_of == analysis.twin_of[rows, leader, None],
            normal,
            np.where(behind, (student - normal).clip(0), 0),
            np.where(behind, 0.5 ** np.maximum(favouring, 1), 0),
        )

    def tempered(self, chance: Array) -> Array:
        """The leader's p-value or share of wins, (R, ...), less the allowances."""
        excess, least = (part.max(axis=1, keepdims=True) for part in (self.excess, self.least))
        return np.asarray(np.minimum(chance * (1 - excess), 1 - least))

    def p_values(self, support: Support) -> Support:
        """The p-values of a test, with the allowances."""
        rivals = np.maximum(support.values + self.excess, self.least).clip(0, 1)
        return evolve(support, values=np.where(self.leading, self.tempered(support.values), rivals))

    def shares(self, support: Support) -> Support:
        """Shares that sum to 1, with the allowances passed from the leader to its rivals."""
        held = (support.values * self.leading).sum(axis=1, keepdims=True)
        lost, claims = held - self.tempered(held), np.maximum(self.excess, self.least)
        gained = lost * claims / (claims.sum(axis=1, keepdims=True) + 1e-300)
        kept = 1 - self.leading * lost / (held + 1e-300)
        return evolve(support, values=support.values * kept + gained)
