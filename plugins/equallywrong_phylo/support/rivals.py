"""Find each clade's closest rivals, and set each beside a like tree that has the clade."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import ClassVar

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, Batch, Evidence
from equallywrong.extending import Analysis, Design, Fit, FittedModels
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.inference.marginals import OPTIMISER_ERROR, analysis_of_trees
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.variants import Reference, Variant, conflict

_MOST_FROM_EACH_SOURCE = 3
"""Of the sampled rearrangements that break one clade, the commonest are fitted."""
_MOST_RIVALS = 4
"""Besides the two NNIs, so many of the closest are tested."""
_BORDERLINE = 1.5, 4.0
"""In standard errors: leads whose verdict could turn on refitting the substitution parameters."""
_RESAMPLES = 2000
"""By default. That gives about 0.01 in a support, and a tree has many branches to resample."""


def common_rearrangements(reference: Reference, trees: Iterable[Variant]) -> set[Variant]:
    """Those that most often break each split of the reference, alone and with adjacent ones."""
    chosen, sampled = set(), Counter(trees)
    for merge_adjacent in False, True:
        counts, taken = Counter[Variant](), Counter[int]()
        for tree, times in sampled.items():
            for region in reference.regions(tree, merge_adjacent=merge_adjacent):
                counts[region] += times * (len(region.removed) > 1 and region not in chosen)
        for region in sorted(+counts, key=lambda r: (-counts[r], len(r.removed), sorted(r.added))):
            if any(
                taken[split] < _MOST_FROM_EACH_SOURCE - merge_adjacent for split in region.removed
            ):
                chosen.add(region)
                taken.update(region.removed)
    return chosen


@frozen
class _Pair:
    """A tree without a clade, and a like tree with it, which leads by `z` standard errors."""

    z: float
    rival: Variant
    counterpart: Variant


_BY_Z = attrgetter("z")


@frozen
class _Name:
    name: str


@frozen(eq=False)
class Contest(FittedModels):
    """A tree with one clade, and then its rivals without it.

    A rival's log-likelihoods are measured from those of its counterpart with the clade, so
    that noise from unrelated branches cancels.
    """

    optimiser_error: ClassVar[float] = OPTIMISER_ERROR

    rivals: "Rivals"
    trees: Sequence[Variant]
    pointwise: Sequence[Array]
    closest: int
    """The rival that comes nearest."""

    @property
    def seed(self) -> int:
        return self.rivals.seed

    @property
    def resamples(self) -> int:
        return self.rivals.resamples or _RESAMPLES

    @property
    def models(self) -> list[_Name]:
        return [_Name(f"rival {k}" if k else "the clade") for k in range(len(self.trees))]

    @property
    def weights(self) -> list[float]:
        return [1.0] * len(self.trees)

    @property
    def batch(self) -> Batch:
        return self.rivals.data.batch

    @property
    def design(self) -> Design | None:
        return self.rivals.design

    @cached_property
    def fits(self) -> list[Fit]:
        none, converged = np.empty((0, 1)), np.ones(1, bool)
        return [Fit(none, self.batch.weights @ row, row[None], converged) for row in self.pointwise]

    @property
    def parameter_counts(self) -> Array:
        data = self.rivals.data
        count = (2 * len(data.taxa) - 3) * data.sites.length_sets + len(data.sites.start)
        return np.full(len(self.trees), count)

    @property
    def evidence(self) -> Evidence:
        return self.analysis.evidence

    @cached_property
    def analysis(self) -> Analysis:
        """The same trees as models, for methods that integrate them or simulate from them."""
        rivals, prior = self.rivals, self.rivals.inputs.prior
        trees = [
            tree_model(model.name, rivals.reference.topology_of(tree), rivals.data.sites, prior)
            for model, tree in zip(self.models, self.trees, strict=True)
        ]
        whole = analysis_of_trees(trees, rivals.data, prior)
        return evolve(whole, seed=self.seed, resamples=rivals.resamples, design=self.design)


@frozen(eq=False)
class Rivals:
    inputs: Inputs
    data: SiteData
    reference: Reference
    variants: Iterable[Variant]
    """The rearrangements to try besides the NNIs."""
    fit: Callable[[Variant, bool], Array]
    """The log-likelihood of each pattern at a variant's maximum. Unless it is to be fitted
    wholly, the substitution parameters may stay as they are in the reference."""
    seed: int
    resamples: int | None = None
    refit_within: float = _BORDERLINE[1]
    _fitted: dict[tuple[Variant, bool], Array] = field(factory=dict, init=False)

    @cached_property
    def design(self) -> Design | None:
        return self.inputs.design(self.data)

    @cached_property
    def _breaking(self) -> dict[int, list[Variant]]:
        result = defaultdict(list)
        for variant in sorted(self.variants, key=lambda variant: sorted(variant.added)):
            for split in variant.removed if len(variant.removed) > 1 else ():
                result[split].append(variant)
        return result

    @cached_property
    def _pointwise(self) -> Array:
        return self.fit(Variant(), False)

    def _change(self, variant: Variant, wholly: bool = False) -> Array:
        """From the reference, by pattern."""
        if not variant.added:
            return np.zeros_like(self._pointwise)
        if (variant, wholly) not in self._fitted:
            change = self.fit(variant, wholly) - self._pointwise
            self._fitted[variant, wholly] = change.astype(np.float32)
        return self._fitted[variant, wholly].astype(float)

    def fit_all(self, splits: Iterable[int], map: Callable[..., Iterator[float]]) -> None:
        """Fit the rivals of the reference's `splits` in advance, which `map` may do in threads."""
        self._change(Variant())  # The reference comes first, since all are measured from it.
        list(map(self.gain, dict.fromkeys(v for s in sorted(splits) for v in self.without(s))))

    def gain(self, variant: Variant) -> float:
        """In log-likelihood, over the reference."""
        return float(self.data.batch.weights[0] @ self._change(variant))

    def closeness(self, variant: Variant) -> float:
        """That gain, roughly in standard errors."""
        return self._z(self._change(variant))

    def without(self, split: int) -> list[Variant]:
        """The rivals of one of the reference's splits."""
        return [*self.reference.neighbours(split), *self._breaking.get(split, ())]

    def contest_of_trees(self) -> Contest:
        """The whole reference against each of the `variants`."""
        trees = [Variant(), *sorted(self.variants, key=self.closeness, reverse=True)]
        return Contest(self, trees, [self._pointwise + self._change(tree) for tree in trees], 1)

    def _z(self, lead: Array) -> float:
        """Roughly, to rank rivals: the lead in standard errors, by sites or by genes."""
        counts, design = self.data.batch.weights[0], self.design
        total, variance = counts @ lead, counts @ lead**2 + 1
        if design is not None and design.by_group:
            sums = design.block_sums(lead[:, None])[:, 0]
            variance = max(variance, ((sums - total * design.sizes / counts.sum()) ** 2).sum())
        return float(total / np.sqrt(variance))

    def _pair(self, rival: Variant, counterpart: Variant) -> _Pair:
        return _Pair(self._z(self._change(counterpart) - self._change(rival)), rival, counterpart)

    def _with_counterpart(self, split: int, rival: Variant) -> _Pair:
        """Whichever leads the rival more clearly: the reference, or the rival with the clade
        put back."""
        counterparts = [Variant()]
        if not all(conflict(split, new) for new in rival.added):
            counterparts.append(self.reference.with_splits([split], rival))
        return max((self._pair(rival, counterpart) for counterpart in counterparts), key=_BY_Z)

    def _closest(self, split: int) -> list[_Pair]:
        """The two NNIs, and any rivals that come closer."""
        near = [self._with_counterpart(split, rival) for rival in self.reference.neighbours(split)]
        far: list[_Pair] = []
        by_lead = sorted(
            (self._pair(rival, Variant()) for rival in self._breaking.get(split, ())), key=_BY_Z
        )
        for pair in by_lead[: 3 * _MOST_RIVALS]:
            # A counterpart can only widen the lead, so the rest cannot come closer.
            if pair.z >= min(one.z for one in near + far):
                break
            far.append(self._with_counterpart(split, pair.rival))
        nearest = min(pair.z for pair in near)
        return near + sorted((pair for pair in far if pair.z < nearest), key=_BY_Z)[:_MOST_RIVALS]

    def contest(self, split: int, like: Variant) -> Contest:
        """A clade that the reference lacks is put into it, alone or with what surrounds it in the
        tree that is `like` this, whichever fits better. Its rival is the reference."""
        if split in self.reference.edges:
            holder, pairs = Variant(), self._closest(split)
        else:
            around = [region for region in self.reference.regions(like) if split in region.added]
            options = [*around, self.reference.with_splits([split], Variant())]
            holder = max(options, key=self.closeness)
            pairs = [self._pair(Variant(), holder)]
            if len(holder.added) == 1:
                [third] = set(self.reference.neighbours(*holder.removed)) - {holder}
                pairs.append(self._pair(third, holder))
        closest = min(pairs, key=_BY_Z)
        borderline = _BORDERLINE[0] < abs(closest.z) < self.refit_within
        pointwise = [self._pointwise + self._change(holder)]
        for pair in pairs:
            wholly = pair is closest and borderline and len(self.data.sites.start) > 0
            lead = self._change(pair.counterpart, wholly) - self._change(pair.rival, wholly)
            pointwise.append(pointwise[0] - lead)
        trees = [holder, *(pair.rival for pair in pairs)]
        return Contest(self, trees, pointwise, 1 + pairs.index(closest))
