"""The state in which a block's commands leave MrBayes when it starts its last chain."""

import re
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.partitions.nexus import charsets_of, definitions, subsets_of
from equallywrong_phylo.partitions.sites import Mask, Partition, parse_sites, set_key
from equallywrong_phylo.text.files import naming
from equallywrong_phylo.text.mrbayes import DEFINITIONS, RUN_COMMANDS, partition_set_by, settings
from equallywrong_phylo.text.nexus import Command, words

from .settings import LSET, PRSET, is_applicable

_LINKABLE = "tratio", "revmat", "statefreq", "shape", "pinvar", "ratemultiplier", "brlens"
_CHAINS = "mcmc", "ss"


@attrs.frozen
class Subset:
    """A partition, with its settings of `lset` and `prset` as they are written."""

    partition: Partition
    alphabet: str
    settings: dict[str, str] = attrs.field(factory=dict)
    links: dict[str, object] = attrs.field(factory=lambda: dict.fromkeys(_LINKABLE))
    """Subsets share a parameter if they have the same value here."""


@attrs.frozen(eq=False)
class Block:
    subsets: list[Subset]
    excluded: Mask
    deleted: list[str]
    outgroup: list[str]
    starts_chain: bool
    unfollowed: list[str]
    """Commands, as they are written."""


def read_block(script: Sequence[Command], alignment: Alignment) -> Block | None:
    """None if there is no block. Its numbers count the taxa of the file, before any selection."""
    commands = [command for command in script if command.block == "mrbayes"]
    if not commands:
        return None
    taxa, sites = alignment.selected_from or alignment.names, alignment.states.shape[1]
    chains = [place for place, command in enumerate(commands) if command.name in _CHAINS]
    end = chains[-1] + 1 if chains else len(commands)
    subsets, unfollowed, outgroup = _by_alphabet(alignment), [], []
    excluded, deleted = np.zeros(sites, dtype=bool), np.zeros(len(taxa), dtype=bool)
    for command in commands[:end]:
        with naming(f"In {_written(command)!r}"):
            if command.name in ("exclude", "include"):
                listed = parse_sites(command.name, command.text, sites, charsets_of(script, sites))
                excluded[listed] = command.name == "exclude"
            elif command.name in ("delete", "restore"):
                deleted[_taxa(command.text, script, taxa)] = command.name == "delete"
            elif command.name == "outgroup":
                outgroup = [taxa[row] for row in _taxa(command.text, script, taxa)]
            elif scheme := partition_set_by(command):
                # MrBayes then sets every model and prior back to its default.
                subsets = _subsets(subsets_of(script, scheme, sites), alignment)
            elif command.name in ("lset", "prset"):
                _set(command, subsets)
            elif command.name in ("link", "unlink"):
                unfollowed += _link(command, subsets)
            elif command.name in ("mcmc", "mcmcp"):
                data = dict(settings(command, ["data"])).get("data", "")
                unfollowed += [f"{command.name} data={data}"] * data.lower().startswith("n")
            elif command.name not in (*RUN_COMMANDS, *DEFINITIONS, "set"):
                unfollowed.append(_written(command))
    if len(chains) > 1:
        unfollowed.append(f"the first {len(chains) - 1} of its {len(chains)} analyses")
    unfollowed += [
        f"{_written(command)} (after the last chain)"
        for command in commands[end:]
        if command.name not in (*RUN_COMMANDS, *DEFINITIONS)
    ]
    names = [name for name, gone in zip(taxa, deleted, strict=True) if gone]
    return Block(subsets, excluded, names, outgroup, bool(chains), unfollowed)


def _written(command: Command) -> str:
    text = " ".join([command.name, *command.text.split()])
    return text if len(text) <= 60 else text[:59] + "…"


def _by_alphabet(alignment: Alignment) -> list[Subset]:
    """MrBayes's default partition."""
    kinds = alignment.by_alphabet(np.arange(alignment.states.shape[1]))
    return [Subset(Partition(kind, sites), kind) for kind, sites in kinds.items()]


def _subsets(partitions: Sequence[Partition], alignment: Alignment) -> list[Subset]:
    if [partition.name for partition in partitions] == ["default"]:
        return _by_alphabet(alignment)
    subsets = []
    for partition in partitions:
        present = list(alignment.by_alphabet(partition.sites))
        if len(present) != 1:
            raise InputError(f"{partition.name!r} must hold sites of one data type.")
        subsets.append(Subset(partition, present[0]))
    return subsets


def _taxa(text: str, script: Sequence[Command], taxa: Sequence[str]) -> list[int]:
    """The rows that a list of names, numbers, ranges and taxsets stands for."""
    rows = {set_key(name): [row] for row, name in enumerate(taxa)}
    rows.setdefault("all", list(range(len(taxa))))
    taxsets = {set_key(name): members for _, name, members in definitions(script, "taxset")}
    return _rows(text, rows, taxsets, len(taxa))


def _rows(
    text: str, rows: Mapping[str, list[int]], taxsets: Mapping[str, str], count: int
) -> list[int]:
    found: list[int] = []
    for word in words(re.sub(r"(?<![^\s,])(\d+)\s*-\s*(?=[\d.])", r"\1-", text)):
        key, span = set_key(word), re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}|\.))?", word)
        first = int(span[1]) if span else 0
        last = count if span and span[2] == "." else int(span[2] or first) if span else 0
        if 1 <= first <= last <= count:
            found += range(first - 1, last)
        elif key in rows:
            found += rows[key]
        elif key in taxsets:
            others = {name: members for name, members in taxsets.items() if name != key}
            found += _rows(taxsets[key], rows, others, count)
        else:
            raise InputError(f"{word!r} is no taxon, taxset or number from 1 to {count:,}.")
    return found


def _chosen(value: str, subsets: Sequence[Subset]) -> list[Subset]:
    """The subsets in a list such as (1,3), (2-4) or (all)."""
    try:
        return [subsets[at] for at in parse_sites("", value.strip("()"), len(subsets), {})]
    except InputError:
        raise InputError(
            f"{value} is not a list of partitions from 1 to {len(subsets)}. "
            "Is a 'set partition' missing before it?"
        ) from None


def _set(command: Command, subsets: Sequence[Subset]) -> None:
    chosen = subsets
    for key, value in settings(command, ["applyto", *(LSET if command.name == "lset" else PRSET)]):
        if key == "applyto":
            chosen = _chosen(value, subsets)
        else:
            for subset in chosen:
                if is_applicable(key, value, subset.alphabet):
                    subset.settings[key] = "".join(value.lower().split())


def _link(command: Command, subsets: Sequence[Subset]) -> list[str]:
    """Returns what cannot be unlinked here."""
    unfollowed = []
    for key, value in settings(command, [*_LINKABLE, "topology"]):
        chosen, shared = _chosen(value, subsets), object()
        if key in _LINKABLE:
            for subset in chosen:
                subset.links[key] = shared if command.name == "link" else object()
        elif key != "topology" or (command.name == "unlink" and len(subsets) > 1):
            unfollowed.append(f"{command.name} {key}={value}")
    return unfollowed
