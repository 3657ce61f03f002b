"""From a path to an alignment."""

import re
from collections.abc import Callable
from pathlib import Path

from equallywrong import InputError
from equallywrong_phylo.text.files import read_text
from equallywrong_phylo.text.nexus import BEGINNING

from .alignment import Alignment
from .encoding import encode
from .formats.clustal_stockholm import parse_clustal, parse_stockholm
from .formats.fasta import parse_fasta
from .formats.nexus import parse_nexus
from .formats.phylip import HEADER, parse_phylip
from .matrix import MAX_BYTES, Matrix, check_shape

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


def _parse(text: str) -> Matrix:
    for beginning, parser in _PARSERS.items():
        if re.match(beginning, text, re.MULTILINE):
            return parser(text)
    start = text.lstrip()[:40].partition("\n")[0]
    raise InputError(
        f"The file begins with {start!r}, so it is not an alignment in FASTA ('>'), PHYLIP "
        "(the numbers of taxa and sites), NEXUS ('#NEXUS'), Clustal or Stockholm format."
    )
