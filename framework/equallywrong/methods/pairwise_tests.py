"""Tests of each model against the best of the others, as CONSEL defines them.

Small p-values reject the model. A model's twins are not among its others. One that is ruled out
gets 0, and has no say in the tests of the rest.
"""

from collections.abc import Callable

import numpy as np
import scipy

from equallywrong.core.batch import Array
from equallywrong.fitted.analysis import Analysis, Method, Support
from equallywrong.methods.leads import Leads
from equallywrong.methods.maximised import exactly
from equallywrong.methods.probit import probit_fit
from equallywrong.methods.rell import Urn, urns
from equallywrong.methods.resampling import averaged

_SCALES = 1.0, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.3, 1.4
_STEPS = np.array([0, 1, 1.5, 2, 2.5, 3, np.inf])
"""How far each bar for a win lies from the median deficit toward 0, in standard deviations."""


def _finished(analysis: Analysis, support: Support, leads: Leads | None = None) -> Support:
    """With the allowances, and 1 where there is nothing to test: no rival but twins is possible."""
    leads, out = leads or Leads.of(analysis), analysis.ruled_out
    settled = out | (out | leads.leading).all(axis=1, keepdims=True)
    values = np.where(settled, ~out, leads.p_values(support).values)
    return Support(values, np.where(settled, 0.0, support.error), support.failed)


def _vuong(analysis: Analysis) -> Support:
    leads = Leads.of(analysis)
    second = np.where(leads.leading, -np.inf, analysis.totals).argmax(axis=1)[:, None]
    ahead = 1 - np.take_along_axis(leads.normal, second, axis=1)
    values = np.where(leads.leading, ahead, leads.normal)
    return _finished(analysis, exactly(analysis, values), leads)


def _behind_best(sums: Array) -> Array:
    """How far each contender of (C, count) is behind the best of the others."""
    if len(sums) == 1:
        return np.zeros(sums.shape)
    first, second = sums[0], np.full(sums.shape[1], -np.inf)
    for row in sums[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    return np.asarray(np.where(sums == first, second, first) - sums)


def _behind_rival(sums: Array, totals: Array) -> Array:
    """How far each contender of (C, count) is behind its best rival in the data."""
    order = np.argsort(-totals, kind="stable")[:2]
    rival = np.where(np.arange(len(totals)) == order[0], order[-1], order[0])
    return np.asarray(sums[rival] - sums)


def _exceeds(values: Array, bar: Array) -> Array:
    """1 or 0, or a half for a tie to within rounding."""
    slack = 1e-9 * (1 + abs(bar))
    return np.asarray(0.5 * (values > bar + slack) + 0.5 * (values >= bar - slack))


def _centred_test(
    analysis: Analysis, name: str, deficits: Callable[[Array, Array], Array]
) -> Support:
    """The share of resamples, centred on a tie, whose deficit exceeds the data's."""
    rng, count = analysis.rng(name), analysis.count(in_simulation=1000, otherwise=30_000)

    def exceeded(urn: Urn) -> Array:
        observed = urn.totals[:, None]
        at_tie = urn.draw(rng, count) - observed
        return urn.for_models(
            _exceeds(deficits(at_tie, urn.totals), deficits(observed, urn.totals))
        )

    failures = 1.0 * analysis.unconverged
    return _finished(analysis, averaged(map(exceeded, urns(analysis)), failures))


def _au(analysis: Analysis) -> Support:
    rng, count = analysis.rng("au"), analysis.count(in_simulation=500, otherwise=30_000)
    bars, shares = zip(*(_multiscale(urn, rng, count) for urn in urns(analysis)), strict=True)
    z, error = _extrapolate(np.array(bars), np.array(shares), count)
    spread = scipy.special.ndtr(error - abs(z)) - scipy.special.ndtr(-abs(z))
    support = Support(scipy.special.ndtr(-z), np.maximum(spread, 1 / count), analysis.unconverged)
    return _finished(analysis, support)


def _multiscale(urn: Urn, rng: "np.random.Generator", count: int) -> tuple[Array, Array]:
    """Each model's bars (K, steps), in standard deviations, and its wins (K, steps, scales)."""
    shares = np.empty((len(urn.totals), len(_STEPS), len(_SCALES)))
    for j, scale in enumerate(_SCALES):
        deficits = _behind_best(urn.draw(rng, count, scale))
        deficits.sort(axis=1)
        if j == 0:
            median, sd = deficits[:, [count // 2]], deficits.std(axis=1, keepdims=True) + 1e-9
            bars = np.sign(median) * np.maximum(abs(median) - _STEPS * sd, 0)
            slack = 1e-9 * (1 + abs(bars))
            edges = np.stack([bars - slack, bars + slack], axis=1)  # A tie is half a win.
        below = [np.searchsorted(*pair) for pair in zip(deficits, edges, strict=True)]
        shares[..., j] = np.mean(below, axis=1) / count
    return urn.for_models(bars / sd), urn.for_models(shares)


def _extrapolate(bars: Array, shares: Array, count: int) -> tuple[Array, Array]:
    """The AU test's normal deviates (R, K) and their errors.

    A model that hardly ever wins, or loses, gives no curve to fit. So the bar for a win starts at
    the median deficit and moves toward 0, until the fit degenerates or turns back (Shimodaira
    2002). Over whatever way is left, the deficit is taken to be normal.
    """
    left = bars[..., 0]
    side, z, error = np.sign(left), np.zeros(left.shape), np.zeros(left.shape)
    going = np.ones(left.shape, dtype=bool)
    for j in range(len(_STEPS)):
        new_z, new_error = _deviate(shares[:, :, j], count)
        degenerate = new_error >= 2 / count**0.25
        turned = (j > 0) & ((z - new_z) * side > 2 * new_error)
        going &= ~degenerate & ~turned
        z, error, left = np.where(going, [new_z, new_error, bars[..., j]], [z, error, left])
    return z + left, error


def _deviate(shares: Array, count: int) -> tuple[Array, Array]:
    """d - c and its error, from binomial shares (..., scales) of Φ(-(d √r + c / √r))."""
    fitted, covariance = probit_fit(-(np.sqrt(_SCALES)[:, None] ** [1, -1]), shares, count)
    contrast = np.array([1.0, -1.0])
    informative = ((shares > 0) & (shares < 1)).sum(axis=-1) >= 3
    error = np.sqrt(covariance @ contrast @ contrast)
    return fitted @ contrast, np.where(informative, error, np.inf)


def _kh(analysis: Analysis) -> Support:
    return _centred_test(analysis, "kh", _behind_rival)


def _sh(analysis: Analysis) -> Support:
    return _centred_test(analysis, "sh", lambda sums, _: _behind_best(sums))


VUONG = Method("vuong", "Vuong's normal test.", _vuong, test=True)
KH = Method("kh", "Kishino and Hasegawa's test.", _kh, test=True)
SH = Method("sh", "Shimodaira and Hasegawa's test.", _sh, test=True)
AU = Method("au", "Shimodaira's approximately unbiased test.", _au, test=True)
