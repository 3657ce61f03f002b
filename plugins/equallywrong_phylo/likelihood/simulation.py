"""Simulated alignments, and test statistics for the adequacy of a substitution model."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.topology import Traversal

from .transitions import TransitionMatrices

_MOST_ROUNDS = 50
"""Of rejection. Changes seldom cancel, so only a tree of length 0 reaches this."""

COMPOSITION = "χ² of composition between taxa"


def evolve_sites(
    traversal: Traversal,
    matrices: TransitionMatrices,
    taxa: int,
    sites: int,
    rng: np.random.Generator,
    *,
    changing: bool = False,
) -> Array:
    """State masks (sites, taxa), simulated from the root at one value of the parameters.

    If `changing`, they are conditioned on a change along some edge.
    """
    size, start = matrices.root.shape[-1], matrices.root.ravel()
    # A site's row of a transition table tells its class, its category and its state.
    edges = [edge for _, children in reversed(traversal) for _, edge in children]
    if changing:
        # The joint probability of the first edge that changes, and of the root's row.
        leaving = (matrices.transitions[edges] * (1 - np.eye(size))).sum(axis=-1)
        leaving = leaving.reshape(len(edges), -1)
        staying = np.cumprod(np.r_[np.ones((1, len(start))), 1 - leaving[:-1]], axis=0)
        start = (start * staying * leaving).ravel() + np.finfo(float).tiny
    first, root = np.divmod(
        rng.choice(len(start), sites, p=start / start.sum()), matrices.root.size
    )
    rows, turns = {traversal[-1][0]: root}, {edge: turn for turn, edge in enumerate(edges)}
    masks = np.empty((taxa, sites), dtype=np.uint32)
    bits = (1 << np.arange(matrices.root.size) % size).astype(np.uint32)
    for node, children in reversed(traversal):
        parent = rows.pop(node)
        for child, edge in children:
            moves = (
                (matrices.transitions[edge] * (1 - np.eye(size))).reshape(-1, size).cumsum(axis=1)
            )
            u, states = rng.random(sites), parent.copy()
            chance = moves[:, -1].take(parent)
            if changing:
                u = np.select([first > turns[edge], first == turns[edge]], [1, u * chance], u)
            changed = np.flatnonzero(u < chance)
            before = parent[changed]
            states[changed] += (u[changed, None] >= moves[before]).sum(axis=1) - before % size
            if child < taxa:
                masks[child] = bits.take(states)
            else:
                rows[child] = states
    return masks.T


def variable_sites(
    traversal: Traversal,
    matrices: TransitionMatrices,
    taxa: int,
    sites: int,
    rng: np.random.Generator,
) -> Array:
    """As `evolve_sites`, given that no site is constant. Even a short tree rejects few."""
    masks, due = np.empty((sites, taxa), np.uint32), np.arange(sites)
    for _ in range(_MOST_ROUNDS):
        masks[due] = evolve_sites(traversal, matrices, taxa, len(due), rng, changing=True)
        if not len(due := due[(masks[due] == masks[due, :1]).all(axis=1)]):
            break
    return masks


def discrepancies(masks: Array, weights: Array, size: int) -> dict[str, Array]:
    """Test statistics (R,) of alignments (P, taxa) or (R, P, taxa), with weights (R, P)."""
    masks = np.broadcast_to(masks, (*weights.shape, masks.shape[-1]))
    rows = [
        _discrepancies(alignment, counts, size)
        for alignment, counts in zip(masks, weights, strict=True)
    ]
    composition, diversity, repetition = np.array(rows).T
    states = "nucleotides" if size == 4 else "amino acids"
    # Only large values count against a model, so too little diversity needs a measure of its own.
    return {
        COMPOSITION: composition,
        f"mean number of {states} used at a site": diversity,
        f"mean number of {states} that a site never uses": size - diversity,
        "repetition of site patterns": repetition,
    }


def composition_by_taxon(masks: Array, counts: Array, size: int) -> Array:
    """(taxa,): each one's part of the χ² of composition, for patterns (P, taxa)."""
    taxa = masks.shape[1]
    states = np.where(np.bitwise_count(masks) == 1, np.bitwise_count(masks - 1), size)
    cells = states.clip(max=size) + np.arange(taxa) * (size + 1)
    table = np.bincount(cells.ravel(), np.repeat(counts, taxa), taxa * (size + 1))
    table = table.reshape(taxa, -1)[:, :size]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1) + 1e-9
    return np.asarray(((table - expected) ** 2 / expected).sum(axis=1))


def _discrepancies(masks: Array, counts: Array, size: int) -> tuple[float, float, float]:
    masks, counts = masks[counts > 0], counts[counts > 0]
    taxa, known = masks.shape[1], np.bitwise_count(masks) == 1
    states = np.bitwise_count(np.bitwise_or.reduce(masks * known, axis=1))
    # Goldman's (1993) multinomial log-likelihood, per site. Patterns are told apart by a hash.
    multipliers = np.random.default_rng(0).integers(2**63, size=taxa, dtype=np.uint64)
    hashes = masks.astype(np.uint64) @ multipliers
    repeats = np.bincount(np.unique(hashes, return_inverse=True)[1], counts)
    repetition = repeats @ np.log(np.maximum(repeats, 1)) / counts.sum()
    composition = composition_by_taxon(masks, counts, size).sum()
    return composition, states @ counts / counts.sum(), repetition
