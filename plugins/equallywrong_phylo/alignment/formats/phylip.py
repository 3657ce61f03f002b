"""PHYLIP, strict and relaxed, and PAML's variant of it.

Biopython must be told the dialect, cannot read PAML's, and does not check the declared length.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product, takewhile

import attrs

from equallywrong import InputError
from equallywrong_phylo.alignment.encoding import MASKS, guess_alphabet, refuse_numbers
from equallywrong_phylo.alignment.matrix import Matrix, check_size
from equallywrong_phylo.text.names import split_quoted, split_word

from .layouts import (
    Body,
    LayoutMismatch,
    ParsedRows,
    choose,
    interleaved,
    names_first,
    residues,
    sequential,
)

HEADER = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})([A-Za-z \t]*)$", re.MULTILINE)
_GENES = re.compile(r"\s*G\s*\d[\d\s]*")
_NAME_END = re.compile(r"\s\s|\t")
_LATIN_NAME = re.compile(r"\s*\S+(?: [a-z\d]++\.?)+(?:\s\s|\t)\s*[A-Z?-]")
_TEN_RESIDUES = re.compile(r" [A-Z?-]{10}")
_PADDED_TO_TEN = re.compile(r"\S.{7}  \S")


def parse_phylip(text: str) -> Matrix:
    # PAML allows FASTA's ">" before a name, or on a line of its own.
    everything = [line.removeprefix(">") for line in text.split("\n")]
    numbers = [number for number, line in enumerate(everything, 1) if line and not line.isspace()]
    header, *lines = (everything[number - 1] for number in numbers)
    taxa, sites, options = _header(header)
    skipped = _gene_lines(lines) if "G" in options else 0
    lines, numbers = lines[skipped:], numbers[1 + skipped :]
    if not lines:
        raise InputError("There are no sequences after the PHYLIP header.")
    if lines[0].lstrip().startswith("(") and "," in lines[0]:
        raise InputError("This is a file of trees, not an alignment.")
    body = Body(lines, [residues(line) for line in lines], taxa, sites, split_word)
    parsed = choose(_readings(body, options))
    if isinstance(parsed, LayoutMismatch):
        raise InputError(_diagnose(body, options, numbers) or parsed.cause)
    notices: tuple[str, ...] = ()
    if parsed.lines < len(lines):
        line = numbers[parsed.lines]
        notices = (
            f"Line {line:,} is another header. Only the first data set was read."
            if HEADER.match(lines[parsed.lines])
            else f"The text from line {line:,} on was skipped as notes.",
        )
    return Matrix(parsed.names, parsed.rows, notices=notices)


def _header(line: str) -> tuple[int, int, set[str]]:
    found = HEADER.match(line)
    assert found, "the caller told the format by this line"
    taxa, sites, options = int(found[1]), int(found[2]), set(residues(found[3]).upper())
    check_size(taxa, sites)
    if not options <= set("GCIS"):
        raise InputError(
            f"The header has the options {found[3].strip()!r}. Only I (interleaved), "
            "S (sequential) and PAML's G and C are supported."
        )
    return taxa, sites, options


def _gene_lines(lines: Sequence[str]) -> int:
    """How many lines PAML's option G takes up: "G 4", and then perhaps the gene of each site."""
    if not lines or not _GENES.fullmatch(lines[0]):
        return 0
    has_lengths = len(re.findall(r"\d+", lines[0])) > 1
    return 1 if has_lengths else 1 + len(list(takewhile(lambda x: not residues(x), lines[1:])))


def _split_relaxed(line: str) -> tuple[str, str]:
    # In "Homo sap  MKV", the letters "sap" are legal amino acids, but plainly part of the name.
    return _split_two_blanks(line) if _LATIN_NAME.match(line) else split_word(line)


def _split_two_blanks(line: str) -> tuple[str, str]:
    name, rest, *_ = split_quoted(line) or (*_NAME_END.split(line.strip(), maxsplit=1), "")
    # A sequence after a single blank is no part of the name.
    return split_word(line) if _TEN_RESIDUES.search(name) else (name.strip(), rest)


def _split_ten(line: str) -> tuple[str, str]:
    return split_quoted(line) or (line[:10].strip(), line[10:])


def _readings(body: Body, options: set[str]) -> Iterator[ParsedRows | LayoutMismatch]:
    layouts = [sequential, interleaved]
    if "I" in options:
        layouts = [interleaved, names_first]
    elif "S" in options:
        layouts = [sequential]
    # The order only settles whose cause is reported when all fail at the same line.
    splits = [_split_relaxed, _split_two_blanks]
    splits.insert(0 if any(map(_PADDED_TO_TEN.match, body.lines)) else 2, _split_ten)
    for split, layout in product(splits, layouts):
        reading = layout(attrs.evolve(body, split=split))
        if isinstance(reading, LayoutMismatch):
            yield reading
        elif split is not _split_ten or _is_strict(body, reading):
            yield body.overrun(reading) if _more_data(body, reading) else reading


def _is_strict(body: Body, parsed: ParsedRows) -> bool:
    """Whether cutting at column 10 leaves names and sequences whole.

    Otherwise the tail of a long name could stand in for the sites that a short sequence lacks.
    Such a tail shows as a first group of characters that is narrower than the other taxa's.
    """
    names = set(parsed.names)
    if any(map(_NAME_END.search, names)):
        return False
    named = [line for line in body.lines[: parsed.lines] if line[:10].strip() in names]
    glued = any(len(line[9:11].strip()) == 2 for line in named)
    return not glued or len({len(split_word(line[10:])[0]) for line in named} - {0}) == 1


def _more_data(body: Body, parsed: ParsedRows) -> bool:
    """Whether what follows the declared matrix is more sequence, and not notes."""
    after = body.lines[parsed.lines : parsed.lines + body.taxa + 1]
    if not after or HEADER.match(after[0]) or after[0].lstrip().startswith(("//", "[", "(")):
        return False
    codes = "".join(MASKS[guess_alphabet(parsed.rows)])
    # Prose has both cases, and sequences keep to that of the rows above.
    codes = codes.lower() if parsed.rows[0].islower() else codes.upper()
    whole = [residues(line) for line in after]
    unnamed = [split(after[0])[1] for split in (split_word, _split_two_blanks, _split_ten)]
    parts = [x for x in (*whole[:2], *map(residues, unnamed)) if len(x) >= min(body.sites, 10)]
    return any(
        re.search("[A-Za-z]", part) and not part.strip(codes + ".")
        for part in (whole[0], "".join(whole), *parts)
    )


def _diagnose(body: Body, options: set[str], numbers: Sequence[int]) -> str | None:
    """A cause that derails every reading, so that none of them can name it."""
    refuse_numbers([split_word(line)[1] or line for line in body.lines[: body.taxa * 2]])
    unbroken_lines = sum(number - numbers[0] == i for i, number in enumerate(numbers))
    for taxa in {unbroken_lines, body.taxa - 1, body.taxa + 1} - {0, 1, body.taxa}:
        retry = _readings(attrs.evolve(body, taxa=taxa), options)
        if any(
            isinstance(parsed, ParsedRows) and parsed.lines == len(body.lines) for parsed in retry
        ):
            return body.wrong_taxa(taxa, 0).cause
    return None
