"""The SPR rivals of a fitted tree."""

import numpy as np

from equallywrong_phylo.likelihood.linked_tree import LinkedTree, side_sums
from equallywrong_phylo.moves.scan import Closest, scan_regrafts
from equallywrong_phylo.moves.state import CladeTable, new_sampler

from .target import Target

_DEPTH, _LEAST_DEPTH = 2, 30
"""The search goes on past places that are worse by so many log units for each substitution on an
average branch, or by the second number. Conflicting signals leave valleys that grow with data."""
_FARTHEST = 20
"""Standard errors between sites. No dependence or refitting makes a rival of what is farther."""


def closest_regrafts(target: Target, tree: LinkedTree, table: CladeTable) -> set[tuple[int, int]]:
    """As masks of the taxa that move, and of those that they join.

    This thread's workspace must have the tree's substitution parameters.
    """
    work, changes = target.workspace(), tree.lengths.mean() * target.counts.sum()
    work.tree.assign(tree)
    work.source[:] = -1
    table = table._replace(spr_depth=float(max(_DEPTH * changes, _LEAST_DEPTH)))
    sampler = new_sampler(work, target.length_prior, table)._replace(baseline=work.pointwise.copy())
    closest = Closest(np.full(target.edges, np.inf), np.zeros((target.edges, 2), np.int64))
    scan_regrafts(sampler, closest)
    masks = side_sums(tree.ring.tolist(), [1 << taxon for taxon in range(target.taxa)])
    return {(masks[a], masks[b]) for a, b in closest.halves[closest.leads < _FARTHEST].tolist()}
