"""From Newick, NEXUS and PAML files to unrooted trees on an alignment's taxa."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import accumulate
from pathlib import Path
from typing import Self

import attrs

from equallywrong import InputError
from equallywrong_phylo.text.files import naming, read_text
from equallywrong_phylo.text.names import name_key
from equallywrong_phylo.topology import Topology, split_of

from .entries import Entry, entries_of
from .newick_parser import Node, parse_newick
from .tip_names import as_taxa

MAX_BYTES = 1_000_000_000
MAX_TREES = 10_000
"""That are held at once. A chain is summarised tree by tree, and may be longer."""
MAX_TAXA = 20_000


@attrs.frozen
class GivenTree:
    """A tree as a file gives it, with `lengths` and `support` by split.

    `lengths` has every edge, terminal ones too, or is empty. `support` is text to show.
    """

    topology: Topology
    lengths: Mapping[int, float] = attrs.field(factory=dict)
    support: Mapping[int, str] = attrs.field(factory=dict)
    name: str | None = None


@attrs.frozen
class TreeFile:
    """A file's trees, each parsed on demand."""

    origin: str
    entries: Sequence[Entry]
    taxa: Sequence[str]
    taxa_source: str
    prune: bool
    rows: Sequence[str]
    """The taxa that tips numbered from 1 stand for."""

    @classmethod
    def of(
        cls,
        source: str | Path,
        taxa: Sequence[str] | None = None,
        *,
        prune: bool = False,
        rows: Sequence[str] = (),
    ) -> Self:
        inline = isinstance(source, str) and source.lstrip().startswith("(")
        with naming(origin := "Newick text" if inline else str(source)):
            text = str(source) if inline else read_text(Path(source), "a tree", MAX_BYTES)
            entries = entries_of(text)
        if taxa is not None:
            return cls(origin, entries, taxa, "the alignment", prune, rows or taxa)
        with naming(_place(origin, entries, 0)):
            tips, _ = _parsed(entries[0])
        order = {name: i for i, name in enumerate(entries[0].translation.values())}
        taxa = sorted(tips, key=lambda tip: order.get(tip, len(order)))
        return cls(origin, entries, taxa, "the first tree", prune, taxa)

    @property
    def name(self) -> str:
        return Path(self.origin).name

    def tree(self, index: int) -> GivenTree:
        with naming(_place(self.origin, self.entries, index)):
            tips, nodes = _parsed(entry := self.entries[index])
            bits = _bits(as_taxa(tips, self.rows), self.taxa, self.prune, self.taxa_source)
            return _unrooted(nodes, bits, self.taxa, entry.name)

    def trees(self) -> list[GivenTree]:
        if len(self.entries) > MAX_TREES:
            raise InputError(
                f"{self.origin}: There are more trees than the limit of {MAX_TREES:,}."
            )
        trees: list[GivenTree] = []
        for tree in map(self.tree, range(len(self.entries))):
            # MrBayes's simple format gives its consensus twice, the second time without support.
            if not (tree.name and trees and tree == attrs.evolve(trees[-1], support={})):
                trees.append(tree)
        return trees


def read_trees(
    source: str | Path, taxa: Sequence[str] | None = None, *, prune: bool = False
) -> list[GivenTree]:
    """Read the trees of a Newick, NEXUS or PAML file, as unrooted trees.

    Parameters
    ----------
    source : str or Path
        A file, or Newick text: a `str` that starts with "(".
    taxa : sequence of str, optional
        The order and spelling of the taxa; by default the file's.
    prune : bool
        Drop the tips that are not in `taxa`.

    Returns
    -------
    list of GivenTree
        Each with its `topology`, and its `lengths` and `support` by split.

    Raises
    ------
    InputError
        The message names the file, the tree and the cause.

    Examples
    --------
    >>> from equallywrong_phylo import read_trees
    >>> [tree] = read_trees("((a,b)95,c,d);")
    >>> [(tree.topology.clade(split), label) for split, label in tree.support.items()]
    [(('a', 'b'), '95')]
    """
    return TreeFile.of(source, taxa, prune=prune).trees()


def _place(origin: str, entries: Sequence[Entry], index: int) -> str:
    name = entries[index].name
    return f"{origin}, tree {index + 1}" + f" ({name!r})" * bool(name)


def _parsed(entry: Entry) -> tuple[list[str], list[Node]]:
    tips, nodes = parse_newick(entry.text)
    return [entry.translation.get(tip, tip) for tip in tips], nodes


def _bits(tips: list[str], taxa: Sequence[str], prune: bool, other: str) -> list[int]:
    """Each tip's bit in a split, or 0 for a tip to drop."""
    if not 3 <= len(taxa) <= MAX_TAXA:
        raise InputError(f"A tree needs from 3 to {MAX_TAXA:,} taxa, not {len(taxa):,}.")
    counts = Counter(keys := list(map(name_key, tips)))
    if len(counts) < len(tips):
        repeated = [tip for tip in dict.fromkeys(tips) if counts[name_key(tip)] > 1]
        raise InputError(f"More than one tip is named {_listed(repeated)}. Names must be unique.")
    place = {name_key(name): i for i, name in enumerate(taxa)}
    extra = [tip for tip, key in zip(tips, keys, strict=True) if key not in place]
    missing = [taxa[i] for key, i in place.items() if key not in counts]
    if missing or (extra and not prune):
        raise InputError(_mismatch(extra, missing, other))
    return [1 << place[key] if key in place else 0 for key in keys]


def _mismatch(extra: list[str], missing: list[str], other: str) -> str:
    sides = {"this tree": extra, other: missing}
    parts = [f"Only in {side}: {_listed(names)}." for side, names in sides.items() if names]
    folded = {name_key(name).casefold(): name for name in extra}
    for name in missing[:3]:
        for nearest in get_close_matches(name_key(name).casefold(), folded, n=1):
            parts.append(f"Is {folded[nearest]!r} meant to be {name!r}?")
    return " ".join(["The names differ.", *parts])


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return ", ".join(repr(name[:100]) for name in names[:10]) + more


def _unrooted(
    nodes: list[Node], bits: list[int], taxa: Sequence[str], name: str | None
) -> GivenTree:
    """Branches that make the same split, as on both sides of a root, become one edge."""
    before = [0, *accumulate(bits)]
    branches: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        if split := split_of(before[node.end] - before[node.first], len(taxa)):
            branches[split].append(node)
    topology = Topology.of(taxa, branches)
    lengths = {
        split: sum(parts)
        for split, merged in branches.items()
        if (parts := [node.length for node in merged if node.length is not None])
    }
    support = {}
    for split in topology.splits:
        # Each branch's split before pruning, as the run of tips on the side without the first.
        unpruned = {(n.first, n.end) if n.first else (n.end, len(bits)) for n in branches[split]}
        values = dict.fromkeys(filter(None, (node.support for node in branches[split])))
        if values and len(unpruned) == 1:
            support[split] = " or ".join(values)
    return GivenTree(topology, lengths if len(lengths) == len(branches) else {}, support, name)
