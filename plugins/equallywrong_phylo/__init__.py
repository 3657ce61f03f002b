"""Phylogenetic problems, and the `trees` command for users' own alignments."""

import click

from equallywrong import Exhibit, Method, Problem, Reader, hookimpl
from equallywrong_phylo import attraction, kolaczkowski_thornton, yang_zhu
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.audit import audit_tree
from equallywrong_phylo.command import trees_command
from equallywrong_phylo.debiased import DEBIASED
from equallywrong_phylo.own_tree import YOUR_TREE, tree_experiment
from equallywrong_phylo.site_likelihoods import READERS
from equallywrong_phylo.star_priors import POLYTOMY, SHRINKING
from equallywrong_phylo.stars import STAR_3, STAR_4
from equallywrong_phylo.tree_files import read_trees
from equallywrong_phylo.trees import compare_trees

__all__ = [
    "Alignment",
    "audit_tree",
    "compare_trees",
    "read_alignment",
    "read_trees",
    "tree_experiment",
]


@hookimpl
def equallywrong_problems() -> list[Problem]:
    return [STAR_3, STAR_4, *attraction.PROBLEMS, YOUR_TREE]


@hookimpl
def equallywrong_methods() -> list[Method]:
    return [POLYTOMY, SHRINKING, DEBIASED]


@hookimpl
def equallywrong_readers() -> list[Reader]:
    return READERS


@hookimpl
def equallywrong_exhibits() -> list[Exhibit]:
    return [*yang_zhu.EXHIBITS, *kolaczkowski_thornton.EXHIBITS]


@hookimpl
def equallywrong_commands() -> list[click.Command]:
    return [trees_command]
