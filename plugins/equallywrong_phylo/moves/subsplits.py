"""How each clade divides in two, given its sister clade: a subsplit Bayesian network."""

from typing import NamedTuple

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined, kernel
from equallywrong_phylo.compiled.random import uniform

from .hashing import MIXER, Index, row_of


class Subsplits(NamedTuple):
    """A context is a clade with its sister, or with the sister 0 for any. A tip has the child 0."""

    contexts: Index
    first: Array
    """Where each context's subsplits begin, in the arrays that follow `trust`."""
    trust: Array
    """The weight of a context's own probabilities, against those for any sister."""
    children: Array
    """The smaller key of the two parts."""
    probabilities: Array
    """(subsplits, 2): for the clade that is redrawn, and for the clades within it."""
    lengths: Array
    """The mean length of the clade's edge, as a fraction of the tree's."""
    shapes: Array
    """Of a gamma distribution for that."""
    shape_per_length: float
    """A typical shape is 1 and so much times the mean."""


@inlined
def _context(table: Subsplits, clade: int, sister: int) -> int:
    return row_of(table.contexts, clade ^ sister * MIXER)


@kernel
def _find(table: Subsplits, context: int, child: int) -> int:
    for subsplit in range(table.first[context], table.first[context + 1]):
        if table.children[subsplit] == child:
            return subsplit
    return -1


@kernel
def draw_subsplit(table: Subsplits, clade: int, sister: int, inner: int) -> int:
    """The child's key, or -1 if the clade is not in the table."""
    context = _context(table, clade, sister)
    if uniform() > table.trust[context]:
        context = row_of(table.contexts, clade)
    u = uniform()
    for subsplit in range(table.first[context], table.first[context + 1]):
        u -= table.probabilities[subsplit, inner]
        if u <= 0:
            return int(table.children[subsplit])
    return -1


@kernel
def subsplit_probability(
    table: Subsplits, clade: int, sister: int, child: int, inner: int
) -> float:
    context = _context(table, clade, sister)
    own, general = _find(table, context, child), _find(table, row_of(table.contexts, clade), child)
    trust = table.trust[context]
    chance = trust * table.probabilities[own, inner] if own >= 0 else 0.0
    return float(
        chance + ((1 - trust) * table.probabilities[general, inner] if general >= 0 else 0)
    )


@kernel
def length_of(
    table: Subsplits, clade: int, sister: int, child: int, usual: float
) -> tuple[float, float]:
    """The mean and shape of an edge's length, which is the `usual` one in an unseen subsplit."""
    subsplit = _find(table, _context(table, clade, sister), child)
    if subsplit < 0:
        subsplit = _find(table, row_of(table.contexts, clade), child)
    if subsplit < 0:
        return usual, 1 + table.shape_per_length * usual
    return table.lengths[subsplit], table.shapes[subsplit]
