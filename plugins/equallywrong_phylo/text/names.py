"""Names, quoted or bare."""

import re

from equallywrong.extending import printable

_QUOTED = re.compile(r"""\s*(?:'((?:[^']|'')*)'|"([^"]*)")""")


def name_key(name: str) -> str:
    """What identifies a taxon. Tree files write a blank as an underscore, and escape controls."""
    return printable(name).replace(" ", "_")


def split_quoted(line: str) -> tuple[str, str] | None:
    """The quoted name that starts the line and the rest of the line, if there is such a name."""
    if not (found := _QUOTED.match(line)):
        return None
    return (found[1] or found[2] or "").replace("''", "'").strip(), line[found.end() :]


def split_word(line: str) -> tuple[str, str]:
    """The name that starts the line, quoted or ended by a blank, and the rest of the line."""
    name, rest, *_ = split_quoted(line) or (*line.split(maxsplit=1), "", "")
    return name, rest
