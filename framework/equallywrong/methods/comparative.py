"""Tests of each model against the best of the others, as CONSEL defines them.

A model's twins are not among its others. Small p-values reject the model.
"""

from collections.abc import Callable

import numpy as np
import scipy

from equallywrong.base.data import Array, wins
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.maximised import exactly
from equallywrong.methods.resampling import mean_over_resamples, reweighted

_SCALES = tuple(k / 10 for k in range(5, 15))


def _best_other(analysis: Analysis) -> Array:
    """(R, K): the rival that each model is tested against; itself, if all are its twins."""
    totals, twins = analysis.totals, analysis.twin_of
    rows = np.arange(len(totals))[:, None]
    first = totals.argmax(axis=1)[:, None]
    leading = twins == twins[rows, first]
    second = np.where(leading, -np.inf, totals).argmax(axis=1)[:, None]
    return np.asarray(np.where(leading, second, first))


def _deficits(sums: Array, twins: Array) -> Array:
    """How far each model, on the last axis, is behind the best of the others."""
    top = sums.max(axis=-1, keepdims=True)
    twins = np.broadcast_to(twins, sums.shape)
    leading = twins == np.take_along_axis(twins, sums.argmax(axis=-1, keepdims=True), axis=-1)
    second = np.where(leading, -np.inf, sums).max(axis=-1, keepdims=True)
    return np.asarray(np.where(leading & (second > -np.inf), second, top) - sums)


def _exceeds(resampled: Array, observed: Array) -> Array:
    """1 or 0, or a half for a tie."""
    pair = np.stack(np.broadcast_arrays(resampled, observed), axis=-1)
    return wins(pair, 1e-9 * (1 + abs(observed[..., None])))[..., 0]


def _vuong(analysis: Analysis) -> Support:
    values, weights = analysis.pointwise, analysis.batch.weights[:, None]
    d = values - np.take_along_axis(values, _best_other(analysis)[:, None], axis=2)
    total = weights @ d
    scatter = weights @ (d - total / analysis.batch.n[:, None, None]) ** 2
    z = total / np.sqrt(scatter + 1e-300)
    return exactly(analysis, scipy.special.ndtr(z[:, 0]))


def _centred_test(
    analysis: Analysis, name: str, statistic: Callable[[Array, slice], Array]
) -> Support:
    """The share of resamples, centred on a tie, whose statistic exceeds the data's."""
    totals, count = analysis.totals[:, None], analysis.count(in_simulation=1000, otherwise=50_000)
    parts = [
        mean_over_resamples(
            _exceeds(statistic(sums[:, 0] - totals[rows], rows), statistic(totals[rows], rows))
        )
        for rows, sums in reweighted(analysis, count, analysis.rng(name))
    ]
    mean, error = np.concatenate(parts, axis=1)
    return Support(mean, error, analysis.unconverged)


def _kh(analysis: Analysis) -> Support:
    rival = _best_other(analysis)[:, None]
    return _centred_test(
        analysis, "kh", lambda sums, rows: np.take_along_axis(sums, rival[rows], axis=2) - sums
    )


def _sh(analysis: Analysis) -> Support:
    return _centred_test(
        analysis, "sh", lambda sums, rows: _deficits(sums, analysis.twin_of[rows, None])
    )


def _au(analysis: Analysis) -> Support:
    count = analysis.count(in_simulation=500, otherwise=30_000)
    parts = []
    for rows, sums in reweighted(analysis, count, analysis.rng("au"), _SCALES):
        deficits = np.stack(
            [_deficits(own, analysis.twin_of[rows, None]) for own in sums.swapaxes(0, 1)]
        )
        parts.append(_extrapolate(deficits))
    mean, error = np.concatenate(parts, axis=1)
    return Support(mean, error, analysis.unconverged)


def _extrapolate(deficits: Array) -> tuple[Array, Array]:
    """AU p-values (R, K) and their errors, from deficits (scales, R, count, K).

    A model that hardly ever wins gives no curve to fit. So the bar for a win starts at the median
    deficit and is lowered toward 0, until the fit degenerates or turns back (Shimodaira 2002).
    """
    count = deficits.shape[2]
    median = np.median(deficits[_SCALES.index(1.0)], axis=1)
    # Where resampling changes nothing, the sign of the deficit is the whole answer.
    z, error = np.sign(median) * 8.0, np.zeros(median.shape)
    going, started = np.ones(median.shape, dtype=bool), np.zeros(median.shape, dtype=bool)
    for part in (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 0):
        bar = (part * median)[:, None]
        slack = 1e-9 * (1 + abs(bar))
        won = (deficits < bar - slack).sum(axis=2) + (deficits <= bar + slack).sum(axis=2)
        new_z, new_error = _probit_fit(won / (2 * count), count)
        turned = started & ((z - new_z) * np.sign(median) > 2 * new_error)
        going &= (new_error < 10 / count**0.25) & ~turned
        z, error = np.where(going, new_z, z), np.where(going, new_error, error)
        started |= going
        # Beyond the last bar that could be fitted, z goes on as it has from the median.
        if part == 1:
            origin, beyond = z, z
        else:
            beyond = np.where(going, origin + (z - origin) / (1 - part), beyond)
    p = scipy.special.ndtr(-beyond)
    spread = scipy.special.ndtr(error - abs(beyond)) - scipy.special.ndtr(-abs(beyond))
    return p, np.maximum(spread, 1 / count)


def _probit_fit(shares: Array, count: int) -> tuple[Array, Array]:
    """d - c and its error, from binomial shares (scales, ...) of Φ(-(d √r + c / √r))."""
    shares = np.moveaxis(shares, 0, -1)
    design = np.sqrt(_SCALES)[:, None] ** [1, -1]
    z = -scipy.special.ndtri(shares.clip(0.5 / count, 1 - 0.5 / count))
    for _ in range(12):
        chance, density = scipy.special.ndtr(-z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        weight = count * density**2 / (chance * (1 - chance))
        inverse = np.linalg.inv((design.T * weight[..., None, :]) @ design + 1e-9 * np.eye(2))
        working = z - ((shares - chance) / density).clip(-2, 2)
        fitted = (inverse @ ((weight * working) @ design)[..., None])[..., 0]
        z = (fitted @ design.T).clip(-6, 6)
    contrast = np.array([1.0, -1.0])
    informative = ((shares > 0) & (shares < 1)).sum(axis=-1) >= 3
    return fitted @ contrast, np.where(informative, np.sqrt(inverse @ contrast @ contrast), np.inf)


VUONG = Method("vuong", "Vuong's normal test.", _vuong, test=True)
KH = Method("kh", "Kishino and Hasegawa's test.", _kh, test=True)
SH = Method("sh", "Shimodaira and Hasegawa's test.", _sh, test=True)
AU = Method("au", "Shimodaira's approximately unbiased test.", _au, test=True)
