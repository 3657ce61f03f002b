"""Support from maximised likelihoods."""

import numpy as np
from attrs import evolve

from equallywrong.base.data import Array, normalise, wins
from equallywrong.integration.fitting import fit
from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.resampling import averaged, refits, refitted
from equallywrong.methods.reweighting import urns

_ROUGHLY = 0.01


def exactly(analysis: Analysis, values: Array) -> Support:
    """Support that has no error but for a fit that did not converge."""
    return Support(values, np.zeros(values.shape), analysis.unconverged)


def _ml(analysis: Analysis) -> Support:
    return exactly(analysis, wins(analysis.totals, analysis.rounding[:, None]))


def _first_place(analysis: Analysis) -> Support:
    """As `_ml`, but fits are finished only where rough ones leave the winner in doubt."""
    starts = analysis.starts or [None] * len(analysis.models)
    rough = [
        fit(model, analysis.batch, own, within=_ROUGHLY)
        for model, own in zip(analysis.models, starts, strict=True)
    ]
    heights = np.stack([own.log_likelihood for own in rough], axis=1)
    result = Support(wins(heights), np.zeros(heights.shape), np.zeros(len(heights), dtype=bool))
    second, first = np.sort(heights, axis=1)[:, -2:].T
    clear = (first > second + 20 * _ROUGHLY) & np.all([own.converged for own in rough], axis=0)
    if len(rows := np.flatnonzero(~clear)):
        exact = _ml(evolve(analysis, batch=analysis.batch.take(rows)))
        result.values[rows], result.failed[rows] = exact.values, exact.failed
    return result


def _aic(analysis: Analysis) -> Support:
    return exactly(analysis, normalise(analysis.totals - analysis.parameter_counts))


def _bic(analysis: Analysis) -> Support:
    penalty = np.outer(np.log(analysis.batch.n), analysis.parameter_counts) / 2
    return exactly(analysis, normalise(analysis.totals - penalty))


def _bootstrap(analysis: Analysis) -> Support:
    rng = analysis.rng("bootstrap")
    if refits(analysis):
        count = analysis.count(in_simulation=200, otherwise=2000)
        return averaged(*refitted(analysis, count, rng, _first_place))
    count = analysis.count(in_simulation=1000, otherwise=30_000)
    first_places = (
        wins(urn.for_models(urn.draw(rng, count), ruled_out=-np.inf).T, rounding).T
        for urn, rounding in zip(urns(analysis), analysis.rounding, strict=True)
    )
    return averaged(first_places, 1.0 * analysis.unconverged)


ML = Method("ml", "1 for the highest maximised likelihood, with ties split.", _ml)
AIC = Method("aic", "Akaike weights.", _aic)
BIC = Method("bic", "Schwarz weights.", _bic)
BOOTSTRAP = Method(
    "bootstrap", "Share of resamples in which the model has the highest likelihood.", _bootstrap
)
