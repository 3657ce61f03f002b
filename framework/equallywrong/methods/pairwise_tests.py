"""The Vuong, KH and SH tests of each model against the best of the others.

KH (Kishino and Hasegawa 1989) and SH (Shimodaira and Hasegawa 1999) are as CONSEL defines them.
A small p-value rejects the model. Models with an identical fit are not each other's rivals. One
that is ruled out gets 0, and takes no part in the tests of the rest.
"""

from collections.abc import Callable, Iterator

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support, exact_support
from equallywrong.methods.rell import RellSampler
from equallywrong.methods.resampling import averaged, resample_count
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.small_samples import SmallSampleCorrection


def corrected(
    fitted: FittedModels, support: Support, correction: SmallSampleCorrection | None = None
) -> Support:
    """P-values corrected for small samples: 0 if ruled out, and 1 if no distinct rival is left."""
    correction, out = correction or SmallSampleCorrection.of(fitted), fitted.ratios.ruled_out
    settled = out | (out | correction.leading).all(axis=1, keepdims=True)
    values = np.where(settled, ~out, correction.p_values(support.values))
    return Support(values, np.where(settled, 0.0, support.error), support.failed)


def _vuong(fitted: FittedModels) -> Support:
    correction = SmallSampleCorrection.of(fitted)
    second = np.where(correction.leading, -np.inf, fitted.ratios.totals).argmax(axis=1)[:, None]
    ahead = 1 - np.take_along_axis(correction.normal, second, axis=1)
    values = np.where(correction.leading, ahead, correction.normal)
    return corrected(fitted, exact_support(fitted, values), correction)


def deficit_to_best(sums: Array) -> Array:
    """How far each log-likelihood of (C, count) is behind the best of the others."""
    if len(sums) == 1:
        return np.zeros(sums.shape)
    first = sums.max(axis=0)
    alone = sums == first
    alone &= alone.sum(axis=0) == 1
    second = np.where(alone, -np.inf, sums).max(axis=0)
    return np.asarray(np.where(alone, second, first) - sums)


def _deficit_to_rival(sums: Array, totals: Array) -> Array:
    """How far each log-likelihood of (C, count) is behind that of its best rival in the data."""
    order = np.argsort(-totals, kind="stable")[:2]
    rival = np.where(np.arange(len(totals)) == order[0], order[-1], order[0])
    return np.asarray(sums[rival] - sums)


def tie_tolerance(threshold: Array) -> Array:
    """A deficit that is this close to a threshold equals it, but for floating-point error."""
    return np.asarray(1e-9 * (1 + abs(threshold)))


def _centred_test(
    fitted: FittedModels, name: str, deficits: Callable[[Array, Array], Array]
) -> Support:
    """The mid-p proportion of resamples, centred on a tie, whose deficit exceeds the data's."""
    rng, count = fitted.rng(name), resample_count(fitted, in_simulation=1000, otherwise=30_000)

    def exceeded(sampler: RellSampler) -> Iterator[Array]:
        totals = sampler.totals
        observed = deficits(totals[:, None], totals)
        slack = tie_tolerance(observed)
        for sums in sampler.batches(rng, count):
            null = deficits(sums - totals[:, None], totals)
            yield sampler.for_models(
                0.5 * (null > observed + slack) + 0.5 * (null >= observed - slack)
            )

    samplers = SamplingUnits(fitted).rell_samplers()
    return corrected(fitted, averaged(map(exceeded, samplers), 1.0 * fitted.unconverged))


def _kh(fitted: FittedModels) -> Support:
    return _centred_test(fitted, "kh", _deficit_to_rival)


def _sh(fitted: FittedModels) -> Support:
    return _centred_test(fitted, "sh", lambda sums, _: deficit_to_best(sums))


VUONG = Method("vuong", "Vuong's normal test.", _vuong, test=True)
KH = Method("kh", "Kishino and Hasegawa's test.", _kh, test=True)
SH = Method("sh", "Shimodaira and Hasegawa's test.", _sh, test=True)
