"""Cox's (1961) test of separate families, by the parametric bootstrap."""

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.core.errors import InputError
from equallywrong.core.protocols import CanSimulate, Model
from equallywrong.core.truths import Categorical
from equallywrong.fitted.analysis import as_analysis
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.fitted.outcomes import outcome_probabilities
from equallywrong.methods.method import Method, Support
from equallywrong.methods.pairwise_tests import deficit_to_best
from equallywrong.methods.resampling import CHUNK_CELLS, averaged, resample_count

_TIED = 1e-7
"""Deficits that are this close differ only by the optimiser's error."""
_LARGE_BATCH = 5000
"""With so many rows, 999 refits a model would be slow, and 199 still resolve p = 0.005."""


def _simulate_like(
    model: Model, theta: Array, like: Batch, space: Categorical | None, rng: "np.random.Generator"
) -> Batch:
    """For each data set of `like`, a new one of its size from the model at its `theta`, (d, R)."""
    if space is not None:
        listed = outcome_probabilities(model, theta, space)
        total = listed.sum(axis=1, keepdims=True)
        if abs(total - 1).max() < 0.001:
            return Batch(space.points, rng.multinomial(np.rint(like.n).astype(int), listed / total))
    if not isinstance(model, CanSimulate):
        raise InputError(
            f"Model {model.name!r} cannot be simulated: it has no `simulate`, and its outcomes "
            "are not all listed."
        )
    return model.simulate(rng, theta, like)


def _cox(fitted: FittedModels) -> Support:
    """Each model in turn is the null. How often would a rival do this well against it?"""
    analysis = as_analysis(fitted, "cox")
    batch, rng = analysis.batch, analysis.rng("cox")
    default = 999 if batch.weights.size < _LARGE_BATCH else 199
    count = resample_count(analysis, in_simulation=199, otherwise=default)
    rows = np.repeat(np.arange(len(batch)), count)
    exceeded = np.empty((len(rows), len(analysis.models)))
    failed = np.zeros(len(rows))
    for k, model in enumerate(analysis.models):
        observed = deficit_to_best(analysis.ratios.totals.T)[k]
        for part in chunks(len(rows), batch.weights.shape[1], CHUNK_CELLS):
            origins = rows[part]
            theta = analysis.fits[k].theta[:, origins]
            data = _simulate_like(model, theta, batch.take(origins), analysis.space, rng)
            drawn = evolve(analysis, batch=data, design=None)
            deficit = deficit_to_best(drawn.ratios.totals.T)[k]
            exceeded[part, k] = deficit >= observed[origins] - _TIED
            failed[part] += drawn.unconverged
    share = averaged(
        exceeded.reshape(len(batch), 1, count, -1).mT, failed.reshape(-1, count).mean(axis=1)
    )
    # The data count as one more draw, which keeps the level exact.
    p_values = (1 + count * share.values) / (1 + count)
    return Support(p_values, share.error, share.failed | analysis.unconverged)


COX = Method("cox", "Cox's test that the model is true, by parametric bootstrap.", _cox, test=True)
