"""From a path to an alignment."""

import re
import stat
from collections.abc import Callable
from pathlib import Path

from equallywrong import InputError

from .alignment import Alignment
from .codes import encode
from .matrix import MAX_BYTES, Matrix, check_shape
from .nexus import parse_nexus
from .nexus_syntax import BEGINNING
from .phylip import HEADER, parse_phylip
from .records import parse_clustal, parse_fasta, parse_stockholm

# How a file of each format begins.
_PARSERS: dict[str, Callable[[str], Matrix]] = {
    r"(?:\s*+;.*+)*+\s*+>": parse_fasta,
    BEGINNING: parse_nexus,
    HEADER.pattern: parse_phylip,
    r"\s*+(?:CLUSTAL|MUSCLE|PROBCONS)": parse_clustal,
    r"\s*+# STOCKHOLM": parse_stockholm,
}


def read_alignment(path: str | Path) -> Alignment:
    """Read a FASTA, PHYLIP, PAML, NEXUS, Clustal or Stockholm file, told apart by content.

    Raises `InputError`, naming the file and the cause, where it cannot be read with certainty.
    """
    try:
        matrix = _parse(read_text(Path(path), "an alignment", MAX_BYTES))
        check_shape(matrix)
        return encode(matrix)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_text(path: Path, kind: str, limit: int) -> str:
    """The text of a file of this kind, such as "a tree". Errors leave the path to the caller."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"This is a folder, not {kind} file.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"This is a pipe or a device. Save it as {kind} file.")
        if status.st_size > limit:
            raise InputError(f"The file has {status.st_size:,} bytes; the limit is {limit:,}.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"The file is not UTF-8 text (line {line:,}). "
            "Unpack it if it is compressed, or save it as plain text in UTF-8."
        ) from None
    if "\0" in text:
        raise InputError("The file is binary, not UTF-8 text. Save it as plain text in UTF-8.")
    if not text or text.isspace():
        raise InputError("The file is empty.")
    # Text pasted from a web page has no-break spaces, which would make names impossible to type.
    return text.replace("\xa0", " ")


def _parse(text: str) -> Matrix:
    for beginning, parser in _PARSERS.items():
        if re.match(beginning, text, re.MULTILINE):
            return parser(text)
    start = text.lstrip()[:40].partition("\n")[0]
    raise InputError(
        f"The file begins with {start!r}, so it is not an alignment in FASTA ('>'), PHYLIP "
        "(the numbers of taxa and sites), NEXUS ('#NEXUS'), Clustal or Stockholm format."
    )
