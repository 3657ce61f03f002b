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
"""Limits on resamples times models, which are held in memory at once: 24 and 160 MB an array."""
_TOLERATED_FAILURES = 0.02
"""A larger share of failed resamples fails the data set. Any share is added to the error."""
_PILOT_FROM, _PILOT_SIZE = 400, 200
"""From so many resamples it pays to set up their integration once, on a pilot of about so many."""


def resample_count(fitted: FittedModels, *, in_simulation: int, otherwise: int) -> int:
    """The number of resamples that the user asked for, or else the default that applies."""
    models = len(fitted.models)
    if fitted.resamples is None:
        return min(in_simulation if fitted.in_simulation else otherwise, _DEFAULT_DRAWS // models)
    if fitted.resamples * models > _MAX_DRAWS:
        raise InputError(
            f"With {models} models, resamples can be at most {_MAX_DRAWS // models:,}."
        )
    return fitted.resamples


def averaged(values: Iterable[Array], failures: Array) -> Support:
    """The mean over resamples of each data set's values (K, count), which lie in [0, 1].

    The Monte Carlo error is at least 1 / count, and grows by the share (R,) of failed resamples.
    """
    means, errors = [], []
    for draws in values:
        count = draws.shape[1]
        means.append(draws.mean(axis=1))
        errors.append(np.sqrt((draws.var(axis=1) + 1 / count) / count))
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
    """A method's values (R, K, count) on refitted resamples, and the share (R,) that failed."""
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
    return values.reshape(len(batch), count, -1).mT, failed.reshape(-1, count).mean(axis=1)
