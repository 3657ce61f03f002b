"""Which of a file's sets of sites mark loci, and which are strata, supersets or parts of one."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from equallywrong import InputError

from .sites import Partition, Sites, describe_sites

_FEW_RANGES = 3
"""So few ranges are no scatter, however short they are."""
_MIN_MEAN_RANGE = 40
"""In sites: stems and loops average about 10, and exons about 150."""
_MIN_MEDIAN_GAP = 10
"""In sites: the ranges of a rate class are a site or a codon apart, and exons an intron."""

_POSITION = (
    r"(?:codon[_. -]?)?(?:pos(?:ition)?s?|codon)[_. -]?[123](?:[_+&]?[23])?"
    r"|(?:1st|2nd|3rd|(?:first|second|third)(?=[_. -]?(?:codon|pos)))"
    r"(?:[_. -]?codon)?(?:[_. -]?pos(?:ition)?s?)?"
)
_PART = re.compile(
    rf"(?i)[_. -]?(?:{_POSITION})$|^(?:{_POSITION})[_. -]"
    r"|(?<=.)[_. -](?:(?:exon|intron)s?_?\d*|stems?|loops?)$"
)
# Only of interleaved sites does a bare number mean a position: gene_1 and gene_2 are two genes.
_NUMBERED = re.compile(r"(?i)[_. -](?:c?p|c|nt)?(?:[123]{1,2}|first|second|third)$")
_GENERIC = re.compile(r"(?i)(?:subset|part|partition|set|codon|pos|position)?")


def find_loci(sets: Sequence[Partition], sites: int) -> tuple[list[Partition], list[Partition]]:
    """The loci that the sets mark, and the stretches that they leave out.

    Together these hold each site once. Loci that overlap raise `InputError`.
    """
    candidates, strata = _candidates([s for s in sets if 0 < len(s.sites) < sites])
    loci = _disjoint(without_supersets(candidates), sites)
    free, stratified = np.ones(sites, dtype=bool), np.zeros(sites, dtype=bool)
    for locus in loci:
        free[locus.sites] = False
    for stratum in strata:
        stratified[stratum.sites] = True
    edges = np.flatnonzero(np.diff(free, prepend=False, append=False)).tolist()
    interleaved = [stratum.sites for stratum in strata if not is_solid(stratum.sites)]
    cuts = _boundaries(interleaved, sorted({0, *edges, sites}))
    left_out: list[Partition] = []
    for start, stop in pairwise(cuts):
        if free[start]:
            name = f"sites {start + 1}-{stop}" if stop > start + 1 else f"site {stop}"
            stretch = Partition(name, np.arange(start, stop))
            (loci if stratified[start:stop].any() else left_out).append(stretch)
    return loci, left_out


def _candidates(sets: Sequence[Partition]) -> tuple[list[Partition], list[Partition]]:
    """The sets that could be loci, with the named parts of a gene joined; and the strata."""
    by_gene: dict[str, list[tuple[str, Partition]]] = defaultdict(list)
    for one in sets:
        gene = _PART.sub("", one.name, count=1)
        if gene == one.name and not is_solid(one.sites):
            gene = _NUMBERED.sub("", gene)
        by_gene[gene.casefold()].append((gene, one))
    candidates, strata = [], []
    for members in by_gene.values():
        gene, parts = members[0][0], [part for _, part in members]
        if any(stem != part.name for stem, part in members):
            if _GENERIC.fullmatch(gene):
                strata += parts
                continue
            joined = np.unique(np.concatenate([part.sites for part in parts]))
            if len(parts) > 1 and is_solid(joined):
                candidates.append(Partition(gene, joined))
                continue
        for part in parts:
            (candidates if is_solid(part.sites) else strata).append(part)
    return candidates, strata


def _runs(sites: Sites, step: int) -> tuple[Sites, Sites]:
    """The first and the last site of each run with this step."""
    breaks = np.flatnonzero(sites[1:] - sites[:-1] != step)
    return sites[np.append(0, breaks + 1)], sites[np.append(breaks, -1)]


def _is_scattered(first: Sites, last: Sites) -> bool:
    return len(first) > _FEW_RANGES and bool(
        np.mean(last - first + 1) < _MIN_MEAN_RANGE
        or np.median(np.abs(first[1:] - last[:-1])) < _MIN_MEDIAN_GAP
    )


def is_solid(sites: Sites) -> bool:
    """Whether the sites are whole ranges, as a gene or its exons are."""
    if sites[-1] - sites[0] + 1 == len(sites):
        return True
    first, last = _runs(sites, 1)
    return not (np.diff(first) == 3).any() and not _is_scattered(first, last)


def without_supersets(sets: Sequence[Partition]) -> list[Partition]:
    """A superset is more than half made up of two or more smaller sets."""
    ordered = sorted(sets, key=lambda one: one.sites[0])
    starts = [int(one.sites[0]) for one in ordered]

    def is_superset(outer: Sites) -> bool:
        near = ordered[bisect_left(starts, outer[0]) : bisect_right(starts, outer[-1])]
        inner = {
            one.sites.tobytes(): one.sites
            for one in near
            if len(one.sites) < len(outer) and _contains(outer, one.sites)
        }
        return len(inner) > 1 and 2 * len(np.unique(np.hstack([*inner.values()]))) > len(outer)

    return [one for one in sets if not is_superset(one.sites)]


def _contains(outer: Sites, inner: Sites) -> bool:
    return np.array_equal(outer.take(outer.searchsorted(inner), mode="clip"), inner)


def _disjoint(sets: Sequence[Partition], sites: int) -> list[Partition]:
    """The sets, but for those that lie within another, or mark a lesser part of several."""
    loci: list[Partition] = []
    owner = np.full(sites, -1)
    for one in sorted(sets, key=lambda one: -len(one.sites)):
        owners = owner[one.sites]
        if (other := owners.max()) < 0:
            owner[one.sites] = len(loci)
            loci.append(one)
            continue
        touched = zip(*np.unique(owners, return_counts=True), strict=True)
        lesser = all(index >= 0 and 2 * count < len(loci[index].sites) for index, count in touched)
        if owners.min() != other and not lesser:
            raise InputError(
                f"{loci[other].name!r} and {one.name!r} overlap at "
                f"{describe_sites(one.sites[owners == other])}. Put each site in one gene."
            )
    return loci


def _boundaries(strata: Sequence[Sites], known: Sequence[int]) -> list[int]:
    """The `known` starts of stretches, and the fewest more that explain where positions end."""
    windows = [(cut, cut) for cut in known]
    for sites in strata:
        windows += _codon_windows(sites)
    cuts: list[tuple[int, int]] = []
    for low, high in sorted(windows, key=lambda window: window[1]):
        if cuts and low <= cuts[-1][1]:
            cuts[-1] = max(low, cuts[-1][0]), cuts[-1][1]
        else:
            cuts.append((low, high))
    chosen = [0]
    for low, high in cuts[1:]:
        in_frame = low + (chosen[-1] - low) % 3
        chosen.append(min(in_frame, high))
    return chosen


def _codon_windows(sites: Sites) -> Iterator[tuple[int, int]]:
    """A run of every third site places each end of its gene to within a codon."""
    first, last = _runs(sites[np.argsort(sites % 3, kind="stable")], 3)
    if (last > first).all() and not _is_scattered(first, last):
        yield from ((site - 2, site) for site in first.tolist())
        yield from ((site + 1, site + 3) for site in last.tolist())
