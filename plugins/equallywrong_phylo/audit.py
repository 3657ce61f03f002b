"""Audit a tree: would each of its branches survive new data, or another model?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from equallywrong import (
    Adequacy,
    Array,
    InputError,
    Method,
    Prior,
    check_fit,
    methods_named,
    single_threaded,
    verdict,
)
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.likelihood.model import tree_model
from equallywrong_phylo.long_branches import joins_long_branches
from equallywrong_phylo.neighbourhood import FittedTree, Neighbourhood, neighbourhood
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.site_data import SiteData, load, site_data
from equallywrong_phylo.small_trees import DEFAULT_BRANCH_PRIOR, parse_branch_prior
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import GivenTree, read_trees
from equallywrong_phylo.tree_fitting import fit_trees
from equallywrong_phylo.trees import model_names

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
    """Whether the branch is contested, and its best arrangement joins long branches."""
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


def audit_tree(
    alignment: Alignment | str | Path,
    tree: GivenTree | str | Path,
    *,
    taxa: Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    unlinked: bool = False,
    branch_prior: str = DEFAULT_BRANCH_PRIOR,
    methods: Iterable[str | Method] = (),
    resamples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Audit:
    """Weigh each internal branch of `tree`, a file or Newick text, against its rearrangements."""
    prior, loaded = parse_branch_prior(branch_prior), load(alignment, taxa)
    chosen, notices = (
        methods_named(["posterior", "calibrated", *methods_named(methods)]),
        list(loaded.notices),
    )
    if isinstance(tree, str | Path):
        tree, *others = read_trees(tree, loaded.names, prune=taxa is not None)
        notices += [f"The file has {len(others) + 1} trees. The first is audited."] * bool(others)
    topology, given = tree.topology, tree.topology.splits
    if not given:
        raise InputError("The tree has no internal branch to audit.")
    data = [site_data(loaded, name, partitions, unlinked=unlinked) for name in model_names(model)]
    supports: dict[int, list[BranchSupport]] = {split: [] for split in given}
    fits, log_likelihoods, lengths = {}, {}, []
    with single_threaded():
        if not topology.resolved:
            topology = _resolve(data[0], topology, prior)
            notices.append(
                "The tree's polytomies were resolved by likelihood. Only its own branches are "
                "audited."
            )
        for number, own in enumerate(data):
            fitted, name = _fitted(own, topology, prior), own.sites.name
            lengths.append(fitted.tree.lengths(fitted.theta))
            log_likelihoods[name] = float(
                fitted.tree.gradient(own.batch, fitted.theta[:, None])[0][0]
            )
            fits[name] = check_fit(
                fitted.tree, fitted.theta, own.batch, None, np.random.default_rng(seed)
            )
            for done, split in enumerate(given, start=1):
                edge = topology.splits.index(split)
                supports[split].append(
                    _support(neighbourhood(fitted, edge, seed, resamples), edge, name, chosen)
                )
                progress((number + done / len(given)) / len(data))
    branches = [
        Branch(topology.clade(s), s, tree.support.get(s), tuple(supports[s])) for s in given
    ]
    branches.sort(
        key=lambda b: (
            not b.model_dependent,
            round(min(own.support["calibrated"] for own in b.by_model), 3),
            len(b.clade),
        )
    )
    length = loaded.states.shape[1]
    return Audit(
        topology, lengths[0], length, tuple(branches), fits, log_likelihoods, tuple(notices)
    )


def _fitted(data: SiteData, topology: Topology, prior: Prior) -> FittedTree:
    tree = tree_model("the tree", topology, data.sites, prior)
    return FittedTree.at(tree, data.batch, fit_trees([tree], data.batch)[0])


def _support(near: Neighbourhood, edge: int, model: str, methods: list[Method]) -> BranchSupport:
    found = {method.name: method.compute(near.analysis) for method in methods}
    posterior, calibrated = (found[name].values[0] for name in ("posterior", "calibrated"))
    # Arrangements that are the same but for the integration's error do not unseat the given one.
    k = int(np.argmax([*posterior, 3 * found["posterior"].error[0].max() + 1e-06, 0, 0]))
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
        outcome != "stable"
        and joins_long_branches(best.topology, best.lengths(near.thetas[k]), edge),
        any(bool(own.failed[0]) for own in found.values()),
    )


def _resolve(data: SiteData, topology: Topology, prior: Prior) -> Topology:
    """Resolve each polytomy as a ladder, and rearrange the new branches while that helps."""
    added = []
    for around in topology.neighbours:
        masks = [topology.beyond(*pair) for pair in around]
        added += [sum(masks[:count]) for count in range(2, len(masks) - 1)]
    fitted = _fitted(data, Topology.of(topology.taxa, [*topology.splits, *added]), prior)
    edges = [
        e for e, split in enumerate(fitted.tree.topology.splits) if split not in topology.splits
    ]
    for _ in range(2 * len(edges)):
        before = fitted
        for edge in edges:
            near = neighbourhood(fitted, edge, 0, None)
            if k := int(np.argmax(near.analysis.log_likelihood[0] + [0.01, 0, 0])):
                fitted = FittedTree(near.trees[k], data.batch, near.thetas[k], fitted.precision)
        if fitted is before:
            break
    return fitted.tree.topology
