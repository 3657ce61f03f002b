"""An alignment compressed to site patterns, with its substitution models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Batch, InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.partitions import Partition, read_partitions
from equallywrong_phylo.substitution.model_names import DEFAULT_MODEL, parse_model
from equallywrong_phylo.substitution.site_model import SiteModel

MAX_PARTITIONS = 100


@frozen(eq=False)
class SiteData:
    taxa: tuple[str, ...]
    batch: Batch
    sites: SiteModel
    labels: list[str]
    """For each pattern, the first site that has it."""
    pattern_of: Array
    """For each site, its place among the patterns."""


def site_data(
    alignment: Alignment,
    model: str | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    *,
    unlinked: bool = False,
) -> SiteData:
    """A partition's own model, if it names one, applies unless `model` is given."""
    length = alignment.states.shape[1]
    if isinstance(partitions, str | Path):
        partitions = read_partitions(partitions, length)
    partitions = partitions or [Partition("", np.arange(length), None)]
    if len(partitions) > MAX_PARTITIONS:
        raise InputError(f"There are {len(partitions)} partitions. The limit is {MAX_PARTITIONS}.")
    parts, points, counts, labels = [], [], [], list[str]()
    places = np.zeros(length, dtype=int)
    for index, partition in enumerate(partitions):
        text = model or partition.model or DEFAULT_MODEL[alignment.alphabet]
        substitution = parse_model(text, alignment.alphabet)
        columns = evolve(alignment, states=alignment.states[:, partition.sites])
        patterns, repeats, pattern_of = columns.patterns()
        parts.append(substitution.with_empirical_frequencies(patterns, repeats))
        if len(partitions) > 1:
            patterns = np.c_[patterns, np.full(len(patterns), index, dtype=np.uint32)]
        places[partition.sites] = len(labels) + pattern_of
        points.append(patterns)
        counts.append(repeats)
        first = partition.sites[np.unique(pattern_of, return_index=True)[1]]
        labels += [
            f"{site + 1}{' and others like it' * (many > 1)}"
            for site, many in zip(first.tolist(), repeats.tolist(), strict=True)
        ]
    if len(partitions) > 1 and any(part.classes > 1 for part in parts):
        raise InputError("A mixture of branch lengths (+H) cannot be combined with partitions.")
    names = tuple(partition.name * (len(partitions) > 1) for partition in partitions)
    sizes = tuple(len(partition.sites) for partition in partitions)
    sites = SiteModel(tuple(parts), names, sizes, unlinked and len(parts) > 1)
    batch = Batch(np.concatenate(points), np.concatenate(counts))
    return SiteData(alignment.names, batch, sites, labels, places)
