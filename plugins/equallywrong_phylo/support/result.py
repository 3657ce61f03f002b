"""A tree whose branches have been weighed against all other trees."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from attrs import frozen

from equallywrong import Array
from equallywrong.extending import Adequacy, Displayable
from equallywrong_phylo.branch_priors import prior_name
from equallywrong_phylo.inference.inputs import Inputs
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import GivenTree, newick

from .branches import Branch, BranchSupport, Estimate, Posteriors, ranked_branches
from .challenge import Challenge

LEAST_LISTED = 0.01
"""The posterior above which a clade is listed, and may be in the summary tree."""


@frozen
class Clade:
    clade: tuple[str, ...]
    """The taxa on the smaller side."""
    posterior: float
    posterior_error: float


@frozen(eq=False)
class ModelSummary:
    """The posterior over all trees under one substitution model."""

    model: str
    tree: str
    """The summary tree in Newick, with fitted lengths and with posteriors as labels."""
    clades: tuple[Clade, ...]
    """All whose posterior is above 0.01, the highest first."""
    worst_error: float
    """The largest standard error of any clade."""
    log_marginal: Estimate
    log_likelihood: float
    """The maximum for the audited tree."""
    substitution: Mapping[str, float]
    """The parameters at that maximum."""
    fit: Adequacy | None
    converged: bool = True
    challenge: Challenge | None = None
    advice: str = ""
    """What to try, if the model fits badly."""


@frozen(eq=False)
class ModelAudit:
    """A tree and its branches under one substitution model."""

    topology: Topology
    lengths: Array
    supports: Mapping[int, BranchSupport]
    summary: ModelSummary
    finished: bool = True


@frozen(eq=False)
class Audit(Displayable):
    """The result of `audit_tree`, which prints as its report."""

    reporter: ClassVar[str] = "equallywrong_phylo.reports.audit:describe_audit"

    topology: Topology
    lengths: Array
    """By edge, as fitted under the first model."""
    sites: int
    branches: tuple[Branch, ...]
    """Those whose winner changes with the model come first, and then the least supported. Reports
    number them in this order, from 1."""
    by_model: tuple[ModelSummary, ...]
    branch_prior: str
    precision: float
    notices: tuple[str, ...]
    given: bool = True
    """Whether the tree is the user's. Otherwise it is the summary tree."""
    unfinished: bool = False
    """Whether the analysis was interrupted."""
    outgroup: tuple[str, ...] = ()
    """It roots the Newick texts and the report. A `clade` is still the smaller side."""

    @property
    def tree(self) -> str:
        """The summary tree in Newick. This and what follows are under the first model."""
        return self.by_model[0].tree

    @property
    def clades(self) -> tuple[Clade, ...]:
        return self.by_model[0].clades

    @property
    def log_marginal(self) -> float:
        return self.by_model[0].log_marginal[0]

    @property
    def log_marginal_error(self) -> float:
        return self.by_model[0].log_marginal[1]

    @property
    def challenge(self) -> Challenge | None:
        """None if it was not asked for, no clade was confident, or no model is richer."""
        return self.by_model[0].challenge

    @property
    def fits(self) -> dict[str, Adequacy | None]:
        """For each model, the check of its fit."""
        return {one.model: one.fit for one in self.by_model}

    @property
    def log_likelihoods(self) -> dict[str, float]:
        return {one.model: one.log_likelihood for one in self.by_model}

    @property
    def failed(self) -> list[str]:
        """The numbers that missed their precision."""
        fits = [f"the fit of {one.model}" for one in self.by_model if not one.converged]
        rough = [one.model for one in self.by_model if one.worst_error > self.precision]
        clades = [b.clade for b in self.branches if any(support.failed for support in b.by_model)]
        posteriors = [f"the clades' posteriors under {model}" for model in rough]
        return fits + (posteriors or [",".join(clade) for clade in clades])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what was known by then."""

    def __init__(self, result: Audit) -> None:
        super().__init__()
        self.result = result


def combined(
    inputs: Inputs,
    by_model: Sequence[ModelAudit],
    precision: float,
    given: GivenTree | None = None,
    notices: Sequence[str] = (),
) -> Audit:
    """It is unfinished unless every model of the `inputs` has a finished audit."""
    first, supports = by_model[0], [one.supports for one in by_model]
    return Audit(
        first.topology,
        first.lengths,
        inputs.alignment.states.shape[1],
        ranked_branches(first.topology, given.support if given else {}, supports),
        tuple(one.summary for one in by_model),
        prior_name(inputs.prior),
        precision,
        tuple(notices),
        given=given is not None,
        unfinished=sum(one.finished for one in by_model) < len(inputs.by_model),
    )


def listed_clades(posteriors: Posteriors) -> tuple[Clade, ...]:
    return tuple(
        Clade(posteriors.summary.clade(split), value, error)
        for split, (value, error) in posteriors.likely.items()
        if value > LEAST_LISTED
    )


def supported_tree(posteriors: Posteriors) -> tuple[Topology, Array]:
    """The summary tree without the branches that are not listed, and its lengths."""
    whole, lengths = posteriors.summary, posteriors.summary_lengths
    kept = [e for e, split in enumerate(whole.splits) if posteriors.of(split)[0] > LEAST_LISTED]
    topology = Topology(whole.taxa, tuple(whole.splits[edge] for edge in kept))
    return topology, lengths[[*kept, *range(len(whole.splits), len(lengths))]]


def summary_newick(posteriors: Posteriors) -> str:
    topology, lengths = supported_tree(posteriors)
    labels = {split: f"{posteriors.of(split)[0]:.3f}" for split in topology.splits}
    return newick(topology, lengths.tolist(), labels)
