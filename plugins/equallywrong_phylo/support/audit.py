"""Audit a tree: would each of its branches survive new data, or another model?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, TypeAlias, cast

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, InputError, Prior
from equallywrong.extending import (
    Adequacy,
    Dependence,
    Displayable,
    Method,
    check_fit,
    dependence_of,
    methods_named,
    rivalry,
    single_threaded,
    verdict,
)
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.branch_priors import DEFAULT_BRANCH_PRIOR
from equallywrong_phylo.inference.site_classes import partition_by_class
from equallywrong_phylo.inference.site_data import Inputs, SiteData, prepare_inputs
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import GivenTree

from .arrangements import Arrangements
from .given_trees import tree_for
from .long_branches import joins_long_branches
from .nni import fit_arrangements, fit_tree

BranchVerdict: TypeAlias = Literal["stable", "overconfident", "unresolved", "refuted"]

_MAX_HEAD_START = 0.03
"""The largest lead in posterior that is put down to the error of integration."""
_MIN_NNI_GAIN = 0.01
"""In log-likelihood. A smaller gain may be the optimiser's error, and could make NNIs cycle."""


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
    """Whether its best arrangement joins long branches, and it is not stable under every model."""
    failed: bool
    rival: tuple[str, ...]
    """The clade of the second-best arrangement."""
    dependence: Dependence
    """Of the winner's lead over that rival, with each gene's part in it."""
    rivals: str
    """Whether the two look "distinct" or "indistinct", or that is "undetermined"."""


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
        return len({support.winner for support in self.by_model}) > 1


@frozen(eq=False)
class Audit(Displayable):
    """The result of `audit_tree`, which prints as its report."""

    reporter: ClassVar[str] = "equallywrong_phylo.reports.audit:describe_audit"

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
    """The models under which the tree's likelihood could not be maximised."""

    @property
    def failed(self) -> list[str]:
        """The fits that did not converge, and the clades whose support missed its precision."""
        clades = [b.clade for b in self.branches if any(support.failed for support in b.by_model)]
        return [*(f"the fit of {model}" for model in self.unconverged), *map(",".join, clades)]


@single_threaded()
def audit_tree(
    alignment: Alignment | str | Path,
    tree: GivenTree | str | Path,
    *,
    taxa: Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    unlinked: bool = False,
    by_class: bool = False,
    groups: str | Path | Sequence[object] | None = None,
    independent: bool = False,
    branch_prior: str = DEFAULT_BRANCH_PRIOR,
    methods: Iterable[str | Method] = (),
    resamples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Audit:
    r"""Test each internal branch of a tree against its two NNI rearrangements.

    Parameters
    ----------
    alignment : Alignment, str or Path
        The sequences, or a file or folder that `read_alignment` reads.
    tree : GivenTree, str or Path
        A tree file or Newick text. An MCMC sample gives its majority-rule consensus after burn-in.
    taxa : sequence of str, optional
        Use only these taxa, in this order. Trees are pruned to them.
    model : str or sequence of str, optional
        One or more substitution models, such as "HKY+G4". The default is GTR+G4, or LG+G4 for
        proteins.
    partitions : sequence of Partition, str or Path, optional
        The partitions, or a NEXUS or RAxML-style file that defines them.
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
    branch_prior : str
        "exponential:MEAN" or "uniform:UPPER".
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
    Audit
        Its `branches` hold each branch's posterior, calibrated support and verdict.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong_phylo import audit_tree
    >>> rows = {"a": "AAAA", "b": "AAAA", "c": "CGTC", "d": "CGTC"}
    >>> text = "".join(f">{name}\n{('ACGT' * 2 + row) * 9}\n" for name, row in rows.items())
    >>> _ = Path("four.fasta").write_text(text)
    >>> [branch] = audit_tree("four.fasta", "((a,b),c,d);", model="JC").branches
    >>> branch.clade, branch.verdict
    (('a', 'b'), 'stable')
    """
    inputs = prepare_inputs(
        alignment, taxa, model, partitions, unlinked, branch_prior, groups, independent
    )
    loaded, chosen = (
        inputs.alignment,
        methods_named(["posterior", "calibrated", *methods_named(methods)]),
    )
    if any(method.name == "cox" for method in chosen):
        raise InputError(
            "The method 'cox' simulates alignments, which an audit's four-subtree likelihoods do "
            "not allow. Give the branch's three arrangements as --candidates instead."
        )
    given, remarks = tree_for(loaded, tree, prune=taxa is not None)
    if not (splits := given.topology.splits):
        raise InputError(" ".join([*remarks, "The tree has no internal branch to audit."]))
    if not given.topology.resolved:
        remarks.append("Polytomies were resolved by likelihood; the new branches are not audited.")
    topology = _resolved(inputs.by_model[0], given.topology, inputs.prior)
    if by_class:
        inputs = partition_by_class(inputs, [topology])

    supports: dict[int, list[BranchSupport]] = {split: [] for split in splits}
    fits, log_likelihoods, lengths, unconverged = {}, {}, [], []
    for number, data in enumerate(inputs.by_model):
        fitted, name = fit_tree(data, topology, inputs.prior), data.sites.name
        whole, theta, design = fitted.tree, fitted.theta, inputs.design(data)
        lengths.append(whole.lengths(theta))
        log_likelihoods[name] = float(whole.gradient(data.batch, theta[:, None])[0][0])
        fits[name] = check_fit(whole, theta, data.batch, None, np.random.default_rng(seed))
        if not fitted.converged:
            unconverged.append(name)
        for done, split in enumerate(splits, start=1):
            edge = topology.splits.index(split)
            arrangements = fit_arrangements(fitted, edge, seed, resamples)
            arrangements = evolve(arrangements, design=design)
            supports[split].append(_support(inputs, arrangements, edge, name, chosen))
            progress((number + done / len(splits)) / len(inputs.by_model))
    branches = [_branch(given, split, supports[split]) for split in splits]
    ranked, sites = tuple(sorted(branches, key=_sort_key)), loaded.states.shape[1]
    notices = *loaded.notices, *remarks, *inputs.notices
    return Audit(
        topology, lengths[0], sites, ranked, fits, log_likelihoods, notices, tuple(unconverged)
    )


def _branch(tree: GivenTree, split: int, supports: list[BranchSupport]) -> Branch:
    if all(support.verdict == "stable" for support in supports):
        supports = [evolve(support, long_branches=False) for support in supports]
    return Branch(tree.topology.clade(split), split, tree.support.get(split), tuple(supports))


def _sort_key(branch: Branch) -> tuple[bool, float, int]:
    weakest = min(support.support["calibrated"] for support in branch.by_model)
    return not branch.model_dependent, round(weakest, 3), len(branch.clade)


def _support(
    inputs: Inputs, arrangements: Arrangements, edge: int, model: str, methods: list[Method]
) -> BranchSupport:
    found = {method.name: method.compute(arrangements) for method in methods}
    posterior, calibrated = (found[name].values[0] for name in ("posterior", "calibrated"))
    # Arrangements that are the same but for the integration's error do not unseat the given one.
    head_start = min(3 * found["posterior"].error.max(), _MAX_HEAD_START) + 1e-6
    k = int(np.argmax(posterior + head_start * (np.arange(3) == 0)))
    outcome = cast(BranchVerdict, verdict(posterior[k], calibrated[k]))
    if k and outcome == "stable":
        outcome = "refuted"
    trees, thetas = arrangements.whole.trees, arrangements.whole.thetas
    best, rival = trees[k], max({0, 1, 2} - {k}, key=arrangements.log_posterior[0].item)
    clades = [tree.topology.clade(tree.topology.splits[edge]) for tree in trees]
    decided = outcome in ("stable", "refuted")
    return BranchSupport(
        model,
        float(trees[0].lengths(thetas[0])[edge]),
        outcome,
        {name: float(support.values[0, 0]) for name, support in found.items()},
        {name: float(support.error[0, 0]) for name, support in found.items()},
        clades[k],
        float(posterior[k]),
        joins_long_branches(best.topology, best.lengths(thetas[k]), edge),
        any(bool(support.failed[0]) for support in found.values()),
        clades[rival],
        dependence_of(
            arrangements, k, rival, "site", inputs.decisive(best.topology, trees[rival].topology)
        ),
        "distinct" if decided else rivalry(arrangements, k, rival, 2 * best.sites.length_sets),
    )


def _resolved(data: SiteData, topology: Topology, prior: Prior) -> Topology:
    """Resolve each polytomy as a caterpillar, and improve the new branches by NNI."""
    if topology.resolved:
        return topology
    added = []
    for around in topology.neighbours:
        masks = [topology.beyond(*pair) for pair in around]
        added += [sum(masks[:count]) for count in range(2, len(masks) - 1)]
    fitted = fit_tree(data, Topology.of(topology.taxa, [*topology.splits, *added]), prior)
    edges = [
        e for e, split in enumerate(fitted.tree.topology.splits) if split not in topology.splits
    ]
    for _ in range(2 * len(edges)):
        before = fitted
        for edge in edges:
            arrangements = fit_arrangements(fitted, edge, 0, None)
            if k := int(np.argmax(arrangements.log_likelihood[0] + [_MIN_NNI_GAIN, 0, 0])):
                fitted = evolve(
                    fitted, tree=arrangements.whole.trees[k], theta=arrangements.whole.thetas[k]
                )
        if fitted is before:
            break
    return fitted.tree.topology
