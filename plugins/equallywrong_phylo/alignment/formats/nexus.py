"""The character matrix of a NEXUS file.

Biopython's parser interprets other programs' blocks and fails on them, renames duplicate taxa
without a word, and is slow on long sequences.
"""

import re
from collections.abc import Iterator, Sequence

from equallywrong import InputError
from equallywrong_phylo.alignment.alignment import Alphabet
from equallywrong_phylo.alignment.encoding import refuse_numbers
from equallywrong_phylo.alignment.matrix import Matrix, check_size
from equallywrong_phylo.text.names import split_word
from equallywrong_phylo.text.nexus import Command, by_number, commands, words

from .layouts import Body, LayoutMismatch, by_name, choose, interleaved, residues, sequential

_DATA_BLOCKS = ("data", "characters")
_ALPHABETS: dict[str, Alphabet] = {
    "dna": "nucleotide",
    "rna": "nucleotide",
    "nucleotide": "nucleotide",
    "protein": "protein",
    "standard": "standard",
    "mixed": "mixed",
}
_DIGITS = "0123456789"
_MIXED = re.compile(r"mixed\s*\(([^()]*)\)", re.IGNORECASE)
_STRETCH = re.compile(r"(?:([a-z]+):)?(\d{1,18})(?:-(\d{1,18}|\.))?")
_SET = re.compile(r"\{[^{}\n]{1,80}\}|\([^()\n]{1,80}\)")
_EQUATE = re.compile(r"(\S)\s*=\s*(\{.*?\}|\(.*?\)|\S)")
_WORD = re.compile(r"'(?:[^']|'')*'|\S+")
_PRIVATE_USE = range(0xF0000, 0xFFFFE)


def parse_nexus(text: str) -> Matrix:
    script = list(commands(text))
    matrix = _only_matrix(script)
    form = _settings(script, _DATA_BLOCKS, "format")
    alphabet = _alphabet(form.get("datatype"))
    _refuse_layouts(form)
    size = _settings(script, ("taxa",), "dimensions") | _settings(
        script, _DATA_BLOCKS, "dimensions"
    )
    taxa, sites = _dimension(size, "ntax"), _dimension(size, "nchar")
    check_size(taxa, sites)

    condensed, sets = _condense_sets(matrix.text)
    lines = _lines(condensed, taxa)
    digits = alphabet in ("standard", "mixed")
    body = Body(lines, [residues(line, digits) for line in lines], taxa, sites, split_word, digits)
    # PhyML's files are interleaved without saying so, and as in PHYLIP, without repeated names.
    declared = by_name if _is_on(form, "interleave") else sequential
    parsed = choose(layout(body) for layout in (declared, interleaved))
    if isinstance(parsed, LayoutMismatch):
        if not alphabet:
            refuse_numbers([split_word(line)[1] for line in lines])
        raise InputError(parsed.cause)
    if parsed.lines < len(lines):
        raise InputError(body.overrun(parsed).cause)
    names = [name.translate(str.maketrans(sets)) for name in parsed.names]
    return Matrix(
        _resolve_numbers(names, script),
        parsed.rows,
        alphabet,
        _symbol(form, "matchchar"),
        _symbols(form) | sets,
        tuple(_exclusions(script)),
        tuple(c for c in script if c.name in ("charset", "charpartition", "partition")),
        stretches=_stretches(script, sites) if alphabet == "mixed" else (),
        standard_symbols=_standard_symbols(form),
    )


def _only_matrix(script: Sequence[Command]) -> Command:
    matrices = [c for c in script if c.name == "matrix" and c.block in _DATA_BLOCKS]
    if len(matrices) > 1:
        raise InputError(f"The file has {len(matrices)} character matrices. Give it only one.")
    if not matrices:
        blocks = ", ".join(dict.fromkeys(c.block.upper()[:30] for c in script if c.block))
        raise InputError(
            "The NEXUS file has no DATA or CHARACTERS block with a MATRIX."
            + (f" Its blocks: {blocks}." if blocks else "")
            + " It seems to hold trees, not an alignment." * ("TREES" in blocks)
        )
    return matrices[0]


def _settings(script: Sequence[Command], blocks: Sequence[str], name: str) -> dict[str, str]:
    chosen = (c for c in script if c.block in blocks and c.name == name)
    return {key: value for command in chosen for key, value in command.settings().items()}


def _is_on(form: dict[str, str], key: str) -> bool:
    # By prefix, since programs also write INTERLEAVED.
    return any(k.startswith(key) and v.lower() not in ("no", "false") for k, v in form.items())


def _alphabet(datatype: str | None) -> Alphabet | None:
    if datatype is None:
        return None
    datatype = datatype.lower().partition("(")[0]
    if datatype not in _ALPHABETS:
        raise InputError(
            f"The data type is {datatype!r}. Only nucleotide, protein and standard data are "
            "supported."
        )
    return _ALPHABETS[datatype]


def _stretches(script: Sequence[Command], sites: int) -> tuple[tuple[Alphabet, slice], ...]:
    """From MrBayes's DATATYPE=MIXED(Standard:1-166,DNA:167-3246)."""
    listed = _MIXED.search(" ".join(c.text for c in script if c.name == "format"))
    stretches, alphabet = list[tuple[Alphabet, slice]](), None
    for item in "".join(listed[1].lower().split()).split(",") if listed else ():
        found = _STRETCH.fullmatch(item)
        alphabet = found and (_alphabet(found[1]) or alphabet)
        if not found or not alphabet or alphabet == "mixed":
            raise InputError(f"DATATYPE=MIXED has {item[:40]!r}, where DNA:1-100 would do.")
        last = sites if found[3] == "." else int(found[3] or found[2])
        stretches.append((alphabet, slice(int(found[2]) - 1, last)))
    ends = sorted((part.start, part.stop) for _, part in stretches)
    if [first for first, _ in ends] + [sites] != [0] + [last for _, last in ends]:
        raise InputError(f"DATATYPE=MIXED must give each of the {sites:,} sites one type.")
    return tuple(stretches)


def _standard_symbols(form: dict[str, str]) -> str:
    """Digits stand for themselves, as in MrBayes. Other symbols are numbered as they are listed."""
    symbols = "".join(dict.fromkeys("".join(form.get("symbols", "").upper().split())))
    if set(symbols) <= set(_DIGITS):
        return _DIGITS
    # Editors list every symbol that they allow. A state past the tenth is refused where it is used.
    return symbols[: len(_DIGITS)]


def _refuse_layouts(form: dict[str, str]) -> None:
    for key in ("transpose", "tokens", "nolabels"):
        if _is_on(form, key) or (key == "nolabels" and form.get("labels", "").lower() == "no"):
            raise InputError(
                f"FORMAT {key.upper()} is not supported. Write one named row for each taxon."
            )


def _dimension(size: dict[str, str], key: str) -> int:
    if not re.fullmatch(r"\d{1,18}", size.get(key, "")):
        raise InputError(f"DIMENSIONS does not give {key.upper()} as a whole number.")
    return int(size[key])


def _symbol(form: dict[str, str], key: str) -> str | None:
    if key in form and len(form[key]) != 1:
        raise InputError(f"FORMAT {key.upper()} must be one character, not {form[key]!r}.")
    return form.get(key)


def _symbols(form: dict[str, str]) -> dict[str, str]:
    symbols = dict(_EQUATE.findall(form.get("equate", "")))
    symbols |= {code: "?" for key in ("missing", "gap") if (code := _symbol(form, key))}
    return {code.swapcase()[0]: meaning for code, meaning in symbols.items()} | symbols


def _condense_sets(text: str) -> tuple[str, dict[str, str]]:
    """The text with one character for each set like {AG}, so that length counts sites."""
    if "{" not in text and "(" not in text:
        return text, {}
    codes = dict(zip(dict.fromkeys(_SET.findall(text)), map(chr, _PRIVATE_USE), strict=False))
    condensed = _SET.sub(lambda found: codes.get(found[0], found[0]), text)
    return condensed, {code: spelling for spelling, code in codes.items()}


def _lines(text: str, taxa: int) -> list[str]:
    lines = [line for line in text.split("\n") if line and not line.isspace()]
    if lines and lines[-1].strip().lower() == "end":
        raise InputError("The MATRIX is not closed by ';' before END.")
    if len(lines) == 1 and len(parts := _WORD.findall(text)) == 2 * taxa:
        return [f"{name} {row}" for name, row in zip(parts[::2], parts[1::2], strict=True)]
    return lines


def _resolve_numbers(names: list[str], script: Sequence[Command]) -> list[str]:
    lists = [words(c.text) for c in script if c.name == "taxlabels"]
    labels = by_number(lists[0] if len(lists) == 1 else [])
    return [labels.get(name, name) for name in names]


def _exclusions(script: Sequence[Command]) -> Iterator[str]:
    """Notices for the commands after which another program would analyse less than the matrix."""
    # An EXSET only defines a set, unless a star makes it the default.
    active = [c for c in script if c.name != "exset" or re.match(r"\s*\*[^=]*=\s*\S", c.text)]
    for what, names in (("sites", ("exclude", "eliminate", "exset")), ("taxa", ("delete",))):
        for block, name in dict.fromkeys((c.block, c.name) for c in active if c.name in names):
            yield (
                f"The {block.upper()} block leaves out {what} with {name.upper()}. "
                f"That command was skipped: all {what} were read."
            )
