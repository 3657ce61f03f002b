"""`run-experiment trees`."""

import os
import shlex
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from attrs import evolve
from click.core import ParameterSource

import equallywrong_phylo as phylo
from equallywrong import InputError, terminal
from equallywrong.extending import Registry
from equallywrong_phylo.branch_priors import DEFAULT_BRANCH_PRIOR
from equallywrong_phylo.sampling import DEFAULT_PRECISION, check_options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from equallywrong_phylo.support.comparison import TreeComparison
    from equallywrong_phylo.support.result import Audit

_INPUT_FILES = "alignment", "candidates", "audit", "partitions", "groups"
_WITHOUT_EFFECT = "jobs", "form", "samples", "annotate", "plot", "plot_genes", "page", "title"
"""The options that change no result."""


def _check_tree_destination(path: Path) -> None:
    from equallywrong_phylo.tree_files import check_tree_destination

    check_tree_destination(path)


def _command_line(context: click.Context) -> str:
    """The command with the options that bear on the result, and files' names without paths."""
    words = ["run-experiment", "trees"]
    for parameter in context.command.params:
        name = str(parameter.name)
        given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not given or name in _WITHOUT_EFFECT:
            continue
        value = context.params[name]
        if isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
            continue
        for text in map(str, value if parameter.multiple else [value]):
            words += parameter.opts[:1] * isinstance(parameter, click.Option)
            # `Path.exists` raises on Newick text that is too long for a file's name.
            is_file = name in _INPUT_FILES and os.path.exists(text)  # noqa: PTH110
            words.append(_file_name(Path(text)) if is_file else text)
    return shlex.join(words)


def _file_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.name


def _listed(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


def _annotate(audit: "Audit", path: Path) -> None:
    from equallywrong_phylo.reports.audit import annotations
    from equallywrong_phylo.tree_files import write_annotated

    lengths = audit.lengths.tolist()
    write_annotated(path, audit.topology, lengths, annotations(audit), outgroup=audit.outgroup)


def _plot_tree(audit: "Audit", title: str) -> "Figure":
    from equallywrong_phylo.reports.audit import annotations, picture_subtitle
    from equallywrong_phylo.reports.phylogram import plot_audit

    tree = audit.topology, audit.lengths.tolist(), annotations(audit)
    return plot_audit(*tree, title, audit.outgroup, picture_subtitle(audit))


@click.command("trees")
@click.argument("alignment", type=click.Path(path_type=Path))
@click.option("--taxa", metavar="A,B,C,D", help="Use only these taxa, in this order.")
@click.option("--outgroup", metavar="A,B", help="Root the trees and the figure on these taxa.")
@click.option(
    "--candidates", metavar="TREES", multiple=True, help="Weigh the trees in this file. Repeatable."
)
@click.option("--audit", metavar="TREE", help="Give a verdict on each branch of this tree.")
@click.option(
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    help="Such as JC or HKY+I+G4; default GTR+G4, or LG+G4. Repeatable.",
)
@click.option(
    "--partitions",
    metavar="FILE",
    help="NEXUS charsets (the alignment itself will do), or a RAxML-style file.",
)
@click.option(
    "--partition-scheme",
    metavar="NAME",
    help="Among several: a partition's name, genes, codons, or charsets A,B.",
)
@click.option("--ignore-block", is_flag=True, help="Set the file's MrBayes block aside.")
@click.option(
    "--groups",
    metavar="FILE",
    help="Each site's gene: charsets, a RAxML-style file, or one label a line.",
)
@terminal.independent_option
@click.option("--unlinked", is_flag=True, help="Give each partition its own branch lengths.")
@click.option(
    "--by-class",
    is_flag=True,
    help="With a +H model: put each site in its likeliest class, and unlink the classes.",
)
@click.option(
    "--branch-prior",
    metavar="PRIOR",
    help=f"{DEFAULT_BRANCH_PRIOR} (the default, as in MrBayes), exponential:MEAN or uniform:UPPER.",
)
@click.option(
    "--challenge/--no-challenge",
    default=True,
    help="Weigh confident clades again under a richer model (the default), or not.",
)
@click.option(
    "--precision",
    type=float,
    default=DEFAULT_PRECISION,
    metavar="E",
    help=f"The largest standard error of any clade's posterior (default {DEFAULT_PRECISION}).",
)
@click.option(
    "--samples",
    type=terminal.OutputFile(_check_tree_destination),
    metavar="FILE",
    help="Write trees from the posterior, as .nex or .nwk.",
)
@click.option("--jobs", type=int, metavar="J", help="Threads; by default one for each core.")
@click.option(
    "--annotate",
    type=terminal.OutputFile(_check_tree_destination),
    metavar="FILE",
    help="Write the tree with its support, as .nex or .nwk.",
)
@terminal.plot_option
@click.option(
    "--plot-genes",
    type=terminal.OutputFile(terminal.check_figure),
    metavar="FILE",
    help="Draw each gene's lead, for the best tree or the contested branches.",
)
@terminal.page_option
@terminal.title_option
@terminal.method_option
@terminal.resamples_option
@terminal.seed_option
@terminal.format_option
@click.pass_obj
def trees_command(
    registry: Registry,
    /,
    alignment: Path,
    taxa: str | None,
    outgroup: str | None,
    candidates: tuple[str, ...],
    audit: str | None,
    models: tuple[str, ...],
    precision: float,
    samples: Path | None,
    jobs: int | None,
    annotate: Path | None,
    plot: Path | None,
    plot_genes: Path | None,
    page: Path | None,
    title: str | None,
    methods: tuple[str, ...],
    form: str,
    **options: Any,
) -> None:
    """Weigh trees for a FASTA, PHYLIP or NEXUS alignment, and say whether to trust the result.

    ALIGNMENT may be a folder with one alignment a gene. Without --candidates, the posterior is over
    all trees, and each branch of the summary tree, or of the tree to --audit, gets a verdict.
    """
    from equallywrong_phylo.inference.inputs import load_alignment, load_with_block
    from equallywrong_phylo.reports.methods_paragraph import methods_paragraph
    from equallywrong_phylo.support.candidates import MAX_ENUMERATED
    from equallywrong_phylo.support.result import Audit, Interrupted

    if candidates and audit:
        raise InputError("Give --candidates or --audit, not both.")
    if candidates and (annotate or plot or samples):
        raise InputError("--annotate, --plot and --samples need all trees, and not --candidates.")
    if samples and options["by_class"] and not audit:
        raise InputError("--samples with --by-class needs a tree for the classes: give --audit.")
    check_options(precision, jobs)
    chosen = _listed(taxa)
    with terminal.progress_bar("Reading"):
        loaded = load_alignment(alignment, chosen)
        analysed, _ = load_with_block(
            loaded, chosen, options["partitions"], options["ignore_block"]
        )
    options |= {
        "alignment": loaded,
        "taxa": chosen,
        "outgroup": _listed(outgroup),
        "model": models,
        "methods": [registry.method(name) for name in methods],
    }
    sampling: dict[str, Any] = {"precision": precision, "samples": samples, "jobs": jobs}
    result: Audit | TreeComparison
    with terminal.progress_bar("Weighing trees") as progress:
        if candidates or not (audit or len(analysed.names) > MAX_ENUMERATED):
            result = phylo.compare_trees(
                candidates=candidates or None, progress=progress, **options
            )
        else:
            try:
                result = phylo.audit_tree(tree=audit, progress=progress, **sampling, **options)
            except Interrupted as interruption:
                result = interruption.result
    terminal.notify(result.notices)
    source = _file_name(alignment)
    heading = source if title is None else title
    module, _, describe = result.reporter.partition(":")
    report = getattr(reports := import_module(module), describe)(result, source)
    command = _command_line(click.get_current_context())
    paragraph = methods_paragraph(result, command, options["seed"])
    report = evolve(report, blocks=[*report.blocks, paragraph])
    terminal.emit(evolve(report, data={**report.data, "methods_paragraph": paragraph}), form)
    audited = result if isinstance(result, Audit) else result.summary
    figures = []
    with terminal.progress_bar("Drawing"):
        if audited and annotate:
            _annotate(audited, annotate)
        if audited and (plot or page):
            figures.append(_plot_tree(audited, heading))
        if plot:
            terminal.save_figure(figures[0], plot)
        if leads := reports.gene_leads(result) if plot_genes or page else {}:
            panels = {" against ".join(pair): one for pair, one in leads.items()}
            figures.append(terminal.plot_group_leads(panels, heading))
            if plot_genes:
                terminal.save_figure(figures[-1], plot_genes)
        if page:
            blocks = [*report.blocks, *reports.clade_lists(result)]
            terminal.save_page(
                evolve(report, title=title or report.title, blocks=blocks), page, *figures
            )
    if plot_genes and not leads:
        terminal.notify([f"{plot_genes} was not written: there are no genes, or no contest."])
    if audited and audited.unfinished:
        raise KeyboardInterrupt
    failed = result.failed
    if samples and not isinstance(result, Audit):  # Every tree was integrated, and none sampled.
        options |= {"model": models[:1], "methods": []}
        with terminal.progress_bar("Sampling trees") as progress:
            if phylo.audit_tree(progress=progress, **sampling, **options).failed:
                failed = [*failed, f"the sample in {samples.name}"]
    terminal.conclude(failed)
