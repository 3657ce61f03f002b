"""The charsets and partitions of a NEXUS file."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from equallywrong import InputError
from equallywrong.extending import unknown
from equallywrong_phylo.text.mrbayes import partition_set_by
from equallywrong_phylo.text.nexus import QUOTED, Command

from .sites import DATA_TYPES, ITEM, Partition, parse_sites, set_key, unquoted

# IQ-TREE allows a data type before a charset's sites.
_LEADING_TYPE = re.compile(rf"(?i)^\s*(?:{'|'.join(DATA_TYPES)})\s*,")
_DEFINITION = re.compile(
    rf"\s*(\*?)\s*({QUOTED.pattern}|[^\s=(]+)\s*(\([^)]*\))?\s*=(.*)", re.DOTALL
)
# Commas within braces separate a model's parameters.
_SUBSET = re.compile(rf"(?:{QUOTED.pattern}|\{{[^}}]*\}}|[^,])+")
_MODEL = re.compile(
    r"(?i)(?:JC|JC69|K2P|K3P|K80|K81|F81|HKY|HKY85|TN|TN93|TrN|TPM\d|TIM\d?|TVM|SYM|GTR|GTR20?"
    r"|Poisson|JTT|JTTDCMut|DCMut|WAG|LG|LG4[MX]|VT|PMB|Dayhoff|Blosum62|FLU|HIV[bw]|(?:cp|rt)REV"
    r"|mt(?:REV|ART|MAM|ZOA|Met|Ver|Inv)|N?Q\.\w+|FLAVI|C[1-6]0|EX[23]|EHO|UL[23]|EX_EHO|CF4"
    r"|UNREST|NONREV|STRSYM|(?:RY|WS|MK)\d+\.\d+[a-c]?|12\.12|JC2|MK|ORDERED|GY|MG|(?:MG|GY)[012]K"
    r"|KOSI07|SCHN05|ECM(?:K07|rest|S05)|MFP?|TEST(?:NEW)?(?:ONLY)?)(?:ef?|uf?)?(?:[+*{].*)?"
    r"|[\w.]+[+*](?:[FGIRH]\d*|ASC)(?:[+*{].*)?"
)
"""How models are spelled, whether or not we have them."""


def nexus_sets(script: Sequence[Command], sites: int) -> list[Partition]:
    """The charsets, and the subsets of any partition that are more than a list of charsets."""
    charsets = charsets_of(script, sites)
    sets = list(charsets.values())
    for _, _, scheme in definitions(script, "charpartition", "partition"):
        for subset, members in _subsets(scheme, sites, charsets):
            if any(set_key(item[0]) not in charsets for item in ITEM.finditer(members)):
                sets.append(subset)
    return sets


def charsets_of(script: Sequence[Command], sites: int) -> dict[str, Partition]:
    """By `set_key` of their names."""
    charsets: dict[str, Partition] = {}
    for _, name, members in definitions(script, "charset"):
        members = _LEADING_TYPE.sub("", members)
        charsets[set_key(name)] = Partition(name, parse_sites(name, members, sites, charsets))
    return charsets


def scheme_names(script: Sequence[Command]) -> list[str]:
    """Of the partitions that the file defines."""
    defined = definitions(script, "charpartition", "partition")
    return list({set_key(name): name for _, name, _ in defined}.values())


def scheme_in_force(script: Sequence[Command]) -> str | None:
    """The last that `set partition` names, or else the last with a star."""
    chosen = [name for starred, name, _ in definitions(script, "charpartition") if starred]
    chosen += filter(None, map(partition_set_by, script))
    return chosen[-1] if chosen else None


def subsets_of(script: Sequence[Command], name: str, sites: int) -> list[Partition]:
    """Of the partition with this name or number. MrBayes's first, `default`, is undivided."""
    schemes = {set_key(n): text for _, n, text in definitions(script, "charpartition", "partition")}
    numbered = {str(number): text for number, text in enumerate(schemes.values(), 2)}
    if (text := (numbered | schemes).get(set_key(name))) is not None:
        return [subset for subset, _ in _subsets(text, sites, charsets_of(script, sites))]
    if set_key(name) in ("default", "1"):
        return [Partition("default", np.arange(sites))]
    raise unknown("partition", name, scheme_names(script))


def _subsets(
    scheme: str, sites: int, charsets: Mapping[str, Partition]
) -> Iterator[tuple[Partition, str]]:
    """Each subset of a partition, with the text that lists its members."""
    unused = np.ones(sites, dtype=bool)
    # MrBayes starts with the number of subsets, and labels none of them.
    if scheme.count(":") == 1:
        scheme = re.sub(r"^\s*\d+\s*:", "", scheme)
    subsets = [subset.rpartition(":") for subset in _SUBSET.findall(scheme.strip())]
    # IQ-TREE may put a subset's rate in braces after it.
    labelled = [(a.strip(), re.sub(r"\{[^}]*\}$", "", b.strip())) for a, _, b in subsets]
    # The labels are all models to IQ-TREE, and all mere names to other programs.
    are_models = any(_MODEL.fullmatch(a) and set_key(a) != set_key(b) for a, b in labelled)
    for label, members in labelled:
        if label and not are_models and not label.isdigit():
            name = unquoted(label)
        else:
            name = "+".join(unquoted(item[0]) for item in ITEM.finditer(members))
        remainder = set_key(members) == "remainder" and "remainder" not in charsets
        chosen = (
            np.flatnonzero(unused) if remainder else parse_sites(name, members, sites, charsets)
        )
        unused[chosen] = False
        yield Partition(name, chosen, label if are_models and label else None), members


def definitions(script: Sequence[Command], *kinds: str) -> Iterator[tuple[bool, str, str]]:
    """For each command `kind [*] name = text`: whether it has the star, its name and its text."""
    for command in script:
        if command.name in kinds:
            found = _DEFINITION.match(command.text)
            if not found or "vector" in (found[3] or "").lower():
                raise InputError(
                    f"{command.name.upper()} {command.text.strip()[:40]!r} "
                    "is not a name, '=' and a list of sites."
                )
            yield bool(found[1]), unquoted(found[2]), found[4]
