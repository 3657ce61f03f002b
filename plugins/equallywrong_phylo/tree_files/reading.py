"""From Newick, NEXUS and PAML files to unrooted trees on an alignment's taxa."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import accumulate, islice
from pathlib import Path

import attrs

from equallywrong import InputError
from equallywrong_phylo.text.files import read_text
from equallywrong_phylo.text.names import name_key
from equallywrong_phylo.text.nexus import QUOTED, by_number, commands, statements, words
from equallywrong_phylo.topology import Topology, split_of

from .syntax import Node, parse_newick, without_heading

MAX_BYTES = 50_000_000
MAX_TREES = 10_000
MAX_TAXA = 20_000

_NEXUS = re.compile(r"(?i)\s*+(?:\[[^\]]*+\]\s*+)*+(?:#nexus|begin\s+\w+\s*;)")
_PAML_HEADER = re.compile(r"\s*+(?:\d+[ \t]+)?(\d{1,9})\s*+(?=\()")
_PAML_TREE = re.compile(r"^[ \t]*\(.*", re.MULTILINE | re.DOTALL)
_TREE_NAME = re.compile(rf"[\s*]*({QUOTED.pattern}|[^=(]*)")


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
class _Entry:
    """A tree's text, and the taxon that each of the file's abbreviations stands for."""

    text: str
    name: str | None = None
    translation: Mapping[str, str] = attrs.field(factory=dict)


def read_trees(
    source: str | Path, taxa: Sequence[str] | None = None, *, prune: bool = False
) -> list[GivenTree]:
    """Read the trees of a file, or of Newick text: a `str` that starts with "(".

    Topologies have the order and spelling of `taxa`, by default the file's. With `prune`, tips
    that are not in `taxa` are dropped. Raises `InputError`, naming the file, tree and cause.
    """
    inline = isinstance(source, str) and source.lstrip().startswith("(")
    where = origin = "Newick text" if inline else str(source)
    other = "the first tree" if taxa is None else "the alignment"
    trees: list[GivenTree] = []
    try:
        text = str(source) if inline else read_text(Path(source), "a tree", MAX_BYTES)
        for number, entry in enumerate(_entries(text), 1):
            where = f"{origin}, tree {number}" + (f" ({entry.name!r})" if entry.name else "")
            tips, nodes = parse_newick(entry.text)
            tips = [entry.translation.get(tip, tip) for tip in tips]
            if taxa is None:
                place = {name: i for i, name in enumerate(entry.translation.values())}
                taxa = sorted(tips, key=lambda tip: place.get(tip, len(place)))
            tree = _unrooted(nodes, _bits(tips, taxa, prune, other), taxa, entry.name)
            # MrBayes's simple format gives its consensus twice, the second time without support.
            if not (tree.name and trees and tree == attrs.evolve(trees[-1], support={})):
                trees.append(tree)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return trees


def _entries(text: str) -> list[_Entry]:
    if len(text) > MAX_BYTES:
        raise InputError(f"There are {len(text):,} characters; the limit is {MAX_BYTES:,}.")
    found = _nexus_entries(text) if _NEXUS.match(text) else _newick_entries(text)
    entries = list(islice(found, MAX_TREES + 1))
    if len(entries) > MAX_TREES:
        raise InputError(f"There are more trees than the limit of {MAX_TREES:,}.")
    if not entries:
        raise InputError("The file has no tree, in Newick format or in a NEXUS TREES block.")
    return entries


def _newick_entries(text: str) -> Iterator[_Entry]:
    if not (header := _PAML_HEADER.match(text)):
        yield from (_Entry(whole) for bare, whole in statements(text) if bare.strip())
        return
    # As in PAML, what follows a semicolon on its line, or the last counted tree, is a note.
    trees = filter(None, (_PAML_TREE.search(s) for _, s in statements(text[header.end() :])))
    for count in range(int(header[1])):
        if not (tree := next(trees, None)):
            raise InputError(f"The first line promises {header[1]} trees, but there are {count}.")
        yield _Entry(tree[0])


def _nexus_entries(text: str) -> Iterator[_Entry]:
    translation: dict[str, str] = {}
    for command in commands(text):
        if command.name == "taxlabels":
            translation = by_number(words(command.text))
        elif command.block == "trees" and command.name == "translate":
            listed = words(command.text)
            pairs = dict(zip(listed[::2], listed[1::2], strict=False))
            if 2 * len(pairs) != len(listed):
                raise InputError(
                    "TRANSLATE must give one name for each key. Quote names with blanks."
                )
            translation = pairs
        elif command.block == "trees" and command.name in ("tree", "utree"):
            name = " ".join(words(_TREE_NAME.findall(command.text)[0]))
            yield _Entry(without_heading(command.verbatim), name or None, translation)


def _bits(tips: list[str], taxa: Sequence[str], prune: bool, other: str) -> list[int]:
    """Each tip's bit in a split, or 0 for a tip to drop."""
    if not 3 <= len(taxa) <= MAX_TAXA:
        raise InputError(f"A tree needs from 3 to {MAX_TAXA:,} taxa, not {len(taxa):,}.")
    counts = Counter(map(name_key, tips))
    if repeated := [tip for tip in dict.fromkeys(tips) if counts[name_key(tip)] > 1]:
        raise InputError(f"More than one tip is named {_listed(repeated)}. Names must be unique.")
    place = {name_key(name): i for i, name in enumerate(taxa)}
    # PAML calls a taxon by its row in the alignment.
    if place.keys().isdisjoint(counts) and set(tips) == {str(i + 1) for i in place.values()}:
        return [1 << int(tip) - 1 for tip in tips]
    extra = [tip for tip in tips if name_key(tip) not in place]
    missing = [name for name in taxa if name_key(name) not in counts]
    if missing or (extra and not prune):
        raise InputError(_mismatch(extra, missing, other))
    return [1 << place[key] if key in place else 0 for key in map(name_key, tips)]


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
