"""Support from maximised likelihoods."""

import numpy as np

from equallywrong.base.data import Array, normalise
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.resampling import mean_over_resamples, refits, refitted, reweighted


def exactly(analysis: Analysis, values: Array) -> Support:
    """Support that has no error but for a fit that did not converge."""
    return Support(values, np.zeros(values.shape), analysis.unconverged)


def _ml(analysis: Analysis) -> Support:
    return exactly(analysis, analysis.first_place(analysis.totals))


def _aic(analysis: Analysis) -> Support:
    return exactly(analysis, normalise(analysis.totals - analysis.parameter_counts))


def _bic(analysis: Analysis) -> Support:
    penalty = np.outer(np.log(analysis.batch.n), analysis.parameter_counts) / 2
    return exactly(analysis, normalise(analysis.totals - penalty))


def _bootstrap(analysis: Analysis) -> Support:
    rng = analysis.rng("bootstrap")
    if refits(analysis):
        count = analysis.count(in_simulation=200, otherwise=2000)
        first, failed = refitted(analysis, count, rng, lambda a: (_ml(a).values, a.unconverged))
        mean, error = mean_over_resamples(first)
        return Support(mean, error + failed[:, None], failed > 0.02)
    count = analysis.count(in_simulation=1000, otherwise=50_000)
    parts = [
        mean_over_resamples(analysis.first_place(sums[:, 0], rows))
        for rows, sums in reweighted(analysis, count, rng)
    ]
    mean, error = np.concatenate(parts, axis=1)
    return Support(mean, error, analysis.unconverged)


ML = Method("ml", "1 for the highest maximised likelihood, with ties split.", _ml)
AIC = Method("aic", "Akaike weights.", _aic)
BIC = Method("bic", "Schwarz weights.", _bic)
BOOTSTRAP = Method(
    "bootstrap", "Share of resamples in which the model has the highest likelihood.", _bootstrap
)
