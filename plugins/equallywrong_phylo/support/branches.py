"""One branch's support and verdict."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, cast

from attrs import evolve, frozen

from equallywrong import Array, InputError
from equallywrong.extending import Dependence, Method, Support, dependence_of, rivalry, verdict
from equallywrong_phylo.inference.gamma_dirichlet import with_joint_prior
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Variant, conflict

from .challenge import CONFIDENT, Challenged
from .long_branches import joins_long_branches
from .rivals import Contest, Rivals

BranchVerdict: TypeAlias = Literal[
    "stable",
    "model-dependent",
    "overconfident",
    "unresolved",
    "disfavoured",
    "refuted",
    "unfinished",
]
Estimate: TypeAlias = tuple[float, float]
"""A value and its standard error."""

_CLEARLY = 4
"""A clade is disfavoured only if another's posterior is higher by so many standard errors.
Their errors add up, since one gains what the other loses. They come from eight chains, so at a tie
about one estimate in fifty is off by three."""
_NEGLIGIBLE = 0.0005
"""A posterior that prints as 0.000. Some rival has more, even if too rare to have been listed."""


@frozen
class BranchSupport:
    """One branch under one substitution model."""

    model: str
    length: float
    verdict: BranchVerdict
    support: Mapping[str, float]
    errors: Mapping[str, float]
    winner: tuple[str, ...]
    """This clade, or if it is disfavoured or refuted, the likeliest that contradicts it."""
    winner_posterior: float
    rival: tuple[str, ...] = ()
    """The clade that contradicts it in the closest tree without it."""
    rival_posterior: float = math.nan
    dependence: Dependence | None = None
    """Of its lead over that rival, with each gene's part in it. If it is not the winner, of the
    rival's lead over it."""
    rivals: str = "undetermined"
    """Whether the two look "distinct" or "indistinct", or that is "undetermined"."""
    long_branches: bool = False
    """Whether the winner joins long branches, and it is not stable under every model."""
    failed: bool = False
    challenged: Challenged | None = None
    """Under the challenger, if that predicts clearly better and the clade was weighed again."""

    def after(self, challenged: Challenged | None) -> "BranchSupport":
        fallen = self.verdict == "stable" and challenged is not None and not challenged.survives
        return evolve(
            self, verdict="model-dependent" if fallen else self.verdict, challenged=challenged
        )

    def with_method(self, name: str, estimate: Estimate) -> "BranchSupport":
        support, errors = {**self.support, name: estimate[0]}, {**self.errors, name: estimate[1]}
        return evolve(self, support=support, errors=errors)


@frozen
class Branch:
    clade: tuple[str, ...]
    """The taxa on the smaller side."""
    split: int
    given: str | None
    """The support that the tree's file gave it."""
    by_model: tuple[BranchSupport, ...]

    @property
    def verdict(self) -> BranchVerdict:
        """Under the first model, as are `posterior` and `calibrated`; but a clade is stable only
        if it is so under all."""
        first = self.by_model[0].verdict
        confirmed = all(support.verdict == "stable" for support in self.finished)
        return "model-dependent" if first == "stable" and not confirmed else first

    @property
    def posterior(self) -> float:
        return self.by_model[0].support["posterior"]

    @property
    def calibrated(self) -> float:
        return self.by_model[0].support["calibrated"]

    @property
    def model_dependent(self) -> bool:
        return len({support.winner for support in self.finished}) > 1

    @property
    def finished(self) -> list[BranchSupport]:
        """Under the models whose analysis was not interrupted."""
        return [support for support in self.by_model if support.verdict != "unfinished"]


def ranked_branches(
    topology: Topology, given: Mapping[int, str], by_model: Sequence[Mapping[int, BranchSupport]]
) -> tuple[Branch, ...]:
    """Those whose winner changes with the model come first, and then the least supported."""
    branches = []
    for split in by_model[0]:
        supports = [one[split] for one in by_model]
        if all(support.verdict == "stable" for support in supports):
            supports = [evolve(support, long_branches=False) for support in supports]
        branches.append(Branch(topology.clade(split), split, given.get(split), tuple(supports)))

    def order(branch: Branch) -> tuple[bool, float, float, int]:
        weakest = round(min((one.support["calibrated"] for one in branch.finished), default=0), 3)
        return not branch.model_dependent, weakest, round(branch.posterior, 3), len(branch.clade)

    return tuple(sorted(branches, key=order))


@frozen(eq=False)
class Posteriors:
    """Of the splits, under one model."""

    model: str
    likely: Mapping[int, Estimate]
    """All but the very rare, the likeliest first."""
    rare: Callable[[int], Estimate]
    summary: Topology
    """A resolved tree with the likeliest splits that are compatible."""
    summary_lengths: Array
    precision: float

    def of(self, split: int) -> Estimate:
        return self.likely.get(split) or self.rare(split)

    @property
    def confident(self) -> list[int]:
        """The splits to challenge."""
        return [split for split in self.summary.splits if self.of(split)[0] > CONFIDENT]

    def likeliest_against(self, split: int) -> int | None:
        """The likeliest split that contradicts this one, unless all are very rare."""
        return next((other for other in self.likely if conflict(other, split)), None)

    def _winner(self, split: int) -> int:
        """The split itself, unless one that contradicts it is clearly likelier."""
        if (other := self.likeliest_against(split)) is None:
            return split
        (value, error), (other_value, other_error) = self.of(split), self.of(other)
        ahead = other_value - value > _CLEARLY * (error + other_error)
        return other if ahead or value < _NEGLIGIBLE else split

    def unfinished(self, split: int, length: float) -> BranchSupport:
        """With its posterior alone, and the clade that beats it, if any does."""
        (value, error), winner = self.of(split), self._winner(split)
        return BranchSupport(
            self.model,
            length,
            "unfinished",
            {"posterior": value, "calibrated": math.nan},
            {"posterior": error, "calibrated": math.nan},
            self.summary.clade(winner),
            self.of(winner)[0],
            failed=error > self.precision,
        )

    def weighed(
        self, split: int, length: float, contest: Contest, methods: Iterable[Method]
    ) -> BranchSupport:
        """The branch against its rivals. It is not yet known whether a stable clade refutes it.

        `methods` include calibrated support.
        """
        found, rivals, k = self.unfinished(split, length), contest.rivals, contest.closest
        supports = {method.name: _computed(method, contest) for method in methods}
        values = {**found.support, **{name: float(s.values[0, 0]) for name, s in supports.items()}}
        errors = {**found.errors, **{name: float(s.error[0, 0]) for name, s in supports.items()}}
        holder, closest = contest.trees[0], contest.trees[k]
        has, lacks = holder.splits_not_in(closest), closest.splits_not_in(holder)
        rival = max((s for s in sorted(lacks) if conflict(s, split)), key=lambda s: self.of(s)[0])
        winner, posterior = self._winner(split), values["posterior"]
        if winner == split and posterior < _NEGLIGIBLE:
            winner = rival
        outcome = cast(BranchVerdict, verdict(posterior, values["calibrated"]))
        if winner != split:
            outcome = "disfavoured"
        elif outcome == "stable" and (split not in rivals.reference.edges or posterior <= 0.5):
            outcome = "unresolved"  # So two stable clades are always compatible.
        edge, unshared = (
            rivals.reference.edges.get(winner),
            2 * len(has) * rivals.data.sites.length_sets,
        )
        leader, other = (0, k) if winner == split else (k, 0)
        decisive = rivals.inputs.decisive(has, lacks)
        return evolve(
            found,
            verdict=outcome,
            support=values,
            errors=errors,
            winner=self.summary.clade(winner),
            winner_posterior=self.of(winner)[0],
            rival=self.summary.clade(rival),
            rival_posterior=self.of(rival)[0],
            dependence=dependence_of(contest, leader, other, "site", decisive),
            rivals="distinct" if outcome == "stable" else rivalry(contest, 0, k, unshared),
            long_branches=edge is not None
            and joins_long_branches(self.summary, self.summary_lengths, edge),
            failed=found.failed or any(bool(support.failed[0]) for support in supports.values()),
        )


def _computed(method: Method, contest: Contest) -> Support:
    try:
        return method.compute(contest)
    except InputError:  # It needs the models themselves.
        return with_joint_prior(method).compute(contest.analysis)


def _with_refutation(
    split: int, support: BranchSupport, others: Mapping[int, BranchSupport]
) -> BranchSupport:
    """Refuted, if one of the `others` contradicts it and is stable."""
    against = [one for s, one in others.items() if one.verdict == "stable" and conflict(s, split)]
    if not against:
        return support
    best = max(against, key=lambda one: one.support["calibrated"])
    return evolve(
        support,
        verdict="refuted",
        rivals="distinct",
        winner=best.winner,
        winner_posterior=best.winner_posterior,
    )


def weigh_branches(
    posteriors: Posteriors,
    rivals: Rivals,
    lengths: Mapping[int, float],
    audited: Variant,
    methods: Sequence[Method],
    challenged: Mapping[int, Challenged],
    progress: Callable[[float], None] = lambda _: None,
) -> dict[int, BranchSupport]:
    """The splits of the `audited` tree that have `lengths`. Calibrated support must come first."""
    new = [split for split in lengths if split in audited.added]
    against = [s for s in audited.removed if any(conflict(s, split) for split in new)]
    found: dict[int, BranchSupport] = {}
    for split in sorted([*lengths, *against]):
        contest = rivals.contest(split, audited)
        chosen = methods if split in lengths else methods[:1]
        support = posteriors.weighed(split, lengths.get(split, math.nan), contest, chosen)
        found[split] = support.after(challenged.get(split))
        progress(len(found) / (len(lengths) + len(against)))
    found |= {split: _with_refutation(split, found[split], found) for split in new}
    return {split: found[split] for split in lengths}
