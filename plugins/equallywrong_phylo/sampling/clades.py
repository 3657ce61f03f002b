"""Learn from sampled trees how clades divide, how long their edges are, and which moves pay."""

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.moves.hashing import MIXER, index_of
from equallywrong_phylo.moves.state import CladeTable
from equallywrong_phylo.moves.subsplits import Subsplits

from .effort import COSTLY, attempt_rates, attention
from .keyed import Keyed, sums_by
from .target import Target

_MOST_SUBSPLITS = 100_000
"""The rarest are forgotten, where the posterior is so diffuse that there are more."""
_FLATTENING = 0.5
"""A redrawn clade divides in proportion to this power of the counts, so that a peak that has seldom
been visited is still tried often."""
_MEAN_PRIOR = 0.3, 2.0
"""A context's mean length leans on the wider one's as on so many samples, and so many more over
the shape: where lengths are known closely, those of different contexts lie far apart."""
_SHAPE_PRIOR = 8.0
"""Its shape leans on the one that is typical of its length, as on so many samples."""
_SISTER_PRIOR = 0.02
"""The weight of how a clade divides beside any sister. It is as small as a heated sample's, because
the sister tells which peak a tree is on."""
_SPR_DEPTH = 6.0
"""An SPR goes on past places that are about so many log units worse than the present one."""


@frozen(eq=False)
class Seen:
    """The edges that have been sampled, told apart by the four subtrees around each."""

    keys: Array
    """(N, 3): the clade, its sister, and the smaller key of its parts. Either of those may be 0."""
    sums: Array
    """(N, 3): of the powers 0, 1 and 2 of the length, as a fraction of the tree's."""


NOTHING_SEEN = Seen(np.zeros((0, 3), np.int64), np.zeros((0, 3)))


def clades_in(trees: LinkedTree) -> Array:
    """(trees, E): the key of each edge's split."""
    return np.where(trees.keys[:, ::2] & 1, trees.keys[:, 1::2], trees.keys[:, ::2])


def edges_in(trees: LinkedTree) -> tuple[Array, Array]:
    """The `keys` (trees, E, 3) and the relative lengths (trees, E) that `Seen` holds."""
    rows, clades = np.arange(len(trees.ring))[:, None], clades_in(trees)
    halves = 2 * np.arange(clades.shape[1]) + (trees.keys[:, ::2] & 1)
    below, above = trees.ring[rows, halves], trees.ring[rows, halves ^ 1]
    child = np.where(below >= 0, clades[rows, below >> 1], 0)
    # The next edge around the upper node is the sister's if it leads away from the first taxon.
    sister = clades[rows, above >> 1] ^ np.where(trees.keys[rows, above] & 1, 0, clades)
    keys = np.stack([clades, sister * (above >= 0), np.minimum(child, child ^ clades)], axis=2)
    return keys, (trees.lengths / trees.lengths.sum(axis=1, keepdims=True)).mean(axis=2)


def edge_ids(keys: Array) -> Array:
    return np.asarray(keys[..., 0] ^ (keys[..., 1] ^ keys[..., 2] * MIXER) * MIXER)


def merged(keys: Array, sums: Array) -> tuple[Seen, Array]:
    """With equal keys added up, and the place of each row among the result."""
    ids, groups = np.unique(edge_ids(keys), return_inverse=True)
    distinct = np.empty((len(ids), 3), np.int64)
    distinct[groups] = keys
    return Seen(distinct, sums_by(groups, sums, len(ids))), groups


def with_trees(known: Seen, trees: LinkedTree, weights: Array, memory: float = 1.0) -> Seen:
    """The trees have these `weights`, and what is `known` is weighted by `memory`."""
    keys, lengths = edges_in(trees)
    counts = np.broadcast_to(weights[:, None], lengths.shape)
    sums = np.stack([counts, counts * lengths, counts * lengths**2], axis=2).reshape(-1, 3)
    seen, _ = merged(np.r_[known.keys, keys.reshape(-1, 3)], np.r_[memory * known.sums, sums])
    kept = np.argsort(-seen.sums[:, 0], kind="stable")[:_MOST_SUBSPLITS]
    return Seen(seen.keys[kept], seen.sums[kept])


def _scatter(sums: Array, means: Array) -> Array:
    """The summed squares of the lengths' relative deviations."""
    counts, first, second = sums.T
    return np.asarray(np.maximum(second - 2 * first * means + counts * means**2, 0) / means**2)


def shape_per_length(seen: Seen) -> float:
    """As for a Poisson rate, an edge's gamma shape is about 1 and so much times its mean."""
    sums = seen.sums[seen.sums[:, 0] > 1]
    means = sums[:, 1] / sums[:, 0]
    scatter = _scatter(sums, means)
    return float(max((sums[:, 0] - 1 - scatter).sum(), 0) / (scatter @ means or 1))


def fitted_gammas(sums: Array, wider_means: Array, per_length: float) -> tuple[Array, Array]:
    """Means and shapes of the lengths to come, which allows for the errors of the means."""
    counts, first, _ = sums.T
    shapes = 1 + per_length * np.maximum(first / counts, wider_means)
    prior = _MEAN_PRIOR[0] + _MEAN_PRIOR[1] / shapes
    means = (first + prior * wider_means) / (counts + prior)
    scatter = _scatter(sums, means) + _SHAPE_PRIOR / (1 + per_length * means)
    return means, np.maximum((counts + _SHAPE_PRIOR) / scatter / (1 + 1 / (counts + prior)), 1)


def _subsplits(seen: Seen, means: Keyed) -> Subsplits:
    (general, wider), per_length = merged(seen.keys * [1, 0, 1], seen.sums), shape_per_length(seen)
    lengths, shapes = fitted_gammas(general.sums, means.at(general.keys[:, 0])[:, 0], per_length)
    own = seen.keys[:, 1] != 0
    own_lengths, own_shapes = fitted_gammas(seen.sums[own], lengths[wider[own]], per_length)
    keys, counts = np.r_[general.keys, seen.keys[own]], np.r_[general.sums, seen.sums[own]][:, :1]
    contexts, rows = np.unique(keys[:, 0] ^ keys[:, 1] * MIXER, return_inverse=True)
    order, weights = np.argsort(rows, kind="stable"), counts ** [_FLATTENING, 1]
    totals = sums_by(rows, weights, len(contexts))
    return Subsplits(
        index_of(contexts),
        np.searchsorted(rows[order], np.arange(len(contexts) + 2)),
        np.r_[totals[:, 1] / (totals[:, 1] + _SISTER_PRIOR), 0],
        keys[order, 2],
        (weights / totals[rows])[order],
        np.r_[lengths, own_lengths][order],
        np.r_[shapes, own_shapes][order],
        per_length,
    )


def clade_table(
    seen: Seen, tries: Keyed, errors: Keyed | None, scales: Array, target: Target
) -> CladeTable:
    """`tries` holds rows of a tally, and `errors` the standard errors so far."""
    keys, rows = np.unique(seen.keys[:, 0], return_inverse=True)
    sums = sums_by(rows, seen.sums, len(keys))
    means = Keyed(keys, sums[:, 1:2] / sums[:, :1])
    need = attention(seen.keys, seen.sums[:, 0], keys, errors)
    return CladeTable(
        index_of(keys),
        np.r_[means.rows[:, 0], 0.3 / target.edges],  # An unseen edge is a short one.
        attempt_rates(tries.at(keys), need, target.edge_cost > COSTLY),
        _subsplits(seen, means),
        scales,
        _SPR_DEPTH,
    )
