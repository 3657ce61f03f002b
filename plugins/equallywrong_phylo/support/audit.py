"""Audit a tree: would each of its branches survive new data, or another model?"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from attrs import evolve

from equallywrong import InputError
from equallywrong.extending import Method, methods_named, single_threaded
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.inference.inputs import Inputs, prepare_inputs
from equallywrong_phylo.inference.site_classes import partition_by_class
from equallywrong_phylo.inference.site_data import SiteData
from equallywrong_phylo.likelihood.linked_tree import unlinked as unlinked_tree
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.sampling import DEFAULT_PRECISION, check_options
from equallywrong_phylo.sampling.chains import together
from equallywrong_phylo.sampling.ensemble import CHAINS
from equallywrong_phylo.sampling.posterior import TreeSample, sample_trees
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.sampling.threads import Map, thread_map, threads_for
from equallywrong_phylo.tree_files import GivenTree, check_tree_destination
from equallywrong_phylo.tree_files.writing import write_sample
from equallywrong_phylo.variants import resolved

from .given_trees import tree_for
from .outgroup import outgroup_taxa, rooted_audit
from .result import Audit, Interrupted, ModelAudit, combined
from .sampled import Options, SampledModel

_SAMPLING_SHARE = 0.9
"""Of the work, for the progress bar."""
_WRITTEN = 1000
"""At most so many sampled trees."""


@single_threaded()
def audit_tree(
    alignment: Alignment | str | Path,
    tree: GivenTree | str | Path | None = None,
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
    precision: float = DEFAULT_PRECISION,
    samples: str | Path | None = None,
    jobs: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Audit:
    r"""Sample the posterior over all trees, and weigh each branch of a tree against its rivals.

    Parameters
    ----------
    alignment : Alignment, str or Path
        The sequences, or a file or folder that `read_alignment` reads.
    tree : GivenTree, str or Path, optional
        A tree file or Newick text. An MCMC sample gives its majority-rule consensus after burn-in.
        By default, the tree of the likeliest clades that are compatible.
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
        "gamma-dirichlet", "exponential:MEAN" or "uniform:UPPER". The default is a MrBayes block's,
        or else the first.
    challenge : bool
        Weigh confident clades again under a richer model, if one predicts clearly better.
    methods : iterable of str or Method
        Measures of support to add to the posterior and calibrated support.
    resamples : int, optional
        The number of bootstrap resamples, for methods that draw them.
    precision : float
        The largest standard error that any clade's posterior may have.
    samples : str or Path, optional
        A .nex or .nwk file for about 1,000 trees from the posterior under the first model.
    jobs : int, optional
        The number of threads; by default one for each core. It does not change the result.
    seed : int
        The seed of all random numbers.
    progress : callable
        Called with the fraction of the work that is done.

    Returns
    -------
    Audit
        Its `branches` hold each branch's posterior, calibrated support and verdict. `tree` is the
        summary tree, `clades` lists every likely clade, and `log_marginal` is over all trees.

    Raises
    ------
    KeyboardInterrupt
        After Ctrl-C. Once there are samples, its attribute `result` is the unfinished `Audit`.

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
    check_options(precision, jobs)
    if samples is not None:
        check_tree_destination(samples)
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
    root = outgroup_taxa(inputs.alignment, outgroup or inputs.outgroup)
    chosen = methods_named(["posterior", "calibrated", *methods_named(methods)])
    given, remarks = (None, []) if tree is None else _given(inputs, tree, prune=inputs.is_pruned)
    if by_class:
        if given is None:
            raise InputError("--by-class needs a tree to find the classes on: give --audit TREE.")
        inputs = partition_by_class(inputs, [resolved(given.topology)])
    largest = max(Target(data, inputs.prior).workspace_bytes for data in inputs.by_model)
    options, audits = Options(chosen, resamples, precision, seed, challenge), list[ModelAudit]()

    def report(share: float) -> None:
        progress((len(audits) + share) / len(inputs.by_model))

    splits = given.topology.splits if given else None
    with thread_map(threads_for(largest, jobs, CHAINS)) as map, suppress(KeyboardInterrupt):
        for data in inputs.by_model:
            audits.append(_under_model(inputs, data, splits, options, samples, root, map, report))
            if not audits[-1].finished:
                break
            splits, samples = tuple(audits[0].supports), None
            options = evolve(options, challenge=False)
    if not audits:
        raise KeyboardInterrupt
    notices = *inputs.alignment.notices, *remarks, *inputs.notices
    result = rooted_audit(combined(inputs, audits, precision, given, notices), root)
    if result.unfinished:
        raise Interrupted(result)
    return result


def _under_model(
    inputs: Inputs,
    data: SiteData,
    splits: Sequence[int] | None,
    options: Options,
    samples: str | Path | None,
    outgroup: Sequence[str],
    map: Map,
    progress: Callable[[float], None],
) -> ModelAudit:
    """Once there are samples, Ctrl-C leaves the audit unfinished. A second one is not caught."""
    sample = sample_trees(
        Target(data, inputs.prior),
        inputs.design(data),
        options.precision,
        np.random.default_rng(options.seed),
        map,
        lambda done: progress(_SAMPLING_SHARE * done),
    )
    sampled = SampledModel(inputs, sample, options, splits)
    with suppress(KeyboardInterrupt):
        if samples is not None:
            _write_samples(samples, sample, outgroup)
        if not sample.interrupted:
            rest = 1 - _SAMPLING_SHARE
            return sampled.audited(map, lambda done: progress(_SAMPLING_SHARE + rest * done))
    return sampled.unfinished()


def _given(
    inputs: Inputs, tree: GivenTree | str | Path, prune: bool
) -> tuple[GivenTree, list[str]]:
    given, remarks = tree_for(inputs.alignment, tree, prune=prune)
    if not given.topology.splits:
        raise InputError(" ".join([*remarks, "The tree has no internal branch to audit."]))
    if not given.topology.resolved:
        remarks.append(
            "Polytomies were resolved like the summary tree; the new branches are not audited."
        )
    return given, remarks


def _write_samples(path: str | Path, sample: TreeSample, outgroup: Sequence[str]) -> None:
    """A branch with several lengths gets their mean."""
    trees, taxa = together(sample.chains).trees, sample.target.data.taxa
    # Shuffled, so that a reader's burn-in drops no chain in particular.
    rows = np.random.default_rng(0).permutation(len(trees.ring))[:_WRITTEN]
    sizes = sample.target.data.sites.sizes if sample.target.data.sites.unlinked else None
    pairs = (unlinked_tree(trees.take(row), taxa) for row in rows)
    averaged = [(tree, np.average(lengths, 1, sizes).tolist()) for tree, lengths in pairs]
    write_sample(path, averaged, outgroup)
