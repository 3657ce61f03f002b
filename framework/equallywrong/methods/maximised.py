"""Support from maximised likelihoods."""

from collections.abc import Iterator

import numpy as np

from equallywrong.core.batch import Array, normalise, wins
from equallywrong.core.errors import InputError
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support, exact_support
from equallywrong.methods.rell import RellSampler
from equallywrong.methods.resampling import averaged, refitted, resample_count
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.small_samples import SmallSampleCorrection


def _maxima(fitted: FittedModels, method: str) -> Array:
    if fitted.leave_one_out:
        raise InputError(
            f"The method {method!r} needs maximised likelihoods, which posterior draws do not "
            "give. Leave it out: leave-one-out has already allowed for the parameters."
        )
    return fitted.ratios.totals


def _ml(fitted: FittedModels) -> Support:
    return exact_support(fitted, wins(_maxima(fitted, "ml"), fitted.ratios.rounding[:, None]))


def _aic(fitted: FittedModels) -> Support:
    return exact_support(fitted, normalise(_maxima(fitted, "aic") - fitted.parameter_counts))


def _bic(fitted: FittedModels) -> Support:
    penalty = np.outer(np.log(fitted.batch.n), fitted.parameter_counts) / 2
    return exact_support(fitted, normalise(_maxima(fitted, "bic") - penalty))


def _bootstrap(fitted: FittedModels) -> Support:
    """The bootstrap proportion (Felsenstein 1985)."""
    rng, correction = fitted.rng("bootstrap"), SmallSampleCorrection.of(fitted)
    if fitted.can_refit:
        count = resample_count(fitted, in_simulation=200, otherwise=2000)
        return correction.proportions(averaged(*refitted(fitted, count, rng, ML)))
    count = resample_count(fitted, in_simulation=1000, otherwise=30_000)

    def won(sampler: RellSampler, rounding: float) -> Iterator[Array]:
        for sums in sampler.batches(rng, count):
            yield wins(sampler.for_models(sums, ruled_out=-np.inf).T, rounding).T

    first_places = map(won, SamplingUnits(fitted).rell_samplers(), fitted.ratios.rounding)
    return correction.proportions(averaged(first_places, 1.0 * fitted.unconverged))


ML = Method("ml", "1 for the highest maximised likelihood, with ties split.", _ml)
AIC = Method("aic", "Akaike weights.", _aic)
BIC = Method("bic", "Schwarz weights.", _bic)
BOOTSTRAP = Method(
    "bootstrap", "Share of resamples in which the model has the highest likelihood.", _bootstrap
)
