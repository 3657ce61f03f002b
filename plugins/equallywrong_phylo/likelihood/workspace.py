"""The memory in which kernels compute the likelihood of one tree at a time.

Site patterns are stored in blocks of `LANES`. A partial likelihood has, for each partition, block
and category in turn, one vector for its binary exponent and then one for each state. A category
is a class of branch lengths, a rate matrix and a rate, and each is scaled by itself.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.compiled.simd import LANES
from equallywrong_phylo.substitution.eigensystem import EigenSystem

from .linked_tree import LinkedTree, empty_trees

STATE_GROUP = 4
"""Kernels take so many states at a time. Other alphabets are padded with impossible states."""
_COUNTS = "states", "terms", "classes", "matrices", "rates", "categories", "first_set", "blocks"
_PLACES = "block", "message", "tip", "coefficient", "system", "projection", "left", "term", "weight"
PART = np.dtype([(name, np.int64) for name in (*_COUNTS, "observed", "partition", *_PLACES)])
"""A partition's sizes, and where it begins in each of the workspace's arrays."""


@frozen(eq=False)
class Columns:
    """The site patterns of one partition, and the shape of its model."""

    masks: Array
    """(P, taxa): the states that each taxon may have, as bits."""
    states: int
    classes: int = 1
    matrices: int = 1
    rates: int = 1
    first_set: int = 0
    """Of branch lengths. Each class has the next."""
    one_eigenvalue: bool = False
    """Whether all but the stationary eigenvalue are equal, as under JC and F81."""
    unobservable: Array | None = None
    """(U, taxa): patterns that could not have been in the data, to condition on (Lewis 2001)."""
    continues: bool = False
    """Whether it is one more section of the partition before, whose rate and value it shares."""


class Workspace(NamedTuple):
    parts: Array
    """A record for each of the `Columns`."""
    partitions: Array
    """The first record of each partition."""
    tree: LinkedTree
    source: Array
    """(E,): the half-edge from whose side each edge's message comes; -1 if it is out of date."""
    partials: Array
    """Each edge's message, then each tip's states, then a block of ones. A message is the partial
    likelihood of one side, carried along the edge."""
    strides: Array
    """The length of a message, and that of a tip."""
    weights: Array
    """The count of each pattern."""
    systems: Array
    """Each partition's eigensystem, as `packed` gives it."""
    part_rates: Array
    projections: Array
    left: Array
    category_weights: Array
    decays: Array
    """By partition, category and term: the eigenvalue times the rate."""
    changes: Array
    """(3, terms): expm1 of the decay times the branch length, and its two derivatives."""
    transitions: Array
    coefficients: Array
    """The likelihood as a function of one edge's length. A block has its exponent, its value at
    length 0, and a factor for each of the `changes`."""
    offsets: Array
    """(parts,): what the coefficients' exponents add to the log-likelihood."""
    values: Array
    """(partitions,): log-likelihoods."""
    pointwise: Array
    """The log-likelihood of each pattern."""
    slopes: Array
    """(2, sets): first and second derivatives in one edge's lengths."""
    scratch: Array
    stack: Array


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(states: int) -> int:
    return _rounded_up(states, STATE_GROUP)


def _layout(columns: Sequence[Columns]) -> tuple[Array, dict[str, int]]:
    """Each partition's record, and the length of each array."""
    parts, used = np.zeros(len(columns), PART), dict.fromkeys(_PLACES, 0)
    partitions = np.cumsum([not part.continues for part in columns]) - 1
    for p, part in enumerate(columns):
        states, observed = padded(part.states), -(-len(part.masks) // LANES)
        blocks = observed + (
            0 if part.unobservable is None else -(-len(part.unobservable) // LANES)
        )
        terms = 1 if part.one_eigenvalue else states - 1
        categories = part.classes * part.matrices * part.rates
        shape = part.classes, part.matrices, part.rates, categories
        places = partitions[p], *used.values()
        parts[p] = states, terms, *shape, part.first_set, blocks, observed, *places
        used["block"] += blocks
        used["message"] += blocks * categories * (states + 1) * LANES
        used["tip"] += blocks * (states + 1) * LANES
        used["coefficient"] += blocks * (2 + categories * terms) * LANES
        used["system"] += 2 * categories + part.matrices * states * (2 * states + 1)
        used["projection"] += part.matrices * (terms + 1) * states**2
        used["left"] += part.matrices * states**2
        used["term"] += categories * terms
        used["weight"] += 2 * categories
    return parts, used


def workspace_bytes(columns: Sequence[Columns], dtype: Any) -> int:
    taxa, used = columns[0].masks.shape[1], _layout(columns)[1]
    return int(((2 * taxa - 2) * used["message"] + taxa * used["tip"]) * np.dtype(dtype).itemsize)


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(count + LANES, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + count]


def new_workspace(columns: Sequence[Columns], dtype: Any) -> Workspace:
    """With the tips filled in. The caller sets the weights, the systems and the tree."""
    (parts, used), taxa = _layout(columns), columns[0].masks.shape[1]
    edges, sets = 2 * taxa - 3, int((parts["first_set"] + parts["classes"]).max())
    first_tip, most = edges * used["message"], int(parts["states"].max())
    partials = aligned_zeros(first_tip + taxa * used["tip"] + (most + 1) * LANES, dtype)
    tips = partials[first_tip : first_tip + taxa * used["tip"]].reshape(taxa, -1)
    weights = aligned_zeros(used["block"] * LANES, dtype)
    for part, record in zip(columns, parts, strict=True):
        masks = np.full((record["blocks"] * LANES, taxa), 2**part.states - 1, dtype=np.uint32)
        masks[: len(part.masks)] = part.masks
        if part.unobservable is not None:
            first = record["observed"] * LANES
            masks[first : first + len(part.unobservable)] = part.unobservable
            weights[record["block"] * LANES + first :][: len(part.unobservable)] = 1
        by_block = np.ascontiguousarray(masks.T).reshape(taxa, -1, LANES)
        rows = tips[:, record["tip"] :][:, : by_block[0].size * (record["states"] + 1)]
        rows = rows.reshape(taxa, -1, record["states"] + 1, LANES)
        for state in range(part.states):
            rows[:, :, 1 + state] = by_block >> state & 1
    # A tip's partner has the exponent 0, and is otherwise 1.
    partials[-most * LANES :] = 1
    terms, categories = _rounded_up(used["term"], LANES), int(parts["categories"].max())
    partitions = parts[[not part.continues for part in columns]]
    return Workspace(
        parts,
        partitions,
        empty_trees(taxa, sets),
        np.full(edges, -1, np.int32),
        partials,
        np.array([used["message"], used["tip"]]),
        weights,
        np.zeros(used["system"]),
        np.ones(len(partitions)),
        aligned_zeros(used["projection"], dtype),
        aligned_zeros(used["left"], dtype),
        aligned_zeros(used["weight"], dtype),
        aligned_zeros(terms, dtype),
        aligned_zeros(3 * terms, dtype).reshape(3, -1),
        aligned_zeros(categories * most**2, dtype),
        aligned_zeros(used["coefficient"], dtype),
        np.zeros(len(parts)),
        np.zeros(len(partitions)),
        aligned_zeros(used["block"] * LANES, float),
        np.zeros((2, sets)),
        aligned_zeros(2 * categories * LANES, dtype),
        np.zeros(2 * edges, np.int32),
    )


def pattern_places(work: Workspace, columns: Sequence[Columns]) -> Array:
    """Where the patterns of each partition in turn are, in `weights` and `pointwise`."""
    starts = work.parts["block"] * LANES
    return np.concatenate(
        [start + np.arange(len(part.masks)) for start, part in zip(starts, columns, strict=True)]
    )


def observed_places(work: Workspace) -> list[Array]:
    """Those of each partition, with the padding of its last blocks, whose weights are 0."""
    places = [LANES * part["block"] + np.arange(LANES * part["observed"]) for part in work.parts]
    return [
        np.concatenate([places[j] for j in np.flatnonzero(work.parts["partition"] == p)])
        for p in range(len(work.partitions))
    ]


def packed(system: EigenSystem) -> Array:
    """(B, length): one partition's `systems`.

    A row holds each category's rate and then each one's weight. For each matrix there follow its
    eigenvalues, left eigenvectors and right eigenvectors, the stationary one first.
    """
    count, matrices, size = system.eigenvalues.shape
    rates = np.broadcast_to(system.rates[:, None, None], system.weights.shape)
    states = padded(size)
    rows = np.zeros((count, matrices, 2 * states + 1, states))
    rows[..., 0, 1:size] = system.eigenvalues[..., :-1]
    rows[..., 1, :size] = system.frequencies
    rows[..., 2 : 1 + size, :size] = system.left[..., :-1, :]
    rows[..., 1 + states, :size] = 1
    rows[..., 2 + states : 1 + states + size, :size] = system.right.mT[..., :-1, :]
    return np.hstack([piece.reshape(count, -1) for piece in (rates, system.weights, rows)])
