"""Phylogenetic problems, and the `trees` command for users' own alignments."""

import click
import lazy_loader as lazy

from equallywrong import Problem, hookimpl
from equallywrong.extending import Exhibit, Method, Reader
from equallywrong_phylo.command import trees_command
from equallywrong_phylo.methods.debiased import DEBIASED
from equallywrong_phylo.methods.star_priors import POLYTOMY, SHRINKING
from equallywrong_phylo.papers import kolaczkowski_thornton, yang_zhu
from equallywrong_phylo.problems.attraction import FELSENSTEIN_ZONE, GC_CONVERGENCE, HETEROTACHY
from equallywrong_phylo.problems.discrete_prior import DISCRETE_PRIOR
from equallywrong_phylo.problems.gene_trees import GENE_TREES
from equallywrong_phylo.problems.random_quartets import RANDOM_QUARTETS
from equallywrong_phylo.problems.stars import STAR_3, STAR_4
from equallywrong_phylo.problems.your_tree import YOUR_TREE
from equallywrong_phylo.site_likelihoods import READERS

# Every command loads this plugin, so the names in `__init__.pyi` load only when used. `__dir__` is
# left out, because pluggy would load every name that it lists.
__getattr__, _, __all__ = lazy.attach_stub(__name__, __file__)


@hookimpl
def equallywrong_problems() -> list[Problem]:
    attraction = FELSENSTEIN_ZONE, GC_CONVERGENCE, HETEROTACHY, RANDOM_QUARTETS, DISCRETE_PRIOR
    return [STAR_3, STAR_4, *attraction, GENE_TREES, YOUR_TREE]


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
