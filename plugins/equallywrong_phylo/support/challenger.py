"""Fit a richer model aimed at the usual misfit, and weigh confident clades again under it.

Long branches attract where a model underestimates how often sites converge. In proteins that is
mostly because each site uses few amino acids, and in DNA because rates vary in other ways.
"""

import math
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, InputError
from equallywrong.extending import methods_named
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.inference.variant_fits import VariantFits, fit_whole
from equallywrong_phylo.likelihood.linked_tree import linked
from equallywrong_phylo.sampling.substitution import first_fits
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.sampling.threads import threads_for
from equallywrong_phylo.substitution.richer import richer_model
from equallywrong_phylo.tree_files import newick
from equallywrong_phylo.variants import Reference, Variant, conflict

from .challenge import Challenge, Challenged
from .rivals import Contest, Rivals

_CLEAR_GAIN, _CLEAR_Z = 5, 2
"""The challenger must gain so much beyond Schwarz's penalty, and so many standard errors."""
_SETTLED = 1.0
"""Its parameters are fitted to this gain in a round. Leads between trees hardly depend on them."""
_REFIT_COST = 5e7
"""They are refitted on close rivals only if a pass over the tree costs less, in `edge_cost`."""
_NEUTRAL = 0.05
"""A rival that gains less log-likelihood is not said to be preferred."""


@frozen(eq=False)
class Challenger:
    """The richer model on the `reference` tree, whose fit under the user's model is given."""

    inputs: Inputs
    target: Target
    reference: Reference
    lengths: Array
    pointwise: Array
    extra_parameters: int
    seed: int

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        data: SiteData,
        reference: Reference,
        lengths: Array,
        pointwise: Array,
        seed: int,
    ) -> "Challenger | None":
        """None if we have no richer model than the user's."""
        parts = tuple(richer_model(part) for part in data.sites.parts)
        if all(new is old for new, old in zip(parts, data.sites.parts, strict=True)):
            return None
        richer = evolve(data, sites=evolve(data.sites, parts=parts))
        extra = len(richer.sites.start) - len(data.sites.start)
        return cls(inputs, Target(richer, inputs.prior), reference, lengths, pointwise, extra, seed)

    @cached_property
    def _fits(self) -> VariantFits:
        sites = self.target.data.sites
        lengths = np.tile(self.lengths.clip(1e-6)[:, None], sites.length_sets)
        tree = linked(self.reference.topology, lengths)
        return VariantFits(
            self.target, fit_whole(self.target, tree, first_fits(sites.parts), _SETTLED)
        )

    @cached_property
    def comparison(self) -> Challenge:
        """With the user's model, before any clade is weighed."""
        name, extra, counts = self.target.data.sites.name, self.extra_parameters, self.target.counts
        try:
            threads_for(self.target.workspace_bytes, 1, 1)
        except InputError:
            return Challenge(name, math.nan, extra, better=False)
        change = self._fits.reference.pointwise - self.pointwise
        gain, penalty = float(counts @ change), max(extra, 0) * math.log(counts.sum()) / 2
        better = gain > max(penalty + _CLEAR_GAIN, _CLEAR_Z * math.sqrt(counts @ change**2))
        return Challenge(name, gain, extra, better)

    def _rivals(self, variants: Iterable[Variant]) -> Rivals:
        cheap = self.target.edge_cost * self.target.edges < _REFIT_COST

        def fit(variant: Variant, wholly: bool) -> Array:
            return self._fits.fitted(variant, wholly=wholly and cheap).pointwise

        return Rivals(self.inputs, self.target.data, self.reference, variants, fit, self.seed)

    def of_clades(
        self, splits: Collection[int], variants: Callable[[], Iterable[Variant]]
    ) -> Challenge:
        """Each of the reference's `splits`, against its NNIs and these other rearrangements."""
        if not self.comparison.better:
            return self.comparison
        rivals = self._rivals(variants())
        best = {split: max(rivals.without(split), key=rivals.gain) for split in splits}
        clades = {
            split: self._challenged(rivals.contest(split, Variant()), best[split], [split])
            for split in sorted(splits)
        }
        return self._result(rivals, best.values(), clades)

    def of_tree(self, others: Collection[Variant]) -> Challenge:
        """The whole reference against these trees. It is listed under the split 0."""
        if not self.comparison.better:
            return self.comparison
        rivals = self._rivals(others)
        best = max(others, key=rivals.gain)
        found = self._challenged(rivals.contest_of_trees(), best, best.removed)
        return self._result(rivals, [best], {0: found})

    def _challenged(self, contest: Contest, best: Variant, splits: Collection[int]) -> Challenged:
        [calibrated] = methods_named(["calibrated"])
        support, gain = float(calibrated.compute(contest).values[0, 0]), contest.rivals.gain(best)
        # After a subtree has moved, the smallest new clade tells where it went.
        against = (new for new in sorted(best.added) if any(conflict(new, s) for s in splits))
        preferred = min(map(self.reference.topology.clade, against), key=len)
        return Challenged(support, preferred if gain > _NEUTRAL else (), -gain)

    def _result(
        self, rivals: Rivals, tried: Iterable[Variant], clades: dict[int, Challenged]
    ) -> Challenge:
        best = max(tried, key=rivals.gain)
        tree = newick(self.reference.topology_of(best)) if rivals.gain(best) > _NEUTRAL else None
        return evolve(self.comparison, tree=tree, clades=clades)
