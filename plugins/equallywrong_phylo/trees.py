"""The posterior of each candidate tree for a user's own alignment, and a verdict on the winner."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from equallywrong import (
    PRECISE,
    Analysis,
    Diagnosis,
    InputError,
    Method,
    Model,
    Prior,
    assess,
    check_fit,
    methods_named,
    peaks_of,
    single_threaded,
)
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.likelihood.model import TreeModel, tree_model
from equallywrong_phylo.long_branches import joins_long_branches
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.site_data import SiteData, load, site_data
from equallywrong_phylo.small_trees import DEFAULT_BRANCH_PRIOR, parse_branch_prior, quartet_trees
from equallywrong_phylo.topology import Topology, every_topology
from equallywrong_phylo.tree_files import GivenTree, newick, read_trees
from equallywrong_phylo.tree_fitting import fit_trees, tolerance_for

MAX_ENUMERATED, MAX_CANDIDATES = 6, 1000


@frozen
class TreeAnalysis:
    """The candidates under one substitution model."""

    model: str
    diagnosis: Diagnosis
    newicks: tuple[str, ...]
    """Each tree, with its fitted branch lengths."""
    substitution: Mapping[str, float]
    """The substitution parameters that were fitted with the winner."""
    clades: Mapping[tuple[str, ...], float]
    """The posterior of each clade that only some candidates have, the highest first."""
    long_branches: tuple[tuple[str, ...], ...]
    """The winner's contested clades that join long branches."""


@frozen
class TreeComparison:
    analyses: tuple[TreeAnalysis, ...]
    exhaustive: bool
    """Whether every topology is a candidate. If not, the posterior is conditional on them."""
    notices: tuple[str, ...]

    @property
    def diagnosis(self) -> Diagnosis:
        """Under the first model."""
        return self.analyses[0].diagnosis

    @property
    def model_dependent(self) -> bool:
        return len({analysis.diagnosis.winner for analysis in self.analyses}) > 1


def model_names(model: str | Sequence[str] | None) -> list[str | None]:
    if not model:
        return [None]
    return [model] if isinstance(model, str) else list(dict.fromkeys(model))


def compare_trees(
    alignment: Alignment | str | Path,
    candidates: Sequence[GivenTree] | str | Path | None = None,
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
) -> TreeComparison:
    """Weigh the `candidates`, a file or Newick text; or, with up to six taxa, every topology.

    `model` may list several substitution models. It defaults to GTR+G4, or LG+G4 for proteins.
    """
    prior, chosen, loaded = (
        parse_branch_prior(branch_prior),
        methods_named(methods),
        load(alignment, taxa),
    )
    named, notices = _candidates(loaded.names, candidates, prune=taxa is not None)
    data = [site_data(loaded, name, partitions, unlinked=unlinked) for name in model_names(model)]
    analyses = []
    with single_threaded():
        for own in data:
            analyses.append(_analyse(own, named, prior, chosen, resamples, seed))
            progress(len(analyses) / len(data))
    exhaustive = len(named) == np.prod(np.arange(3, 2 * min(len(loaded.names), 12) - 4, 2))
    return TreeComparison(tuple(analyses), bool(exhaustive), (*loaded.notices, *notices))


def _candidates(
    taxa: tuple[str, ...], source: Sequence[GivenTree] | str | Path | None, *, prune: bool
) -> tuple[dict[str, Topology], list[str]]:
    if source is None:
        if len(taxa) > MAX_ENUMERATED:
            raise InputError(
                f"There are {len(taxa)} taxa, and every topology is tried only for up to "
                f"{MAX_ENUMERATED}. "
                "Give --candidates TREES or --audit TREE, or choose some with --taxa."
            )
        return {_spelled(topology): topology for topology in every_topology(taxa)}, []
    given = read_trees(source, taxa, prune=prune) if isinstance(source, str | Path) else source
    names: dict[Topology, str] = {}
    notices = []
    for number, tree in enumerate(given, start=1):
        name = tree.name if tree.name and tree.name not in names.values() else f"tree{number}"
        if not tree.topology.resolved:
            raise InputError(
                f"Candidate {name} has a polytomy at {_polytomy(tree.topology)}. Candidates must "
                "be fully resolved."
            )
        if (first := names.setdefault(tree.topology, name)) != name:
            notices.append(f"{name} is the same unrooted tree as {first}, and counts once.")
    if not 2 <= len(names) <= MAX_CANDIDATES:
        raise InputError(
            f"From 2 to {MAX_CANDIDATES} different candidates are needed, not {len(names)}. To "
            "check one tree, use --audit."
        )
    if len(notices) > 5:
        notices = [f"{len(notices)} trees repeat earlier ones, and count once."]
    return {name: topology for topology, name in names.items()}, notices


def _spelled(topology: Topology) -> str:
    if len(topology.taxa) > 4:
        return newick(topology).rstrip(";")
    pair = topology.clade(topology.splits[0])
    return ",".join(pair) + "|" + ",".join(name for name in topology.taxa if name not in pair)


def _polytomy(topology: Topology) -> str:
    """One taxon from each branch of a node that has more than three."""
    around = max(topology.neighbours, key=len)
    masks = (topology.beyond(*pair) for pair in around)
    return "the node that joins " + ", ".join(
        topology.taxa[mask.bit_length() - 1] for mask in masks
    )


def _analyse(
    data: SiteData,
    named: dict[str, Topology],
    prior: Prior,
    methods: list[Method],
    resamples: int | None,
    seed: int,
) -> TreeAnalysis:
    first = next(iter(named.values()))
    trees = [
        tree_model(name, own.ordered_like(first), data.sites, prior) for name, own in named.items()
    ]
    analysis = evolve(_analysis(trees, data, prior), seed=seed, resamples=resamples)
    diagnosis = assess(analysis, methods, labels=data.labels, unit="site", fit_check=False)
    thetas = [own.theta[:, 0] for own in analysis.fits]
    winner, runner_up = (
        list(named).index(name) for name in (diagnosis.winner, diagnosis.runner_up)
    )
    best, theta = trees[winner], thetas[winner]
    adequacy = check_fit(best, theta, data.batch, None, analysis.rng("fit"))

    chances: dict[int, list[float]] = {}
    for tree, support in zip(trees, diagnosis.models, strict=True):
        for split in tree.topology.splits:
            chances.setdefault(split, []).append(support.posterior)
    contested = sorted(
        (s for s in chances if len(chances[s]) < len(trees)), key=lambda s: -sum(chances[s])
    )
    return TreeAnalysis(
        data.sites.name,
        evolve(diagnosis, fit=adequacy),
        tuple(
            newick(tree.topology, tree.lengths(own).tolist())
            for tree, own in zip(trees, thetas, strict=True)
        ),
        data.sites.summary(theta[best.branch_count :]),
        {first.clade(split): min(1.0, sum(chances[split])) for split in contested},
        tuple(
            first.clade(split)
            for edge, split in enumerate(best.topology.splits)
            if split not in trees[runner_up].topology.splits
            and joins_long_branches(best.topology, best.lengths(theta), edge)
        ),
    )


def _analysis(trees: list[TreeModel], data: SiteData, prior: Prior) -> Analysis:
    weights = [1.0] * len(trees)
    if len(data.taxa) == 4 and data.sites.name == "JC":
        # The quartet fast path makes a search of the whole prior, and full precision, cheap.
        fast = dict(zip(every_topology(data.taxa), quartet_trees(prior, data.taxa), strict=True))
        models: list[Model] = [evolve(fast[tree.topology], name=tree.name) for tree in trees]
        return Analysis(
            models, weights, data.batch, [peaks_of(model, data.batch) for model in models], PRECISE
        )
    if data.sites.parts[0].classes > 1:
        starts = [peaks_of(tree, data.batch) for tree in trees]
    else:
        starts = [[theta[:, None]] for theta in fit_trees(trees, data.batch)]
    return Analysis(trees, weights, data.batch, starts, tolerance_for(trees[0], data.batch))
