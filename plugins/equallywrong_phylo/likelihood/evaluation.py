"""A workspace for an alignment, and whole-tree likelihoods in it."""

from typing import Any

import numpy as np

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point, kernel
from equallywrong_phylo.compiled.references import by_reference
from equallywrong_phylo.substitution.matrices import EQUAL_RATES
from equallywrong_phylo.substitution.site_model import SiteModel

from .kernels import set_pointwise, use_systems
from .linked_tree import LinkedTree
from .messages import copy_tree, log_likelihood
from .workspace import Columns, Workspace, new_workspace, packed, pattern_places


def constant_patterns(states: int, taxa: int) -> Array:
    return np.repeat(1 << np.arange(states, dtype=np.uint32)[:, None], taxa, axis=1)


def columns_of(sites: SiteModel, points: Array, taxa: int) -> tuple[list[Columns], Array]:
    """Each section's patterns, and the order in which they take the rows of `points`."""
    sections = sites.sections
    labels = points[:, taxa] if len(sections) > 1 else np.zeros(len(points), int)
    columns = [
        Columns(
            points[labels == j, :taxa],
            model.size,
            classes=model.classes,
            matrices=model.matrices,
            rates=model.rate_categories,
            first_set=sites.sets_of(p).start,
            one_eigenvalue=model.matrix in EQUAL_RATES,
            unobservable=constant_patterns(model.size, taxa) if model.ascertained else None,
            continues=j > 0 and sections[j - 1][0] == p,
        )
        for j, (p, model) in enumerate(sections)
    ]
    return columns, np.argsort(labels, kind="stable")


def workspace_for(
    sites: SiteModel, points: Array, taxa: int, dtype: Any
) -> tuple[Workspace, Array]:
    """A workspace, and each point's place in its `weights` and `pointwise`."""
    columns, order = columns_of(sites, points, taxa)
    work, places = new_workspace(columns, dtype), np.empty(len(points), int)
    places[order] = pattern_places(work, columns)
    return work, places


def systems_at(sites: SiteModel, values: Array) -> Array:
    """(B, length): a workspace's `systems` at the parameters (m, B) of `sites`."""
    return np.hstack([packed(sites.eigensystem(values, j)) for j in range(len(sites.sections))])


@kernel
def copy_values(values: Array, to: Array) -> None:
    for i in range(len(values)):
        to[i] = values[i]


@entry_point
def log_likelihoods(
    work: Workspace, trees: LinkedTree, systems: Array, values: Array, pointwise: Array
) -> None:
    """Fill `values` (B, parts), and `pointwise` (B, places) unless it is empty.

    There are B `trees` and B rows of `systems`, or one of either that serves for all.
    """
    w = by_reference(work)
    for b in range(len(values)):
        if b < len(trees.ring):
            copy_tree(trees.ring[b], trees.keys[b], trees.lengths[b], w.tree)
        copy_values(systems[min(b, len(systems) - 1)], w.systems)
        use_systems(w)
        log_likelihood(w, np.int64(0))  # type: ignore[arg-type]
        copy_values(w.values, values[b])
        if len(pointwise):
            set_pointwise(w)
            copy_values(w.pointwise, pointwise[b])
