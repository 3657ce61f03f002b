"""Sets of sites, and the lists of ranges that spell them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.text.names import name_key, split_quoted
from equallywrong_phylo.text.nexus import QUOTED

Sites: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

DATA_TYPES = ("DNA", "RNA", "NT", "AA", "PROT", "PROTEIN", "MORPH")
ITEM = re.compile(
    r"(\d{1,18}|\.)(?:\s*[-–]\s*(\d{1,18}|\.)(?:\s*[\\/]\s*(\d{1,18}))?)?(?![^\s,])"
    rf"|({QUOTED.pattern}|[^\s,]+)"
)


@attrs.frozen
class Partition:
    """`sites` are zero-based and ascending. `model` is the file's own text, if it gives one."""

    name: str
    sites: Sites = attrs.field(eq=attrs.cmp_using(eq=np.array_equal), hash=False)
    model: str | None = None


def parse_sites(name: str, text: str, sites: int, charsets: Mapping[str, Partition]) -> Sites:
    parts = []
    for item in ITEM.finditer(text):
        if word := item[4]:
            if set_key(word) not in charsets and set_key(word) != "all":
                raise InputError(
                    f"In {name!r}, {word[:40]!r} is neither a range such as 1-300\\3 "
                    "nor a charset defined earlier."
                )
            parts.append(
                charsets[set_key(word)].sites if set_key(word) in charsets else np.arange(sites)
            )
            continue
        first, last = (sites if end == "." else int(end) for end in (item[1], item[2] or item[1]))
        step = int(item[3] or 1)
        if max(first, last) > sites:
            raise InputError(
                f"In {name!r}, {item[0]!r} goes beyond the alignment's {sites:,} sites."
            )
        if not (1 <= first <= last and step):
            raise InputError(
                f"In {name!r}, {item[0]!r} is not a rising range of sites counted from 1."
            )
        parts.append(np.arange(first - 1, last, step))
    return np.unique(np.concatenate(parts)) if parts else np.arange(0)


def check_partitions(partitions: Sequence[Partition], needed: Mask) -> None:
    """No site may be in two partitions, and each that is `needed` must be in one."""
    if not partitions:
        raise InputError("The file defines no charset or partition.")
    names = Counter(partition.name for partition in partitions)
    owner = np.full(len(needed), -1)
    for index, partition in enumerate(partitions):
        if not partition.sites.size:
            raise InputError(f"Partition {partition.name!r} has no sites.")
        if (other := owner[partition.sites].max()) >= 0:
            shared = partition.sites[owner[partition.sites] == other]
            raise InputError(
                f"Partitions {partitions[other].name!r} and {partition.name!r} overlap at "
                f"{describe_sites(shared)}. Each site must be in one partition."
            )
        if names[partition.name] > 1:
            raise InputError(f"More than one partition is named {partition.name!r}.")
        owner[partition.sites] = index
    if (left := np.flatnonzero(needed & (owner < 0))).size:
        raise InputError(
            f"No partition has {describe_sites(left)}. Each site with data must be in one "
            "partition."
        )


def restricted(partitions: Sequence[Partition], kept: Mask) -> list[Partition]:
    """Each partition that has any of the `kept` sites, with only those."""
    cut = (attrs.evolve(one, sites=one.sites[kept[one.sites]]) for one in partitions)
    return [one for one in cut if one.sites.size]


def describe_sites(sites: Sites) -> str:
    """As the user counts them, such as "sites 1-3, 7 (4 in all)"."""
    if len(sites) == 1:
        return f"site {sites[0] + 1}"
    runs = np.split(sites + 1, np.flatnonzero(np.diff(sites) > 1)[:6] + 1)
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:6]]
    return f"sites {', '.join(shown)}{', …' if len(runs) > 6 else ''} ({len(sites):,} in all)"


def unquoted(word: str) -> str:
    return (split_quoted(word) or (word,))[0]


def set_key(word: str) -> str:
    return name_key(unquoted(word)).casefold()


def of_one_kind(partition: Partition, alignment: Alignment) -> list[tuple[str, Partition]]:
    """The partition with its alphabet. In mixed data, a piece of it for each."""
    pieces = alignment.by_alphabet(partition.sites)
    names = {kind: f"{partition.name} {kind}".strip() for kind in pieces if len(pieces) > 1}
    return [
        (kind, attrs.evolve(partition, name=names.get(kind, partition.name), sites=sites))
        for kind, sites in pieces.items()
    ]
