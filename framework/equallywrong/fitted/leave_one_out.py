"""Leave-one-out cross-validation from posterior draws, by ArviZ's Pareto-smoothed importance
sampling (Vehtari, Gelman and Gabry 2017)."""

import math
import warnings
from typing import Any

import numpy as np

from equallywrong.core.batch import Array, chunks, log_sum_exp, normalise
from equallywrong.io.fits.extra import from_bayes_extra
from equallywrong.io.fits.records import Draws, LeaveOneOut

_MOST_MONITORED = 1000
"""The mean efficiency of so many quantities is that of all. It only sets the length of a tail."""
_CHUNK_CELLS = 2**20
_FEWEST_IN_A_CHAIN = 4


def leave_one_out(draws: Draws) -> LeaveOneOut:
    statistics = from_bayes_extra("arviz_stats.base").array_stats
    chains, length, n = (values := draws.log_likelihood).shape
    estimates, weight_sums = np.empty((3, n)), np.zeros(chains * length)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        efficiency = _relative_efficiency(statistics, draws)
        for part in chunks(n, chains * length, _CHUNK_CELLS):
            block = np.array(values[..., part].reshape(chains * length, -1).T, float, order="C")
            estimates[:, part] = np.transpose([_one(statistics, row, efficiency) for row in block])
            weight_sums += normalise(-block).sum(axis=0)
        # To first order, the sum's error is that of the mean over draws of their total weights.
        influence = (weight_sums * chains * length).reshape(chains, length)
        mixing = chains > 1 and length >= _FEWEST_IN_A_CHAIN
        error = statistics.mcse(influence if mixing else influence.reshape(1, -1))
        r_hat = statistics.rhat(values.sum(axis=2, dtype=float)) if mixing else math.nan
    pointwise, pareto_k, penalties = estimates
    return LeaveOneOut(
        draws.observations,
        pointwise,
        penalties,
        pareto_k,
        chains * length,
        error=float(np.nan_to_num(error)),
        r_hat=float(r_hat),
        divergences=draws.divergences,
    )


def _one(statistics: Any, values: Array, efficiency: float) -> tuple[float, float, float]:
    """One observation's predictive density, Pareto k and penalty."""
    lowest = values.min()
    try:
        density, k, penalty = statistics.loo((values - lowest)[None], r_eff=efficiency)
    except ValueError:
        k = math.nan
    if math.isfinite(k):
        return density + lowest, k, penalty
    # The largest weights tie, as under a discrete parameter or none: there is no tail to smooth.
    log_count = math.log(len(values))
    density, largest = log_count - float(log_sum_exp(-values)), normalise(-values).max()
    k = 0.0 if largest < len(values) ** -0.5 else math.inf
    return density, k, float(log_sum_exp(values)) - log_count - density


def _relative_efficiency(statistics: Any, draws: Draws) -> float:
    """The parameters' mean effective sample size for each draw, as `az.loo` takes it."""
    chains, length, _ = draws.log_likelihood.shape
    if chains == 1 or length < _FEWEST_IN_A_CHAIN:
        return 1.0
    arrays = [a for a in draws.parameters if a.shape[:2] == (chains, length) and a.size]
    arrays = arrays or [draws.log_likelihood]
    step = -(-sum(array.shape[2] for array in arrays) // _MOST_MONITORED)
    monitored = np.concatenate([array[..., ::step] for array in arrays], axis=2, dtype=float)
    sizes = statistics.ess(monitored, chain_axis=0, draw_axis=1, method="mean")
    return float(np.nan_to_num(np.nanmean(sizes) / (chains * length), nan=1.0))
