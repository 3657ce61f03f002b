"""One Newick tree as a flat list of nodes.

Biopython recurses on deep trees, and cuts an unquoted name at its blank without a word.
"""

import math
import re
from collections.abc import Iterator

import attrs

from equallywrong import InputError
from equallywrong_phylo.text.names import split_quoted
from equallywrong_phylo.text.nexus import QUOTED, comment_end

_TOKEN = re.compile(rf"{QUOTED.pattern}|[(),:\[\]]|[^(),:\[\]\s][^(),:\[\]\n]*")
# PAML's labels of branches and clades, and its ages of nodes.
_PAML_MARKS = re.compile(r"(?:(?<!\S)[#$@] ?[\d.]+\s*)+")
_ATTACHED_MARK = re.compile(r"(?<=.)[#$] ?\d+$")
_NUMBERS = re.compile(r"/*\d*\.?\d[\d.eE+/%-]*")
# MrBayes, BEAST and ASTRAL.
_PROBABILITY = re.compile(r"[&,;\[](?:prob|posterior|pp1)=(\d*\.?\d+(?:[eE][-+]?\d+)?)")


@attrs.define
class Node:
    """A node and the branch above it. Its tips are numbers `first` to `end - 1`, as written."""

    first: int
    end: int
    label: str | None = None
    length: float | None = None
    comments: str = ""

    @property
    def support(self) -> str | None:
        if found := _PROBABILITY.search(f"{self.label} {self.comments}"):
            return f"{float(found[1]):.3f}"
        # A label that is not made of numbers is a clade's name or a calibration.
        return next(
            (t for t in (self.label, self.comments[1:-1]) if _NUMBERS.fullmatch(t or "")), None
        )


def parse_newick(text: str) -> tuple[list[str], list[Node]]:
    """The tips' names and all nodes of a tree that comes without its semicolon."""
    tips: list[str] = []
    nodes: list[Node] = []
    opened: list[int] = []
    node: Node | None = None
    previous = ""
    for token, at in _tokens(text):
        if token[0] == "[":
            if node:
                node.comments += token
            continue
        if token == "(" and node is None:
            opened.append(len(tips))
        elif node is None:
            if not opened:
                raise _fault("A tree must begin with '('", text, at)
            if token in ("]", ",", ")", ":") or not (name := _unquoted(token)):
                raise _fault("A taxon has no name", text, at)
            nodes.append(node := Node(len(tips), len(tips) + 1, name))
            tips.append(name)
        elif previous == ":":
            node.length = _length(token, text, at)
        elif token in (",", ")") and not opened:
            raise _fault("The brackets are unbalanced: a '(' is missing", text, at)
        elif token == ",":
            node = None
        elif token == ")":
            nodes.append(node := Node(opened.pop(), len(tips)))
        elif previous == ")" and token not in ("(", "]", ":"):
            node.label = _unquoted(token)
        elif token != ":" or node.length is not None:
            missing = "a ',' or quotes round a name" if opened else "the ';' after a tree"
            raise _fault(f"Unexpected {token[:30]!r}; {missing} may be missing", text, at)
        previous = token
    if not previous:
        raise InputError("There is no tree in brackets.")
    if opened:
        raise InputError(f"The brackets are unbalanced: {len(opened):,} more '(' than ')'.")
    if previous == ":":
        raise InputError("The tree ends with ':' and no branch length.")
    return tips, nodes


def without_heading(text: str) -> str:
    """The tree in a NEXUS command `tree name = ...`."""
    return next((text[at:] for token, at in _tokens(text) if token == "("), "")


def without_mark(word: str) -> str:
    """PAML needs no blank before a mark, but a taxon's name may end like one: `lane#1`."""
    return _ATTACHED_MARK.sub("", word)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    end = 0
    while found := _TOKEN.search(text, end):
        start = found.start()
        end = comment_end(text, start) if found[0] == "[" else found.end()
        token = text[start:end]
        if token[0] not in "['\"":
            token = _PAML_MARKS.sub("", token).strip()
        if token:
            yield token, start


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if not (quoted := split_quoted(token)):
        raise InputError(f"The quote that opens {token[:30]!r} is never closed.")
    return quoted[0]


def _length(token: str, text: str, at: int) -> float:
    try:
        if math.isfinite(length := float(without_mark(token))):
            return length
    except ValueError:
        pass
    raise _fault(f"The branch length {token[:30]!r} is not a number", text, at)


def _fault(cause: str, text: str, at: int) -> InputError:
    return InputError(f"{cause}, near {text[max(at - 25, 0) : at + 15].strip()!r}.")
