"""What a report calls a clade: by its taxa, or more briefly where they would fill a line."""

from collections.abc import Mapping, Sequence
from typing import Self

from attrs import evolve, field, frozen

from equallywrong_phylo.support.result import Audit
from equallywrong_phylo.tree_files.rooting import mask_of, root_side

from .wording import clade_text

_LONGEST_LIST = 48
"""In characters. Such a list leaves room for the numbers and a verdict in 100 columns."""


@frozen
class CladeNames:
    """Its methods take the taxa on either side of a branch."""

    taxa: tuple[str, ...]
    outgroup: tuple[str, ...] = ()
    """The taxa on one side of the root, with the one that the user named first at the front."""
    numbers: Mapping[int, int] = field(factory=dict)
    """By the masks of the tree's clades, the largest first."""

    @classmethod
    def of(cls, audit: Audit) -> Self:
        taxa, given = audit.topology.taxa, audit.outgroup
        side = root_side(audit.topology, given) if given else 0
        names = cls(taxa, tuple(name for name in given if side >> taxa.index(name) & 1))
        numbers = {names._mask(branch.clade): n for n, branch in enumerate(audit.branches, 1)}
        ordered = sorted(numbers, key=int.bit_count, reverse=True)
        return evolve(names, numbers={mask: numbers[mask] for mask in ordered})

    def members(self, clade: Sequence[str]) -> list[str]:
        """The side away from the root; without an outgroup, the side that is given."""
        return self._taxa_in(self._mask(clade))

    def listed(self, clade: Sequence[str]) -> str:
        return clade_text(self.members(clade))

    def spanned(self, clade: Sequence[str]) -> str:
        """A clade of the tree. A long one is named by two taxa whose common ancestor it is."""
        members, mask = self.members(clade), self._mask(clade)
        if len(members) == 2 or len(", ".join(members)) <= _LONGEST_LIST:
            return ", ".join(members)
        first, *_, last = (self._taxa_in(part)[0] for part in self._parts(mask))
        return f"{first} … {last} ({len(members)} taxa)"

    def joined(self, clade: Sequence[str]) -> str:
        """A rival clade. A long one is named by the tree's clades and the taxa that it joins."""
        if not self.numbers:
            return self.listed(clade)
        if len(text := ", ".join(self.members(clade))) <= _LONGEST_LIST:
            return text
        parts = [
            f"#{self.numbers[part]}" if part in self.numbers else self._taxa_in(part)[0]
            for part in self._parts(self._mask(clade))
        ]
        return clade_text(parts, " + ")

    def _mask(self, clade: Sequence[str]) -> int:
        mask = mask_of(self.taxa, clade)
        if not (self.outgroup and mask):
            return mask
        root, other = mask_of(self.taxa, self.outgroup), mask ^ ((1 << len(self.taxa)) - 1)
        for side in (mask, other):
            if side != root and not side & ~root:
                return side
        return other if self.outgroup[0] in clade else mask

    def _parts(self, mask: int) -> list[int]:
        """The fewest smaller clades of the tree, and single taxa, that make it up."""
        parts, left = [], mask
        for part in [*self.numbers, *(1 << i for i in range(len(self.taxa)))]:
            if part != mask and not part & ~left:
                parts.append(part)
                left ^= part
        return parts

    def _taxa_in(self, mask: int) -> list[str]:
        return [name for i, name in enumerate(self.taxa) if mask >> i & 1]
