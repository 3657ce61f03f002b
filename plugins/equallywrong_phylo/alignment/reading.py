"""Recognise an alignment's format, and call its parser in `formats`."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from attrs import evolve

from equallywrong import InputError
from equallywrong_phylo.text.files import naming, read_text
from equallywrong_phylo.text.mrbayes import DEFINITIONS, RUN_COMMANDS, instructions
from equallywrong_phylo.text.nexus import BEGINNING

from .alignment import Alignment
from .encoding import encode
from .folder import read_folder
from .formats.clustal_stockholm import parse_with_alignio
from .formats.fasta import parse_fasta
from .formats.nexus import parse_nexus
from .formats.phylip import HEADER, parse_phylip
from .matrix import MAX_BYTES, Matrix, check_shape

BLOCK_SET_ASIDE = "The MrBayes block was not applied."
"""A notice that stands until an analysis applies the block."""


def _parse_nexus(text: str) -> Matrix:
    """With the commands that an analysis may follow."""
    matrix, script = parse_nexus(text), tuple(instructions(text))
    notices = [notice for notice in matrix.notices if not notice.startswith("The MRBAYES block")]
    if any(c.block == "mrbayes" and c.name not in (*DEFINITIONS, *RUN_COMMANDS) for c in script):
        notices.append(BLOCK_SET_ASIDE)
    return evolve(matrix, notices=tuple(notices), sets=script)


# How a file of each format begins.
_PARSERS: dict[str, Callable[[str], Matrix]] = {
    r"(?:\s*+;.*+)*+\s*+>": parse_fasta,
    BEGINNING: _parse_nexus,
    HEADER.pattern: parse_phylip,
    r"\s*+(?:CLUSTAL|MUSCLE|PROBCONS)": partial(parse_with_alignio, form="clustal"),
    r"\s*+# STOCKHOLM": partial(parse_with_alignio, form="stockholm"),
}


def read_alignment(path: str | Path) -> Alignment:
    r"""Read a FASTA, PHYLIP, PAML, NEXUS, Clustal or Stockholm alignment.

    Parameters
    ----------
    path : str or Path
        The file, whose format is recognised by its content, or a folder with a file for each gene.
        A file whose name ends in .gz is unpacked.

    Returns
    -------
    Alignment

    Raises
    ------
    InputError
        If the file cannot be read with certainty. The message names the file and the cause.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong_phylo import read_alignment
    >>> _ = Path("two.fasta").write_text(">a\nACGT\n>b\nACGA\n")
    >>> alignment = read_alignment("two.fasta")
    >>> alignment.names, alignment.alphabet, alignment.states.shape
    (('a', 'b'), 'nucleotide', (2, 4))
    """
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises if the path is not readable)
        return read_folder(Path(path), _read_matrix)
    with naming(path):
        return encode(_read_matrix(Path(path)))


def _read_matrix(path: Path) -> Matrix:
    matrix = _parse(read_text(path, "an alignment", MAX_BYTES))
    check_shape(matrix)
    return matrix


def _parse(text: str) -> Matrix:
    for beginning, parser in _PARSERS.items():
        if re.match(beginning, text, re.MULTILINE):
            return parser(text)
    start = text.lstrip()[:40].partition("\n")[0]
    raise InputError(
        f"The file begins with {start!r}, so it is not an alignment in FASTA ('>'), PHYLIP "
        "(the numbers of taxa and sites), NEXUS ('#NEXUS'), Clustal or Stockholm format."
    )
