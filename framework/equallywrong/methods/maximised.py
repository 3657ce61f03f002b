"""Support from maximised likelihoods."""

import numpy as np

from equallywrong.core.batch import Array, normalise, wins
from equallywrong.fitted.analysis import Analysis, Method, Support
from equallywrong.methods.leads import Leads
from equallywrong.methods.rell import urns
from equallywrong.methods.resampling import averaged, refits, refitted


def exactly(analysis: Analysis, values: Array) -> Support:
    """Support that has no error but for a fit that did not converge."""
    return Support(values, np.zeros(values.shape), analysis.unconverged)


def _ml(analysis: Analysis) -> Support:
    return exactly(analysis, wins(analysis.totals, analysis.rounding[:, None]))


def _aic(analysis: Analysis) -> Support:
    return exactly(analysis, normalise(analysis.totals - analysis.parameter_counts))


def _bic(analysis: Analysis) -> Support:
    penalty = np.outer(np.log(analysis.batch.n), analysis.parameter_counts) / 2
    return exactly(analysis, normalise(analysis.totals - penalty))


def _bootstrap(analysis: Analysis) -> Support:
    rng, leads = analysis.rng("bootstrap"), Leads.of(analysis)
    if refits(analysis):
        count = analysis.count(in_simulation=200, otherwise=2000)
        return leads.shares(averaged(*refitted(analysis, count, rng, _ml)))
    count = analysis.count(in_simulation=1000, otherwise=30_000)
    first_places = (
        wins(urn.for_models(urn.draw(rng, count), ruled_out=-np.inf).T, rounding).T
        for urn, rounding in zip(urns(analysis), analysis.rounding, strict=True)
    )
    return leads.shares(averaged(first_places, 1.0 * analysis.unconverged))


ML = Method("ml", "1 for the highest maximised likelihood, with ties split.", _ml)
AIC = Method("aic", "Akaike weights.", _aic)
BIC = Method("bic", "Schwarz weights.", _bic)
BOOTSTRAP = Method(
    "bootstrap", "Share of resamples in which the model has the highest likelihood.", _bootstrap
)
