"""The gene that each site of an alignment belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.alignment.matrix import MAX_BYTES
from equallywrong_phylo.partitions.loci import find_loci
from equallywrong_phylo.partitions.nexus import nexus_sets
from equallywrong_phylo.partitions.reading import parse_sets
from equallywrong_phylo.partitions.sites import Mask, Partition, describe_sites
from equallywrong_phylo.text.files import naming, read_text
from equallywrong_phylo.text.listing import some_of
from equallywrong_phylo.text.nexus import BEGINNING

# How Python, pandas and Excel spell a missing value. NA is not here: it is a gene of influenza.
_NO_LABEL = {"", "None", "nan", "NaN", "<NA>", "#N/A"}
_CELL = re.compile(r""" *(?:"([^"]*)"|'([^']*)'|([^,;\t]+))""")


@attrs.frozen
class Genes:
    """Two or more genes, by their first sites. `of_site` indexes `names` for each site."""

    names: tuple[str, ...]
    of_site: NDArray[np.intp] = attrs.field(eq=attrs.cmp_using(eq=np.array_equal), hash=False)


def find_genes(
    alignment: Alignment,
    groups: str | Path | Sequence[object] | None,
    partitions: Sequence[Partition] | None,
    kept: Mask | None = None,
) -> tuple[Genes | None, list[str]]:
    """The genes, if two or more are known, and notices.

    They are from `groups`, or else the alignment's folder, or else whichever of `partitions` and
    the alignment's own charsets marks more loci. Only the `kept` sites, by default all, count.
    """
    kept = np.ones(alignment.states.shape[1], dtype=bool) if kept is None else kept
    genes, notices = _of_all_sites(alignment, groups, partitions, kept)
    if genes is None or kept.all():
        return genes, notices
    present, of_site = np.unique(genes.of_site[kept], return_inverse=True)
    if len(present) < 2:
        return None, [*notices, "The sites that are analysed all lie in one gene."]
    return Genes(tuple(genes.names[index] for index in present), of_site), notices


def _of_all_sites(
    alignment: Alignment,
    groups: str | Path | Sequence[object] | None,
    partitions: Sequence[Partition] | None,
    kept: Mask,
) -> tuple[Genes | None, list[str]]:
    sites = len(kept)
    if isinstance(groups, str | Path):
        with naming(groups):
            return _from_file(Path(groups), kept)
    if groups is not None:
        return _from_labels(groups, sites), []
    if len(alignment.genes) > 1:
        names, lengths = zip(*alignment.genes, strict=True)
        return Genes(names, np.repeat(np.arange(len(names)), lengths)), []
    found, notices = [find_loci(partitions or (), sites)], []
    try:
        found.insert(0, find_loci(nexus_sets(alignment.sets, sites), sites))
    except InputError as error:
        notices.append(f"The alignment's charsets were not used to find genes. {error}")
    loci, left_out = max(found, key=lambda pair: len(pair[0]))
    if len(loci) < 2:
        return None, notices
    return _from_loci(loci + left_out, sites), notices + _left_out(left_out, kept)


def _left_out(stretches: Sequence[Partition], kept: Mask) -> list[str]:
    names = some_of([stretch.name for stretch in stretches if kept[stretch.sites].any()])
    return [f"Each stretch that no charset marks as a gene counts as one: {names}."] * bool(names)


def _from_loci(loci: Sequence[Partition], sites: int) -> Genes:
    uses = Counter(locus.name for locus in loci)
    names, of_site = [], np.empty(sites, dtype=np.intp)
    for index, locus in enumerate(sorted(loci, key=lambda locus: locus.sites[0])):
        of_site[locus.sites] = index
        names.append(locus.name + f" at {locus.sites[0] + 1}" * (uses[locus.name] > 1))
    return Genes(tuple(names), of_site)


def _from_file(path: Path, kept: Mask) -> tuple[Genes, list[str]]:
    text, sites = read_text(path, "a partition or label", MAX_BYTES), len(kept)
    if re.match(BEGINNING, text) or re.search(r"=\s*\d", text):
        return _from_sets(parse_sets(text, kept), kept)
    labels = _labels(text)
    if len(labels) == sites + 1 and labels[0] not in labels[1:]:
        notice = f"{path}: The first line, {labels[0]!r}, was read as a heading."
        return _from_labels(labels[1:], sites), [notice]
    return _from_labels(labels, sites), []


def _from_sets(sets: Sequence[Partition], kept: Mask) -> tuple[Genes, list[str]]:
    if not sets:
        raise InputError("The file defines no charset. Give each gene one: 'charset a = 1-300;'.")
    listed, sites = ~kept, len(kept)
    for one in sets:
        listed[one.sites] = True
    if not listed.all():
        raise InputError(
            f"No gene has {describe_sites(np.flatnonzero(~listed))}. Put each site in one gene."
        )
    loci, left_out = find_loci(sets, sites)
    if len(loci + left_out) < 2:
        raise InputError(
            "The sets mark a single locus: codon positions and scattered classes of sites are not "
            "genes. Give the ranges of two or more genes, or a label for each site."
        )
    return _from_loci(loci + left_out, sites), _left_out(left_out, kept)


def _labels(text: str) -> list[str]:
    """A label for each line, without the quotes and empty cells that a spreadsheet adds."""
    lines = text.rstrip(" \t\n,;").split("\n")
    label_of = {}
    for line in dict.fromkeys(lines):
        cells = [cell for found in _CELL.findall(line) if (cell := "".join(found).strip())]
        if len(cells) > 1:
            raise InputError(
                f"Line {lines.index(line) + 1:,}, {line[:40]!r}, is not one label. "
                "Give one column, with the gene of each site."
            )
        label_of[line] = "".join(cells)
    return [label_of[line] for line in lines]


def _from_labels(labels: Sequence[object], sites: int) -> Genes:
    if len(labels) != sites:
        raise InputError(
            f"There are {len(labels):,} group labels for the alignment's {sites:,} sites. "
            "Give one for each site, or a partition file with each gene's range."
        )
    index: dict[str, int] = {}
    numbers = (index.setdefault(str(label).strip(), len(index)) for label in labels)
    of_site = np.fromiter(numbers, dtype=np.intp, count=sites)
    if blank := [index[label] for label in _NO_LABEL & index.keys()]:
        unlabelled = describe_sites(np.flatnonzero(np.isin(of_site, blank)))
        raise InputError(f"There is no group label for {unlabelled}. Give each site its gene.")
    if len(index) < 2:
        raise InputError(
            f"All sites are in a single group, {next(iter(index))!r}. "
            "Give two or more groups, or none."
        )
    return Genes(tuple(index), of_site)
