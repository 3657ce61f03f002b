"""Two priors that were proposed to tame the star-tree paradox, as methods."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from equallywrong import Analysis, Discrete, Exponential, InputError, Method, Model, Support
from equallywrong_phylo.branches import Branched, contested, with_prior

GAMMA = 2 / 3
"""The shrinking prior's power of n. Any value between 1/2 and 1 has the same limit."""


def _trees(models: Sequence[Model], method: str) -> list[Branched]:
    trees = [model for model in models if isinstance(model, Branched)]
    if len(trees) < len(models):
        raise InputError(f"The method {method!r} needs models that are trees.")
    return trees


def _support(analysis: Analysis, count: int) -> Support:
    result = analysis.evidence
    return Support(result.posterior[:, :count], result.posterior_error[:, :count], result.failed)


def _polytomy(analysis: Analysis) -> Support:
    """The trees' strict consensus joins them, with their mean prior weight, and keeps its share."""
    trees = _trees(analysis.models, "polytomy")
    collapsed = contested(trees)[0]
    star = with_prior(trees[0], collapsed, Discrete([0]))
    starts = analysis.starts
    if starts is not None:
        own = [None if s is None else np.delete(s, collapsed, axis=0) for s in starts[0] or [None]]
        starts = [*starts, own]
    weights = [*analysis.weights, float(np.mean(analysis.weights))]
    return _support(
        evolve(analysis, models=[*trees, star], weights=weights, starts=starts), len(trees)
    )


def _shrinking(analysis: Analysis) -> Support:
    trees = _trees(analysis.models, "shrinking")
    prior = Exponential(0.1 * analysis.batch.n[0] ** -GAMMA)
    models = [
        with_prior(tree, own, prior) for tree, own in zip(trees, contested(trees), strict=True)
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
