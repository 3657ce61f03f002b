"""RAxML's partition files, which RAxML-NG, IQ-TREE and PartitionFinder write too."""

import re
from collections.abc import Iterator

from equallywrong import InputError

from .sites import DATA_TYPES, Partition, parse_sites

_LINE = re.compile(r"(?:([^=]*),)?([^,=]+)=([^=]*)")


def raxml_partitions(text: str, sites: int) -> Iterator[Partition]:
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("#")[0].strip().rstrip(";")):
            continue
        if not (found := _LINE.fullmatch(line)):
            raise InputError(
                f"Line {number}, {line[:40]!r}, is not like 'DNA, gene1 = 1-300', "
                "and the file is not NEXUS."
            )
        model, name, members = (part.strip() for part in found.groups(""))
        given = model and model.upper() not in DATA_TYPES
        yield Partition(name, parse_sites(name, members, sites, {}), model if given else None)
