"""The outgroup that a user names. It changes how trees are shown, and no number."""

from collections.abc import Sequence

from attrs import evolve

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment
from equallywrong_phylo.text.names import name_key
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import newick, read_trees
from equallywrong_phylo.tree_files.rooting import root_side

from .challenge import Challenge
from .result import Audit


def outgroup_taxa(alignment: Alignment, outgroup: str | Sequence[str] | None) -> tuple[str, ...]:
    """The names as the alignment spells them."""
    if not (names := [outgroup] if isinstance(outgroup, str) else outgroup):
        return ()
    left_out = {*map(name_key, alignment.selected_from)} - {*map(name_key, alignment.names)}
    for name in names:
        if name_key(name) in left_out:
            raise InputError(
                f"The outgroup's {name!r} is not among the taxa analysed. Add it to --taxa."
            )
    try:
        chosen = alignment.select(names).names
    except InputError as error:
        raise InputError(f"The outgroup: {error}") from None
    if len(chosen) == len(alignment.names):
        raise InputError("The outgroup holds every taxon. Leave out those of the ingroup.")
    return chosen


def outgroup_notice(topology: Topology, outgroup: Sequence[str]) -> list[str]:
    if not outgroup or (side := root_side(topology, outgroup)).bit_count() == len(outgroup):
        return []
    names = ", ".join(name for i, name in enumerate(topology.taxa) if side >> i & 1)
    return [f"The outgroup is not a clade of the tree, so the root is on the branch to {names}."]


def rooted_newick(text: str, taxa: Sequence[str], outgroup: Sequence[str]) -> str:
    if not outgroup:
        return text
    [tree] = read_trees(text, taxa)
    lengths = [tree.lengths[edge] for edge in tree.topology.edges] if tree.lengths else None
    return newick(tree.topology, lengths, tree.support, outgroup=outgroup)


def rooted_challenge(
    challenge: Challenge | None, taxa: Sequence[str], outgroup: Sequence[str]
) -> Challenge | None:
    if challenge is None or challenge.tree is None:
        return challenge
    return evolve(challenge, tree=rooted_newick(challenge.tree, taxa, outgroup))


def rooted_audit(audit: Audit, outgroup: tuple[str, ...]) -> Audit:
    taxa = audit.topology.taxa
    by_model = tuple(
        evolve(
            one,
            tree=rooted_newick(one.tree, taxa, outgroup),
            challenge=rooted_challenge(one.challenge, taxa, outgroup),
        )
        for one in audit.by_model
    )
    notices = *audit.notices, *outgroup_notice(audit.topology, outgroup)
    return evolve(audit, by_model=by_model, notices=notices, outgroup=outgroup)
