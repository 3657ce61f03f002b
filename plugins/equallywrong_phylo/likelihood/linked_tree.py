"""A resolved tree as flat arrays, which kernels can rearrange.

Edge e has the half-edges 2e and 2e + 1, one at each end, so h ^ 1 is the other end of h. A
half-edge's *side* is the part of the tree that lies at its end of the edge.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Topology, split_of


class LinkedTree(NamedTuple):
    """One tree, or with a leading axis several."""

    ring: Array
    """(2E,): the next half-edge around the same node; at a tip, ~taxon."""
    keys: Array
    """(2E,): a hash of the taxa on each half-edge's side, which is odd if the first is among them.
    A split's key is the even one."""
    lengths: Array
    """(E, sets)"""

    def take(self, which: int | slice | Array | None) -> "LinkedTree":
        return LinkedTree(self.ring[which], self.keys[which], self.lengths[which])

    def assign(self, other: "LinkedTree") -> None:
        for array, values in zip(self, other, strict=True):
            array[:] = values

    def copy(self) -> "LinkedTree":
        return LinkedTree(self.ring.copy(), self.keys.copy(), self.lengths.copy())


def empty_trees(taxa: int, sets: int, *count: int) -> LinkedTree:
    edges = 2 * taxa - 3
    ring, keys = np.zeros((*count, 2 * edges), np.int32), np.zeros((*count, 2 * edges), np.int64)
    return LinkedTree(ring, keys, np.ones((*count, edges, sets)))


def joined(trees: list[LinkedTree]) -> LinkedTree:
    return LinkedTree(*map(np.concatenate, zip(*trees, strict=True)))


@cache
def taxon_keys(taxa: int) -> Array:
    """Random bits for each taxon. A set's key is their XOR (Zobrist hashing)."""
    keys = np.random.default_rng(0).integers(2**62, size=taxa) << 1
    keys[0] = np.bitwise_xor.reduce(keys[1:]) | 1
    return keys


def key_of(split: int, taxa: int) -> int:
    return int(np.bitwise_xor.reduce(taxon_keys(taxa)[members(split, taxa)]))


def members(mask: int, taxa: int) -> Array:
    """(taxa,): whether each is in the bit mask."""
    packed = np.frombuffer(mask.to_bytes(-(-taxa // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=taxa, bitorder="little").astype(bool)


def linked(topology: Topology, lengths: Array) -> LinkedTree:
    """With the topology's own numbering of edges. `lengths` is (E, sets)."""
    taxa, ends = len(topology.taxa), topology.ends
    ring = [0] * (2 * len(ends))
    for node, neighbours in enumerate(topology.neighbours):
        halves = [2 * edge + (ends[edge][0] != node) for _, edge in neighbours]
        for half, following in zip(halves, [*halves[1:], halves[0]], strict=True):
            ring[half] = ~node if node < taxa else following
    keys = np.array(side_sums(ring, taxon_keys(taxa).tolist()))
    return LinkedTree(np.array(ring, np.int32), keys, np.array(lengths, dtype=float, order="C"))


def side_sums(ring: list[int], of_taxon: list[int]) -> list[int]:
    """For each half-edge, the XOR of the values of the taxa on its side."""
    whole, sums, order = 0, [0] * len(ring), [ring.index(~0) ^ 1]
    for value in of_taxon:
        whole ^= value
    for half in order:
        if (first := ring[half]) >= 0:
            order += [first ^ 1, ring[first] ^ 1]
    for half in reversed(order):
        first = ring[half]
        sums[half] = of_taxon[~first] if first < 0 else sums[first ^ 1] ^ sums[ring[first] ^ 1]
        sums[half ^ 1] = sums[half] ^ whole
    return sums


def splits_of(tree: LinkedTree) -> list[int]:
    """The split of each edge, as a bit mask."""
    taxa = (len(tree.lengths) + 3) // 2
    masks = side_sums(tree.ring.tolist(), [1 << taxon for taxon in range(taxa)])
    return [split_of(mask, taxa) for mask in masks[::2]]


def unlinked(tree: LinkedTree, taxa: tuple[str, ...]) -> tuple[Topology, Array]:
    """The topology, and the lengths (E, sets) in the order of its edges."""
    place = {split: edge for edge, split in enumerate(splits_of(tree))}
    topology = Topology.of(taxa, place)
    return topology, tree.lengths[[place[split] for split in topology.edges]]
