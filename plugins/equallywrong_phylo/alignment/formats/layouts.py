"""The ways in which PHYLIP and NEXUS files lay a matrix of known size out in lines.

Files seldom say which way they use, so the callers try each and keep the one that fits the size.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, takewhile

import attrs

from equallywrong import InputError
from equallywrong_phylo.alignment.encoding import is_legal
from equallywrong_phylo.text.names import name_key

_NAME_LIKE = re.compile(r"[A-Z][a-z]|[a-z][A-Z]|[\d_]")


@attrs.frozen
class ParsedRows:
    """A reading that gives every taxon its sites, and the number of lines that it takes up."""

    names: list[str]
    rows: list[str]
    lines: int


@attrs.frozen
class LayoutMismatch:
    """Why a reading fails, and how many lines it explains. The best has the likeliest cause."""

    cause: str
    lines: int


@attrs.frozen
class Body:
    """The non-blank lines of a matrix, its declared size, and how to take a name off a line."""

    lines: Sequence[str]
    # residues() of each line, worked out once for all readings.
    bare: Sequence[str]
    taxa: int
    sites: int
    split: Callable[[str], tuple[str, str]]
    digits_are_states: bool = False

    def labelled(self, line: int) -> tuple[str, str]:
        name, rest = self.split(self.lines[line])
        return name, residues(rest, self.digits_are_states)

    def wrong_taxa(self, found: int, lines: int) -> LayoutMismatch:
        return LayoutMismatch(f"The file declares {self.taxa:,} taxa but holds {found:,}.", lines)

    def wrong_sites(self, name: str, found: int, lines: int) -> LayoutMismatch:
        cause = f"Taxon {name!r} has {found:,} sites, but the file declares {self.sites:,}."
        return LayoutMismatch(cause, lines)

    def overrun(self, fit: ParsedRows) -> LayoutMismatch:
        cause = (
            f"The file declares {self.taxa:,} taxa and {self.sites:,} sites, "
            f"but the data go on with {self.lines[fit.lines].strip()[:30]!r}."
        )
        return LayoutMismatch(cause, fit.lines + 1)


def residues(text: str, digits_are_states: bool = False) -> str:
    """The text without its blanks, and without numbers that stand alone: they count sites."""
    return "".join([word for word in text.split() if digits_are_states or not word.isdigit()])


def sequential(body: Body) -> ParsedRows | LayoutMismatch:
    """Each name is followed by its whole sequence, on any number of lines."""
    names: list[str] = []
    rows, at = [], 0
    while len(names) < body.taxa:
        if at == len(body.lines):
            return body.wrong_taxa(len(names), at)
        name, first = body.labelled(at)
        start, at, length = at, at + 1, len(first)
        while length < body.sites and at < len(body.lines):
            length += len(body.bare[at])
            at += 1
        more = body.bare[start + 1 : at]
        row = "".join([first, *more])
        if length == body.sites + 1:
            # A translation's closing stop codon, which PAML's files do not count.
            row = row.removesuffix("*")
        if len(row) != body.sites:
            # A short row has run on into the next taxon; report the length that it has without.
            continuation = takewhile(lambda part: not _NAME_LIKE.search(part), more)
            lengths = list(accumulate(map(len, continuation), initial=len(first)))
            nearest = min(lengths[-2:], key=lambda n: abs(n - body.sites) if n else 2**63)
            return body.wrong_sites(name, nearest, start + lengths.index(nearest) + bool(nearest))
        names.append(name)
        rows.append(row)
    return ParsedRows(names, rows, at)


def interleaved(body: Body) -> ParsedRows | LayoutMismatch:
    """Blocks of one line a taxon. The first block has the names; later ones may repeat them."""
    first = [body.labelled(at) for at in range(min(body.taxa, len(body.lines)))]
    if len(first) < body.taxa:
        return body.wrong_taxa(len(first), 0)
    if empty := [name for name, part in first if not part]:
        return body.wrong_sites(empty[0], 0, 0)
    return _blocks(body, [name for name, _ in first], [part for _, part in first])


def names_first(body: Body) -> ParsedRows | LayoutMismatch:
    """PAML's interleaving: the names on lines of their own, then blocks without names."""
    names = [line.strip() for line in body.lines[: body.taxa]]
    if len(names) < body.taxa or body.labelled(0)[1]:
        return body.wrong_taxa(len(names), 0)
    return _blocks(body, names, [""] * body.taxa)


def by_name(body: Body) -> ParsedRows | LayoutMismatch:
    """NEXUS interleaving: every line has a name, so order, width and case are free."""
    taxa: dict[str, tuple[str, list[str]]] = {}
    for at in range(len(body.lines)):
        name, part = body.labelled(at)
        if (key := name_key(name)) not in taxa and len(taxa) == body.taxa:
            alike = [known for known in taxa if known.casefold() == key.casefold()]
            if len(alike) != 1:
                cause = f"Taxon {name!r} is not among the first {body.taxa:,} taxa."
                return LayoutMismatch(cause, at)
            key = alike[0]
        taxa.setdefault(key, (name, []))[1].append(part)
    rows = {name: "".join(parts) for name, parts in taxa.values()}
    if len(rows) < body.taxa:
        return body.wrong_taxa(len(rows), len(body.lines))
    for name, row in rows.items():
        if len(row) != body.sites:
            return body.wrong_sites(name, len(row), len(body.lines))
    return ParsedRows(list(rows), list(rows.values()), len(body.lines))


def choose(readings: Iterable[ParsedRows | LayoutMismatch]) -> ParsedRows | LayoutMismatch:
    """The one reading that fits, or else the mismatch that came nearest."""
    fits: list[ParsedRows] = []
    mismatches = []
    for reading in readings:
        if isinstance(reading, LayoutMismatch):
            mismatches.append(reading)
        elif (twin := next((fit for fit in fits if fit.rows == reading.rows), None)) is None:
            fits.append(reading)
        elif sum(map(len, reading.names)) > sum(map(len, twin.names)):
            # The other reading took the number in a name like "strain 12" for a count of sites.
            fits[fits.index(twin)] = reading
    if not fits:
        return max(mismatches, key=lambda mismatch: mismatch.lines)
    if len(fits) > 1:
        fits = [fit for fit in fits if all(fit.names) and is_legal(fit.rows)] or fits[:1]
    if len(fits) > 1:
        one, other = (", ".join(map(repr, fit.names[:3])) for fit in fits[:2])
        raise InputError(
            f"The layout is ambiguous: the taxa could be {one} or {other}. "
            "Put each sequence on one line, with two blanks after its name."
        )
    return fits[0]


def _blocks(body: Body, names: list[str], block: list[str]) -> ParsedRows | LayoutMismatch:
    blocks, length, at = [], 0, body.taxa
    while True:
        width, agreeing = Counter(map(len, block)).most_common(1)[0]
        if agreeing < body.taxa:
            odd = next(taxon for taxon, part in enumerate(block) if len(part) != width)
            cause = (
                f"The sequences are not aligned: {names[odd]!r} has {length + len(block[odd]):,} "
                f"sites where others have {length + width:,}."
            )
            return LayoutMismatch(cause, at - body.taxa + agreeing)
        blocks.append(block)
        length += width
        if length == body.sites:
            return ParsedRows(names, ["".join(parts) for parts in zip(*blocks, strict=True)], at)
        while at < len(body.lines) and not body.bare[at]:
            at += 1
        span = range(at, at + body.taxa)
        if length > body.sites or span.stop > len(body.lines):
            cause = f"The sequences have {length:,} sites, but the file declares {body.sites:,}."
            return LayoutMismatch(cause, at)
        if all(body.split(body.lines[i])[0] == name for i, name in zip(span, names, strict=True)):
            block = [body.labelled(i)[1] for i in span]
        else:
            block = list(body.bare[at : span.stop])
        at = span.stop
