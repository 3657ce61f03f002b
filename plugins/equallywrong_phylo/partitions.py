"""Partitions of an alignment's sites, from NEXUS charsets or a RAxML-style file."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from equallywrong import InputError
from equallywrong.extending import unknown
from equallywrong_phylo.alignment.matrix import MAX_BYTES
from equallywrong_phylo.text.files import naming, read_text
from equallywrong_phylo.text.names import name_key, split_quoted
from equallywrong_phylo.text.nexus import BEGINNING, QUOTED, Command, commands

Sites: TypeAlias = NDArray[np.intp]

_DATA_TYPES = ("DNA", "RNA", "NT", "AA", "PROT", "PROTEIN")
# IQ-TREE allows a data type before a charset's sites.
_LEADING_TYPE = re.compile(rf"(?i)^\s*(?:{'|'.join(_DATA_TYPES)})\s*,")
_RAXML_LINE = re.compile(r"(?:([^=]*),)?([^,=]+)=([^=]*)")
_ITEM = re.compile(
    r"(\d{1,18}|\.)(?:\s*[-–]\s*(\d{1,18}|\.)(?:\s*[\\/]\s*(\d{1,18}))?)?(?![^\s,])"
    rf"|({QUOTED.pattern}|[^\s,]+)"
)
_DEFINITION = re.compile(
    rf"\s*(\*?)\s*({QUOTED.pattern}|[^\s=(]+)\s*(\([^)]*\))?\s*=(.*)", re.DOTALL
)
# Commas within braces separate a model's parameters.
_SUBSET = re.compile(rf"(?:{QUOTED.pattern}|\{{[^}}]*\}}|[^,])+")
# A CHARPARTITION's labels are models to IQ-TREE, and mere names to other programs.
_MODEL = re.compile(
    r"(?i)(?:JC|JC69|K2P|K3P|K80|K81|F81|HKY|HKY85|TN|TN93|TrN|TPM\d|TIM\d?|TVM|SYM|GTR|GTR20"
    r"|Poisson|JTT|JTTDCMut|DCMut|WAG|LG|LG4[MX]|VT|PMB|Dayhoff|Blosum62|FLU|HIV[bw]|(?:cp|rt)REV"
    r"|mt(?:REV|ART|MAM|ZOA|Met|Ver|Inv)|Q\.\w+)(?:ef?|uf?)?(?:[+*{].*)?|\w+\+[FGIR]\d*(?:[+{].*)?"
)


@attrs.frozen
class Partition:
    """`sites` are zero-based and ascending. `model` is the file's own text, if it gives one."""

    name: str
    sites: Sites = attrs.field(eq=attrs.cmp_using(eq=np.array_equal), hash=False)
    model: str | None = None


def read_partitions(path: str | Path, sites: int) -> list[Partition]:
    """Partitions that hold each of an alignment's `sites` once, or an `InputError` with why not."""
    with naming(path):
        text = read_text(Path(path), "a partition", MAX_BYTES)
        partitions = list((_nexus if re.match(BEGINNING, text) else _raxml)(text, sites))
        _check(partitions, sites)
    return partitions


def parse_sets(text: str, sites: int) -> list[Partition]:
    """Every set of sites in a NEXUS or RAxML-style text. Only those of NEXUS may overlap."""
    if re.match(BEGINNING, text):
        return nexus_sets(list(commands(text)), sites)
    partitions = list(_raxml(text, sites))
    _check(partitions, sites)
    return partitions


def nexus_sets(script: Sequence[Command], sites: int) -> list[Partition]:
    """The charsets, and the subsets of any partition that are more than a list of charsets."""
    charsets = _charsets(script, sites)
    sets = list(charsets.values())
    for _, _, scheme in _definitions(script, "charpartition", "partition"):
        for subset, members in _subsets(scheme, sites, charsets):
            if any(_key(item[0]) not in charsets for item in _ITEM.finditer(members)):
                sets.append(subset)
    return sets


def _raxml(text: str, sites: int) -> Iterator[Partition]:
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("#")[0].strip().rstrip(";")):
            continue
        if not (found := _RAXML_LINE.fullmatch(line)):
            raise InputError(
                f"Line {number}, {line[:40]!r}, is not like 'DNA, gene1 = 1-300', "
                "and the file is not NEXUS."
            )
        model, name, members = (part.strip() for part in found.groups(""))
        given = model and model.upper() not in _DATA_TYPES
        yield Partition(name, _sites(name, members, sites, {}), model if given else None)


def _nexus(text: str, sites: int) -> Iterator[Partition]:
    script = list(commands(text))
    charsets = _charsets(script, sites)
    if (scheme := _scheme(script)) is None:
        yield from charsets.values()
    else:
        yield from (subset for subset, _ in _subsets(scheme, sites, charsets))


def _charsets(script: Sequence[Command], sites: int) -> dict[str, Partition]:
    charsets: dict[str, Partition] = {}
    for _, name, members in _definitions(script, "charset"):
        members = _LEADING_TYPE.sub("", members)
        charsets[_key(name)] = Partition(name, _sites(name, members, sites, charsets))
    return charsets


def _subsets(
    scheme: str, sites: int, charsets: Mapping[str, Partition]
) -> Iterator[tuple[Partition, str]]:
    """Each subset of a partition, with the text that lists its members."""
    unused = np.ones(sites, dtype=bool)
    # MrBayes starts with the number of subsets, and labels none of them.
    if scheme.count(":") == 1:
        scheme = re.sub(r"^\s*\d+\s*:", "", scheme)
    for subset in _SUBSET.findall(scheme.strip()):
        label, _, members = (part.strip() for part in subset.rpartition(":"))
        # IQ-TREE may put a subset's rate in braces after it.
        members = re.sub(r"\{[^}]*\}$", "", members)
        model = label if _MODEL.fullmatch(label) else None
        named = label and not model and not label.isdigit()
        name = (
            _unquoted(label)
            if named
            else "+".join(_unquoted(m[0]) for m in _ITEM.finditer(members))
        )
        remainder = _key(members) == "remainder" and "remainder" not in charsets
        own = np.flatnonzero(unused) if remainder else _sites(name, members, sites, charsets)
        unused[own] = False
        yield Partition(name, own, model), members


def _definitions(script: Sequence[Command], *kinds: str) -> Iterator[tuple[bool, str, str]]:
    """For each command `kind [*] name = text`: whether it has the star, its name and its text."""
    for command in script:
        if command.name in kinds:
            found = _DEFINITION.match(command.text)
            if not found or "vector" in (found[3] or "").lower():
                raise InputError(
                    f"{command.name.upper()} {command.text.strip()[:40]!r} "
                    "is not a name, '=' and a list of sites."
                )
            yield bool(found[1]), _unquoted(found[2]), found[4]


def _scheme(script: Sequence[Command]) -> str | None:
    """The text of the partition in force, if the file defines any."""
    defined = list(_definitions(script, "charpartition", "partition"))
    schemes = {_key(name): text for _, name, text in defined}
    chosen = [name for starred, name, _ in defined if starred]
    chosen += filter(None, (c.settings().get("partition") for c in script if c.name == "set"))
    # MrBayes also numbers partitions, from its own undivided one.
    numbered = {str(number): text for number, text in enumerate(schemes.values(), 2)}
    if chosen := [name for name in chosen if _key(name) not in ("default", "1")]:
        if (text := (numbered | schemes).get(_key(chosen[-1]))) is None:
            raise unknown("partition", chosen[-1], schemes)
        return text
    if len(schemes) > 1:
        raise InputError(
            f"The file defines several partitions ({', '.join(map(repr, schemes))}). "
            "Choose one with 'set partition = NAME;' or 'charpartition * NAME = ...'."
        )
    return next(iter(schemes.values()), None)


def _sites(name: str, text: str, sites: int, charsets: Mapping[str, Partition]) -> Sites:
    parts = []
    for item in _ITEM.finditer(text):
        if word := item[4]:
            if _key(word) not in charsets and _key(word) != "all":
                raise InputError(
                    f"In {name!r}, {word[:40]!r} is neither a range such as 1-300\\3 "
                    "nor a charset defined earlier."
                )
            parts.append(charsets[_key(word)].sites if _key(word) in charsets else np.arange(sites))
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


def _check(partitions: Sequence[Partition], sites: int) -> None:
    if not partitions:
        raise InputError("The file defines no charset or partition.")
    names = Counter(partition.name for partition in partitions)
    owner = np.full(sites, -1)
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
    if (left := np.flatnonzero(owner < 0)).size:
        raise InputError(
            f"No partition has {describe_sites(left)}. Each site must be in one partition."
        )


def describe_sites(sites: Sites) -> str:
    """As the user counts them, such as "sites 1-3, 7 (4 in all)"."""
    if len(sites) == 1:
        return f"site {sites[0] + 1}"
    runs = np.split(sites + 1, np.flatnonzero(np.diff(sites) > 1)[:6] + 1)
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:6]]
    return f"sites {', '.join(shown)}{', …' if len(runs) > 6 else ''} ({len(sites):,} in all)"


def _unquoted(word: str) -> str:
    return (split_quoted(word) or (word,))[0]


def _key(word: str) -> str:
    return name_key(_unquoted(word)).casefold()
