"""Averages over bootstrap resamples: refitted where that is cheap, and by RELL where it is not."""

from collections.abc import Iterable

import numpy as np

from equallywrong.core.batch import Array, chunks
from equallywrong.core.errors import InputError
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.methods.method import Method, Support
from equallywrong.methods.sampling_unit import SamplingUnits

CHUNK_CELLS = 60_000
"""Resamples times rows that are fitted at once, which bounds the memory of a fit."""
_DEFAULT_DRAWS, _MAX_DRAWS = 3 * 10**6, 2 * 10**7
"""Limits on resamples times models, which set the time that a method takes."""
_ALWAYS_DRAWN, _ALWAYS_ALLOWED = 1000, 10_000
"""Resamples, however many the models. The first gives a proportion to 0.016."""
_TOLERATED_FAILURES = 0.02
"""A larger share of failed resamples fails the data set. Any share is added to the error."""
_PILOT_FROM, _PILOT_SIZE = 400, 200
"""From so many resamples it pays to set up their integration once, on a pilot of about so many."""


def resample_count(fitted: FittedModels, *, in_simulation: int, otherwise: int) -> int:
    """The number of resamples that the user asked for, or else the default that applies."""
    models = len(fitted.models)
    if fitted.resamples is None:
        affordable = max(_DEFAULT_DRAWS // models, _ALWAYS_DRAWN)
        return min(in_simulation if fitted.in_simulation else otherwise, affordable)
    if fitted.resamples > (most := max(_MAX_DRAWS // models, _ALWAYS_ALLOWED)):
        raise InputError(f"With {models:,} models, resamples can be at most {most:,}.")
    return fitted.resamples


def averaged(values: Iterable[Iterable[Array]], failures: Array) -> Support:
    """The mean over resamples of each data set's values in [0, 1], given in batches (K, some).

    The Monte Carlo error is at least 1 / count, and grows by the share (R,) of failed resamples.
    """
    means, errors = [], []
    for batches in values:
        count, sums, squares = 0, np.zeros(1), np.zeros(1)
        for draws in batches:
            count, sums = count + draws.shape[1], sums + draws.sum(axis=1)
            squares = squares + np.einsum("kb,kb->k", draws, draws)
        means.append(sums / count)
        errors.append(np.sqrt(((squares + 1) / count - means[-1] ** 2) / count))
    error = np.minimum(np.array(errors) + failures[:, None], 1)
    return Support(np.array(means), error, failures > _TOLERATED_FAILURES)


def refitted(
    fitted: FittedModels,
    count: int,
    rng: "np.random.Generator",
    method: Method,
    *,
    predictive: bool = False,
) -> tuple[Array, Array]:
    """A method's values (R, 1, K, count) on refitted resamples, and the share (R,) that failed."""
    batch, units, source = fitted.batch, SamplingUnits(fitted), fitted.for_resampling()
    data_sets = np.repeat(np.arange(len(batch)), count)
    values, failed = np.empty((len(data_sets), len(fitted.models))), np.empty(len(data_sets))
    for part in chunks(len(data_sets), batch.weights.shape[1], CHUNK_CELLS):
        origins = data_sets[part]
        counts = units.resample(rng, origins, predictive=predictive)
        if method.marginal and not part.start and len(data_sets) >= _PILOT_FROM:
            step = 1 + len(counts) // _PILOT_SIZE
            source = fitted.for_resampling(fitted.refit(counts[::step], origins[::step]))
        support = method.compute(source.refit(counts, origins, int(rng.integers(2**63))))
        values[part], failed[part] = support.values, support.failed
    return values.reshape(len(batch), 1, count, -1).mT, failed.reshape(-1, count).mean(axis=1)
