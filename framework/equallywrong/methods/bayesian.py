"""Support from marginal likelihoods."""

from equallywrong.fitted.analysis import Analysis, Method, Support
from equallywrong.methods.leads import Leads
from equallywrong.methods.resampling import averaged, posterior, refits, resampled_posteriors


def _bagged(analysis: Analysis) -> Support:
    count = analysis.count(in_simulation=100, otherwise=1000 if refits(analysis) else 20_000)
    support = averaged(*resampled_posteriors(analysis, analysis.rng("bagged"), count))
    return Leads.of(analysis, support.values.argmax(axis=1)).shares(support)


POSTERIOR = Method("posterior", "Posterior probability.", posterior, marginal=True)
BAGGED = Method(
    "bagged",
    "Mean posterior over bootstrap resamples (Huggins and Miller).",
    _bagged,
    marginal=True,
)
