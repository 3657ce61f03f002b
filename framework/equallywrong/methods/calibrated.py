"""Calibrated support: how sure the data are that one model is less wrong than every other."""

import math

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.fitted.likelihood_ratios import IMPOSSIBLE
from equallywrong.methods.method import Method, Support, exact_support
from equallywrong.methods.overfitting import optimism
from equallywrong.methods.sampling_unit import SamplingUnits

_MARGIN = 0.98
"""Asks for 2 standard errors instead of 1.96, so that what the corrections miss stays under 5%."""
_MAX_Z, _LEAST_P = 37, 1e-300
"""Past this, a normal tail underflows to 0, and rivals could not be ranked."""
_MAX_UNSEEN_LOSS = 30
"""Keeps finite the log-likelihood ratio of an outcome that the leader finds impossible."""
_SETTLING_Z = 2 + 0.84
"""An expected lead of so many standard errors passes 2 with a power of 80%."""
_MIN_GROWTH = 1.5
"""The size to settle is at least so many times the present one, which did not settle it."""


def p_values(units: SamplingUnits, leader: Array) -> Array:
    """(R, K): two-sided, of a tie between each data set's `leader` and each model; 0 for itself.

    This is Vuong's (1989) test, corrected for few, skewed, discrete or dependent observations, and
    for overfitting.
    """
    n = units.n

    def moments(d: Array) -> list[Array]:
        total = units.sum(d)
        centred, squared = d - (total / n)[:, None], d * d
        sums = [total, units.sum(squared), units.sum(abs(d) * squared)]
        central = [units.sum(centred**2) / n, units.sum(centred**2 * centred) / n]
        return [*sums, *central, units.sum(d > -IMPOSSIBLE / 2)]

    total, squares, cubes, variance, third, impossible = units.summaries(leader, moments)
    mean = total / n
    varies = variance > 1e-12 * mean**2
    with np.errstate(all="ignore"):
        # A lead often comes from a shortage of rare observations that favour the rival, and then
        # the sample understates the variance. At a tie there would be more of them.
        rare = np.where(varies, -third / variance, _unseen_loss(units, leader, mean))
        at_tie = n * (variance + mean * rare - mean**2)
        # A continuity correction: one observation of the size that matters is discounted.
        discount = np.maximum(cubes / squares, rare / 2)
        overfit = optimism(units, leader, total, squares, units.variance(leader, n * variance))
        spread = overfit.dependence
        whole = np.maximum(squares, at_tie) + spread.excess + overfit.variance
        whole += units.fitted.ratios.error[:, None] ** 2

        def two_sided(lead: Array) -> Array:
            z = np.where(squares > 0, (lead - discount) / np.sqrt(whole), 0.0)
            return 2 * spread.tail(_MARGIN * z.clip(0, _MAX_Z), whole)

        p = two_sided(total - overfit.mean)
        if (overfit.nested_p < p).any():
            p = np.minimum(p, np.maximum(overfit.nested_p, two_sided(total - overfit.extra / 2)))
    p[impossible > 0] = _LEAST_P
    p[np.arange(len(leader)), leader] = 0
    return np.asarray(p)


def _unseen_loss(units: SamplingUnits, leader: Array, mean: Array) -> Array:
    """(R, K): if all units are equal, each rival's log-likelihood ratio on any other outcome."""
    log_p = units.fitted.log_likelihood[np.arange(len(leader)), leader, None] / units.n
    loss = np.log(np.expm1(log_p - mean) / np.expm1(log_p)) + mean
    return np.where(log_p <= 0, np.fmin(loss, _MAX_UNSEEN_LOSS), 0.0)


def _calibrated(fitted: FittedModels) -> Support:
    """The leader gets 1 less its largest p-value. Rivals share the rest in proportion to theirs."""
    leader = np.argmax(fitted.ratios.totals - fitted.parameter_counts / 2, axis=1)
    rows, p = np.arange(len(leader)), p_values(SamplingUnits(fitted), leader)
    largest, total = p.max(axis=1), p.sum(axis=1)
    # However weak its lead, the leader gets no less than any rival.
    for_leader = np.maximum(1 - largest, largest / (largest + total))
    support = p * ((1 - for_leader) / total)[:, None]
    support[rows, leader] = for_leader
    return exact_support(fitted, support)


def size_to_settle(fitted: FittedModels, winner: int) -> float:
    """The n with 80% power for a stable verdict, if every lead is as large as it now looks."""
    if fitted.unconverged[0]:
        return math.nan
    units, rivals = SamplingUnits(fitted), ~fitted.ratios.ruled_out[0]
    rivals[winner] = False
    total, squares, spread = units.lead_of(leader := np.array([winner]))
    leads = (total - optimism(units, leader, total, squares, spread).mean)[0, rivals]
    if (leads <= fitted.ratios.error[0]).any():
        return math.inf
    z = (leads / np.sqrt((squares + spread.excess)[0, rivals])).min(initial=np.inf)
    return float(f"{fitted.batch.n[0] * max(_MIN_GROWTH, (_SETTLING_Z / z) ** 2):.2g}")


CALIBRATED = Method(
    "calibrated", "Recommended. At any tie, passes 0.95 in at most 5% of data sets.", _calibrated
)
