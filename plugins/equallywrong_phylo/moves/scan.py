"""Try every subtree of a fitted tree in other places, and keep each split's closest SPR."""

from typing import NamedTuple

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point
from equallywrong_phylo.compiled.references import by_reference
from equallywrong_phylo.likelihood.evaluation import copy_values
from equallywrong_phylo.likelihood.kernels import set_pointwise
from equallywrong_phylo.likelihood.messages import log_likelihood

from .lengths import count_edge, tree_log_prior
from .spr import search
from .state import Sampler


class Closest(NamedTuple):
    """By edge: of the SPRs that break its split and are more than an NNI."""

    leads: Array
    """The tree's least lead over any, in standard errors."""
    halves: Array
    """(E, 2): the half-edges whose sides are the subtree, and what it is joined to."""


@entry_point
def scan_regrafts(sampler: Sampler, closest: Closest) -> None:
    """From the workspace's tree and systems. The sampler must have room for a `baseline`."""
    s, out = by_reference(sampler), by_reference(closest)
    w, r, half = s.work, s.regrafts, len(s.work.source)
    value = log_likelihood(w, half >> 1)
    set_pointwise(w)
    copy_values(w.pointwise, s.baseline)
    tree_log_prior(s, w.tree)
    for _ in range(len(w.tree.ring)):
        half = (half if w.tree.ring[half] < 0 else w.tree.ring[half]) ^ 1
        if w.tree.ring[half ^ 1] < 0:
            continue
        count_edge(s, half >> 1, -1.0)
        for place in range(1, search(s, half ^ 1, value)):
            step = place if r.parent[place] else 0
            while step:
                edge, step = r.path[step, 0] >> 1, r.parent[step]
                if r.weights[place] < out.leads[edge]:
                    out.leads[edge] = r.weights[place]
                    out.halves[edge, 0], out.halves[edge, 1] = half, r.path[place, 1] ^ 1
        count_edge(s, half >> 1, 1.0)
