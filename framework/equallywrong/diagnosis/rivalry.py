"""Do two fitted models look distinct, indistinct or nested? (Vuong's 1989 variance test.)

Models are indistinct if they would have one and the same best fit to unlimited data. Their squared
log-likelihood ratios then sum to about χ² on the parameters that they do not share. For distinct
models the sum grows with n.
"""

from typing import Literal, TypeAlias

import numpy as np
import scipy

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.calibrated import p_values
from equallywrong.methods.overfitting import NESTED_CAUTION, optimism
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.variance import Variance

Rivalry: TypeAlias = Literal["distinct", "indistinct", "nested", "undetermined"]

_LEVEL = 0.005
"""Of the test that two models are indistinct."""
_TYPICAL = 4.6
"""The 90th percentile of the sum for indistinct models with one unshared parameter each."""
_OVERLAP, _OVERLAP_SHARE = 1.5, 0.2
"""The smaller model's part of the sum is 0 if it is nested, but for noise that grows with the
larger's part. The first also admits one parameter of its own, four times in five."""
_ASSUMED_PARAMETERS = 20
"""Those that two models are taken not to share, where their numbers are not given."""


def _critical(freedom: Array | float) -> Array:
    distinct, places = np.unique(freedom, return_inverse=True)
    return np.where(distinct > 0, scipy.special.chdtri(distinct, _LEVEL), 0.0)[places]


def _looks_nested(gain: Array, squares: Array, extra: Array, effect: Array) -> Array:
    """Whether the larger model's `gain` is what `extra` useless parameters give a true model."""
    smaller, larger = squares / 2 - gain, squares / 2 + gain
    by_chance = np.maximum(larger, 2 * gain) <= effect * _critical(extra)
    return np.asarray((extra > 0) & by_chance & (smaller <= _OVERLAP + _OVERLAP_SHARE * larger))


def _clear(variance: Variance) -> Array:
    """(K,): the design effect, less what chance gives."""
    return np.asarray(1 + variance.clear_excess / (variance.independent + 1e-100)).ravel()


def rivalry(fitted: FittedModels, first: int, second: int, unshared: int | None = None) -> Rivalry:
    """Classify two models by their fits to one data set.

    Parameters
    ----------
    fitted : FittedModels
        Of one data set.
    first, second : int
        The two models' places.
    unshared : int, optional
        How many parameters belong to only one of the two. By default, all of them.

    Returns
    -------
    str
        "distinct", "indistinct", "nested", or "undetermined" if the data cannot tell.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.extending import Analysis, rivalry
    >>> coins, tosses = ew.experiment("fair-coin"), ew.Batch.of([1] * 52 + [0] * 48)
    >>> rivalry(Analysis(coins.models, coins.weights, tosses), 0, 1)
    'distinct'
    """
    fitted = fitted.in_sample
    units, sizes = SamplingUnits(fitted), fitted.parameter_counts
    large, small = sorted([first, second], key=lambda k: (-sizes[k], -fitted.ratios.totals[0, k]))
    gains, squares, variance = units.lead_of(leader := np.array([large]))
    gain, square, effect = gains[0, small], squares[0, small], variance.design_effect[0, small]
    overfit = optimism(units, leader, gains, squares, variance)
    extra, phi = overfit.extra[0, small], max(1, overfit.dispersion[0, small] / effect)
    overfitted = overfit.nested[0, small] and overfit.nested_p[0, small] > _LEVEL * NESTED_CAUTION
    if extra > sizes[large] - sizes[small]:
        return "undetermined"  # A true model leads a close rival just as an overfitted one does.
    if overfitted or _looks_nested(gain, square, extra, _clear(variance)[small]):
        return "nested"
    if unshared is None:
        unshared = sizes[large] + sizes[small] if fitted.parameters_known else _ASSUMED_PARAMETERS
    if square > phi**2 * effect * _critical(unshared):
        return "distinct"
    return "indistinct" if not extra and square <= _TYPICAL else "undetermined"


def _nested_rivals(fitted: FittedModels, winner: int) -> tuple[Array, Array]:
    """(K,): the larger models that look nested with the winner, and the design effects.

    The dispersion is held at 1, since distinct models could pass for nested ones under any other.
    """
    units, extra = SamplingUnits(fitted), fitted.parameter_counts - fitted.parameter_counts[winner]
    if not (extra > 0).any():
        return extra > 0, np.ones(len(extra))
    leads, squares, variance = units.lead_of(np.array([winner]))
    effect = _clear(variance)
    return _looks_nested(-leads[0], squares[0], extra, effect), effect


def wins_by_size(fitted: FittedModels, winner: int, level: float) -> bool:
    """Whether some larger models look nested with the winner, and it beats all others at
    `level`."""
    if not (nested := _nested_rivals(fitted.in_sample, winner)[0]).any():
        return False
    return bool((nested | (p_values(SamplingUnits(fitted), np.array([winner]))[0] < level)).all())


def chance_of_overfitted_winner(fitted: FittedModels, winner: int) -> float:
    """That new data give some nested rival a gain past its Occam factor, if it has no real one.

    Resamples at the present fits cannot show this: the less a rival gains now, the less it moves.
    """
    nested, effect = _nested_rivals(fitted := fitted.in_sample, winner)
    occam = fitted.ratios.totals[0, nested] - fitted.log_posterior[0, nested]
    occam -= fitted.ratios.totals[0, winner] - fitted.log_posterior[0, winner]
    extra = fitted.parameter_counts[nested] - fitted.parameter_counts[winner]
    return float(scipy.special.chdtrc(extra, 2 * occam.clip(0) / effect[nested]).max(initial=0))
