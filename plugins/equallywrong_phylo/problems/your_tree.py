"""The problem that makes a user's own tree the truth."""

import equallywrong_phylo as phylo
from equallywrong import Comparison, Problem, Setting
from equallywrong_phylo.branch_priors import PROBLEM_BRANCH_PRIOR


def _recipe(alignment: str, clade: str, collapse: str, **others: str) -> Comparison:
    return phylo.tree_experiment(
        alignment=alignment or None,
        clade=[name.strip() for name in clade.split(",") if name.strip()],
        collapse=collapse == "yes",
        **others,
    )


YOUR_TREE = Problem(
    "your-tree",
    "Your own tree as the truth, with one branch against its two rearrangements.",
    _recipe,
    [
        Setting(
            "tree", "((a:0.1,b:0.2):0.01,c:0.1,(d:0.1,e:0.2):0.05);", "A tree file, or Newick text."
        ),
        Setting(
            "alignment",
            "",
            "An alignment to fit the truth to; without one, the tree's own lengths.",
        ),
        Setting(
            "model",
            "",
            "The true substitution model; JC, or with an alignment as in `trees`.",
            typical=("K80", "JC+G4"),
        ),
        Setting(
            "analysis",
            "",
            "The rivals' substitution model; by default the true one.",
            typical=("JC",),
        ),
        Setting("clade", "", "The taxa on one side of the branch; by default the shortest branch."),
        Setting("collapse", "no", "Whether the branch's true length is 0.", ("no", "yes")),
        Setting("branch_prior", PROBLEM_BRANCH_PRIOR, "exponential:MEAN or uniform:UPPER."),
    ],
)
