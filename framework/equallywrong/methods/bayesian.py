"""Support from marginal likelihoods: the posterior, and its bootstrap average (BayesBag)."""

from collections.abc import Iterable, Iterator

import numpy as np

from equallywrong.core.batch import Array, normalise
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support
from equallywrong.methods.rell import RellSampler
from equallywrong.methods.resampling import averaged, refitted, resample_count
from equallywrong.methods.sampling_unit import SamplingUnits
from equallywrong.methods.small_samples import SmallSampleCorrection


def _posterior(fitted: FittedModels) -> Support:
    evidence = fitted.evidence
    values = evidence.levelled if fitted.in_simulation else evidence.posterior
    return Support(values, evidence.posterior_error, evidence.failed)


def resampled_posteriors(
    fitted: FittedModels, rng: "np.random.Generator", count: int, *, predictive: bool = False
) -> tuple[Iterable[Iterable[Array]], Array]:
    """Each data set's posteriors on resamples, in batches (K, some); and the share (R,) failed.

    `predictive` resamples stand for new data, and have twice the bootstrap's variance.
    """
    if fitted.can_refit:
        return refitted(fitted, count, rng, POSTERIOR, predictive=predictive)
    # To first order, a log marginal likelihood changes as the maximised log-likelihood does.
    spread = np.sqrt(2) if predictive else 1

    def reweighted(log_posterior: Array, sampler: RellSampler) -> Iterator[Array]:
        for sums in sampler.batches(rng, count):
            change = sampler.for_models(spread * (sums - sampler.totals[:, None]))
            yield normalise(log_posterior[:, None] + change, axis=0)

    posteriors = map(reweighted, fitted.log_posterior, SamplingUnits(fitted).rell_samplers())
    return posteriors, 1.0 * (fitted.evidence.failed | fitted.unconverged)


def _bagged(fitted: FittedModels) -> Support:
    default = 1000 if fitted.can_refit else 20_000
    count = resample_count(fitted, in_simulation=100, otherwise=default)
    support = averaged(*resampled_posteriors(fitted, fitted.rng("bagged"), count))
    return SmallSampleCorrection.of(fitted, support.values.argmax(axis=1)).proportions(support)


POSTERIOR = Method("posterior", "Posterior probability.", _posterior, marginal=True)
BAGGED = Method(
    "bagged",
    "Mean posterior over bootstrap resamples (Huggins and Miller).",
    _bagged,
    marginal=True,
)
