"""Trees in and out of Newick and NEXUS files."""

from .reading import GivenTree, read_trees
from .writing import check_tree_destination, newick, write_annotated

__all__ = [
    "GivenTree",
    "check_tree_destination",
    "newick",
    "read_trees",
    "write_annotated",
]
