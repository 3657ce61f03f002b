"""Weigh a tree's branches under one model, from a sample of the posterior over all trees."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong.extending import Method, bootstrap_counts, check_fit
from equallywrong_phylo.inference.site_data import Inputs
from equallywrong_phylo.inference.variant_fits import FittedTree, VariantFits, as_model, fit_whole
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, key_of, linked, splits_of
from equallywrong_phylo.sampling.chains import together
from equallywrong_phylo.sampling.marginal import log_marginal
from equallywrong_phylo.sampling.posterior import TreeSample
from equallywrong_phylo.sampling.resamples import bagged_posteriors
from equallywrong_phylo.sampling.threads import Map
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Base, Variant, compatible_subset, resolved

from .branches import BranchSupport, Estimate, Posteriors, weigh_branches
from .result import ModelSummary, listed_clades, supported_tree
from .rivals import Rivals, common_rearrangements

_SEARCHED_EDGES, _SEARCHED_TREES = 40_000, (50, 500)
"""About so many sampled edges are searched for rivals, within these numbers of trees."""
_BAGS = 100
"""By default. Each resample needs a chain of its own."""


@frozen(eq=False)
class Audited:
    tree: tuple[Topology, Array]
    """With its lengths."""
    supports: dict[int, BranchSupport]
    summary: ModelSummary
    finished: bool


@frozen(eq=False)
class SampledModel:
    inputs: Inputs
    sample: TreeSample
    precision: float
    seed: int
    map: Map

    @cached_property
    def _likely(self) -> dict[int, Estimate]:
        splits = self.sample.splits
        rows = self.sample.estimates.at(np.array(list(splits.values()), int)).tolist()
        pairs = sorted(zip(splits, rows, strict=True), key=lambda pair: -pair[1][0])
        return {split: (value, error) for split, (value, error) in pairs}

    def _rare(self, split: int) -> Estimate:
        [[value, error]] = self.sample.estimates.at(
            np.array([key_of(split, self.sample.target.taxa)])
        )
        return float(value), float(error or 1 / self.sample.sweeps)

    @cached_property
    def base(self) -> Base:
        taxa = self.sample.target.data.taxa
        return Base(resolved(Topology.of(taxa, compatible_subset(self._likely))))

    @cached_property
    def posteriors(self) -> Posteriors:
        model, theta = as_model(self.sample.target, self._fits.base, "")
        tree = self.base.topology, model.lengths(theta)
        return Posteriors(model.sites.name, self._likely, self._rare, *tree, self.precision)

    @cached_property
    def _fits(self) -> VariantFits:
        """Of the summary tree, from its posterior mean lengths and parameters."""
        target, proposals, summary = self.sample.target, self.sample.proposals, self.base.topology
        table, states = proposals.table, together(self.sample.chains)
        keys = [key_of(split, target.taxa) for split in summary.edges]
        means = dict(zip(table.splits.keys.tolist(), table.lengths.tolist(), strict=False))
        lengths = np.outer([means.get(key, table.lengths[-1]) for key in keys], table.scales)
        log_rates = np.log(states.part_rates.mean(axis=0))
        fits = [
            evolve(part.fit, estimate=np.r_[values.mean(axis=0), log_rate])
            for part, values, log_rate in zip(
                proposals.parts, states.parameters, log_rates, strict=True
            )
        ]
        return VariantFits(target, fit_whole(target, linked(summary, lengths), fits))

    def audited(
        self,
        splits: Sequence[int],
        methods: Sequence[Method],
        resamples: int | None,
        progress: Callable[[float], None],
    ) -> Audited:
        """The tree with these splits, and otherwise as much of the summary tree as can be.

        After Ctrl-C, its branches have only their posteriors.
        """
        variant = self.base.with_splits(splits, Variant())
        fitted = self._fits.fitted(variant, wholly=True) if variant.added else self._fits.base
        model, theta = as_model(self.sample.target, fitted, "")
        tree = model.topology, model.lengths(theta)
        by_split = dict(zip(model.topology.edges, tree[1].tolist(), strict=True))
        lengths = {split: by_split[split] for split in splits}
        if not self.sample.interrupted:
            with suppress(KeyboardInterrupt):
                supports = self._supports(lengths, variant, methods, resamples, progress)
                return Audited(tree, supports, self._summary(fitted, finished=True), True)
        supports = {s: self.posteriors.unfinished(s, length) for s, length in lengths.items()}
        return Audited(tree, supports, self._summary(fitted, finished=False), False)

    def _variants(self, trees: LinkedTree) -> Iterator[Variant]:
        taxa = self.sample.target.taxa
        count = int(np.clip(_SEARCHED_EDGES // self.sample.target.edges, *_SEARCHED_TREES))
        for row in np.linspace(0, len(trees.ring) - 1, min(count, len(trees.ring))).astype(int):
            splits = splits_of(trees.take(row))
            yield self.base.variant({s for s in splits if 1 < s.bit_count() < taxa - 1})

    def _rivals(self, audited: Variant, resamples: int | None) -> Rivals:
        sources = together(self.sample.chains).trees, self.sample.explored
        variants = set(self.base.regions(audited))
        for trees in sources:
            variants |= common_rearrangements(self.base, self._variants(trees))

        def fit(variant: Variant, wholly: bool) -> Array:
            return self._fits.fitted(variant, wholly=wholly).pointwise

        return Rivals(
            self.inputs, self.sample.target.data, self.base, variants, fit, self.seed, resamples
        )

    def _supports(
        self,
        lengths: dict[int, float],
        audited: Variant,
        methods: Sequence[Method],
        resamples: int | None,
        progress: Callable[[float], None],
    ) -> dict[int, BranchSupport]:
        rivals = self._rivals(audited, resamples)
        pairwise = [method for method in methods if method.name not in ("posterior", "bagged")]
        found = weigh_branches(self.posteriors, rivals, lengths, audited, pairwise, progress)
        if not found or all(method.name != "bagged" for method in methods):
            return found
        # All branches share their resamples, whose unit is that of the median branch.
        sample, rng = self.sample, np.random.default_rng([self.seed, 1])
        widening = {s: one.dependence.widening for s, one in found.items() if one.dependence}
        typical = rivals.contest(
            sorted(widening, key=widening.__getitem__)[len(found) // 2], audited
        )
        counts = bootstrap_counts(typical, rng, resamples or _BAGS)
        bagged = bagged_posteriors(
            sample.target, together(sample.chains), sample.proposals, counts, rng, self.map
        )
        rows = bagged.at(np.array([key_of(split, sample.target.taxa) for split in found])).tolist()
        result = {}
        for (split, one), (value, error) in zip(found.items(), rows, strict=True):
            values, errors = (
                {**one.support, "bagged": value},
                {**one.errors, "bagged": error or 1 / len(counts)},
            )
            support = {method.name: values[method.name] for method in methods}
            result[split] = evolve(one, support=support, errors=errors)
        return result

    def _summary(self, fitted: FittedTree, *, finished: bool) -> ModelSummary:
        """`fitted` is the audited tree. Unless `finished`, the slower numbers are left out."""
        target, posteriors = self.sample.target, self.posteriors
        model, theta = as_model(target, fitted, "the tree")
        marginal, fit = (math.nan, math.nan), None
        if finished:
            rng = np.random.default_rng([self.seed, 2])
            marginal = log_marginal(target, self.sample.chains, rng, self.map)
            fit = check_fit(model, theta, target.data.batch, None, np.random.default_rng(self.seed))
        return ModelSummary(
            posteriors.model,
            supported_tree(posteriors)[2],
            listed_clades(posteriors),
            self.sample.worst_error,
            marginal,
            fitted.log_likelihood,
            target.data.sites.summary(theta[model.branch_count :]),
            fit,
            fitted.converged,
        )
