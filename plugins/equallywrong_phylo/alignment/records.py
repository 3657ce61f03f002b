"""FASTA, and the formats that Biopython reads right: Clustal and Stockholm."""

import re
from collections import Counter
from io import StringIO

from equallywrong import InputError
from equallywrong_phylo.text.names import split_word

from .matrix import Matrix, check_size


def parse_fasta(text: str) -> Matrix:
    """Biopython would not say which sequence has the wrong length, and is slow to import."""
    check_size(text.count("\n>") + 1, 1)
    lines = (line.lstrip() for line in text.split("\n"))
    entries = "".join(f"\n{line}" for line in lines if not line.startswith(";")).split("\n>")[1:]
    records = [entry.partition("\n") for entry in entries]
    titles = [title.strip() for title, _, _ in records]
    names = [split_word(title)[0] for title in titles]
    notices: tuple[str, ...] = ()
    shared, count = Counter(names).most_common(1)[0]
    # In ">Pan troglodytes" and ">Pan paniscus", the second word is no description.
    if count > 1 and len(set(titles)) == len(titles):
        names = titles
        notices = (f"Several titles begin with {shared!r}, so whole titles are used as names.",)
    return Matrix(names, ["".join(row.split()) for _, _, row in records], notices=notices)


def parse_clustal(text: str) -> Matrix:
    return _parse_with_alignio(text, "clustal")


def parse_stockholm(text: str) -> Matrix:
    return _parse_with_alignio(text, "stockholm")


def _parse_with_alignio(text: str, form: str) -> Matrix:
    from Bio import AlignIO

    try:
        records = AlignIO.read(StringIO(text.lstrip()), form)
    # Biopython checks some of the layout with bare assertions and indexing.
    except (ValueError, AssertionError, IndexError) as error:
        cause = re.sub(r"\s+", " ", str(error))[:200].strip(" .") or "the blocks do not line up"
        raise InputError(f"This is not one valid {form.title()} alignment: {cause}.") from error
    return Matrix([record.id for record in records], [str(record.seq) for record in records])
