"""Trees described by how they differ from one resolved tree, the reference."""

from collections.abc import Collection, Iterable, Iterator, Set
from functools import cached_property

from attrs import frozen

from equallywrong_phylo.topology import Topology, split_of


def conflict(a: int, b: int) -> bool:
    """Whether no tree has both splits."""
    return a & b not in (0, a, b)


def compatible_subset(splits: Iterable[int]) -> list[int]:
    """Each split in turn, unless it conflicts with one that was taken: a greedy consensus."""
    taken: list[int] = []
    for split in dict.fromkeys(splits):
        if not any(conflict(split, other) for other in taken):
            taken.append(split)
    return taken


def resolved(topology: Topology) -> Topology:
    """With each polytomy as a caterpillar."""
    added = []
    for around in topology.neighbours:
        masks = [topology.beyond(*pair) for pair in around] if len(around) > 3 else []
        added += [sum(masks[:count]) for count in range(2, len(masks) - 1)]
    return Topology.of(topology.taxa, [*topology.splits, *added]) if added else topology


@frozen
class Variant:
    """The reference's splits that a resolved tree lacks, and those that it has in their place."""

    removed: frozenset[int] = frozenset()
    added: frozenset[int] = frozenset()

    def splits_not_in(self, other: "Variant") -> frozenset[int]:
        return self.added - other.added | other.removed - self.removed


@frozen(eq=False)
class Reference:
    topology: Topology

    @cached_property
    def edges(self) -> dict[int, int]:
        return {split: edge for edge, split in enumerate(self.topology.splits)}

    def variant(self, splits: Set[int]) -> Variant:
        """Of a resolved tree's internal splits."""
        return Variant(frozenset(self.edges.keys() - splits), frozenset(splits - self.edges.keys()))

    def topology_of(self, variant: Variant) -> Topology:
        """With each split that it shares with the reference at the same place."""
        added = iter(sorted(variant.added))
        splits = (next(added) if s in variant.removed else s for s in self.topology.splits)
        return Topology(self.topology.taxa, tuple(splits))

    def neighbours(self, split: int) -> list[Variant]:
        """The two NNIs."""
        edge = self.edges[split]
        others = self.topology.rearrangements(edge)
        return [Variant(frozenset([split]), frozenset([other.splits[edge]])) for other in others]

    def regrafted(self, moved: int, joined: int) -> Variant:
        """After the subtree with the taxa `moved` is attached to the edge of that with `joined`."""
        taxa, everyone = len(self.topology.taxa), (1 << len(self.topology.taxa)) - 1
        crossed = [s for s in self.edges if conflict(s, split_of(moved | joined, taxa))]
        beyond = sorted((s ^ everyone if s & moved else s for s in crossed), key=int.bit_count)
        added = (split_of(moved | side, taxa) for side in [joined, *beyond][: len(crossed)])
        return Variant(frozenset(crossed), frozenset(added))

    def placements(self, moved: int) -> Iterator[Variant]:
        """Every other place for the subtree with these taxa."""
        everyone = (1 << len(self.topology.taxa)) - 1
        sides = (side for split in self.topology.edges for side in (split, split ^ everyone))
        variants = (self.regrafted(moved, side) for side in sides if not side & moved)
        return (variant for variant in variants if variant.added)

    def regions(self, variant: Variant, *, merge_adjacent: bool = False) -> Iterator[Variant]:
        """The variant's separate rearrangements, each by itself. Those at the two ends of one edge
        can be merged, since they often help each other."""
        ends, changed = self.topology.ends, {self.edges[split] for split in variant.removed}
        nodes, added = {node for edge in changed for node in ends[edge]}, set(variant.added)
        while nodes:
            region, removed = [nodes.pop()], set()
            for node in region:
                for near, edge in self.topology.neighbours[node]:
                    if edge in changed:
                        removed.add(self.topology.splits[edge])
                    if near in nodes and (merge_adjacent or edge in changed):
                        nodes.remove(near)
                        region.append(near)
            replacing = {new for new in added if any(conflict(new, old) for old in removed)}
            added -= replacing
            yield Variant(frozenset(removed), frozenset(replacing))

    def with_splits(self, wanted: Collection[int], like: Variant) -> Variant:
        """The tree that has the `wanted` splits, which must be compatible, and is otherwise like
        the variant, or failing that like the reference."""
        lost = [s for s in self.edges if s in like.removed or any(conflict(s, w) for w in wanted)]
        free = compatible_subset([*wanted, *sorted(like.added), *lost])
        splits = {*free, *(self.edges.keys() - lost)}
        if len(splits) < len(self.edges):
            splits = set(resolved(Topology.of(self.topology.taxa, splits)).splits)
        return self.variant(splits)
