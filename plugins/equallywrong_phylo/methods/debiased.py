"""The posterior without its pull toward long-branch trees (after Susko 2015).

On a star tree, a tree's marginal likelihood carries the factor 1/s, where s² is the efficient
information for its internal branch. The tree that joins the long branches has the least, and so
gains the most. Multiplying by s takes that away.
"""

import numpy as np

from equallywrong import Array, Batch, fit
from equallywrong.extending import Analysis, Method, Support
from equallywrong_phylo.likelihood.quartets.jukes_cantor import JukesCantorTree, pattern_classes

from .internal_branches import HasSplits, as_trees, contested, strict_consensus

_HALF_RELIABLE = 10
"""The effective number of sites behind the information at which half the correction applies."""
_STEP = 1e-7
"""For the scores' forward differences: near the square root of the rounding error."""


def _log_s(tree: HasSplits, theta: Array, internal: list[int], batch: Batch) -> Array:
    """log s and its reliability in [0, 1], (2, R), from the star tree's fit `theta`, (d, R).

    The Fisher information is the expected one where all patterns can be listed, and else the
    empirical covariance of the scores.
    """
    listed = isinstance(tree, JukesCantorTree)
    points, sizes = (
        pattern_classes(tree.shape.taxa) if isinstance(tree, JukesCantorTree) else (batch.points, 1)
    )
    x = points if listed or batch.shared else points[:, None]
    high = np.array([[getattr(parameter.prior, "high", np.inf)] for parameter in tree.parameters])
    theta = theta.clip(1e-6, high - 1e-5)
    moved = theta[..., None] + _STEP * np.eye(len(theta), len(theta) + 1, 1)[:, None]
    values = tree.log_density(x, moved[..., None])
    scores = (values[:, 1:] - values[:, :1]) / _STEP
    weights = np.exp(values[:, 0]) * sizes if listed else batch.weights
    information = scores * weights[:, None] @ scores.mT
    information += np.eye(len(theta)) * (1e-9 * information + 1e-12)
    inverse = np.linalg.inv(information)
    log_s = -np.linalg.slogdet(inverse[:, internal][:, :, internal])[1] / 2
    if listed:
        return np.stack([log_s, np.ones(len(log_s))])
    # Where the information rests on a handful of sites, the correction would be mostly noise.
    squares = ((inverse[:, internal] @ scores) ** 2).sum(axis=1)
    sites = (weights * squares).sum(axis=1) ** 2 / ((weights * squares**2).sum(axis=1) + 1e-300)
    return np.asarray(np.stack([log_s, sites / (sites + _HALF_RELIABLE)]))


def _debiased(analysis: Analysis) -> Support:
    trees = as_trees(analysis.models, "debiased")
    model, starts = strict_consensus(trees, analysis.starts)
    star = fit(model, analysis.batch, starts)
    log_s, reliability = np.stack(
        [
            _log_s(tree, star.theta, branches, analysis.batch)
            for tree, branches in zip(trees, contested(trees), strict=True)
        ],
        axis=2,
    )
    factor = np.exp(
        (log_s - log_s.mean(axis=1, keepdims=True)) * reliability.min(axis=1, keepdims=True)
    )
    found = analysis.evidence
    factor /= (found.posterior * factor).sum(axis=1, keepdims=True)
    error = found.posterior_error * factor
    values = found.posterior * factor
    return Support(
        values, error + values * error.sum(axis=1, keepdims=True), found.failed | ~star.converged
    )


DEBIASED = Method(
    "debiased",
    "Trees: the posterior less its pull toward long-branch trees (Susko).",
    _debiased,
    marginal=True,
)
