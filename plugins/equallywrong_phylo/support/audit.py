"""Audit a tree: would each of its branches survive new data, or another model?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, InputError, Prior
from equallywrong.extending import (
    Adequacy,
    Method,
    check_fit,
    methods_named,
    single_threaded,
    verdict,
)
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.site_classes import by_classes
from equallywrong_phylo.inference.site_data import SiteData, load_alignment, under_each_model
from equallywrong_phylo.likelihood.quartets.small_trees import (
    DEFAULT_BRANCH_PRIOR,
    parse_branch_prior,
)
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.support.given_trees import tree_for
from equallywrong_phylo.support.long_branches import joins_long_branches
from equallywrong_phylo.support.nni import FittedTree, Neighbourhood, neighbourhood
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import GivenTree

BranchVerdict: TypeAlias = Literal["stable", "overconfident", "unresolved", "refuted"]


@frozen
class BranchSupport:
    """One branch under one substitution model."""

    model: str
    length: float
    verdict: BranchVerdict
    """On the best of the three arrangements; `refuted` if that is stable and is not this one."""
    support: Mapping[str, float]
    errors: Mapping[str, float]
    winner: tuple[str, ...]
    """The clade that the best arrangement has here."""
    winner_posterior: float
    long_branches: bool
    """Whether its best arrangement joins long branches, and it is in doubt under some model."""
    failed: bool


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
        """Under the first model, as are `posterior` and `calibrated`."""
        return self.by_model[0].verdict

    @property
    def posterior(self) -> float:
        return self.by_model[0].support["posterior"]

    @property
    def calibrated(self) -> float:
        return self.by_model[0].support["calibrated"]

    @property
    def model_dependent(self) -> bool:
        return len({own.winner for own in self.by_model}) > 1


@frozen(eq=False)
class Audit:
    topology: Topology
    lengths: Array
    """By edge, as fitted under the first model."""
    sites: int
    branches: tuple[Branch, ...]
    """Those whose winner changes with the model come first, and then the least supported."""
    fits: Mapping[str, Adequacy | None]
    """For each model, the check of its fit."""
    log_likelihoods: Mapping[str, float]
    notices: tuple[str, ...]
    unconverged: tuple[str, ...]
    """The models under which the tree's likelihood has no peak that could be found."""


def audit_tree(
    alignment: Alignment | str | Path,
    tree: GivenTree | str | Path,
    *,
    taxa: Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    unlinked: bool = False,
    by_class: bool = False,
    branch_prior: str = DEFAULT_BRANCH_PRIOR,
    methods: Iterable[str | Method] = (),
    resamples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Audit:
    """Weigh each internal branch of `tree`, a file or Newick text, against its rearrangements.

    Of a file that holds an MCMC sample, the tree is the majority-rule consensus after burn-in.
    """
    prior, loaded = parse_branch_prior(branch_prior), load_alignment(alignment, taxa)
    chosen = methods_named(["calibrated", *methods_named(methods)])
    given, remarks = tree_for(loaded, tree, prune=taxa is not None)
    if not (splits := given.topology.splits):
        raise InputError(" ".join([*remarks, "The tree has no internal branch to audit."]))
    data = under_each_model(loaded, model, partitions, unlinked=unlinked)
    notices = [*loaded.notices, *remarks]
    if not given.topology.resolved:
        notices.append("Polytomies were resolved by likelihood; the new branches are not audited.")

    supports: dict[int, list[BranchSupport]] = {split: [] for split in splits}
    fits, log_likelihoods, lengths, unconverged = {}, {}, [], []
    with single_threaded():
        topology = _resolved(data[0], given.topology, prior)
        if by_class:
            data, more = by_classes(loaded, data, [topology], prior)
            notices += more
        for number, own in enumerate(data):
            fitted, name = _fitted(own, topology, prior), own.sites.name
            whole, theta = fitted.tree, fitted.theta
            lengths.append(whole.lengths(theta))
            log_likelihoods[name] = float(whole.gradient(own.batch, theta[:, None])[0][0])
            fits[name] = check_fit(whole, theta, own.batch, None, np.random.default_rng(seed))
            if not fitted.converged:
                unconverged.append(name)
            for done, split in enumerate(splits, start=1):
                edge = topology.splits.index(split)
                near = neighbourhood(fitted, edge, seed, resamples)
                supports[split].append(_support(near, edge, name, chosen))
                progress((number + done / len(splits)) / len(data))
    branches = [_branch(given, split, supports[split]) for split in splits]
    ranked, sites = tuple(sorted(branches, key=_standing)), loaded.states.shape[1]
    notes = tuple(notices), tuple(unconverged)
    return Audit(topology, lengths[0], sites, ranked, fits, log_likelihoods, *notes)


def _branch(tree: GivenTree, split: int, supports: list[BranchSupport]) -> Branch:
    if all(own.verdict == "stable" for own in supports):
        supports = [evolve(own, long_branches=False) for own in supports]
    return Branch(tree.topology.clade(split), split, tree.support.get(split), tuple(supports))


def _standing(branch: Branch) -> tuple[bool, float, int]:
    weakest = min(own.support["calibrated"] for own in branch.by_model)
    return not branch.model_dependent, round(weakest, 3), len(branch.clade)


def _fitted(data: SiteData, topology: Topology, prior: Prior) -> FittedTree:
    tree = tree_model("the tree", topology, data.sites, prior)
    return FittedTree.at(tree, data.batch, fit_trees([tree], data.batch)[0])


def _support(near: Neighbourhood, edge: int, model: str, methods: list[Method]) -> BranchSupport:
    found = {"posterior": near.posterior()}
    found |= {own.name: own.compute(near.analysis) for own in methods if own.name not in found}
    posterior, calibrated = (found[name].values[0] for name in ("posterior", "calibrated"))
    # Arrangements that are the same but for the integration's error do not unseat the given one.
    head_start = min(3 * found["posterior"].error.max(), 0.03) + 1e-6
    k = int(np.argmax(posterior + head_start * (np.arange(3) == 0)))
    outcome: BranchVerdict = verdict(posterior[k], calibrated[k])
    if k and outcome == "stable":
        outcome = "refuted"
    best = near.trees[k]
    return BranchSupport(
        model,
        float(near.trees[0].lengths(near.thetas[0])[edge]),
        outcome,
        {name: float(own.values[0, 0]) for name, own in found.items()},
        {name: float(own.error[0, 0]) for name, own in found.items()},
        best.topology.clade(best.topology.splits[edge]),
        float(posterior[k]),
        joins_long_branches(best.topology, best.lengths(near.thetas[k]), edge),
        any(bool(own.failed[0]) for own in found.values()),
    )


def _resolved(data: SiteData, topology: Topology, prior: Prior) -> Topology:
    """Resolve each polytomy as a ladder, and rearrange the new branches while that helps."""
    if topology.resolved:
        return topology
    added = []
    for around in topology.neighbours:
        masks = [topology.beyond(*pair) for pair in around]
        added += [sum(masks[:count]) for count in range(2, len(masks) - 1)]
    fitted = _fitted(data, Topology.of(topology.taxa, [*topology.splits, *added]), prior)
    edges = [e for e, own in enumerate(fitted.tree.topology.splits) if own not in topology.splits]
    for _ in range(2 * len(edges)):
        before = fitted
        for edge in edges:
            near = neighbourhood(fitted, edge, 0, None)
            if k := int(np.argmax(near.analysis.log_likelihood[0] + [0.01, 0, 0])):
                fitted = evolve(fitted, tree=near.trees[k], theta=near.thetas[k])
        if fitted is before:
            break
    return fitted.tree.topology
