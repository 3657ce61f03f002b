"""The arguments that the analyses of an alignment share, read and checked."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from attrs import evolve, field, frozen

from equallywrong import Array, InputError, Prior
from equallywrong.extending import Design
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.branch_priors import parse_branch_prior
from equallywrong_phylo.genes import find_genes
from equallywrong_phylo.partitions import Partition, read_partitions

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


def prepare_inputs(
    alignment: Alignment | str | Path,
    taxa: Sequence[str] | None,
    models: str | Sequence[str] | None,
    partitions: Sequence[Partition] | str | Path | None,
    unlinked: bool,
    branch_prior: str,
    groups: str | Path | Sequence[object] | None = None,
    independent: bool = False,
) -> Inputs:
    """Read and check the arguments that `compare_trees` and `audit_tree` share."""
    if independent and groups is not None:
        raise InputError("Give groups, or say that the sites are independent, not both.")
    prior, loaded = parse_branch_prior(branch_prior), load_alignment(alignment, taxa)
    names: Sequence[str | None] = [models] if isinstance(models, str) else models or [None]
    if isinstance(partitions, str | Path):
        partitions = read_partitions(partitions, loaded.states.shape[1])
    by_model = [site_data(loaded, name, partitions, unlinked=unlinked) for name in names]
    of_models = (notice for data in by_model for notice in data.notices)
    loaded = evolve(loaded, notices=tuple(dict.fromkeys([*loaded.notices, *of_models])))
    if independent:
        return Inputs(loaded, prior, by_model)
    genes, notices = find_genes(loaded, groups, partitions)
    design = Design(by_model[0].pattern_of, group_noun="gene")
    if genes:
        design = evolve(design, groups=genes.of_site, group_names=genes.names)
    return Inputs(loaded, prior, by_model, tuple(notices), design)
