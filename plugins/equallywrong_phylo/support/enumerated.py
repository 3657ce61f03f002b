"""The summary tree and its branches, where every topology has been fitted and integrated."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Diagnosis
from equallywrong.extending import Analysis, methods_named
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.tree_model import TreeModel
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Reference, Variant, compatible_subset

from .branches import Estimate, Posteriors, weigh_branches
from .result import Audit, ModelAudit, ModelSummary, combined, listed_clades, summary_newick
from .rivals import Rivals

if TYPE_CHECKING:
    from .challenger import Challenger

_ANY_PRECISION = 1.0
"""The integration has tolerances of its own, and the diagnosis reports what misses them."""


def split_posteriors(topologies: Sequence[Topology], analysis: Analysis) -> dict[int, Estimate]:
    """Of the splits that only some trees have, with bounds on their errors, the likeliest first."""
    posteriors, errors = analysis.evidence.posterior[0], analysis.evidence.posterior_error[0]
    holders: dict[int, list[int]] = {}
    for k, topology in enumerate(topologies):
        for split in topology.splits:
            holders.setdefault(split, []).append(k)
    # Posteriors sum to 1, so the trees without a clade bound its error as those with it do.
    found = {
        split: (
            min(1.0, float(posteriors[holding].sum())),
            float(min(errors[holding].sum(), np.delete(errors, holding).sum())),
        )
        for split, holding in holders.items()
        if len(holding) < len(topologies)
    }
    return dict(sorted(found.items(), key=lambda item: -item[1][0]))


@frozen(eq=False)
class Enumerated:
    """Every topology under one model."""

    data: SiteData
    trees: Sequence[TreeModel]
    analysis: Analysis
    diagnosis: Diagnosis

    def _bagged(self, split: int) -> Estimate:
        """The sum over the trees that have the split. The error is a bound, as for posteriors."""
        values, errors = np.transpose(
            [(model.support["bagged"], model.errors["bagged"]) for model in self.diagnosis.models]
        )
        has = np.array([split in tree.topology.splits for tree in self.trees])
        return min(1.0, float(values[has].sum())), float(min(errors[has].sum(), errors[~has].sum()))

    def challenger(self, inputs: Inputs, k: int) -> "Challenger | None":
        """On the k-th tree. A JC quartet that fits well is spared the time to load the kernels."""
        sites, fit, adequacy = self.data.sites, self.analysis.fits[k], self.diagnosis.fit
        closed_form = len(self.data.taxa) == 4 and all(part.is_jukes_cantor for part in sites.parts)
        if closed_form and not (adequacy and adequacy.poor):
            return None
        from .challenger import Challenger

        tree, seed = self.trees[k], self.analysis.seed
        lengths = tree.lengths(fit.theta[:, 0])
        return Challenger.of(
            inputs, self.data, Reference(tree.topology), lengths, fit.pointwise[0], seed
        )

    def audited(self, inputs: Inputs, splits: Sequence[int] | None, challenged: bool) -> ModelAudit:
        """The tree with these `splits`, by default the summary tree."""
        topologies, fits = [tree.topology for tree in self.trees], self.analysis.fits
        likely = split_posteriors(topologies, self.analysis)
        places = {frozenset(topology.splits): k for k, topology in enumerate(topologies)}
        best = places[frozenset(compatible_subset(likely))]
        k, reference = (
            best if splits is None else places[frozenset(splits)],
            Reference(topologies[best]),
        )
        summary_lengths, lengths = (self.trees[j].lengths(fits[j].theta[:, 0]) for j in (best, k))
        name = self.data.sites.name
        posteriors = Posteriors(
            name, likely, likely.__getitem__, reference.topology, summary_lengths, _ANY_PRECISION
        )
        variants = {reference.variant(splits): j for splits, j in places.items()}

        def pointwise(variant: Variant, _: bool) -> Array:
            return np.asarray(fits[variants[variant]].pointwise[0])

        confident = posteriors.confident
        challenger = self.challenger(inputs, best) if challenged and confident else None
        challenge = challenger.of_clades(confident, lambda: variants) if challenger else None
        supports = weigh_branches(
            posteriors,
            Rivals(inputs, self.data, reference, variants, pointwise, self.analysis.seed),
            dict(zip(topologies[k].splits, lengths.tolist(), strict=False)),
            reference.variant(frozenset(topologies[k].splits)),
            methods_named(["calibrated"]),
            challenge.clades if challenge else {},
        )
        if self.data.sites.is_mixture and self.diagnosis.failed:
            stable = {s: one for s, one in supports.items() if one.verdict == "stable"}
            supports |= {s: evolve(one, verdict="unresolved") for s, one in stable.items()}
        if "bagged" in self.diagnosis.models[0].support:
            supports = {
                s: one.with_method("bagged", self._bagged(s)) for s, one in supports.items()
            }
        evidence = self.analysis.evidence
        weights, errors = evidence.posterior[0], evidence.log_marginal_error[0]
        marginal = float(np.logaddexp.reduce(evidence.log_marginal[0]) - np.log(len(topologies)))
        # A tree that is too far behind to be integrated adds its own posterior's error.
        error = np.where(
            evidence.bounded[0], evidence.posterior_error[0], weights * np.nan_to_num(errors)
        )
        summary = ModelSummary(
            name,
            summary_newick(posteriors),
            listed_clades(posteriors),
            max(error for _, error in likely.values()),
            (marginal, float(error.sum())),
            float(fits[k].log_likelihood[0]),
            self.data.sites.summary(fits[k].theta[self.trees[k].branch_count :, 0]),
            self.diagnosis.fit,
            challenge=challenge,
        )
        return ModelAudit(topologies[k], lengths, supports, summary)


def enumerated_summary(inputs: Inputs, by_model: Sequence[Enumerated], challenge: bool) -> Audit:
    first = by_model[0].audited(inputs, None, challenge)
    others = [one.audited(inputs, first.topology.splits, False) for one in by_model[1:]]
    return combined(inputs, [first, *others], _ANY_PRECISION)
