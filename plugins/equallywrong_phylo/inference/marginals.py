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

_MIXTURES = Tolerance(posterior=0.03, log_marginal=0.3, effort=1e7)
"""Within reach of two rounds of SMC for two classes, and of one for six."""
_HARD, _ROUGH = (9, 10), Tolerance(posterior=0.1, log_marginal=0.3, effort=200)
"""With so many substitution parameters, or for a quartet the second number, small trees' integrals
are slow to refine. They are then only taken roughly, to see whether the contest is close."""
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
    batch, mixture = data.batch, data.sites.is_mixture
    models: Sequence[Model] = trees
    tolerance = _tolerance(trees[0], batch, len(trees))
    if quartets := _fast_quartets(trees, data, prior):
        # These make a search of the whole prior cheap, and full precision or SMC too.
        models, tolerance = quartets, _MIXTURES if mixture else PRECISE
    elif mixture:
        # Modes are integrated one by one, and more effort on each cannot make up for a missed one.
        tolerance = evolve(_MIXTURES, effort=np.clip(tolerance.effort / 50, *_MODE_EFFORT))
    starts: Sequence[Starts]
    if quartets or mixture:
        starts = [peaks_of(model, batch) for model in models]
    else:
        thetas = fit_trees(trees, batch)
        starts = [[theta[:, None]] for theta in thetas]
        models = [with_hessian(t, batch, theta) for t, theta in zip(trees, thetas, strict=True)]
    analysis = Analysis(models, [1.0] * len(trees), batch, starts, tolerance)
    if isinstance(prior, GammaDirichlet):
        return under_gamma_dirichlet(analysis, trees, prior)
    return analysis


def sampled_if_hard(
    analysis: Analysis, trees: Sequence[TreeModel], data: SiteData, prior: Prior
) -> Analysis:
    """For every topology of the taxa, with posteriors by MCMC if that is the quicker way."""
    if len(data.sites.start) < _HARD[len(trees) <= 3] or data.sites.is_mixture:
        return analysis
    from equallywrong_phylo.sampling.target import Target

    from .tree_frequencies import PRECISION, sampled_evidence

    found = evolve(analysis, tolerance=_ROUGH).evidence
    if found.failed[0] or found.posterior_error.max() > PRECISION:
        topologies, rng = [tree.topology for tree in trees], analysis.rng("trees")
        found = sampled_evidence(Target(data, prior), topologies, found, rng)
    return analysis.with_evidence(found)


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
