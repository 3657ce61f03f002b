"""A Newick, NEXUS or PAML file as the texts of its trees."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

import attrs

from equallywrong import InputError
from equallywrong_phylo.text.nexus import QUOTED, by_number, commands, statements, words

from .newick_parser import without_heading

_NEXUS = re.compile(r"(?i)\s*+(?:\[[^\]]*+\]\s*+)*+(?:#nexus|begin\s+\w+\s*;)")
_PAML_HEADER = re.compile(r"\s*+(?:\d+[ \t]+)?(\d{1,9})\s*+(?=\()")
_PAML_TREE = re.compile(r"^[ \t]*\(.*", re.MULTILINE | re.DOTALL)
_TREE_NAME = re.compile(rf"[\s*]*({QUOTED.pattern}|[^=(]*)")
_NUMBER = r"\s*(\d{1,18}/[1-9]\d{0,18}|\d{0,18}\.?\d{1,30}(?:[eE][-+]?\d{1,3})?)\s*[,\]]"
# NEXUS's weight, and the probability that MrBayes prints in a comment, with fewer digits.
_WEIGHTS = re.compile(rf"\[&[Ww]{_NUMBER}"), re.compile(rf"\[p\s*={_NUMBER}")


@attrs.frozen
class Entry:
    """A tree's text, and the taxon that each of the file's abbreviations stands for."""

    text: str
    name: str | None = None
    translation: Mapping[str, str] = attrs.field(factory=dict)
    weight: Fraction | None = None
    """Exact, so that rounding cannot give two conflicting clades a majority each."""


def entries_of(text: str) -> list[Entry]:
    if not (entries := list(_nexus(text) if _NEXUS.match(text) else _newick(text))):
        raise InputError("The file has no tree, in Newick format or in a NEXUS TREES block.")
    return entries


def _newick(text: str) -> Iterator[Entry]:
    if not (header := _PAML_HEADER.match(text)):
        for bare, whole in statements(text):
            if bare.strip():
                yield Entry(whole, weight=_weight(whole))
        return
    # As in PAML, what follows a semicolon on its line, or the last counted tree, is a note.
    trees = filter(None, (_PAML_TREE.search(s) for _, s in statements(text[header.end() :])))
    for count in range(int(header[1])):
        if not (tree := next(trees, None)):
            raise InputError(f"The first line promises {header[1]} trees, but there are {count}.")
        yield Entry(tree[0])


def _nexus(text: str) -> Iterator[Entry]:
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
            heading = _TREE_NAME.match(command.text)
            assert heading, "the pattern matches the empty string"
            name, tree = " ".join(words(heading[1])), without_heading(command.verbatim)
            yield Entry(tree, name or None, translation, _weight(command.verbatim))


def _weight(statement: str) -> Fraction | None:
    heading = statement.removesuffix(without_heading(statement))
    found = next(filter(None, (pattern.search(heading) for pattern in _WEIGHTS)), None)
    return Fraction(found[1]) if found else None
