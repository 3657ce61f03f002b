"""An alignment as the likelihood needs it: a set of allowed states in every cell."""

from collections.abc import Iterable
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from equallywrong import InputError
from equallywrong.extending import unknown
from equallywrong_phylo.substitution.matrices import STATES
from equallywrong_phylo.text.names import name_key
from equallywrong_phylo.text.nexus import Command

Alphabet = Literal["nucleotide", "protein", "standard", "mixed"]


@attrs.frozen
class Alignment:
    """Aligned sequences or morphological characters, as `read_alignment` returns them.

    Parameters
    ----------
    names : tuple of str
        The taxa.
    states : array of uint32, (taxa, sites)
        Each has a bit set for every state that the character allows, in the order ACGT,
        ARNDCQEGHILKMFPSTWYV or 0 to 9 from bit 0.
    alphabet : {"nucleotide", "protein", "standard", "mixed"}
        The kind of data. Morphology is "standard", as in NEXUS.
    notices : tuple of str
        Remarks on the file, to show the user.
    selected_from : tuple of str
        After `select`, the names of all the original rows, for trees that number their tips.
    genes : tuple of (str, int)
        For a folder, each gene's name and number of sites, in order.
    sets : tuple
        For a NEXUS file, its commands that define sets of sites, not yet interpreted.
    site_alphabets : array of str, (sites,), optional
        For mixed data, the alphabet of each site.
    """

    names: tuple[str, ...]
    states: NDArray[np.uint32] = attrs.field(eq=attrs.cmp_using(eq=np.array_equal), hash=False)
    alphabet: Alphabet
    notices: tuple[str, ...] = ()
    selected_from: tuple[str, ...] = attrs.field(default=(), eq=False)
    genes: tuple[tuple[str, int], ...] = attrs.field(default=(), repr=False)
    sets: tuple[Command, ...] = attrs.field(default=(), eq=False, repr=False)
    site_alphabets: NDArray[np.str_] | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def missing(self) -> NDArray[np.bool_]:
        """(taxa, sites): the cells that allow every state."""
        sizes = np.empty(self.states.shape[1], dtype=np.uint8)
        for kind, sites in self.by_alphabet(np.arange(len(sizes))).items():
            sizes[sites] = len(STATES[kind])
        return np.asarray(np.bitwise_count(self.states) == sizes)

    def by_alphabet(self, sites: NDArray[np.intp]) -> dict[str, NDArray[np.intp]]:
        """These sites divided by their kind of data, in the order in which the kinds first come."""
        if self.site_alphabets is None:
            return {self.alphabet: sites}
        kinds = self.site_alphabets[sites]
        return {kind: sites[kinds == kind] for kind in dict.fromkeys(kinds.tolist())}

    def at_sites(self, sites: NDArray[np.intp] | NDArray[np.bool_]) -> "Alignment":
        """These sites, with every taxon."""
        kinds = None if self.site_alphabets is None else self.site_alphabets[sites]
        return attrs.evolve(self, states=self.states[:, sites], sets=(), site_alphabets=kinds)

    def select(self, names: Iterable[str]) -> "Alignment":
        """These taxa, in this order, with every site."""
        row_of = {name_key(name): row for row, name in enumerate(self.names)}
        chosen: dict[int, str] = {}
        for name in names:
            row = row_of.get(name_key(name))
            if row is None:
                raise unknown("taxon", name, self.names)
            if row in chosen:
                raise InputError(f"Taxon {name!r} is selected more than once.")
            chosen[row] = self.names[row]
        if not chosen:
            raise InputError("No taxa are selected.")
        return attrs.evolve(
            self,
            names=tuple(chosen.values()),
            states=self.states[list(chosen)],
            selected_from=self.selected_from or self.names,
        )

    def patterns(self) -> tuple[NDArray[np.uint32], NDArray[np.intp], NDArray[np.intp]]:
        """The distinct columns (patterns, taxa), the count of each, and each site's pattern."""
        # Sorting integers is far faster than sorting columns, so a column becomes a number with
        # one digit a taxon. Replacing the numbers by their ranks keeps them from overflowing.
        present = np.zeros(int(self.states.max()) + 1, dtype=bool)
        for row in self.states:
            present[row] = True
        digit, base = np.cumsum(present) - 1, int(present.sum())
        numbers, bound = np.zeros(self.states.shape[1], dtype=np.int64), 1
        for row in self.states:
            if bound * base >= 2**63:
                distinct, numbers = np.unique(numbers, return_inverse=True)
                bound = len(distinct)
            numbers, bound = numbers * base + digit[row], bound * base
        _, first, site_to_pattern, counts = np.unique(
            numbers, return_index=True, return_inverse=True, return_counts=True
        )
        return np.ascontiguousarray(self.states.T[first]), counts, site_to_pattern
