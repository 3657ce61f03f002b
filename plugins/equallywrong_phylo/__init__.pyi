from .alignment import Alignment as Alignment, read_alignment as read_alignment
from .problems.tree_truth import tree_experiment as tree_experiment
from .support.audit import audit_tree as audit_tree
from .support.comparison import compare_trees as compare_trees
from .tree_files import read_trees as read_trees
