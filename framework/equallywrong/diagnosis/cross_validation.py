"""Each model's leave-one-out figures, as `az.compare` names them, and whether they hold."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong.io.fits.records import LeaveOneOut

MOST_R_HAT = 1.05
"""Chains past this have not mixed. Short chains that have often pass the stricter 1.01."""


@frozen
class CrossValidation:
    """One model's leave-one-out, by Pareto-smoothed importance sampling."""

    elpd_loo: float
    elpd_loo_error: float
    """The Monte Carlo error; NaN where only the result of `az.loo` was given."""
    elpd_diff: float
    """How far it is behind the best model."""
    elpd_diff_se: float
    """The standard error of that, if the observations are independent."""
    p_loo: float
    max_pareto_k: float
    pareto_k_threshold: float
    bad_pareto_k: tuple[str, ...]
    """The observations past the threshold, the worst first."""
    r_hat: float
    """Of the total log-likelihood; NaN for a single chain."""
    divergences: int

    @property
    def failed(self) -> bool:
        return bool(self.bad_pareto_k) or self.r_hat > MOST_R_HAT


def cross_validations(
    fits: Sequence[LeaveOneOut], labels: Sequence[str] | None
) -> list[CrossValidation]:
    if not fits:
        return []
    best = max(fits, key=lambda fit: fit.pointwise.sum()).pointwise
    return [
        CrossValidation(
            float(fit.pointwise.sum()),
            fit.error,
            float((best - fit.pointwise).sum()),
            math.sqrt(len(best) * (best - fit.pointwise).var()),
            float(fit.penalties.sum()),
            float(fit.pareto_k.max()),
            fit.k_threshold,
            tuple(
                labels[i] if labels else str(i + 1)
                for i in np.argsort(-fit.pareto_k)[: fit.unreliable.sum()]
            ),
            fit.r_hat,
            fit.divergences,
        )
        for fit in fits
    ]
