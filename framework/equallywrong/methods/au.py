"""The approximately unbiased (AU) test, by the multiscale bootstrap of Shimodaira (2002).

A model's deficit is how far its log-likelihood is behind the best of the others, and it wins a
resample if that is below 0. One that hardly ever wins, or loses, gives no curve to fit. So the
threshold for a win starts at the median deficit and moves toward 0, until the fit degenerates or
the estimate reverses direction. Over the distance that is left, the deficit is taken to be normal.
"""

import numpy as np
import scipy

from equallywrong.core.batch import Array, chunks
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support
from equallywrong.methods.pairwise_tests import corrected, deficit_to_best, tie_tolerance
from equallywrong.methods.probit import probit_fit
from equallywrong.methods.rell import RellSampler
from equallywrong.methods.resampling import resample_count
from equallywrong.methods.sampling_unit import SamplingUnits

_SCALES = 1.0, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1.3, 1.4
"""Resample sizes relative to n, as in CONSEL. The first sets the thresholds."""
_STEPS = np.array([0, 1, 1.5, 2, 2.5, 3, np.inf])
"""How far each threshold lies from the median deficit toward 0, in standard deviations."""
_DEGENERATE = 2
"""A fit is degenerate if its error exceeds this times count^(-1/4). That shrinks more slowly than
the error of a sound fit, so more resamples reach further into the tail."""
_REVERSAL = 2
"""An estimate reverses if it moves the wrong way by so many standard errors."""
_MODELS_AT_ONCE = 1000
"""Bounds the memory of the fits."""


def _au(fitted: FittedModels) -> Support:
    rng, count = fitted.rng("au"), resample_count(fitted, in_simulation=500, otherwise=30_000)
    parts = (_multiscale(sampler, rng, count) for sampler in SamplingUnits(fitted).rell_samplers())
    thresholds, proportions = map(np.array, zip(*parts, strict=True))
    p, error = np.empty((2, *thresholds.shape[:2]))
    for part in chunks(p.shape[1], 1, _MODELS_AT_ONCE):
        p[:, part], error[:, part] = _extrapolate(thresholds[:, part], proportions[:, part], count)
    return corrected(fitted, Support(p, np.maximum(error, 1 / count), fitted.unconverged))


def _multiscale(
    sampler: RellSampler, rng: "np.random.Generator", count: int
) -> tuple[Array, Array]:
    """Thresholds (K, steps) in standard deviations, and proportions of wins (K, steps, scales)."""
    below, edges = np.zeros((len(sampler.totals), len(_STEPS), len(_SCALES))), None
    for j, scale in enumerate(_SCALES):
        for deficits in map(deficit_to_best, sampler.batches(rng, count, scale)):
            if edges is None:
                median = np.sort(deficits, axis=1)[:, [deficits.shape[1] // 2]]
                sd = deficits.std(axis=1, keepdims=True) + 1e-9
                thresholds = np.sign(median) * np.maximum(abs(median) - _STEPS * sd, 0)
                # A tie is half a win.
                edges = thresholds[:, None] + [[-1], [1]] * tie_tolerance(thresholds)[:, None]
            wins = deficits[:, None, None] < edges[..., None]
            below[..., j] += np.bitwise_count(np.packbits(wins, axis=-1)).sum(axis=(1, 3)) / 2
    proportions = below / count
    return sampler.for_models(thresholds / sd), sampler.for_models(proportions)


def _extrapolate(thresholds: Array, proportions: Array, count: int) -> tuple[Array, Array]:
    """The p-values (R, K) at the step where the threshold stops, and their errors.

    The stopping step is itself random, and on discrete data the steps can disagree widely. So the
    error is a root mean square over all steps, weighted by the probability of stopping at each.
    """
    ndtr, start = scipy.special.ndtr, thresholds[..., :1]
    z, error = _probit_estimates(proportions, count)
    # Each step is taken if both margins, in their standard errors, are positive. An error e rests
    # on about 1/e² rare wins, so its relative error is of the order of e.
    soundness = np.log(_DEGENERATE / count**0.25 / error) / np.minimum(error, 1)
    advance = np.diff(z) * np.sign(start) + _REVERSAL * error[..., 1:]
    advance /= np.hypot(error[..., 1:], error[..., :-1]).clip(max=1)
    repeated = np.diff(thresholds) == 0
    margin = soundness.copy()
    margin[..., 1:] = np.where(repeated, np.inf, np.minimum(soundness[..., 1:], advance))
    stop = np.cumprod(margin > 0, axis=-1).sum(axis=-1, keepdims=True)
    stop_probability = -np.diff(np.cumprod(ndtr(margin), axis=-1), prepend=1, append=0)

    # With no step taken, the normal approximation covers the whole distance.
    z, error = np.dstack([start, z + thresholds]), np.dstack([0 * start, error])
    p_values, spread = ndtr(-z), ndtr(error - abs(z)) - ndtr(-abs(z))
    p = np.take_along_axis(p_values, stop, axis=-1)
    return p[..., 0], np.sqrt((stop_probability * ((p_values - p) ** 2 + spread**2)).sum(axis=-1))


def _probit_estimates(proportions: Array, count: int) -> tuple[Array, Array]:
    """d - c and its error, from binomial proportions (..., scales) of Φ(-(d √r + c / √r))."""
    design, contrast = -(np.sqrt(_SCALES)[:, None] ** [1, -1]), np.array([1.0, -1.0])
    coefficients, covariance = probit_fit(design, proportions, count)
    informative = ((proportions > 0) & (proportions < 1)).sum(axis=-1) > len(contrast)
    error = np.sqrt(covariance @ contrast @ contrast)
    # A finite stand-in for an unknown error, which is degenerate at any count.
    return coefficients @ contrast, np.where(informative, error, 1e6)


AU = Method("au", "Shimodaira's approximately unbiased test.", _au, test=True)
