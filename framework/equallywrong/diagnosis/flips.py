"""The chance that a new data set of the same size would have another winner."""

import math

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, wins
from equallywrong.fitted.fitted_models import EXTERNAL_OPTIMISER_ERROR, FittedModels
from equallywrong.methods.bayesian import resampled_posteriors
from equallywrong.methods.resampling import averaged, resample_count
from equallywrong.methods.small_samples import SmallSampleCorrection

UNDETERMINED = 0.5
"""The error of a chance that resampling cannot estimate."""
_SLIGHT_ODDS = 3
"""Between models with an identical fit, new data readily overturn posterior odds below this."""
_NOISY_ODDS = 1.15
"""A refitted resample's posteriors are good to 0.01, so their error orders odds below this."""


def ties(fitted: FittedModels) -> tuple[Array, Array]:
    """The models (R, K) that tie with the winner, and the data sets (R,) with no estimable flip.

    RELL moves models with an identical fit together, so it cannot show how new data would order
    them. They tie if their odds are slight. Refitting can, unless they differ by integration error.
    """
    log_posterior, ratios = fitted.log_posterior, fitted.ratios
    winner = np.arange(len(log_posterior)), log_posterior.argmax(axis=1)
    gap = log_posterior[winner][:, None] - log_posterior
    # RELL is exact for models that are known to have no parameters.
    approximate = not fitted.can_refit and (fitted.parameter_counts.any() or not fitted.integrated)
    if approximate:
        first = ratios.representative_within(np.maximum(ratios.error, EXTERNAL_OPTIMISER_ERROR))
        close = gap < math.log(_SLIGHT_ODDS)
    else:
        first, close = ratios.representative, gap < math.log(_NOISY_ODDS)
    identical = first == first[winner][:, None]
    return identical & close, approximate & (identical & ~close).any(axis=1)


def flip_chances(fitted: FittedModels) -> tuple[Array, Array]:
    """(R,): the predictive probability that a new data set has another winner, and its error.

    The new one varies about a truth that is itself uncertain, which doubles the bootstrap's
    variance. That is right under a flat prior on the expected log-likelihood ratios.
    """
    count = resample_count(fitted, in_simulation=200, otherwise=500 if fitted.can_refit else 5000)
    new, failed = resampled_posteriors(fitted, fitted.rng("flip"), count, predictive=True)
    tied, undetermined = ties(fitted)
    # Tied models are interchangeable, so they share their wins evenly.
    firsts = (
        [np.nan_to_num(wins(posteriors.T)[:, group].sum(axis=1))[None] for posteriors in batches]
        for batches, group in zip(new, tied, strict=True)
    )
    kept = averaged(firsts, failed)
    full = SmallSampleCorrection.of(fitted, fitted.log_posterior.argmax(axis=1), math.sqrt(2))
    correction = evolve(full, t_excess=full.t_excess * ~tied, sign_floor=full.sign_floor * ~tied)
    chance = 1 - correction.for_leader(kept.values)[:, 0] / np.maximum(tied.sum(axis=1), 1)
    return chance, np.maximum(kept.error[:, 0], UNDETERMINED * undetermined)
