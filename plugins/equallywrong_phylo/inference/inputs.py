"""The arguments that the analyses of an alignment share, read and checked."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, InputError, Prior
from equallywrong.extending import Design
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.alignment.reading import BLOCK_SET_ASIDE
from equallywrong_phylo.branch_priors import DEFAULT_BRANCH_PRIOR, parse_branch_prior
from equallywrong_phylo.genes import find_genes
from equallywrong_phylo.mrbayes.applying import Options, apply_block
from equallywrong_phylo.mrbayes.block import Block, read_block
from equallywrong_phylo.partitions import Partition, read_partitions
from equallywrong_phylo.partitions.reading import nexus_partitions, read_script
from equallywrong_phylo.partitions.sites import Mask, describe_sites, restricted
from equallywrong_phylo.text.files import naming

from .site_data import SiteData, site_data

MAX_TAXA, MAX_SITES = 2000, 5_000_000


def _distinct_models(by_model: Sequence[SiteData]) -> list[SiteData]:
    return list({data.sites.name: data for data in by_model}.values())


@frozen(eq=False)
class Inputs:
    """An alignment, the prior on branch lengths, and the data under each substitution model."""

    alignment: Alignment
    prior: Prior
    by_model: list[SiteData] = field(converter=_distinct_models)
    """A model counts once, however often or differently it is spelled."""
    notices: tuple[str, ...] = ()
    sampling: Design | None = None
    """The sites' order and genes; None if they are taken as independent."""
    outgroup: tuple[str, ...] = ()
    """A MrBayes block's, if it is among the taxa."""

    @property
    def is_pruned(self) -> bool:
        """Whether taxa were selected or deleted, so that given trees may have more."""
        return bool(self.alignment.selected_from)

    @cached_property
    def _taxa_by_gene(self) -> list[int]:
        """The bit mask of the taxa that have data in each gene."""
        if self.sampling is None or (genes := self.sampling.groups) is None:
            return []
        count = len(self.sampling.group_names)
        present = [np.bincount(genes, ~row, count) > 0 for row in self.alignment.missing]
        packed = np.packbits(present, axis=0, bitorder="little").T
        return [int.from_bytes(row.tobytes(), "little") for row in packed]

    def decisive(self, first: Collection[int], second: Collection[int]) -> Array:
        """For each gene, whether two trees' splits conflict on the taxa that it has."""
        pairs = list(product({*first} - {*second}, {*second} - {*first}))
        differ = {
            taxa: any(
                all(taxa & part for part in (a & b, a & ~b, b & ~a, ~a & ~b)) for a, b in pairs
            )
            for taxa in set(self._taxa_by_gene)
        }
        return np.array([differ[taxa] for taxa in self._taxa_by_gene], dtype=bool)

    def design(self, data: SiteData) -> Design | None:
        return self.sampling and evolve(self.sampling, rows=data.pattern_of)


def load_alignment(alignment: Alignment | str | Path, taxa: Sequence[str] | None) -> Alignment:
    if not isinstance(alignment, Alignment):
        alignment = read_alignment(alignment)
    if taxa is not None:
        alignment = alignment.select(taxa)
    count, length = alignment.states.shape
    if count < 4:
        raise InputError(f"Trees can differ only for four taxa or more, and there are {count}.")
    if count > MAX_TAXA or length > MAX_SITES:
        raise InputError(
            f"The alignment has {count:,} taxa and {length:,} sites. The limits are {MAX_TAXA:,} "
            f"and {MAX_SITES:,}."
        )
    missing = alignment.missing
    if empty := [name for name, row in zip(alignment.names, missing, strict=True) if row.all()]:
        notice = f"There are no data for {', '.join(empty)}, so only the prior places them."
        return evolve(alignment, notices=tuple(dict.fromkeys([*alignment.notices, notice])))
    return alignment


@contextmanager
def _blaming_block() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"The MrBayes block: {error} --ignore-block sets it aside.") from None


def load_with_block(
    alignment: Alignment | str | Path,
    taxa: Sequence[str] | None,
    partitions: Sequence[Partition] | str | Path | None,
    ignore_block: bool,
) -> tuple[Alignment, Block | None]:
    """The taxa to analyse, and the MrBayes block of the alignment's file and the partitions'."""
    loaded = load_alignment(alignment, taxa)
    if ignore_block:
        return loaded, None
    script = list(loaded.sets)
    if isinstance(partitions, str | Path):
        more = read_script(partitions)
        if more != script and any(command.block == "mrbayes" for command in more):
            script += more
    with _blaming_block():
        if (block := read_block(script, loaded)) is None:
            return loaded, None
        loaded = evolve(loaded, notices=tuple(n for n in loaded.notices if n != BLOCK_SET_ASIDE))
        if block.deleted and taxa is None:
            loaded = load_alignment(loaded, [n for n in loaded.names if n not in block.deleted])
    return loaded, block


def prepare_inputs(
    alignment: Alignment | str | Path,
    taxa: Sequence[str] | None,
    models: str | Sequence[str] | None,
    partitions: Sequence[Partition] | str | Path | None,
    unlinked: bool,
    branch_prior: str | None,
    groups: str | Path | Sequence[object] | None = None,
    independent: bool = False,
    *,
    partition_scheme: str | None = None,
    ignore_block: bool = False,
) -> Inputs:
    """Read and check the arguments that `compare_trees` and `audit_tree` share."""
    if independent and groups is not None:
        raise InputError("Give groups, or say that the sites are independent, not both.")
    loaded, block = load_with_block(alignment, taxa, partitions, ignore_block)
    included = ~block.excluded if block else np.ones(loaded.states.shape[1], dtype=bool)
    needed = included & ~loaded.missing.all(axis=0)
    chosen = _partitions(loaded, partitions, partition_scheme, needed)
    options = Options(chosen and restricted(chosen, included), unlinked, branch_prior)
    notices: list[str] = []
    if block:
        with _blaming_block():
            options, notices = apply_block(block, loaded, needed, options, has_model=bool(models))
    kept = np.full(len(included), not options.partitions)
    for partition in options.partitions or ():
        kept[partition.sites] = True
    if (lost := np.flatnonzero(needed & ~kept)).size:
        raise InputError(f"No partition has {describe_sites(lost)}. Put each site in one.")
    if (skipped := np.flatnonzero(included & ~kept)).size:
        notices.append(f"Skipped, with no data and no partition: {describe_sites(skipped)}.")
    prior = parse_branch_prior(options.branch_prior or DEFAULT_BRANCH_PRIOR)
    names: Sequence[str | None] = [models] if isinstance(models, str) else models or [None]
    whole = (site_data(loaded, n, options.partitions, unlinked=options.unlinked) for n in names)
    by_model = [evolve(data, pattern_of=data.pattern_of[kept]) for data in whole]
    notices += dict.fromkeys(notice for data in by_model for notice in data.notices)
    analysed = loaded if kept.all() else loaded.at_sites(kept)
    outgroup = tuple(name for name in loaded.names if block and name in block.outgroup)
    inputs = Inputs(analysed, prior, by_model, tuple(notices), outgroup=outgroup)
    if independent:
        return inputs
    genes, remarks = find_genes(loaded, groups, chosen, kept)
    design = Design(by_model[0].pattern_of, group_noun="gene")
    if genes:
        design = evolve(design, groups=genes.of_site, group_names=genes.names)
    return evolve(inputs, notices=(*notices, *remarks), sampling=design)


def _partitions(
    alignment: Alignment,
    partitions: Sequence[Partition] | str | Path | None,
    scheme: str | None,
    needed: Mask,
) -> Sequence[Partition] | None:
    """Those that the options ask for. A scheme without a file is one of the alignment's own."""
    if isinstance(partitions, str | Path):
        return read_partitions(partitions, len(needed), scheme, needed)
    if partitions is not None and scheme is not None:
        raise InputError(
            "A partition scheme chooses within a file, and not among given partitions."
        )
    if scheme is not None:
        with naming("The alignment"):
            return nexus_partitions(alignment.sets, scheme, needed)
    return partitions or None
