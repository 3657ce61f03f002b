"""The trees that a user gives for an alignment, on its taxa and in its order."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from attrs import evolve

from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.tree_files import GivenTree, newick
from equallywrong_phylo.tree_files.choosing import candidate_trees, one_tree
from equallywrong_phylo.tree_files.reading import TreeFile

from .candidates import MAX_CANDIDATES

Source: TypeAlias = GivenTree | str | Path
"""A tree, a file or Newick text."""


def tree_for(
    alignment: Alignment | None, source: Source, *, prune: bool = False, resolved: bool = False
) -> tuple[GivenTree, list[str]]:
    """The one tree that a source stands for, and notices of how it was chosen."""
    if not isinstance(source, GivenTree):
        return one_tree(_opened(alignment, source, prune), resolved=resolved)
    if alignment is None or source.topology.taxa == alignment.names:
        return source, []
    text = newick(source.topology, labels=source.support)
    return evolve(_opened(alignment, text, prune).tree(0), name=source.name), []


def candidates_for(
    alignment: Alignment, sources: Sequence[Source] | str | Path, *, prune: bool
) -> tuple[list[GivenTree], list[str]]:
    """The trees of all the sources, and notices of how they were chosen."""
    sources = [sources] if isinstance(sources, str | Path) else sources
    trees, notices = [], []
    for source in sources:
        if isinstance(source, GivenTree):
            trees.append(tree_for(alignment, source, prune=prune)[0])
        else:
            most = max(1, MAX_CANDIDATES // len(sources))
            found, remarks = candidate_trees(_opened(alignment, source, prune), most)
            trees += found
            notices += remarks
    return trees, notices


def _opened(alignment: Alignment | None, source: str | Path, prune: bool) -> TreeFile:
    if alignment is None:
        return TreeFile.of(source)
    return TreeFile.of(source, alignment.names, prune=prune, rows=alignment.selected_from)
