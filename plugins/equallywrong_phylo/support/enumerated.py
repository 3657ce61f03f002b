"""The summary tree and its branches, where every topology has been fitted and integrated."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong.extending import Adequacy, Analysis, methods_named
from equallywrong_phylo.branch_priors import prior_name
from equallywrong_phylo.inference.site_data import Inputs, SiteData
from equallywrong_phylo.likelihood.tree_model import TreeModel
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Base, Variant, compatible_subset

from .branches import BranchSupport, Estimate, Posteriors, ranked_branches, weigh_branches
from .result import Audit, ModelSummary, listed_clades, supported_tree
from .rivals import Rivals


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
    fit: Adequacy | None

    def weighed(
        self, inputs: Inputs, splits: Sequence[int] | None
    ) -> tuple[Topology, Array, dict[int, BranchSupport], ModelSummary]:
        """The tree with these `splits`, by default the summary tree, and its lengths."""
        topologies, fits = [tree.topology for tree in self.trees], self.analysis.fits
        likely = split_posteriors(topologies, self.analysis)
        places = {frozenset(topology.splits): k for k, topology in enumerate(topologies)}
        best = places[frozenset(compatible_subset(likely))]
        k, base = best if splits is None else places[frozenset(splits)], Base(topologies[best])
        summary_lengths, lengths = (self.trees[j].lengths(fits[j].theta[:, 0]) for j in (best, k))
        name = self.data.sites.name
        posteriors = Posteriors(name, likely, likely.__getitem__, base.topology, summary_lengths, 1)
        variants = {base.variant(splits): j for splits, j in places.items()}

        def pointwise(variant: Variant, _: bool) -> Array:
            return np.asarray(fits[variants[variant]].pointwise[0])

        supports = weigh_branches(
            posteriors,
            Rivals(inputs, self.data, base, variants, pointwise, self.analysis.seed),
            dict(zip(topologies[k].splits, lengths.tolist(), strict=False)),
            base.variant(frozenset(topologies[k].splits)),
            methods_named(["calibrated"]),
        )
        evidence = self.analysis.evidence
        weights, errors = evidence.posterior[0], evidence.log_marginal_error[0]
        marginal = float(np.logaddexp.reduce(evidence.log_marginal[0]) - np.log(len(topologies)))
        # A tree that is too far behind to be integrated adds its own posterior's error.
        error = np.where(
            evidence.bounded[0], evidence.posterior_error[0], weights * np.nan_to_num(errors)
        )
        summary = ModelSummary(
            name,
            supported_tree(posteriors)[2],
            listed_clades(posteriors),
            max(error for _, error in likely.values()),
            (marginal, float(error.sum())),
            float(fits[k].log_likelihood[0]),
            self.data.sites.summary(fits[k].theta[self.trees[k].branch_count :, 0]),
            self.fit,
        )
        return topologies[k], lengths, supports, summary


def enumerated_summary(inputs: Inputs, by_model: Sequence[Enumerated]) -> Audit:
    found = by_model[0].weighed(inputs, None)
    topology, lengths = found[:2]
    results = [found, *(one.weighed(inputs, topology.splits) for one in by_model[1:])]
    branches = ranked_branches(topology, {}, [supports for _, _, supports, _ in results])
    summaries, sites = tuple(result[3] for result in results), inputs.alignment.states.shape[1]
    return Audit(
        topology, lengths, sites, branches, summaries, prior_name(inputs.prior), 1, (), False
    )
