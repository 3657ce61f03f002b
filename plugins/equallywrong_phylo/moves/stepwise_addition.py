"""Starting trees: taxa are added in random order, each where it costs least by parsimony."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point, inlined
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, side_sums, taxon_keys

_MOST_PATTERNS = 2000
"""A random part of a longer alignment gives as good a start."""


@inlined
def _join(a: int, b: int) -> int:
    """Fitch's (1971) rule."""
    return a & b if a & b else a | b


@entry_point
def _add_taxa(masks: Array, counts: Array, ring: Array, sets: Array, order: Array) -> None:
    """Fill `ring`, for the taxa in the order of the rows of `masks`."""
    ring[0], ring[1] = ~0, ~1
    for taxon in range(2, len(masks)):
        used, order[0], done, count = 4 * taxon - 6, 1, 0, 1
        while done < count:
            if ring[order[done]] >= 0:
                order[count], order[count + 1] = ring[order[done]] ^ 1, ring[ring[order[done]]] ^ 1
                count += 2
            done += 1
        # The sides without the first tip, from the tips inward, and then the others outward.
        for i in range(-count, count):
            half = order[-1 - i] if i < 0 else order[i] ^ 1
            first, out = ring[half], sets[half]
            a = masks[~first] if first < 0 else sets[first ^ 1]
            b = a if first < 0 else sets[ring[first] ^ 1]
            for j in range(len(out)):
                out[j] = _join(a[j], b[j])
        best, least, new = 0, np.inf, masks[taxon]
        for i in range(count):
            a, b, cost = sets[order[i]], sets[order[i] ^ 1], 0
            for j in range(len(new)):
                cost += 0 if _join(a[j], b[j]) & new[j] else counts[j]
            if cost < least:
                best, least = order[i], cost
        # The half-edge `used` takes the place of `best`, which joins the new node.
        ring[used] = ring[best]
        if ring[best] >= 0:
            ring[ring[ring[best]]] = used
        ring[best], ring[used + 1], ring[used + 2], ring[used + 3] = (
            used + 1,
            used + 2,
            best,
            ~taxon,
        )


def starting_tree(masks: Array, counts: Array, sets: int, rng: np.random.Generator) -> LinkedTree:
    """For patterns (P, taxa). Every branch has the same length."""
    taxa, some = rng.permutation(masks.shape[1]), rng.permutation(len(masks))[:_MOST_PATTERNS]
    rows = np.ascontiguousarray(masks[some][:, taxa].T, dtype=np.uint32)
    ring = np.zeros(4 * len(taxa) - 6, np.int32)
    room = np.zeros((len(ring), len(some)), np.uint32)
    _add_taxa(rows, counts[some].astype(np.int32), ring, room, np.zeros_like(ring))
    ring[ring < 0] = ~taxa[~ring[ring < 0]]
    keys = np.array(side_sums(ring.tolist(), taxon_keys(len(taxa)).tolist()))
    return LinkedTree(ring, keys, np.ones((len(ring) // 2, sets)))
