"""An alignment compressed to site patterns, with its substitution models."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array, Batch, InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.partitions import Partition, read_partitions
from equallywrong_phylo.partitions.sites import of_one_kind
from equallywrong_phylo.substitution.matrices import STATES
from equallywrong_phylo.substitution.model_names import DEFAULT_MODEL, parse_model
from equallywrong_phylo.substitution.models import Substitution
from equallywrong_phylo.substitution.site_model import SiteModel

from .variable_sites import lacks_constant_sites, may_be_constant

MAX_PARTITIONS = 100
_UNASKED = (
    "No site is constant, though many would be expected. So the likelihood was conditioned on "
    "sites being variable (+ASC). Add +NOASC to the model if none were removed."
)


@frozen(eq=False)
class SiteData:
    taxa: tuple[str, ...]
    batch: Batch
    sites: SiteModel
    labels: list[str]
    """For each pattern, the first site that has it."""
    pattern_of: Array
    """For each site, its place among the patterns."""
    notices: tuple[str, ...] = ()

    def under(self, parts: Sequence[Substitution]) -> "SiteData":
        """With these models of the partitions."""
        return evolve(self, sites=evolve(self.sites, parts=tuple(parts)))


def site_data(
    alignment: Alignment,
    model: str | None = None,
    partitions: Sequence[Partition] | str | Path | None = None,
    *,
    unlinked: bool = False,
) -> SiteData:
    """A partition's own model, if it names one, applies unless `model` is given.

    In mixed data, `model` is for the sites of its own kind.
    """
    length = alignment.states.shape[1]
    kinds = alignment.by_alphabet(np.arange(length))
    if isinstance(partitions, str | Path):
        partitions = read_partitions(partitions, length)
    partitions = partitions or [Partition("", np.arange(length), None)]
    typed = [piece for partition in partitions for piece in of_one_kind(partition, alignment)]
    if len(typed) > MAX_PARTITIONS:
        raise InputError(f"There are {len(typed)} partitions. The limit is {MAX_PARTITIONS}.")
    only_variable = {
        kind: lacks_constant_sites(alignment.states[:, of], 2 ** len(STATES[kind]) - 1)
        for kind, of in kinds.items()
    }
    parts, points, counts, labels, notices = [], [], [], list[str](), list[str]()
    places, sections, left_out = np.zeros(length, dtype=int), 0, 0
    for kind, partition in typed:
        text = _text_for(kind, kinds, model) or _text_for(kind, kinds, partition.model)
        substitution = parse_model(text or DEFAULT_MODEL[kind], kind)
        if substitution.ascertained is None and only_variable[kind]:
            notices.append(_UNASKED + " +I was dropped." * substitution.invariant)
            fixed = {key: row for key, row in substitution.fixed.items() if key != "invariant"}
            substitution = evolve(substitution, ascertained=True, invariant=False, fixed=fixed)
        patterns, repeats, pattern_of = alignment.at_sites(partition.sites).patterns()
        substitution, patterns, sizes = _in_sections(substitution, patterns, partition.name)
        if kind != "standard":
            substitution = substitution.with_empirical_frequencies(patterns, repeats)
        parts.append(substitution)
        section = sections + np.unique(sizes, return_inverse=True)[1]
        sections, left_out = section.max() + 1, left_out + repeats[sizes == 1].sum()
        places[partition.sites] = len(labels) + pattern_of
        points.append(np.c_[patterns, section.astype(np.uint32)])
        counts.append(repeats)
        first = partition.sites[np.unique(pattern_of, return_index=True)[1]]
        labels += [
            f"{site + 1}{' and others like it' * (many > 1)}"
            for site, many in zip(first.tolist(), repeats.tolist(), strict=True)
        ]
    if sections > 1 and any(part.classes > 1 for part in parts):
        raise InputError(
            "A mixture of branch lengths (+H) cannot be combined with partitions, or with sites "
            "that differ in their number of states."
        )
    if left_out:
        notices.append(f"+ASC leaves out the sites that do not surely vary: {left_out:,} of them.")
    names = tuple(partition.name * (len(typed) > 1) for _, partition in typed)
    lengths = tuple(len(partition.sites) for _, partition in typed)
    sites = SiteModel(tuple(parts), names, lengths, unlinked and len(parts) > 1)
    rows = np.concatenate(points if sections > 1 else [x[:, :-1] for x in points])
    batch = Batch(rows, np.concatenate(counts))
    return SiteData(alignment.names, batch, sites, labels, places, tuple(dict.fromkeys(notices)))


def _text_for(kind: str, kinds: Collection[str], text: str | None) -> str | None:
    """A model's name, unless it is meant for another of the alignment's kinds of data."""
    meant = parse_model(text, None).alphabet if text and len(kinds) > 1 else kind
    return None if meant != kind and meant in kinds else text


def _in_sections(
    model: Substitution, patterns: Array, partition: str
) -> tuple[Substitution, Array, Array]:
    """The model with its `state_counts`, the patterns in those states, and each one's count.

    As in MrBayes, a morphological character has every state up to the highest that it shows.
    """
    sizes = np.full(len(patterns), model.size)
    if model.alphabet == "standard":
        shown = np.bitwise_or.reduce(patterns * (patterns != 2**model.size - 1), axis=1)
        sizes = np.maximum(np.frexp(shown)[1], 2)
    elif not model.ascertained:
        return model, patterns, sizes
    patterns = patterns & (2 ** sizes[:, None] - 1).astype(np.uint32)
    if model.ascertained:
        if (constant := may_be_constant(patterns.T)).all():
            where = f"The partition {partition!r}" if partition else "The alignment"
            raise InputError(f"{where} has no variable site, which {model.name} needs.")
        # As missing data without the correction, they have a likelihood of 1.
        sizes[constant] = 1
        patterns[constant] = 2 ** sizes.max() - 1
    return evolve(model, state_counts=tuple(np.unique(sizes).tolist())), patterns, sizes
