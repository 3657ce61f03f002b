"""Encode characters, IUPAC ambiguity codes included, as bit masks of states."""

import re
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from equallywrong import InputError

from .alignment import Alignment, Alphabet
from .matrix import Matrix

_NUCLEOTIDE_FRACTION = 0.7
"""Of the letters: far above that in any protein, and below that in DNA with many ambiguities."""


def _masks(states: str, missing: str, **codes: str) -> dict[str, int]:
    meanings = {state: state for state in states} | codes | dict.fromkeys(missing, states)
    return {
        spelling: sum(1 << states.index(state) for state in allowed)
        for code, allowed in meanings.items()
        for spelling in (code, code.lower())
    }


# Stop codons, selenocysteine and pyrrolysine are legal in a protein, but no model has them.
_UNMODELLED = "*UO"
MASKS: dict[Alphabet, dict[str, int]] = {
    "nucleotide": _masks(
        "ACGT", "-?~NX", U="T", R="AG", Y="CT", S="CG", W="AT", K="GT", M="AC",
        B="CGT", D="AGT", H="ACT", V="ACG",
    ),
    "protein": _masks("ARNDCQEGHILKMFPSTWYV", "-?~X" + _UNMODELLED, B="DN", Z="EQ", J="IL"),
    "standard": _masks("0123456789", "-?"),
}  # fmt: skip


def guess_alphabet(rows: Sequence[str]) -> Alphabet:
    """Nucleotides where A, C, G, T and U dominate: they are about a quarter of a protein."""
    counts = _sample(rows)
    letters = {code: n for code, n in counts.items() if code.isalpha() and code not in "NX"}
    # A proportion and not the mere presence of, say, an E: a slip of the finger in a DNA sequence
    # must be reported, and not turn the whole alignment into proteins.
    bases = sum(counts[base] for base in "ACGTU")
    if (
        bases > _NUCLEOTIDE_FRACTION * sum(letters.values())
        or letters.keys() <= MASKS["nucleotide"].keys()
    ):
        return "nucleotide"
    return "protein"


def is_legal(rows: Sequence[str]) -> bool:
    """Whether the rows could be sequences of one alphabet."""
    return set().union(*rows) <= {".", *MASKS[guess_alphabet(rows)]}


def refuse_numbers(rows: Sequence[str]) -> None:
    """Refuse rows that are mostly digits."""
    counts = _sample(rows)
    digits = sum(n for code, n in counts.items() if code.isdigit())
    if digits > sum(n for code, n in counts.items() if code.isalpha()):
        raise InputError(
            "The characters are digits, as in morphological or binary data. Give such data in a "
            "NEXUS file with DATATYPE=STANDARD."
        )


def encode(matrix: Matrix) -> Alignment:
    """The alignment that a rectangular matrix spells."""
    alphabet = matrix.alphabet or guess_alphabet(matrix.rows)
    matrix = _with_dots_defined(matrix)
    stretches, match = matrix.stretches or ((alphabet, slice(None)),), matrix.match or ""
    tables = {kind: _table(matrix, kind) for kind in dict(stretches)}
    states = np.empty((len(matrix.rows), len(matrix.rows[0])), dtype=np.uint32)
    kinds = np.empty(states.shape[1] * bool(matrix.stretches), dtype="U10")
    for kind, sites in stretches:
        kinds[sites] = kind
    for taxon, row in enumerate(matrix.rows):
        points = np.frombuffer(row.encode("utf-32-le"), dtype="<u4")
        for kind, sites in stretches:
            states[taxon, sites] = tables[kind][points[sites]]
        if taxon and match and match in row:
            np.copyto(states[taxon], states[0], where=points == ord(match))
        if not states[taxon].all():
            if "standard" not in tables:
                refuse_numbers(matrix.rows)
            site = int(states[taxon].argmin())
            raise _illegal(matrix, kinds[site] if len(kinds) else alphabet, match, taxon, site)
    if alphabet == "protein" and not matrix.alphabet:
        _refuse_mixture(matrix.names, states)
    states.flags.writeable = False
    alignment = Alignment(
        tuple(matrix.names),
        states,
        alphabet,
        sets=matrix.sets,
        site_alphabets=kinds if len(kinds) else None,
    )
    return attrs.evolve(alignment, notices=(*matrix.notices, *_notices(matrix, alignment)))


def _with_dots_defined(matrix: Matrix) -> Matrix:
    """An undeclared dot is a match to PAML and MEGA, and missing data to IQ-TREE and HMMER."""
    if matrix.match or "." in matrix.symbols or not any("." in row for row in matrix.rows):
        return matrix
    first = matrix.names[0]
    if "." in matrix.rows[0]:
        notice = f"A '.' was read as missing data, since the first sequence, {first!r}, has it too."
        matrix = attrs.evolve(matrix, symbols={**matrix.symbols, ".": "?"})
    else:
        notice = (
            f"A '.' was read as the state that {first!r} has at that site. "
            "If it stands for missing data, write '?'."
        )
        matrix = attrs.evolve(matrix, match=".")
    return attrs.evolve(matrix, notices=(*matrix.notices, notice))


def _sample(rows: Sequence[str]) -> Counter[str]:
    """Counts of the characters, thinned evenly to about a million."""
    step = 1 + sum(map(len, rows)) // 1_000_000
    return Counter("".join(row[i % step :: step] for i, row in enumerate(rows)).upper())


def _table(matrix: Matrix, alphabet: Alphabet) -> NDArray[np.uint32]:
    """The mask of every Unicode code point; 0 for an illegal one."""
    masks = MASKS[alphabet]
    if alphabet == "standard":
        masks = {code: masks[code] for code in "-?"} | _masks(matrix.standard_symbols, "")
    table = np.zeros(0x110000, dtype=np.uint32)
    table[list(map(ord, masks))] = list(masks.values())
    for symbol, meaning in matrix.symbols.items():
        members = [masks.get(code, 0) for code in re.sub(r"[\s,(){}]", "", meaning)]
        table[ord(symbol)] = np.bitwise_or.reduce(members) if members and all(members) else 0
    return table


def _illegal(matrix: Matrix, alphabet: Alphabet, match: str, taxon: int, site: int) -> InputError:
    code = matrix.rows[taxon][site]
    if code == match:
        cause = "which means 'as in the first sequence', but this is the first. Write gaps as '-'."
    else:
        cause = f"which is not a {alphabet} code."
        if matrix.alphabet in ("nucleotide", "protein") and guess_alphabet(matrix.rows) != alphabet:
            cause += " The sequences do not look like the DATATYPE that the file declares."
    spelling = matrix.symbols.get(code, code)
    return InputError(
        f"Taxon {matrix.names[taxon]!r} has {spelling!r} at site {site + 1:,}, {cause}"
    )


def _refuse_mixture(names: Sequence[str], states: NDArray[np.uint32]) -> None:
    """Every base is also an amino acid, so DNA among proteins would otherwise pass unseen."""
    masks = MASKS["protein"]
    bases = sum(masks[base] for base in "ACGT")
    columns = np.zeros(states.shape[1], dtype=np.uint32)
    for name, row in zip(names, states, strict=True):
        known = np.where((row == masks["X"]) | (row == masks["N"]), np.uint32(0), row)
        if np.bitwise_or.reduce(known) == bases and np.count_nonzero(known) >= 50:
            raise InputError(f"The data are mixed: {name!r} is DNA and other taxa are proteins.")
        columns |= known
    edges = np.concatenate([[-1], np.flatnonzero((columns | bases) != bases), [len(columns)]])
    for gap in np.flatnonzero(np.diff(edges) > 100):
        start, stop = edges[gap] + 1, edges[gap + 1]
        run = columns[start:stop]
        if np.bitwise_or.reduce(run) == bases and np.count_nonzero(run) >= 100:
            raise InputError(
                f"The data are mixed: sites {start + 1:,} to {stop:,} are DNA "
                "and others are amino acids."
            )


def _notices(matrix: Matrix, alignment: Alignment) -> list[str]:
    def occurs(code: str) -> bool:
        return any(code in row or code.lower() in row for row in matrix.rows)

    alphabet = alignment.alphabet
    blank = [name for name, row in zip(matrix.names, alignment.missing, strict=True) if row.all()]
    if len(blank) == len(matrix.names):
        raise InputError("The alignment holds only gaps and missing data.")
    notices = []
    if blank:
        notices.append(f"These taxa have only gaps and missing data: {', '.join(blank)}.")
    if alphabet == "protein" and (odd := [repr(code) for code in _UNMODELLED if occurs(code)]):
        notices.append(f"No amino-acid model has {' or '.join(odd)}; read as missing data.")
    if matrix.alphabet == "protein" and guess_alphabet(matrix.rows) == "nucleotide":
        notices.append(
            "The sequences look like nucleotides, but were read as proteins, as declared."
        )
    if alphabet == "nucleotide" and not matrix.alphabet:
        counts = _sample(matrix.rows)
        if sum(counts[code] for code in "RYSWKMBDHV") > sum(counts[base] for base in "ACGTU"):
            notices.append(
                "The sequences were read as nucleotides, most of them ambiguous. "
                "If they are proteins, say so in a NEXUS file."
            )
    return notices
