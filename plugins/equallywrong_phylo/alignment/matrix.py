"""What every format's parser returns, and the checks that do not depend on the format."""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from equallywrong import InputError
from equallywrong_phylo.text.names import name_key
from equallywrong_phylo.text.nexus import Command

from .alignment import Alphabet

MAX_BYTES = 1_000_000_000
MAX_TAXA = 100_000
MAX_SITES = 50_000_000
MAX_CELLS = 500_000_000


@attrs.frozen
class Matrix:
    """Names and rows of characters, as the file spells them."""

    names: Sequence[str]
    rows: Sequence[str]
    alphabet: Alphabet | None = None
    # The character that means "as in the first row", where the file declares one.
    match: str | None = None
    # The file's own symbols, each with the standard characters that it stands for.
    symbols: Mapping[str, str] = attrs.field(factory=dict)
    notices: tuple[str, ...] = ()
    sets: tuple[Command, ...] = ()
    # For mixed data: each alphabet with a stretch of its sites.
    stretches: tuple[tuple[Alphabet, slice], ...] = attrs.field(default=(), kw_only=True)
    # The symbols of standard data, in the order of their states.
    standard_symbols: str = attrs.field(default="0123456789", kw_only=True)


def check_size(taxa: int, sites: int) -> None:
    for count, limit, what in (
        (taxa, MAX_TAXA, "taxa"),
        (sites, MAX_SITES, "sites"),
        (taxa * sites, MAX_CELLS, "characters"),
    ):
        if count > limit:
            raise InputError(f"The alignment has {count:,} {what}; the limit is {limit:,}.")
        if count == 0:
            raise InputError(f"The alignment has no {what}.")


def check_shape(matrix: Matrix) -> None:
    """Refuse a matrix that is not a rectangle with one name to a row."""
    lengths = [len(row) for row in matrix.rows]
    check_size(len(lengths), max(lengths, default=0))
    if "" in matrix.names:
        raise InputError(f"Sequence {matrix.names.index('') + 1} has no name.")
    counts = Counter(map(name_key, matrix.names))
    usual = Counter(filter(None, lengths)).most_common(1)[0][0]
    example = matrix.names[lengths.index(usual)]
    for name, length in zip(matrix.names, lengths, strict=True):
        if counts[name_key(name)] > 1:
            raise InputError(f"More than one sequence is named {name!r}. Names must be unique.")
        if length != usual:
            raise InputError(
                f"The sequences are not aligned: {name!r} has {length:,} sites "
                f"and {example!r} has {usual:,}."
            )
