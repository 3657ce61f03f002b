"""The plugin's public calls."""

from equallywrong.terminal import display_as_report
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.problems.tree_truth import tree_experiment
from equallywrong_phylo.reports.audit import describe_audit
from equallywrong_phylo.reports.comparison import describe_comparison
from equallywrong_phylo.support.audit import Audit, audit_tree
from equallywrong_phylo.support.comparison import TreeComparison, compare_trees
from equallywrong_phylo.tree_files import read_trees

display_as_report(TreeComparison, lambda result: describe_comparison(result, "Trees"))
display_as_report(Audit, lambda result: describe_audit(result, "Audit"))

__all__ = [
    "Alignment",
    "audit_tree",
    "compare_trees",
    "read_alignment",
    "read_trees",
    "tree_experiment",
]
