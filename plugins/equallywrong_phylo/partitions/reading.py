"""From a partition file to the one division of the sites that an analysis uses."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from equallywrong import InputError
from equallywrong.extending import unknown
from equallywrong_phylo.alignment.matrix import MAX_BYTES
from equallywrong_phylo.text.files import naming, read_text
from equallywrong_phylo.text.listing import some_of
from equallywrong_phylo.text.mrbayes import instructions
from equallywrong_phylo.text.nexus import BEGINNING, Command, words

from .loci import is_solid, without_supersets
from .nexus import charsets_of, nexus_sets, scheme_in_force, scheme_names, subsets_of
from .raxml import raxml_partitions
from .sites import Mask, Partition, check_partitions, set_key


def read_partitions(
    path: str | Path, sites: int, scheme: str | None = None, needed: Mask | None = None
) -> list[Partition]:
    """Partitions that hold each of an alignment's `sites` once, or an `InputError` with why not.

    Sites that are not `needed` may be in none. `scheme` is as for `nexus_partitions`.
    """
    needed = np.ones(sites, dtype=bool) if needed is None else needed
    with naming(path):
        text = read_text(Path(path), "a partition", MAX_BYTES)
        if re.match(BEGINNING, text):
            return nexus_partitions(list(instructions(text)), scheme, needed)
        partitions = list(raxml_partitions(text, sites))
        if len({set_key(partition.name) for partition in partitions}) < len(partitions):
            check_partitions(partitions, needed)
        return _among({set_key(one.name): one for one in partitions}, scheme, needed, ())


def read_script(path: str | Path) -> list[Command]:
    """The commands of a partition file, if it is NEXUS."""
    with naming(path):
        text = read_text(Path(path), "a partition", MAX_BYTES)
        return list(instructions(text)) if re.match(BEGINNING, text) else []


def parse_sets(text: str, needed: Mask) -> list[Partition]:
    """Every set of sites in a NEXUS or RAxML-style text. Only those of NEXUS may overlap."""
    if re.match(BEGINNING, text):
        return nexus_sets(list(instructions(text)), len(needed))
    return _checked(list(raxml_partitions(text, len(needed))), needed)


def nexus_partitions(
    script: Sequence[Command], scheme: str | None, needed: Mask
) -> list[Partition]:
    """`scheme` is a partition's name, "genes", "codons", or charsets' names between commas."""
    names, sites = scheme_names(script), len(needed)
    if scheme is not None and set_key(scheme) in map(set_key, [*names, "default"]):
        return _checked(subsets_of(script, scheme, sites), needed)
    if scheme is None and (name := scheme_in_force(script) or _only(names)):
        return _checked(subsets_of(script, name, sites), needed)
    return _among(charsets_of(script, sites), scheme, needed, names)


def _only(names: Sequence[str]) -> str | None:
    if len(names) > 1:
        raise InputError(
            f"The file defines several partitions ({', '.join(map(repr, names))}). "
            "Choose one with --partition-scheme NAME."
        )
    return names[0] if names else None


def _among(
    charsets: Mapping[str, Partition], scheme: str | None, needed: Mask, others: Sequence[str]
) -> list[Partition]:
    """The charsets that the scheme picks, or all. `others` are further schemes, for a message."""
    sets = list(charsets.values())
    if scheme is None or not sets:
        try:
            return _checked(sets, needed)
        except InputError as error:
            if sum(len(one.sites) for one in sets) > len(needed):
                raise InputError(f"{error} {_choices(sets, needed)}") from None
            raise
    if (chosen := _by_kind(sets).get(scheme.lower())) is None:
        for name in words(scheme):
            if set_key(name) not in charsets:
                known = [*others, "genes", "codons", *(one.name for one in sets)]
                raise unknown("partition or charset", name, known)
        chosen = [charsets[set_key(name)] for name in words(scheme)]
    if not chosen:
        raise InputError(f"No charsets mark {scheme!r}. {_choices(sets, needed)}")
    return _checked(chosen, needed)


def _by_kind(sets: Sequence[Partition]) -> dict[str, list[Partition]]:
    """Among codon positions, a gene that has none stays whole."""
    sets = [one for one in sets if one.sites.size]
    genes = without_supersets([one for one in sets if is_solid(one.sites)])
    codons = without_supersets([one for one in sets if not is_solid(one.sites)])
    if codons:
        coding = np.concatenate([one.sites for one in codons])
        codons += [gene for gene in genes if not np.isin(gene.sites, coding).any()]
    return {"genes": genes, "codons": codons}


def _choices(sets: Sequence[Partition], needed: Mask) -> str:
    choices = []
    for kind, chosen in _by_kind(sets).items():
        with suppress(InputError):
            check_partitions(chosen, needed)
            choices.append(f"{kind} ({some_of([one.name for one in chosen])}), or ")
    return f"Choose with --partition-scheme: {''.join(choices)}a list of charsets such as A,B."


def _checked(partitions: list[Partition], needed: Mask) -> list[Partition]:
    check_partitions(partitions, needed)
    return partitions
