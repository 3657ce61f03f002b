"""The posterior of each candidate tree for a user's own alignment, and a verdict on the winner."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, TypeAlias

import numpy as np
from attrs import evolve, frozen

from equallywrong import Diagnosis
from equallywrong.extending import (
    Displayable,
    Method,
    assess,
    check_fit,
    dependence_of,
    methods_named,
    rivalry,
    single_threaded,
)
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.branch_priors import prior_name
from equallywrong_phylo.inference.gamma_dirichlet import with_joint_prior
from equallywrong_phylo.inference.inputs import Inputs, prepare_inputs
from equallywrong_phylo.inference.marginals import analysis_of_trees, is_quicker_sampled
from equallywrong_phylo.inference.site_classes import imprecision_notice, partition_by_class
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.tree_model import TreeModel, tree_model
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import GivenTree, newick

from .candidates import distinct_candidates, every_candidate, is_exhaustive
from .challenge import CONFIDENT, Challenge
from .enumerated import Enumerated, enumerated_summary, split_posteriors
from .given_trees import candidates_for
from .long_branches import joins_long_branches
from .misfit import advice
from .outgroup import outgroup_notice, outgroup_taxa, rooted_audit, rooted_challenge
from .result import Audit

Clades: TypeAlias = tuple[tuple[str, ...], ...]
_MOST_CHALLENGING = 30
"""So many of the likeliest rivals are fitted under the challenger."""
_RIVALS_SHOWN = 5
"""So many rivals have their differences from the winner listed, which fits on a screen."""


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
    clade_errors: Mapping[tuple[str, ...], float]
    long_branches: Clades
    """The winner's contested clades that join long branches."""
    differences: Mapping[str, tuple[Clades, Clades]]
    """For the few leading rivals: the clades that each has, and the winner's that it lacks."""
    advice: str = ""
    """What to try, if the model fits badly."""


@frozen
class TreeComparison(Displayable):
    """The result of `compare_trees`, which prints as its report."""

    reporter: ClassVar[str] = "equallywrong_phylo.reports.comparison:describe_comparison"

    analyses: tuple[TreeAnalysis, ...]
    exhaustive: bool
    """Whether every topology is a candidate. If not, the posterior is conditional on them."""
    notices: tuple[str, ...]
    branch_prior: str
    """The prior on branch lengths, as the argument of that name spells it."""
    summary: Audit | None = None
    """The summary tree and its branches, if no candidates were given."""
    challenge: Challenge | None = None
    """Of the first model's winner."""
    taxa: tuple[str, ...] = ()
    outgroup: tuple[str, ...] = ()
    """It roots the Newick texts and the report. A clade is still the smaller side."""

    @property
    def diagnosis(self) -> Diagnosis:
        """Under the first model."""
        return self.analyses[0].diagnosis

    @property
    def model_dependent(self) -> bool:
        return len({analysis.diagnosis.winner for analysis in self.analyses}) > 1

    @property
    def failed(self) -> list[str]:
        """The numbers that missed their usual precision."""
        return [f"{name} under {a.model}" for a in self.analyses for name in a.diagnosis.failed]


@single_threaded()
def compare_trees(
    alignment: Alignment | str | Path,
    candidates: Sequence[GivenTree | str | Path] | str | Path | None = None,
    *,
    taxa: Sequence[str] | None = None,
    outgroup: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    partition_scheme: str | None = None,
    ignore_block: bool = False,
    unlinked: bool = False,
    by_class: bool = False,
    groups: str | Path | Sequence[object] | None = None,
    independent: bool = False,
    branch_prior: str | None = None,
    challenge: bool = True,
    methods: Iterable[str | Method] = (),
    resamples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> TreeComparison:
    r"""Compute the posterior of each candidate topology, and a verdict on the best one.

    Parameters
    ----------
    alignment : Alignment, str or Path
        The sequences, or a file or folder that `read_alignment` reads.
    candidates : str, Path or sequence of these or of GivenTree, optional
        Tree files or Newick text. An MCMC sample gives its topologies after burn-in. By default
        every topology is a candidate, which allows up to six taxa.
    taxa : sequence of str, optional
        Use only these taxa, in this order. Trees are pruned to them.
    outgroup : str or sequence of str, optional
        The taxon or taxa that root the trees and the report. It changes no number.
    model : str or sequence of str, optional
        One or more substitution models, such as "HKY+G4". The default is GTR+G4, or LG+G4 for
        proteins.
    partitions : sequence of Partition, str or Path, optional
        The partitions, or a NEXUS or RAxML-style file that defines them.
    partition_scheme : str, optional
        Which division to use, where that file or the alignment's has several: a partition's name,
        "genes", "codons", or charsets such as "a,b".
    ignore_block : bool
        Set a MrBayes block aside. Otherwise its exclusions, partitions, models and priors apply
        wherever no argument overrides them.
    unlinked : bool
        Give each partition separate branch lengths.
    by_class : bool
        Turn each mixture (+H) into unlinked partitions, with every site in its likeliest class.
    groups : str, Path or sequence, optional
        Each site's gene: a label for each, or a file of charsets, partitions or labels. By default
        the genes are a folder's files, or the loci that partitions or charsets mark. With fewer
        than five, dependence is measured along the order of the sites.
    independent : bool
        Take the sites as independent, whatever their genes or order show.
    branch_prior : str, optional
        "gamma-dirichlet" is MrBayes's default: an exponential tree length of mean 10, divided among
        the branches by a flat Dirichlet. Each unlinked partition or class has its own.
        "exponential:MEAN" and "uniform:UPPER" are independent priors on each branch. The default
        is a MrBayes block's, or else the first.
    challenge : bool
        Weigh confident clades again under a richer model, if one predicts clearly better.
    methods : iterable of str or Method
        Measures of support to add to the posterior and calibrated support.
    resamples : int, optional
        The number of bootstrap resamples, for methods that draw them.
    seed : int
        The seed of all random numbers.
    progress : callable
        Called with the fraction of the work that is done.

    Returns
    -------
    TreeComparison
        One analysis for each model. Its `diagnosis` is that under the first.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong_phylo import compare_trees
    >>> rows = {"a": "AAAA", "b": "AAAA", "c": "CGTC", "d": "CGTC"}
    >>> text = "".join(f">{name}\n{'ACGT' * 20}{row * 3}\n" for name, row in rows.items())
    >>> _ = Path("four.fasta").write_text(text)
    >>> compare_trees("four.fasta", model="JC").diagnosis.winner
    'a,b|c,d'
    """
    inputs = prepare_inputs(
        alignment,
        taxa,
        model,
        partitions,
        unlinked,
        branch_prior,
        groups,
        independent,
        partition_scheme=partition_scheme,
        ignore_block=ignore_block,
    )
    loaded, chosen = inputs.alignment, [with_joint_prior(m) for m in methods_named(methods)]
    root = outgroup_taxa(loaded, outgroup or inputs.outgroup)
    if candidates is None:
        named, remarks = every_candidate(loaded.names), list[str]()
    else:
        named, remarks = distinct_candidates(
            *candidates_for(loaded, candidates, prune=inputs.is_pruned)
        )
    if by_class:
        inputs = partition_by_class(inputs, list(named.values()))
    fitted, analyses, notices = [], [], [*loaded.notices, *remarks, *inputs.notices]
    for data in inputs.by_model:
        trees, analysis = _analyse(inputs, data, named, chosen, resamples, seed, root)
        fitted.append(trees)
        analyses.append(analysis)
        if data.sites.is_mixture:
            notices += imprecision_notice(data.sites.name, analyses[-1].diagnosis)
        progress(len(analyses) / len(inputs.by_model))
    summary = enumerated_summary(inputs, fitted, challenge) if candidates is None else None
    found = summary.challenge if summary else _challenge(inputs, fitted[0]) if challenge else None
    analyses[0] = _after(analyses[0], found)
    shown = summary.topology if summary else named[analyses[0].diagnosis.winner]
    return TreeComparison(
        tuple(analyses),
        is_exhaustive(len(named), len(loaded.names)),
        (*notices, *outgroup_notice(shown, root)),
        prior_name(inputs.prior),
        summary and rooted_audit(summary, root),
        rooted_challenge(found, loaded.names, root),
        loaded.names,
        root,
    )


def _challenge(inputs: Inputs, fitted: Enumerated) -> Challenge | None:
    """A confident winner against the leading candidates."""
    k, *others = np.argsort(-fitted.analysis.log_posterior[0], kind="stable").tolist()
    if fitted.analysis.evidence.posterior[0, k] <= CONFIDENT:
        return None
    if (challenger := fitted.challenger(inputs, k)) is None:
        return None
    rivals = (frozenset(fitted.trees[j].topology.splits) for j in others[:_MOST_CHALLENGING])
    return challenger.of_tree([challenger.reference.variant(splits) for splits in rivals])


def _after(analysis: TreeAnalysis, challenge: Challenge | None) -> TreeAnalysis:
    fallen = challenge and not all(one.survives for one in challenge.clades.values())
    if fallen and analysis.diagnosis.verdict == "stable":
        return evolve(analysis, diagnosis=evolve(analysis.diagnosis, verdict="model-dependent"))
    return analysis


def _analyse(
    inputs: Inputs,
    data: SiteData,
    named: dict[str, Topology],
    methods: list[Method],
    resamples: int | None,
    seed: int,
    outgroup: Sequence[str],
) -> tuple[Enumerated, TreeAnalysis]:
    first, prior = next(iter(named.values())), inputs.prior
    trees = [
        tree_model(name, topology.ordered_like(first), data.sites, prior)
        for name, topology in named.items()
    ]
    if is_exhaustive(len(named), len(data.taxa)) and is_quicker_sampled(data):
        from equallywrong_phylo.inference.sampled_trees import sampled_analysis  # It needs Numba.

        analysis = sampled_analysis(trees, data, prior, seed, inputs.design(data), resamples)
    else:
        analysis = analysis_of_trees(trees, data, prior)
        analysis = evolve(analysis, seed=seed, resamples=resamples, design=inputs.design(data))
    diagnosis = assess(analysis, methods, labels=data.labels, unit="site", fit_check=False)
    thetas = [fit.theta[:, 0] for fit in analysis.fits]
    lengths = [tree.lengths(theta) for tree, theta in zip(trees, thetas, strict=True)]
    k, rival = list(named).index(diagnosis.winner), named[diagnosis.runner_up]
    best, theta = trees[k], thetas[k]
    long_branches = [
        first.clade(split)
        for edge, split in enumerate(best.topology.splits)
        if split not in rival.splits and joins_long_branches(best.topology, lengths[k], edge)
    ]
    second, decisive = (
        list(named).index(diagnosis.runner_up),
        inputs.decisive(best.topology.splits, rival.splits),
    )
    diagnosis = evolve(diagnosis, dependence=dependence_of(analysis, k, second, "site", decisive))
    if diagnosis.verdict != "stable":
        unshared = 2 * len({*best.topology.splits} - {*rival.splits}) * data.sites.length_sets
        diagnosis = evolve(diagnosis, rivals=rivalry(analysis, k, second, unshared))
    if data.sites.is_mixture and diagnosis.failed and diagnosis.verdict == "stable":
        diagnosis = evolve(diagnosis, verdict="unresolved")  # A rival's best mode may be missing.
    clades = split_posteriors(list(named.values()), analysis)
    fit = check_fit(best, theta, data.batch, None, analysis.rng("fit"))
    diagnosis = evolve(diagnosis, fit=fit)
    return Enumerated(data, trees, analysis, diagnosis), TreeAnalysis(
        data.sites.name,
        diagnosis,
        tuple(
            newick(t.topology, fitted.tolist(), outgroup=outgroup)
            for t, fitted in zip(trees, lengths, strict=True)
        ),
        data.sites.summary(theta[best.branch_count :]),
        {first.clade(split): posterior for split, (posterior, _) in clades.items()},
        {first.clade(split): error for split, (_, error) in clades.items()},
        tuple(long_branches),
        {
            trees[j].name: (_only_in(trees[j], best), _only_in(best, trees[j]))
            for j in np.argsort(-analysis.log_posterior[0], kind="stable")[1 : 1 + _RIVALS_SHOWN]
        },
        advice(data, fit),
    )


def _only_in(tree: TreeModel, other: TreeModel) -> Clades:
    topology = tree.topology
    return tuple(
        topology.clade(split) for split in topology.splits if split not in other.topology.splits
    )
