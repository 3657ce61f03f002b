"""Support from marginal likelihoods."""

from equallywrong.methods.analysis import Analysis, Method, Support


def _posterior(analysis: Analysis) -> Support:
    result = analysis.evidence
    return Support(result.posterior, result.posterior_error, result.failed)


POSTERIOR = Method("posterior", "Posterior probability.", _posterior)
