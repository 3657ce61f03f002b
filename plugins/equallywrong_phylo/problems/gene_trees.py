"""The problem `gene-trees`: genes with trees of their own, analysed as one alignment."""

from collections.abc import Mapping

import numpy as np
from attrs import frozen

from equallywrong import Array, Batch, Comparison, Parameter, Problem, Setting, Theory
from equallywrong.extending import pooled_counts
from equallywrong_phylo.branch_priors import (
    PROBLEM_BRANCH_PRIOR,
    parse_independent_prior,
    prior_setting,
)
from equallywrong_phylo.likelihood.quartets.jukes_cantor import JukesCantorTree, pattern_classes
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees

from .coalescent import Coalescent
from .gene_truth import MAX_SITES, Genes


@frozen
class Concatenated:
    """One tree for all the sites of every gene. A point is a gene's counts of pattern classes."""

    per_draw: JukesCantorTree
    parameters: tuple[Parameter, ...]

    @property
    def name(self) -> str:
        return self.per_draw.name

    @property
    def splits(self) -> Mapping[int, tuple[int, ...]]:
        return self.per_draw.splits

    @property
    def outcomes(self) -> tuple[Array, Array]:
        return pattern_classes(4)

    def log_density(self, x: Array, theta: Array) -> Array:
        per_site, counts = self.per_draw.log_density(self.outcomes[0], theta), x.astype(float).mT
        if x.ndim == 2:
            return np.asarray(per_site @ counts)
        return np.asarray((per_site[..., None, :] @ counts)[..., 0, :])

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        return self.per_draw.derivatives(pooled_counts(self, batch), theta)


def gene_trees(
    internal: float, theta: float, t: float, sites: int, branch_prior: str
) -> Comparison:
    # A gene's tip is longer than its species' by less than θ on average.
    lengths = {"t + theta": t + theta, "internal * theta / 2": internal * theta / 2}
    trees = quartet_trees(parse_independent_prior(branch_prior, **lengths))
    generating = trees[0].name if internal else None
    return Comparison(
        Genes.of(Coalescent(internal, theta, t), sites),
        [Concatenated(tree, tree.parameters) for tree in trees],
        sizes=(10, 100, 1000),
        generating=generating,
        theory=Theory("decided" if internal else "ugly", generating),
    )


# With a smaller theta and a longer t than these allow, the three best fits differ only by rounding.
GENE_TREES = Problem(
    "gene-trees",
    "Three quartets under JC for concatenated genes that follow the coalescent; n counts genes.",
    gene_trees,
    [
        Setting(
            "internal",
            0.0,
            "The internal branch of the species tree ab|cd, in units of 2N generations.",
            "[0, 10]",
            typical=(0.005, 0.5),
        ),
        Setting(
            "theta",
            0.01,
            "The size of every ancestral population, as 4 N mu a site.",
            "[0.0005, 0.2]",
            typical=(0.002, 0.05),
        ),
        Setting(
            "t",
            0.01,
            "The length of each terminal branch of the species tree, in changes a site.",
            "[0.0001, 0.5]",
            typical=(0.005, 0.2),
        ),
        Setting("sites", 500, "The length of each gene.", f"[1, {MAX_SITES}]", typical=(100, 2000)),
        prior_setting("branch_prior", PROBLEM_BRANCH_PRIOR, "each branch"),
    ],
)
