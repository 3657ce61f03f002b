"""Unrooted trees as sets of splits. A split is the bit mask of its side without the first taxon."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self, TypeAlias

from attrs import evolve, frozen

Traversal: TypeAlias = list[tuple[int, list[tuple[int, int]]]]
"""Internal nodes, children before parents, each with its (child, edge) pairs. Tips are 0 to n-1."""


def split_of(mask: int, taxa: int) -> int:
    """The split that has these taxa on one side."""
    return mask ^ ((1 << taxa) - 1) if mask & 1 else mask


@frozen
class Topology:
    """Edges are numbered with the internal ones first, as in `splits`, and then each taxon's."""

    taxa: tuple[str, ...]
    splits: tuple[int, ...]

    @classmethod
    def of(cls, taxa: Iterable[str], clades: Iterable[int]) -> Self:
        """From masks of either side. Repeats and the masks of single taxa are dropped."""
        names = tuple(taxa)
        splits = {split_of(clade, len(names)) for clade in clades}
        return cls(names, tuple(sorted(s for s in splits if 1 < s.bit_count() < len(names) - 1)))

    @property
    def edges(self) -> tuple[int, ...]:
        return self.splits + tuple(split_of(1 << i, len(self.taxa)) for i in range(len(self.taxa)))

    @property
    def resolved(self) -> bool:
        return len(self.splits) == len(self.taxa) - 3

    def clade(self, split: int) -> tuple[str, ...]:
        """The taxa on the smaller side; of equal sides, the first taxon's."""
        small = split.bit_count() * 2 < len(self.taxa)
        return tuple(name for i, name in enumerate(self.taxa) if bool(split >> i & 1) == small)

    @cached_property
    def ends(self) -> list[tuple[int, int]]:
        """Each edge's two nodes: the one on its split's side, and the other."""
        count, edges = len(self.taxa), self.edges
        top = count + len(self.splits)
        loose = {edges[len(self.splits) + i]: (i, len(self.splits) + i) for i in range(1, count)}
        ends = [(top, 0)] * len(edges)
        by_size = sorted(range(len(self.splits)), key=lambda e: edges[e].bit_count())
        for node, edge in [*((count + e, e) for e in by_size), (top, len(self.splits))]:
            for clade in [clade for clade in loose if clade & edges[edge]]:
                child, child_edge = loose.pop(clade)
                ends[child_edge] = child, node
            loose[edges[edge]] = node, edge
        return ends

    @cached_property
    def neighbours(self) -> list[list[tuple[int, int]]]:
        """For each node, its (neighbour, edge) pairs."""
        result: list[list[tuple[int, int]]] = [[] for _ in range(len(self.ends) + 1)]
        for edge, (a, b) in enumerate(self.ends):
            result[a].append((b, edge))
            result[b].append((a, edge))
        return result

    def traversal(self, root: int, without: int = -1) -> Traversal:
        """Post-order toward the node `root`, leaving out all that lies across edge `without`."""
        order, waiting = [], [(root, without)]
        while waiting:
            node, came_by = waiting.pop()
            if node >= len(self.taxa):
                children = [pair for pair in self.neighbours[node] if pair[1] != came_by]
                order.append((node, children))
                waiting += children
        return order[::-1]

    @cached_property
    def centre(self) -> int:
        """The centroid: the internal node that leaves at most half the taxa on each side."""
        sizes = [1] * len(self.neighbours)
        for node, children in self.traversal(len(self.ends)):
            sizes[node] = sum(sizes[child] for child, _ in children)
            if 2 * sizes[node] > len(self.taxa):
                break
        return node

    def around(self, edge: int) -> list[tuple[int, int]]:
        """The (node, edge) pairs that adjoin an internal edge: its split's side first."""
        return [pair for end in self.ends[edge] for pair in self.neighbours[end] if pair[1] != edge]

    def beyond(self, node: int, edge: int) -> int:
        """The mask of the taxa that lie on `node`'s side of an edge."""
        split = self.edges[edge]
        return split if self.ends[edge][0] == node else split ^ ((1 << len(self.taxa)) - 1)

    def rearrangements(self, edge: int) -> tuple[Self, Self]:
        """The two NNI neighbours: with ab|cd `around` the edge, the trees with ac|bd and ad|bc."""
        a, _, c, d = (self.beyond(*pair) for pair in self.around(edge))
        first, second = (
            evolve(
                self,
                splits=(
                    *self.splits[:edge],
                    split_of(a | other, len(self.taxa)),
                    *self.splits[edge + 1 :],
                ),
            )
            for other in (c, d)
        )
        return first, second

    def ordered_like(self, other: Self) -> Self:
        """With each split that both trees have at the same place."""
        unshared = iter(split for split in self.splits if split not in other.splits)
        return evolve(
            self, splits=tuple(s if s in self.splits else next(unshared) for s in other.splits)
        )


def every_topology(taxa: tuple[str, ...]) -> Iterator[Topology]:
    """All resolved trees; for four taxa in the order ab|cd, ac|bd, ad|bc."""
    if len(taxa) == 3:
        yield Topology(taxa, ())
        return
    new = 1 << len(taxa) - 1
    for smaller in every_topology(taxa[:-1]):
        for edge in reversed(smaller.edges):
            grown = [s | new if s & edge == edge else s for s in smaller.edges]
            yield Topology.of(taxa, [*grown, edge])
