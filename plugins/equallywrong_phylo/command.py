"""`run-experiment trees`."""

import click
from attrs import asdict

from equallywrong import ComputationError, terminal
from equallywrong_phylo.small_trees import DEFAULT_BRANCH_PRIOR
from equallywrong_phylo.trees import compare_trees


@click.command("trees")
@click.argument("alignment")
@click.option("--taxa", metavar="A,B,C,D", help="The four taxa to use, in order.")
@click.option("--model", default="JC", metavar="MODEL", help="The substitution model.")
@click.option(
    "--branch-prior",
    default=DEFAULT_BRANCH_PRIOR,
    metavar="PRIOR",
    help=f"exponential:MEAN or uniform:UPPER (default {DEFAULT_BRANCH_PRIOR}).",
)
@terminal.seed_option
@terminal.format_option
def trees_command(
    alignment: str, taxa: str | None, model: str, branch_prior: str, seed: int, form: str
) -> None:
    """Give the posterior of each tree for a FASTA, PHYLIP or NEXUS alignment."""
    names = None if taxa is None else [name.strip() for name in taxa.split(",")]
    result = compare_trees(alignment, taxa=names, model=model, branch_prior=branch_prior, seed=seed)
    for notice in result.notices:
        terminal.warn(notice)
    rows = [
        [
            tree.name,
            f"{tree.log_likelihood:.3f}",
            terminal.estimate_text(tree.log_marginal, tree.log_marginal_error),
            terminal.estimate_text(tree.posterior, tree.posterior_error, places=4),
        ]
        for tree in result.models
    ]
    table = terminal.Table(
        f"{result.sites:,} sites, JC, {branch_prior}",
        ["tree", "log-likelihood", "log marginal", "posterior"],
        rows,
    )
    records = [asdict(tree) for tree in result.models]
    terminal.emit(terminal.Report(alignment, [table], asdict(result), records), form)
    if result.failed:
        raise ComputationError("The marginal likelihoods did not reach the usual precision.")
