"""Two priors that were proposed to tame the star-tree paradox, as methods."""

import numpy as np
from attrs import evolve

from equallywrong import Exponential
from equallywrong.extending import Analysis, Method, Support

from .internal_branches import as_trees, contested, strict_consensus, with_prior

GAMMA = 2 / 3
"""The shrinking prior's power of n. Any value between 1/2 and 1 has the same limit."""


def _support(analysis: Analysis, count: int) -> Support:
    result = analysis.evidence
    return Support(result.posterior[:, :count], result.posterior_error[:, :count], result.failed)


def _polytomy(analysis: Analysis) -> Support:
    """Add the trees' strict consensus as a model, with their mean prior weight (Lewis et al.)."""
    trees = as_trees(analysis.models, "polytomy")
    star, star_starts = strict_consensus(trees, analysis.starts)
    starts = None if analysis.starts is None else [*analysis.starts, star_starts]
    weights = [*analysis.weights, float(np.mean(analysis.weights))]
    return _support(
        evolve(analysis, models=[*trees, star], weights=weights, starts=starts), len(trees)
    )


def _shrinking(analysis: Analysis) -> Support:
    """The other branches keep their prior. If it is a joint one, they share it among themselves."""
    trees = as_trees(analysis.models, "shrinking")
    prior = Exponential(0.1 * analysis.batch.n[0] ** -GAMMA)
    models = [
        with_prior(tree, branches, prior)
        for tree, branches in zip(trees, contested(trees), strict=True)
    ]
    return _support(evolve(analysis, models=models), len(trees))


POLYTOMY = Method(
    "polytomy",
    "Trees: the posterior with the star tree as one more model (Lewis et al.).",
    _polytomy,
    marginal=True,
    sums_to_one=False,
)
SHRINKING = Method(
    "shrinking",
    "Trees: the posterior with an internal prior mean of 0.1 n^(-2/3) (Yang).",
    _shrinking,
    marginal=True,
)
