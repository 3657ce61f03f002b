"""Support from marginal likelihoods."""

from equallywrong.methods.analysis import Analysis, Method, Support
from equallywrong.methods.resampling import mean_over_resamples, refits, resampled_posteriors


def posterior(analysis: Analysis) -> Support:
    result = analysis.evidence
    return Support(result.posterior, result.posterior_error, result.failed)


def _bagged(analysis: Analysis) -> Support:
    count = analysis.count(in_simulation=100, otherwise=1000 if refits(analysis) else 20_000)
    values, failed = resampled_posteriors(analysis, analysis.rng("bagged"), count)
    mean, error = mean_over_resamples(values)
    return Support(mean, error + failed[:, None], failed > 0.02)


POSTERIOR = Method("posterior", "Posterior probability.", posterior, marginal=True)
BAGGED = Method(
    "bagged",
    "Mean posterior over bootstrap resamples (Huggins and Miller).",
    _bagged,
    marginal=True,
)
