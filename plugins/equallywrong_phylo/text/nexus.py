"""NEXUS text as a list of commands, whatever they mean."""

import re
from collections.abc import Iterator

import attrs

from equallywrong import InputError

from .names import split_word

BEGINNING = r"(?i)\s*+(?:#nexus|\[|begin\s+\w+\s*;)"
# A quote opens only at the start of a word, so the one in 5'UTR is an ordinary character.
_MARK = re.compile(r"""[\[;'"]""")
QUOTED = re.compile(r"""(?<!\w)(?:'[^']*(?:''[^']*)*'|"[^"\n]*")""")
_WORD = re.compile(rf"{QUOTED.pattern}|[^\s,]+")
_BRACKET = re.compile(r"[\[\]]")
_COMMAND = re.compile(r"\s*(?:#nexus\s*)?(\w*)", re.IGNORECASE)
_SETTING = re.compile(r"""(\w+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")


@attrs.frozen
class Command:
    """A command without its comments. The names of block and command are in lower case."""

    block: str
    name: str
    text: str
    # The whole statement, comments included: a tree keeps its support in them.
    verbatim: str

    def settings(self) -> dict[str, str]:
        """The command's `key=value` pairs. A key that stands alone has the value "yes"."""
        pairs = _SETTING.findall(self.text)
        return {key.lower(): "".join(value) or "yes" for key, *value in pairs}


def words(text: str) -> list[str]:
    """The names in a list, with or without commas."""
    return [split_word(word)[0] for word in _WORD.findall(text)]


def by_number(labels: list[str]) -> dict[str, str]:
    """A taxon may be called by its place in TAXLABELS, unless that is another's name."""
    return {str(place): label for place, label in enumerate(labels, 1)} | {
        label: label for label in labels
    }


def commands(text: str) -> Iterator[Command]:
    block = ""
    for statement, verbatim in statements(text):
        head = _COMMAND.match(statement)
        assert head, "the pattern matches the empty string"
        name, rest = head[1].lower(), statement[head.end() :]
        if name == "begin":
            block = rest.strip().lower()
        elif name in ("end", "endblock"):
            block = ""
        else:
            yield Command(block, name, rest, verbatim)


def statements(text: str) -> Iterator[tuple[str, str]]:
    """What lies between semicolons, without its comments and with them."""
    parts: list[str] = []
    first = start = at = 0
    while mark := _MARK.search(text, at):
        at = mark.end()
        if mark[0] == ";":
            yield "".join([*parts, text[start : mark.start()]]), text[first : mark.start()]
            parts, first, start = [], at, at
        elif mark[0] == "[":
            at = comment_end(text, mark.start())
            # Line ends matter in an interleaved matrix, so a comment must not swallow them.
            parts += [text[start : mark.start()], "\n" if "\n" in text[mark.start() : at] else " "]
            start = at
        elif quoted := QUOTED.match(text, mark.start()):
            at = quoted.end()
    # An unclosed last command: a matrix that is cut short is then reported by what it lacks.
    yield "".join([*parts, text[start:]]), text[first:]


def comment_end(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            return bracket.end()
    line = text.count("\n", 0, start) + 1
    raise InputError(f"The comment that opens with '[' on line {line:,} is never closed.")
