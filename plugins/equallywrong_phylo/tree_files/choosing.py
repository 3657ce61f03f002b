"""What a file stands for where one tree is wanted, or candidates. Each comes with notices."""

from collections.abc import Iterator
from fractions import Fraction

from equallywrong_phylo.text.files import naming

from .reading import GivenTree, TreeFile
from .samples import Sample, consensus, sample_in, topologies


def one_tree(file: TreeFile, *, resolved: bool = False) -> tuple[GivenTree, list[str]]:
    """A sample's consensus, as `resolved` as can be if that is asked; or else the first tree."""
    if (sample := _sample(file)) is None:
        first, *others = file.trees()
        notice = f"{file.name} has {len(others) + 1:,} trees. The first is used."
        return first, [notice] * bool(others)
    return consensus(_weighted(file, sample), extended=resolved), [
        f"{file.name} is a sample of trees. The tree used is the {'extended ' * resolved}"
        f"majority-rule consensus of {sample.description}. Its given support is each clade's "
        "frequency."
    ]


def candidate_trees(file: TreeFile, most: int) -> tuple[list[GivenTree], list[str]]:
    """The `most` frequent topologies of a sample; or else every tree."""
    if (sample := _sample(file)) is None:
        return file.trees(), []
    found = topologies(_weighted(file, sample))
    notice = (
        f"{file.name} is a sample of trees. The candidates are the topologies among "
        f"{sample.description}; their frequencies play no part."
    )
    if len(found) > most:
        covered = float(sum(frequency for _, frequency in found[:most]))
        notice += (
            f" Only the {most:,} most frequent of {len(found):,} are weighed, which make up "
            f"{covered:.1%} of the sample."
        )
    return [tree for tree, _ in found[:most]], [notice]


def _sample(file: TreeFile) -> Sample | None:
    with naming(file.origin):
        return sample_in(file.entries)


def _weighted(file: TreeFile, sample: Sample) -> Iterator[tuple[GivenTree, Fraction]]:
    return ((file.tree(place), weight) for place, weight in sample.weights.items())
