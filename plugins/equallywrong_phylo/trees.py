"""The posterior of each tree for a user's own alignment."""

from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from equallywrong import Analysis, Batch, InputError
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.small_trees import DEFAULT_BRANCH_PRIOR, parse_branch_prior, quartet_trees


@frozen
class TreeSupport:
    name: str
    log_likelihood: float
    log_marginal: float
    log_marginal_error: float
    posterior: float
    posterior_error: float


@frozen
class TreeComparison:
    sites: int
    models: tuple[TreeSupport, ...]
    failed: bool
    notices: tuple[str, ...]


def compare_trees(
    alignment: Alignment | str | Path,
    *,
    taxa: Sequence[str] | None = None,
    model: str = "JC",
    branch_prior: str = DEFAULT_BRANCH_PRIOR,
    seed: int = 0,
) -> TreeComparison:
    """The three trees for four `taxa`, in the order ab|cd, ac|bd, ad|bc."""
    if model.upper() not in ("JC", "JC69"):
        raise InputError(f"The substitution model must be JC, not {model!r}.")
    prior = parse_branch_prior(branch_prior)
    if not isinstance(alignment, Alignment):
        alignment = read_alignment(alignment)
    if taxa is not None:
        alignment = alignment.select(taxa)
    if alignment.alphabet != "nucleotide":
        raise InputError("JC is a model of nucleotides, but the alignment holds amino acids.")
    if len(alignment.names) != 4:
        raise InputError(f"Choose four taxa with --taxa A,B,C,D; there are {len(alignment.names)}.")
    trees = quartet_trees(prior, alignment.names)
    patterns, counts, _ = alignment.patterns()
    analysis = Analysis(trees, [1, 1, 1], Batch(patterns, counts), seed=seed)
    found = analysis.evidence
    columns = (
        analysis.log_likelihood,
        found.log_marginal,
        found.log_marginal_error,
        found.posterior,
        found.posterior_error,
    )
    models = tuple(
        TreeSupport(tree.name, *(float(c[0, k]) for c in columns)) for k, tree in enumerate(trees)
    )
    return TreeComparison(int(counts.sum()), models, bool(found.failed[0]), alignment.notices)
