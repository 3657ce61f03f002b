"""Fit a richer model aimed at the usual misfit, and weigh confident clades again under it.

Long branches attract where a model underestimates how often sites converge. In proteins that is
mostly because each site uses few amino acids, and in DNA because rates vary in other ways.
"""

import math
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import cast

from attrs import evolve, frozen

from equallywrong import Array
from equallywrong.extending import methods_named
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.inference.richer_fits import RicherFit, fit_richer, refitted
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.inference.variant_fits import FittedTree, VariantFits
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.tree_files import newick
from equallywrong_phylo.variants import Reference, Variant, conflict

from .challenge import Challenge, Challenged
from .rivals import Contest, Rivals

_CLEAR_GAIN, _CLEAR_Z = 5, 2
"""The challenger must gain so much beyond Akaike's penalty, and so many standard errors."""
_REFIT_COST, _REFIT_WITHIN = 4e8, 8
"""Its parameters are refitted on close rivals only if a pass over the tree has less `edge_cost`,
and then out to so many standard errors: fitted on an artefact, they favour it."""
_NEUTRAL = 0.05
"""A rival that gains less log-likelihood is not said to be preferred."""


@frozen(eq=False)
class Challenger:
    """A richer model, fitted on the `reference` tree."""

    inputs: Inputs
    richer: RicherFit
    reference: Reference
    comparison: Challenge
    """With the user's model, before any clade is weighed."""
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
        """From the fit under the user's model. None if we have no richer one."""
        if (richer := fit_richer(data, inputs.prior, reference.topology, lengths)) is None:
            return None
        counts, extra = richer.target.counts, richer.parameter_count - len(data.sites.start)
        change = (richer.fitted.pointwise if richer.fitted else math.nan) - pointwise
        gain, penalty = float(counts @ change), max(extra, 0)
        better = gain > max(penalty + _CLEAR_GAIN, _CLEAR_Z * math.sqrt(counts @ change**2))
        comparison = Challenge(richer.target.data.sites.name, gain, extra, better)
        return cls(inputs, richer, reference, comparison, seed)

    @property
    def target(self) -> Target:
        return self.richer.target

    @cached_property
    def _fits(self) -> VariantFits:
        return VariantFits(self.target, cast(FittedTree, self.richer.fitted))

    def _rivals(self, variants: Iterable[Variant]) -> Rivals:
        cheap = self.target.edge_cost * self.target.edges < _REFIT_COST

        def fit(variant: Variant, wholly: bool) -> Array:
            found = self._fits.fitted(variant)
            if wholly and cheap:
                # In another workspace, since the others' fits go on in this target's.
                other = Target(self.target.data, self.target.prior)
                _, found = refitted(other, found.tree, found.fits)
            return found.pointwise

        return Rivals(
            self.inputs,
            self.target.data,
            self.reference,
            variants,
            fit,
            self.seed,
            refit_within=_REFIT_WITHIN,
        )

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
