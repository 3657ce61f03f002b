"""Where an outgroup puts the root of an unrooted tree."""

from collections.abc import Collection, Sequence

from equallywrong.extending import unknown
from equallywrong_phylo.topology import Topology, split_of


def mask_of(taxa: Sequence[str], chosen: Collection[str]) -> int:
    names = set(chosen)
    return sum(1 << i for i, name in enumerate(taxa) if name in names)


def root_side(topology: Topology, outgroup: Sequence[str]) -> int:
    """The mask of the outgroup. If that is not a clade, of the largest clade within it that has its
    first taxon."""
    taxa = topology.taxa
    for name in outgroup:
        if name not in taxa:
            raise unknown("taxon", name, taxa)
    whole, first = mask_of(taxa, outgroup), mask_of(taxa, outgroup[:1])
    sides = (s if s & first else s ^ ((1 << len(taxa)) - 1) for s in topology.edges)
    return max((side for side in sides if not side & ~whole), key=int.bit_count)


def root_edge(topology: Topology, outgroup: Sequence[str]) -> tuple[int, int, int]:
    """The edge that holds the root, its node on the outgroup's side, and its other node."""
    side = root_side(topology, outgroup)
    edge = topology.edges.index(split_of(side, len(topology.taxa)))
    near, far = topology.ends[edge]
    return (edge, near, far) if topology.beyond(near, edge) == side else (edge, far, near)
