"""Weigh a tree's branches under one model, from a sample of the posterior over all trees."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong.extending import Method, bootstrap_counts, check_fit
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.inference.variant_fits import FittedTree, VariantFits, as_model, fit_whole
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, key_of, linked, splits_of
from equallywrong_phylo.sampling.chains import together
from equallywrong_phylo.sampling.marginal import log_marginal
from equallywrong_phylo.sampling.posterior import TreeSample
from equallywrong_phylo.sampling.resamples import bagged_posteriors
from equallywrong_phylo.sampling.threads import Map
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Reference, Variant, compatible_subset, resolved

from .branches import BranchSupport, Estimate, Posteriors, weigh_branches
from .challenge import Challenge
from .challenger import Challenger
from .long_branches import long_subtrees
from .misfit import advice
from .result import ModelAudit, ModelSummary, listed_clades, summary_newick, supported_tree
from .rivals import Rivals, common_rearrangements

_SEARCHED_EDGES, _SEARCHED_TREES = 40_000, (50, 500)
"""About so many sampled edges are searched for rivals, within these numbers of trees."""
_CHALLENGE_COST, _LEAST_CHALLENGING = 3e6, 10
"""Of the other rivals, and of each long branch's places, the challenger fits the closest: as many
as this over its `edge_cost`, and at least so many."""
_BAGS = 100
"""By default. Each resample needs a chain of its own."""


def _estimate(sample: TreeSample, split: int) -> Estimate:
    """A split that was never sampled could be in about one of as many sweeps again."""
    [[value, error]] = sample.estimates.at(np.array([key_of(split, sample.target.taxa)])).tolist()
    return value, error or 1 / sample.sweeps


def _likely_splits(sample: TreeSample) -> dict[int, Estimate]:
    """The likeliest first."""
    rows = sample.estimates.at(np.array(list(sample.splits.values()), int)).tolist()
    pairs = sorted(zip(sample.splits, rows, strict=True), key=lambda pair: -pair[1][0])
    return {split: (value, error) for split, (value, error) in pairs}


def _fitted_from_means(sample: TreeSample, topology: Topology) -> FittedTree:
    """By maximum likelihood, starting at the posterior mean lengths and parameters."""
    table, states = sample.proposals.table, together(sample.chains)
    keys = [key_of(split, sample.target.taxa) for split in topology.edges]
    means = dict(zip(table.splits.keys.tolist(), table.lengths.tolist(), strict=False))
    lengths = np.outer([means.get(key, table.lengths[-1]) for key in keys], table.scales)
    return fit_whole(sample.target, linked(topology, lengths), sample.proposals.fits_at(states))


def _as_variants(trees: LinkedTree, reference: Reference) -> Iterator[Variant]:
    """Of as many of the trees as are searched for rivals, evenly spaced."""
    count = int(np.clip(_SEARCHED_EDGES // len(reference.topology.edges), *_SEARCHED_TREES))
    taxa = len(reference.topology.taxa)
    for row in np.linspace(0, len(trees.ring) - 1, min(count, len(trees.ring))).astype(int):
        yield reference.variant(
            {s for s in splits_of(trees.take(row)) if 1 < s.bit_count() < taxa - 1}
        )


@frozen
class Options:
    """As `audit_tree` takes them. The first methods are the posterior and calibrated support."""

    methods: Sequence[Method]
    resamples: int | None
    precision: float
    seed: int
    challenge: bool


@frozen(eq=False)
class SampledModel:
    inputs: Inputs
    sample: TreeSample
    options: Options
    splits: Sequence[int] | None
    """Those to audit; by default the summary tree's. The audited tree has these, and otherwise as
    much of the summary tree as it can."""

    def audited(self, map: Map, progress: Callable[[float], None]) -> ModelAudit:
        target, seed = self.sample.target, self.options.seed
        found = self.unfinished()
        model, theta = as_model(target, self._fitted, "the tree")
        # With several threads, one of them checks the fit while this one scans for rivals.
        check = partial(check_fit, model, theta, target.data.batch, None)
        checks, rivals = map(check, [np.random.default_rng(seed)]), self._rivals()
        rivals.fit_all(self._reference.edges.keys() & found.supports, map)
        lengths = {split: support.length for split, support in found.supports.items()}
        pairwise = [m for m in self.options.methods if m.name not in ("posterior", "bagged")]
        challenge = self._challenge(rivals) if self.options.challenge else None
        challenged = challenge.clades if challenge else {}
        supports = weigh_branches(
            self._posteriors, rivals, lengths, self._variant, pairwise, challenged, progress
        )
        if supports and any(method.name == "bagged" for method in self.options.methods):
            supports = self._with_bagged(supports, rivals, map)
        marginal = log_marginal(target, self.sample.chains, np.random.default_rng([seed, 2]), map)
        [fit] = checks
        summary = evolve(
            found.summary,
            log_marginal=marginal,
            fit=fit,
            challenge=challenge,
            advice=advice(target.data, fit),
        )
        return evolve(found, supports=supports, summary=summary, finished=True)

    def unfinished(self) -> ModelAudit:
        """With the posteriors and the fitted tree, and without the slower numbers."""
        posteriors, fitted = self._posteriors, self._fitted
        model, theta = as_model(self.sample.target, fitted, "")
        if self.splits is None:
            topology, lengths = supported_tree(posteriors)
        else:
            topology, lengths = model.topology, model.lengths(theta)
        by_split = dict(zip(topology.edges, lengths.tolist(), strict=True))
        splits = topology.splits if self.splits is None else self.splits
        supports = {split: posteriors.unfinished(split, by_split[split]) for split in splits}
        summary = ModelSummary(
            posteriors.model,
            summary_newick(posteriors),
            listed_clades(posteriors),
            self.sample.worst_error,
            log_marginal=(math.nan, math.nan),
            log_likelihood=fitted.log_likelihood,
            substitution=model.sites.summary(theta[model.branch_count :]),
            fit=None,
            converged=fitted.converged,
        )
        return ModelAudit(topology, lengths, supports, summary, finished=False)

    @cached_property
    def _likely(self) -> dict[int, Estimate]:
        return _likely_splits(self.sample)

    @cached_property
    def _reference(self) -> Reference:
        """The summary tree, resolved."""
        taxa = self.sample.target.data.taxa
        return Reference(resolved(Topology.of(taxa, compatible_subset(self._likely))))

    @cached_property
    def _fits(self) -> VariantFits:
        return VariantFits(
            self.sample.target, _fitted_from_means(self.sample, self._reference.topology)
        )

    @cached_property
    def _posteriors(self) -> Posteriors:
        model, theta = as_model(self.sample.target, self._fits.reference, "")
        return Posteriors(
            model.sites.name,
            self._likely,
            partial(_estimate, self.sample),
            self._reference.topology,
            model.lengths(theta),
            self.options.precision,
        )

    @cached_property
    def _variant(self) -> Variant:
        """The audited tree."""
        return self._reference.with_splits(self.splits or (), Variant())

    @cached_property
    def _fitted(self) -> FittedTree:
        fits, variant = self._fits, self._variant
        return fits.fitted(variant, wholly=True) if variant.added else fits.reference

    def _rivals(self) -> Rivals:
        reference, fits, options = self._reference, self._fits, self.options
        variants = set(reference.regions(self._variant))
        regrafts = fits.closest_regrafts(self.sample.proposals.table)
        variants |= {reference.regrafted(*masks) for masks in regrafts}
        for trees in together(self.sample.chains).trees, self.sample.explored:
            variants |= common_rearrangements(reference, _as_variants(trees, reference))

        def fit(variant: Variant, wholly: bool) -> Array:
            return fits.fitted(variant, wholly=wholly).pointwise

        data = self.sample.target.data
        return Rivals(self.inputs, data, reference, variants, fit, options.seed, options.resamples)

    def _challenge(self, rivals: Rivals) -> Challenge | None:
        reference, lengths = self._reference, self._posteriors.summary_lengths
        pointwise, splits = self._fits.reference.pointwise, self._posteriors.confident
        challenger = Challenger.of(
            self.inputs, rivals.data, reference, lengths, pointwise, rivals.seed
        )
        if challenger is None or not splits:
            return None

        def variants() -> list[Variant]:
            """Those that could be close, ranked under the user's model, which costs far less."""
            subtrees = long_subtrees(reference.topology, lengths)
            sources = [rivals.variants, *(reference.placements(one) for one in subtrees)]
            count = max(_LEAST_CHALLENGING, int(_CHALLENGE_COST / challenger.target.edge_cost))
            chosen = []
            for source in sources:
                far = {one for one in source if len(one.removed) > 1 and one.removed & {*splits}}
                ordered = sorted(far, key=lambda one: sorted(one.added))
                chosen += sorted(ordered, key=rivals.closeness, reverse=True)[:count]
            return list(dict.fromkeys(chosen))

        return challenger.of_clades(splits, variants)

    def _with_bagged(
        self, supports: dict[int, BranchSupport], rivals: Rivals, map: Map
    ) -> dict[int, BranchSupport]:
        """All branches share their resamples, whose unit is that of the median branch."""
        sample, rng = self.sample, np.random.default_rng([self.options.seed, 1])
        widening = {s: one.dependence.widening for s, one in supports.items() if one.dependence}
        median = sorted(widening, key=widening.__getitem__)[len(widening) // 2]
        contest = rivals.contest(median, self._variant)
        counts = bootstrap_counts(contest, rng, self.options.resamples or _BAGS)
        bagged = bagged_posteriors(
            sample.target, together(sample.chains), sample.proposals, counts, rng, map
        )
        rows = bagged.at(np.array([key_of(split, sample.target.taxa) for split in supports]))
        return {
            split: support.with_method("bagged", (value, error or 1 / len(counts)))
            for (split, support), (value, error) in zip(
                supports.items(), rows.tolist(), strict=True
            )
        }
