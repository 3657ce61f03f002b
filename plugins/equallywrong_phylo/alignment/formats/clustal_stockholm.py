"""Clustal and Stockholm, which Biopython parses."""

import re
from io import StringIO

from equallywrong import InputError
from equallywrong_phylo.alignment.matrix import Matrix


def parse_with_alignio(text: str, form: str) -> Matrix:
    from Bio import AlignIO

    try:
        records = AlignIO.read(StringIO(text.lstrip()), form)
    # Biopython checks some of the layout with bare assertions and indexing.
    except (ValueError, AssertionError, IndexError) as error:
        cause = re.sub(r"\s+", " ", str(error))[:200].strip(" .") or "the blocks do not line up"
        raise InputError(f"This is not one valid {form.title()} alignment: {cause}.") from error
    return Matrix([record.id for record in records], [str(record.seq) for record in records])
