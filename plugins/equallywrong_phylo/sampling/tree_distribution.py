"""A normalised distribution over all trees and their lengths' proportions, fitted to a sample.

A clade divides as it did in the sample beside the same sister. With the chance that Good and Turing
give to something unseen, it divides as it did beside any sister; and likewise, failing that, as in
a uniformly random tree. So every topology has a probability.
"""

from bisect import bisect
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.linked_tree import LinkedTree, empty_trees, taxon_keys
from equallywrong_phylo.moves.hashing import MIXER

from .clades import (
    NOTHING_SEEN,
    edge_ids,
    edges_in,
    fitted_gammas,
    merged,
    shape_per_length,
    with_trees,
)
from .keyed import Keyed, sums_by

_UNSEEN = 0.2
"""Added to the number of divisions that were seen once, so that no chance of a new one is 0."""
_UNSEEN_SHAPE = 1.0
"""Of the length of an edge that was never seen, whose mean is that of the rarely seen."""

_Choices: TypeAlias = dict[tuple[int, int], tuple[list[int], list[float]]]


def _log_rooted_trees(taxa: Array) -> Array:
    """log (2n - 3)!!"""
    gammaln = scipy.special.gammaln
    return np.asarray(gammaln(2 * taxa - 1) - gammaln(taxa) - (taxa - 1) * np.log(2))


def log_topologies(taxa: int) -> float:
    """Of the unrooted ones."""
    return float(_log_rooted_trees(np.array(taxa - 1)))


def _clade_sizes(trees: LinkedTree) -> tuple[Array, Array]:
    """(trees, E): the taxa in each edge's clade, and in one of its parts."""
    rows = np.arange(len(trees.ring))[:, None]
    first = trees.ring[rows, 2 * np.arange(trees.lengths.shape[1]) + (trees.keys[:, ::2] & 1)]
    inner, offsets = (first >= 0).ravel(), rows * first.shape[1]
    a, b = ((offsets + (half >> 1)).ravel() for half in (first, trees.ring[rows, first]))
    sizes, waiting = np.where(inner, 0, 1), np.flatnonzero(inner)
    while len(waiting):
        left, right = sizes[a[waiting]], sizes[b[waiting]]
        sizes[waiting] = np.where(left * right > 0, left + right, 0)
        waiting = waiting[sizes[waiting] == 0]
    return sizes.reshape(first.shape), sizes[np.where(inner, a, 0)].reshape(first.shape)


@frozen(eq=False)
class _Level:
    """The divisions that were seen, with their sisters or without."""

    keys: Array
    divisions: Keyed
    """By `edge_ids`: the probability, and the mean and shape of the length."""
    contexts: Keyed
    """The probability of dividing in a way that was seen."""

    def at(self, keys: Array) -> tuple[Array, Array]:
        contexts = keys[:, 0] ^ keys[:, 1] * MIXER
        return self.divisions.at(edge_ids(keys)), self.contexts.at(contexts)[:, 0]

    @cached_property
    def choices(self) -> _Choices:
        """By clade and sister: the children, and their cumulative probabilities."""
        result: _Choices = {}
        chances = self.divisions.rows[:, 0].tolist()
        for (clade, sister, child), chance in zip(self.keys.tolist(), chances, strict=True):
            children, sums = result.setdefault((clade, sister), ([], []))
            children.append(child)
            sums.append(chance + (sums[-1] if sums else 0))
        return result


def _level(keys: Array, counts: Array, means: Array, shapes: Array) -> _Level:
    """The keys are distinct, and sorted by their `edge_ids`."""
    contexts, rows = np.unique(keys[:, 0] ^ keys[:, 1] * MIXER, return_inverse=True)
    totals, once = sums_by(rows, np.c_[counts, counts == 1], len(contexts)).T
    known = 1 - (once + _UNSEEN) / (totals + 1)
    divisions = Keyed(edge_ids(keys), np.c_[counts * (known / totals)[rows], means, shapes])
    return _Level(keys, divisions, Keyed(contexts, known[:, None]))


@frozen(eq=False)
class TreeDistribution:
    taxa: int
    specific: _Level
    general: _Level
    splits: Keyed
    """The mean and shape of each one's length."""
    new_length: float

    @classmethod
    def fitted(cls, trees: LinkedTree) -> "TreeDistribution":
        seen = with_trees(NOTHING_SEEN, trees, np.ones(len(trees.ring)))
        own, _ = merged(seen.keys, seen.sums)
        general, wider = merged(own.keys * [1, 0, 1], own.sums)
        clades, rows = np.unique(general.keys[:, 0], return_inverse=True)
        sums = sums_by(rows, general.sums, len(clades))
        per_length = shape_per_length(seen)
        by_split = fitted_gammas(sums, sums[:, 1] / sums[:, 0], per_length)
        lengths = fitted_gammas(general.sums, by_split[0][rows], per_length)
        own_lengths = fitted_gammas(own.sums, lengths[0][wider], per_length)
        return cls(
            (trees.lengths.shape[1] + 3) // 2,
            _level(own.keys, own.sums[:, 0], *own_lengths),
            _level(general.keys, general.sums[:, 0], *lengths),
            Keyed(clades, np.stack(by_split, axis=1)),
            float(np.average(by_split[0], weights=sums[:, 0] ** -2)),
        )

    def _edges(self, trees: LinkedTree) -> tuple[Array, Array, Array]:
        """The chances (2, trees, E) that each division is drawn as one that was seen, and that a
        uniform one is drawn there; and the means and shapes (trees, E) of the lengths."""
        keys = edges_in(trees)[0]
        shape, keys = keys.shape[:2], keys.reshape(-1, 3)
        own, own_known = self.specific.at(keys)
        general, known = self.general.at(keys * [1, 0, 1])
        chances = own[:, 0] + (1 - own_known) * general[:, 0], (1 - own_known) * (1 - known)
        gammas = np.broadcast_to([self.new_length, _UNSEEN_SHAPE], (len(keys), 2))
        for better in self.splits.at(keys[:, 0]), general[:, 1:], own[:, 1:]:
            gammas = np.where(better[:, :1] > 0, better, gammas)
        means, shapes = (column.reshape(shape) for column in gammas.T)
        return np.reshape(chances, (2, *shape)), means, shapes

    def log_density(self, trees: LinkedTree) -> Array:
        """(trees,): of the topology, and of each set of lengths over its sum."""
        ((as_seen, otherwise), means, shapes), (sizes, part) = (
            self._edges(trees),
            _clade_sizes(trees),
        )
        log_counts = _log_rooted_trees(np.arange(self.taxa).clip(1))
        uniform = log_counts[part] + log_counts[(sizes - part).clip(0)] - log_counts[sizes]
        with np.errstate(divide="ignore"):
            divisions = np.logaddexp(np.log(as_seen), np.log(otherwise) + uniform)
        # The proportions of independent gammas have a scaled Dirichlet distribution.
        x, gammaln = trees.lengths / trees.lengths.sum(axis=1, keepdims=True), scipy.special.gammaln
        scaled, whole = x * (shapes / means)[..., None], shapes.sum(axis=1, keepdims=True)
        lengths = (shapes[..., None] * np.log(scaled) - np.log(x) - gammaln(shapes)[..., None]).sum(
            axis=1
        )
        lengths += gammaln(whole) - whole * np.log(scaled.sum(axis=1))
        return np.asarray(np.where(sizes > 1, divisions, 0).sum(axis=1) + lengths.sum(axis=1))

    def draw(self, rng: np.random.Generator, count: int, sets: int) -> LinkedTree:
        """Each set of lengths sums to 1."""
        trees, tips = empty_trees(self.taxa, sets, count), taxon_keys(self.taxa).tolist()
        members = {key: [taxon] for taxon, key in enumerate(tips)}
        members[tips[0] ^ 1] = list(range(1, self.taxa))
        for i in range(count):
            trees.ring[i], trees.keys[i] = self._topology(rng, members, tips)
        _, means, shapes = self._edges(trees)
        lengths = rng.gamma(shapes[..., None], (means / shapes)[..., None], trees.lengths.shape)
        trees.lengths[:] = lengths / lengths.sum(axis=1, keepdims=True)
        return trees

    def _topology(
        self, rng: np.random.Generator, members: dict[int, list[int]], tips: list[int]
    ) -> tuple[list[int], list[int]]:
        """The even half of each edge is on its clade's side."""
        clades, ring = [tips[0] ^ 1], [0, ~0]
        for edge, (u, v) in enumerate(rng.random((2 * self.taxa - 3, 2)).tolist()):
            clade, sister = clades[edge], clades[((edge - 1) ^ 1) + 1] if edge else 0
            if len(taxa := members.get(clade, [])) == 1:
                ring[2 * edge] = ~taxa[0]
                continue
            child = _chosen(self.specific.choices, (clade, sister), u)
            child = child or _chosen(self.general.choices, (clade, 0), v)
            if not child:
                part, rest = _uniform_division(rng, self._members(clade, members))
                for taxon in part:
                    child ^= tips[taxon]
                members[child], members[child ^ clade] = part, rest
            ring[2 * edge] = len(ring) + 1
            ring += [0, len(ring) + 3, 0, 2 * edge]
            clades += [child, child ^ clade]
        return ring, [key for clade in clades for key in (clade, clade ^ 1)]

    def _members(self, clade: int, members: dict[int, list[int]]) -> list[int]:
        if clade not in members:
            taxa, waiting = [], [clade]
            while waiting:
                if (key := waiting.pop()) in members:
                    taxa += members[key]
                else:
                    child = self.general.choices[key, 0][0][0]
                    waiting += [child, child ^ key]
            members[clade] = taxa
        return members[clade]


def _chosen(choices: _Choices, context: tuple[int, int], u: float) -> int:
    children, sums = choices.get(context, ((), ()))
    place = bisect(sums, u)
    return children[place] if place < len(children) else 0


def _uniform_division(rng: np.random.Generator, taxa: list[int]) -> tuple[list[int], list[int]]:
    """That at the root of a uniformly random tree, grown by adding each taxon on any edge."""
    sides: tuple[list[int], list[int]] = [taxa[0]], [taxa[1]]
    for count, u in enumerate(rng.random(len(taxa) - 2).tolist(), start=2):
        edge = int(u * (2 * count - 1))
        if edge == 2 * count - 2:
            sides = taxa[:count], [taxa[count]]
        else:
            sides[edge >= 2 * len(sides[0]) - 1].append(taxa[count])
    return sides
