"""Files that sample trees from a posterior: an MCMC chain, or topologies with their weights."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise

import attrs

from equallywrong import InputError
from equallywrong_phylo.topology import Topology

from .entries import Entry
from .reading import GivenTree

BURN_IN = 0.25
"""The fraction of a chain that is discarded, as by default in MrBayes's `sumt`."""
# MrBayes 3.2, earlier MrBayes, and BEAST.
_GENERATION = re.compile(r"(?:gen\.|rep\.|STATE_)(\d{1,18})(?!\w)")


@attrs.frozen
class Sample:
    weights: dict[int, Fraction]
    """By each kept tree's place in the file. They sum to 1."""
    description: str


def sample_in(entries: Sequence[Entry]) -> Sample | None:
    """None for a plain list of trees."""
    named = filter(None, (_GENERATION.match(entry.name or "") for entry in entries))
    generations = [int(found[1]) for found in named]
    # A single tree from later in a chain is one that the user picked.
    if len(generations) == len(entries) and (len(entries) > 1 or generations == [0]):
        return _after_burn_in(generations)
    weights = {j: entry.weight for j, entry in enumerate(entries) if entry.weight is not None}
    if len(entries) == 1 or not weights:
        return None
    if len(weights) < len(entries) or not (total := sum(weights.values())):
        raise InputError("If one tree has a weight, each needs one, and not all may be 0.")
    description = f"its {len(entries):,} trees, by their weights"
    return Sample({j: weight / total for j, weight in weights.items()}, description)


def _after_burn_in(generations: Sequence[int]) -> Sample:
    """Where the count begins again, another run was appended, with a burn-in of its own."""
    total = len(generations)
    starts = [j for j, (a, b) in enumerate(pairwise(generations), 1) if b < a]
    kept = [
        j
        for start, end in pairwise([0, *starts, total])
        for j in range(start + max(1, int(BURN_IN * (end - start))), end)
    ]
    if not kept:
        raise InputError("This chain has only its starting tree. Let it run for longer.")
    return Sample(
        dict.fromkeys(kept, Fraction(1, len(kept))),
        f"{len(kept):,} of its {total:,} trees, after a burn-in of {total - len(kept):,}"
        + f" over {len(starts) + 1} runs" * bool(starts),
    )


def consensus(trees: Iterable[tuple[GivenTree, Fraction]], *, extended: bool) -> GivenTree:
    """The majority-rule consensus, with each split's frequency as its support, and mean lengths.

    The `extended` rule goes on to add, by falling frequency, each split that is compatible.
    """
    frequency: dict[int, Fraction] = defaultdict(Fraction)
    lengths: dict[int, float] = defaultdict(float)
    has_lengths = True
    for tree, weight in trees:
        taxa, has_lengths = tree.topology.taxa, has_lengths and bool(tree.lengths)
        for split in tree.topology.splits:
            frequency[split] += weight
        share = float(weight)
        for edge, length in tree.lengths.items():
            lengths[edge] += share * length
    splits: list[int] = []
    for split in sorted(frequency, key=frequency.__getitem__, reverse=True):
        if frequency[split] <= (0 if extended else 0.5):
            break
        if all(split & other in (0, split, other) for other in splits):
            splits.append(split)
    topology = Topology.of(taxa, splits)
    means = {edge: lengths[edge] / float(frequency.get(edge, 1)) for edge in topology.edges}
    support = {split: f"{float(frequency[split]):.3f}" for split in splits}
    return GivenTree(topology, means if has_lengths else {}, support, "consensus")


def topologies(trees: Iterable[tuple[GivenTree, Fraction]]) -> list[tuple[GivenTree, Fraction]]:
    """The first tree of each topology, with the topology's frequency; the most frequent first."""
    found: dict[Topology, tuple[GivenTree, Fraction]] = {}
    for tree, weight in trees:
        first, total = found.get(tree.topology, (GivenTree(tree.topology, name=tree.name), 0))
        found[tree.topology] = first, total + weight
    return sorted(found.values(), key=lambda pair: -pair[1])
