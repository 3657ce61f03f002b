"""Marginal likelihoods under the gamma-Dirichlet prior, though the engine's are independent."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, Batch, Evidence, Model
from equallywrong.extending import Analysis, Method, Support
from equallywrong_phylo.branch_priors import GammaDirichlet
from equallywrong_phylo.likelihood.parsimony import parsimony_lengths
from equallywrong_phylo.likelihood.tree_model import TreeModel

from .length_proportions import by_proportions, starts_by_proportions
from .prior_ratio import with_prior_ratio, with_ratio_point

_CHANGES_PER_BRANCH = 3
"""Near a tree length of 0, the likelihood falls as its power of the parsimony score. One change for
each branch cancels the prior's pole; the rest leave a mode well clear of it, in resamples too."""
_FEW_TAXA = 6
"""In so small a tree, rate variation trades off against the tree length along a long ridge. That
takes several times fewer likelihoods to integrate with the tree length as a coordinate."""


@frozen(eq=False)
class GammaDirichletAnalysis(Analysis):
    """Trees that are fitted as they stand, and integrated as equivalents with independent priors.

    In each set of branch lengths, those whose prior is a `GammaDirichlet` share one such prior. A
    branch that a method has collapsed, or given another prior, is left out of it.
    """

    prior: GammaDirichlet = field(kw_only=True)
    branches: int = field(kw_only=True)
    """In one set of lengths."""
    over_lengths: bool = field(kw_only=True)
    """Whether to integrate over branch lengths, and not over tree lengths and proportions."""

    def _sets(self, tree: Model) -> list[Array]:
        at = np.flatnonzero([parameter.prior == self.prior for parameter in tree.parameters])
        return [at[at // self.branches == h] for h in np.unique(at // self.branches)]

    def by_proportions(self) -> Analysis:
        """The same analysis, in coordinates whose priors are truly independent."""
        models = [by_proportions(tree, self._sets(tree), self.prior.mean) for tree in self.models]
        starts = self.starts and [
            starts_by_proportions(tree, self._sets(tree), known, self.batch.n[0])
            for tree, known in zip(self.models, self.starts, strict=True)
        ]
        return Analysis(models, self.weights, self.batch, starts, self.tolerance, self.seed)

    def _integrable(self) -> Analysis:
        if not self.over_lengths:
            return self.by_proportions()
        models = [with_prior_ratio(tree, self._sets(tree), self.prior.mean) for tree in self.models]
        batch = with_ratio_point(self.batch)
        return Analysis(models, self.weights, batch, self.starts, self.tolerance, self.seed)

    @cached_property
    def evidence(self) -> Evidence:
        analysis = self._integrable()
        if self.grids and self.grids.models is self.models:
            analysis = evolve(analysis, grids=evolve(self.grids, models=analysis.models))
        return analysis.evidence

    @property
    def can_refit(self) -> bool:
        """By proportions, each resample would take thousands of passes over a tree."""
        closed_form = not isinstance(self.models[0], TreeModel)
        return (self.over_lengths or closed_form) and super().can_refit

    def for_resampling(self, pilot: Self | None = None) -> Self:
        ready = self._integrable().for_resampling(pilot and pilot._integrable())
        grids = ready.grids and evolve(ready.grids, models=self.models)
        return evolve(self, tolerance=ready.tolerance, grids=grids)


def under_gamma_dirichlet(
    analysis: Analysis, trees: Sequence[TreeModel], prior: GammaDirichlet
) -> GammaDirichletAnalysis:
    """A new `analysis` of these `trees`, or of their closed forms, with the joint prior."""
    rates_vary = any(part.rate_categories > 1 for part in trees[0].sites.parts)
    ridge = rates_vary and len(trees[0].topology.taxa) <= _FEW_TAXA
    return GammaDirichletAnalysis(
        analysis.models,
        analysis.weights,
        analysis.batch,
        analysis.starts,
        analysis.tolerance,
        prior=prior,
        branches=len(trees[0].topology.edges),
        over_lengths=not ridge and _cancels_pole(trees, analysis.batch),
    )


def with_joint_prior(method: Method) -> Method:
    """`per-site` draws from each parameter's own prior, and so needs ones that are independent."""

    def compute(analysis: Analysis) -> Support:
        if isinstance(analysis, GammaDirichletAnalysis):
            analysis = analysis.by_proportions()
        return method.compute(analysis)

    return evolve(method, compute=compute) if method.name == "per-site" else method


def _cancels_pole(trees: Sequence[TreeModel], batch: Batch) -> bool:
    """Whether the data keep every set's tree length well away from 0, in every tree."""
    sites = trees[0].sites
    if sites.is_mixture:  # A class may hold no site that varies.
        return False
    if any(part.ascertained for part in sites.parts):  # On a tree of length 0 a site changes once.
        return False
    parts = [rows for _, rows in trees[0].partitions(batch.points)]
    return all(
        _changes(tree, batch.points[rows], batch.weights[0, rows]).mean() >= _CHANGES_PER_BRANCH
        for rows in (parts if sites.unlinked else [slice(None)])
        for tree in trees
    )


def _changes(tree: TreeModel, patterns: Array, counts: Array) -> Array:
    """On each branch, without the half that `parsimony_lengths` adds."""
    return np.asarray(parsimony_lengths(tree.topology, patterns, counts) * (counts.sum() + 1) - 0.5)
