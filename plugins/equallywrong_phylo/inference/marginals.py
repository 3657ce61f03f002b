"""Choose the likelihood, starting values and tolerance for marginal likelihoods of trees."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from equallywrong import PRECISE, Batch, Model, Prior, Tolerance
from equallywrong.extending import Analysis, Starts, peaks_of
from equallywrong_phylo.branch_priors import GammaDirichlet
from equallywrong_phylo.likelihood.quartets.heterotachy import mixtures
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees
from equallywrong_phylo.likelihood.tree_model import TreeModel
from equallywrong_phylo.topology import every_topology

from .fitting import fit_trees, with_hessian
from .gamma_dirichlet import under_gamma_dirichlet
from .site_data import SiteData

OPTIMISER_ERROR = 0.02
"""Of a tree whose branch lengths are fitted one by one, in single precision."""
_MIXTURES = Tolerance(posterior=0.03, log_marginal=0.3, effort=1e7)
"""Within reach of two rounds of SMC for two classes, and of one for six."""
_MANY_PARAMETERS = 9
"""Of the substitution model, as in GTR+G4. Small trees' integrals are then far from normal."""
_MODE_EFFORT = 200, 800
"""Likelihood evaluations for each mode of a mixture, at least and at most."""
_MOST_PRECISE = 20
"""Parameters of partitions. Theirs are far from normal, so with more, importance sampling cannot
improve on the quadrature, and a tighter tolerance would only send for it."""
_WORK_PER_TREE = 2e10
"""In units of `TreeModel.cost`: about half a minute."""
_PROFILE_FACTOR = 5
"""Each of a profile mixture's partial likelihoods is a sum of 20 terms, and not of 4."""


def analysis_of_trees(trees: Sequence[TreeModel], data: SiteData, prior: Prior) -> Analysis:
    models = _fast_quartets(trees, data, prior) or trees
    if models is not trees or data.sites.is_mixture:
        return analysis_from(trees, data, prior, [peaks_of(one, data.batch) for one in models])
    thetas = fit_trees(trees, data.batch)
    trees = [with_hessian(t, data.batch, theta) for t, theta in zip(trees, thetas, strict=True)]
    return analysis_from(trees, data, prior, [[theta[:, None]] for theta in thetas])


def analysis_from(
    trees: Sequence[TreeModel], data: SiteData, prior: Prior, starts: Sequence[Starts]
) -> Analysis:
    """With these `starts` for each tree's modes."""
    mixture, tolerance = data.sites.is_mixture, _tolerance(trees[0], data.batch, len(trees))
    if quartets := _fast_quartets(trees, data, prior):
        # These make a search of the whole prior cheap, and full precision or SMC too.
        tolerance = _MIXTURES if mixture else PRECISE
    elif mixture:
        # Modes are integrated one by one, and more effort on each cannot make up for a missed one.
        tolerance = evolve(_MIXTURES, effort=np.clip(tolerance.effort / 50, *_MODE_EFFORT))
    analysis = Analysis(quartets or trees, [1.0] * len(trees), data.batch, starts, tolerance)
    if isinstance(prior, GammaDirichlet):
        return under_gamma_dirichlet(analysis, trees, prior)
    return analysis


def is_quicker_sampled(data: SiteData) -> bool:
    """Whether every topology of a few taxa is better weighed by MCMC than integrated."""
    return len(data.sites.start) >= _MANY_PARAMETERS and not data.sites.is_mixture


def _fast_quartets(trees: Sequence[TreeModel], data: SiteData, prior: Prior) -> list[Model]:
    """The same trees with closed-form likelihoods, for four taxa under JC; else none."""
    classes = data.sites.length_sets
    if len(data.taxa) > 4 or len(data.sites.parts) > 1 or not data.sites.parts[0].is_jukes_cantor:
        return []
    places = [list(every_topology(data.taxa)).index(tree.topology) for tree in trees]
    plain = quartet_trees(prior, data.taxa)
    named = [evolve(plain[k], name=tree.name) for k, tree in zip(places, trees, strict=True)]
    return [*mixtures(named, classes)] if classes > 1 else [*named]


def _tolerance(tree: TreeModel, batch: Batch, candidates: int) -> Tolerance:
    """As precise as a long MCMC run, with the work capped at about half a minute a tree."""
    # Of many candidates most are far behind, and rough marginal likelihoods do for those.
    precise = candidates <= 3 and (
        len(tree.parameters) <= _MOST_PRECISE or len(tree.sites.parts) == 1
    )
    log_marginal = max(0.05 if precise else 0.3, 0.001 * len(tree.parameters))
    profiles = any(part.profiles for part in tree.sites.parts)
    work = _WORK_PER_TREE / (_PROFILE_FACTOR if profiles else 1)
    effort = float(np.clip(work / tree.cost(batch), 200, 2**18))
    return Tolerance(posterior=0.002, log_marginal=log_marginal, effort=effort)
