"""Support from maximised likelihoods."""

import numpy as np

from equallywrong.core.batch import normalise, wins
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support, exact_support
from equallywrong.methods.resampling import averaged, refitted, resample_count
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.small_samples import SmallSampleCorrection


def _ml(fitted: FittedModels) -> Support:
    return exact_support(fitted, wins(fitted.ratios.totals, fitted.ratios.rounding[:, None]))


def _aic(fitted: FittedModels) -> Support:
    return exact_support(fitted, normalise(fitted.ratios.totals - fitted.parameter_counts))


def _bic(fitted: FittedModels) -> Support:
    penalty = np.outer(np.log(fitted.batch.n), fitted.parameter_counts) / 2
    return exact_support(fitted, normalise(fitted.ratios.totals - penalty))


def _bootstrap(fitted: FittedModels) -> Support:
    """The bootstrap proportion (Felsenstein 1985)."""
    rng, correction = fitted.rng("bootstrap"), SmallSampleCorrection.of(fitted)
    if fitted.can_refit:
        count = resample_count(fitted, in_simulation=200, otherwise=2000)
        return correction.proportions(averaged(*refitted(fitted, count, rng, ML)))
    count = resample_count(fitted, in_simulation=1000, otherwise=30_000)
    samplers = SamplingUnits(fitted).rell_samplers()
    first_places = (
        wins(sampler.for_models(sampler.draw(rng, count), ruled_out=-np.inf).T, rounding).T
        for sampler, rounding in zip(samplers, fitted.ratios.rounding, strict=True)
    )
    return correction.proportions(averaged(first_places, 1.0 * fitted.unconverged))


ML = Method("ml", "1 for the highest maximised likelihood, with ties split.", _ml)
AIC = Method("aic", "Akaike weights.", _aic)
BIC = Method("bic", "Schwarz weights.", _bic)
BOOTSTRAP = Method(
    "bootstrap", "Share of resamples in which the model has the highest likelihood.", _bootstrap
)
