"""The candidate topologies of a comparison, each with a unique name."""

import math
from collections.abc import Sequence

from equallywrong import InputError
from equallywrong_phylo.topology import Topology, every_topology
from equallywrong_phylo.tree_files import GivenTree, newick

MAX_ENUMERATED, MAX_CANDIDATES = 6, 1000


def every_candidate(taxa: tuple[str, ...]) -> dict[str, Topology]:
    if len(taxa) > MAX_ENUMERATED:
        raise InputError(
            f"There are {len(taxa)} taxa, and every topology is tried only for up to "
            f"{MAX_ENUMERATED}. Give candidates, or use `audit_tree` for the posterior over all "
            "trees."
        )
    return {_spelled(topology): topology for topology in every_topology(taxa)}


def is_exhaustive(candidates: int, taxa: int) -> bool:
    return candidates == math.prod(range(3, 2 * taxa - 4, 2))


def distinct_candidates(
    given: Sequence[GivenTree], remarks: Sequence[str] = ()
) -> tuple[dict[str, Topology], list[str]]:
    """Each topology under a unique name, and the `remarks` with notices of any repeats."""
    names: dict[Topology, str] = {}
    notices = []
    for number, tree in enumerate(given, start=1):
        name = tree.name or f"tree{number}"
        while name in names.values():
            name += f" (tree{number})"
        if not tree.topology.resolved:
            raise InputError(
                f"Candidate {name} has a polytomy at {_polytomy(tree.topology)}. Candidates must "
                "be fully resolved. An audit accepts polytomies."
            )
        if (first := names.setdefault(tree.topology, name)) != name:
            notices.append(f"{name} is the same unrooted tree as {first}, and counts once.")
    if not 2 <= len(names) <= MAX_CANDIDATES:
        cause = (
            f"From 2 to {MAX_CANDIDATES} different candidates are needed, not {len(names)}. To "
            "check one tree, use --audit."
        )
        raise InputError(" ".join([*remarks, cause]))
    if len(notices) > 5:
        notices = [f"{len(notices)} trees repeat earlier ones, and count once."]
    return {name: topology for topology, name in names.items()}, [*remarks, *notices]


def _spelled(topology: Topology) -> str:
    if len(topology.taxa) > 4:
        return newick(topology).rstrip(";")
    pair = topology.clade(topology.splits[0])
    return ",".join(pair) + "|" + ",".join(name for name in topology.taxa if name not in pair)


def _polytomy(topology: Topology) -> str:
    """One taxon from each branch of a node that has more than three."""
    around = max(topology.neighbours, key=len)
    masks = (topology.beyond(*pair) for pair in around)
    return "the node that joins " + ", ".join(
        topology.taxa[mask.bit_length() - 1] for mask in masks
    )
