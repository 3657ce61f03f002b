"""Concatenate a folder that holds one alignment for each gene."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from equallywrong import InputError
from equallywrong_phylo.text.files import naming
from equallywrong_phylo.text.listing import SHOWN, some_of
from equallywrong_phylo.text.names import name_key

from .alignment import Alignment
from .encoding import MASKS, encode, guess_alphabet
from .matrix import MAX_BYTES, Matrix, check_size

_SUFFIX = re.compile(
    r"(?i)\.(?:fa|fas|fasta|fna|faa|ffn|fsa|fst|afa|mfa|aln|ali|msa|phy|phylip(?:-\w+)?|paml|nuc"
    r"|aa|pep|nex|nexus|nxs|clw|clustal|sto|stk|stockholm|mafft|trimal|clipkit)"
)
_MIN_SHARED = 0.1
"""Of the names, those in two genes or more: below even the sparsest supermatrix."""
_USUAL_SHARED = 0.5
"""Below this, the names of some genes are likely to be spelled in another way."""
_MIN_DNA_SITES = 12
"""Bases are a quarter of a protein, so a conserved peptide can be all bases only if shorter."""
_MIN_DNA_BASES = 0.9
"""Of the letters: above a protein rich in Ala and Gly, and below all but the poorest DNA."""


def read_folder(folder: Path, read_matrix: Callable[[Path], Matrix]) -> Alignment:
    """The genes in natural order of name. A taxon that a gene lacks has missing data there."""
    with naming(folder):
        files, notices = _gene_files(folder)
    matrices: dict[Path, Matrix] = {}
    uses: Counter[str] = Counter()
    sites = 0
    for file in files:
        with naming(file):
            matrices[file] = matrix = read_matrix(file)
        uses.update(map(name_key, matrix.names))
        sites += len(matrix.rows[0])
        try:
            check_size(len(uses), sites)
        except InputError as error:
            with naming(folder):
                _check_names(matrices, uses)
                raise InputError(f"Up to {file.name}: {error}") from None
    with naming(folder):
        notices += _check_names(matrices, uses)
        peptides = _misread_peptides(matrices)
    genes = {}
    for file, matrix in matrices.items():
        with naming(file):
            genes[file] = _as_protein(matrix) if file in peptides else encode(matrix)
    with naming(folder):
        _refuse_copies(genes)
    return _concatenate(genes, (*notices, *_notices(genes)))


def _gene_files(folder: Path) -> tuple[list[Path], list[str]]:
    files, skipped = [], []
    try:
        for path in sorted(folder.iterdir(), key=_natural_order):
            if path.name.startswith("."):
                continue
            if _SUFFIX.fullmatch(_unzipped(path).suffix) and not path.is_dir():
                files.append(path)
            else:
                skipped.append(path.name)
        size = sum(file.stat().st_size for file in files if file.exists())
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    notices = [f"Skipped, as not alignment files: {some_of(skipped)}."] * bool(skipped)
    if not files:
        cause = "The folder has no alignments: no file ends in .fasta, .fa, .phy, .nex or the like."
        raise InputError(" ".join([cause, *notices]))
    if size > MAX_BYTES:
        raise InputError(f"The alignments have {size:,} bytes; the limit is {MAX_BYTES:,}.")
    _refuse_namesakes(files)
    return files, notices


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", _unzipped(path).stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _refuse_namesakes(files: Sequence[Path]) -> None:
    """Programs name what they derive from a.fa either a.phy or a.fa.uniqueseq.phy."""
    by_name = {file.name: file for file in files}
    by_stem = {_unzipped(file).stem: file for file in files}
    for file in files:
        sources = (by_name.get(file.name[: dot.start()]) for dot in re.finditer(r"\.", file.name))
        if (other := next(filter(None, sources), by_stem[_unzipped(file).stem])) != file:
            raise InputError(
                f"{file.name} and {other.name} are named for the same gene. Keep one of them."
            )


def _check_names(matrices: Mapping[Path, Matrix], uses: Counter[str]) -> list[str]:
    """Refuse taxon names that are specific to their genes, or give a notice if many are."""
    shared = sum(count > 1 for count in uses.values())
    if len(matrices) < 2 or shared >= _USUAL_SHARED * len(uses):
        return []
    examples = [
        f"{name!r} in {file.name}"
        for file, matrix in matrices.items()
        for name in [name for name in matrix.names if uses[name_key(name)] == 1][:1]
    ]
    message = (
        f"Only {shared:,} of {len(uses):,} taxon names are in more than one gene, unlike "
        f"{' and '.join(examples[:2])}. A taxon must have the same name in every file."
    )
    if shared < _MIN_SHARED * len(uses):
        raise InputError(message)
    return [message]


def _misread_peptides(matrices: Mapping[Path, Matrix]) -> set[Path]:
    """Among proteins, the genes that only chance makes look like DNA. Real DNA is refused."""
    alphabets = {file: m.alphabet or guess_alphabet(m.rows) for file, m in matrices.items()}
    if other := [file.name for file in matrices if alphabets[file] in ("standard", "mixed")]:
        raise InputError(f"A folder takes only sequences, and not the data in {some_of(other)}.")
    proteins = [file.name for file in matrices if alphabets[file] == "protein"]
    others = [file for file in matrices if proteins and alphabets[file] == "nucleotide"]
    if dna := [file.name for file in others if _is_surely_dna(matrices[file])]:
        raise InputError(
            f"The genes are mixed: nucleotides in {some_of(dna)}, and proteins in "
            f"{some_of(proteins)}. Put each kind in its own folder."
        )
    return set(others)


def _is_surely_dna(matrix: Matrix) -> bool:
    letters = re.sub(r"[^A-MO-WYZ]", "", "".join(matrix.rows).upper())
    return matrix.alphabet == "nucleotide" or (
        len(matrix.rows[0]) >= _MIN_DNA_SITES
        and sum(map(letters.count, "ACGTU")) > _MIN_DNA_BASES * len(letters)
    )


def _as_protein(matrix: Matrix) -> Alignment:
    gene = encode(attrs.evolve(matrix, alphabet="protein"))
    notices = (n.replace("as declared", "as the other genes are") for n in gene.notices)
    return attrs.evolve(gene, notices=tuple(notices))


def _refuse_copies(genes: Mapping[Path, Alignment]) -> None:
    seen: dict[tuple[tuple[str, ...], bytes], Path] = {}
    for file, gene in genes.items():
        keys, rows = zip(*sorted((name_key(n), r) for r, n in enumerate(gene.names)), strict=True)
        digest = hashlib.sha256(gene.states[list(rows)].tobytes()).digest()
        if (other := seen.setdefault((keys, digest), file)) != file:
            raise InputError(
                f"{other.name} and {file.name} have identical sequences. Keep one of them."
            )


def _notices(genes: Mapping[Path, Alignment]) -> Iterator[str]:
    files_of = defaultdict(list)
    for file, gene in genes.items():
        for notice in gene.notices:
            files_of[notice].append(file.name)
    notices = list(files_of.items())
    yield from (f"{some_of(files)}: {notice}" for notice, files in notices[:SHOWN])
    if rest := dict.fromkeys(file for _, files in notices[SHOWN:] for file in files):
        yield f"There are further notices for {some_of(list(rest))}. Read one alone to see them."


def _concatenate(genes: Mapping[Path, Alignment], notices: tuple[str, ...]) -> Alignment:
    spelling: dict[str, str] = {}
    for name in dict.fromkeys(name for gene in genes.values() for name in gene.names):
        spelling.setdefault(name_key(name), name)
    row_of = {key: row for row, key in enumerate(spelling)}
    lengths = tuple((_unzipped(file).stem, gene.states.shape[1]) for file, gene in genes.items())
    alphabet = next(iter(genes.values())).alphabet
    shape = len(spelling), sum(length for _, length in lengths)
    states, start = np.full(shape, MASKS[alphabet]["?"], dtype=np.uint32), 0
    for gene in genes.values():
        stop = start + gene.states.shape[1]
        states[[row_of[name_key(name)] for name in gene.names], start:stop] = gene.states
        start = stop
    states.flags.writeable = False
    return Alignment(tuple(spelling.values()), states, alphabet, notices, genes=lengths)
