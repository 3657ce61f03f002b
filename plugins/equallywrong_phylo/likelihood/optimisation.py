"""Maximise the likelihood over branch lengths, one edge at a time, as far as a change spreads."""

from equallywrong import Array
from equallywrong_phylo.compiled.jit import entry_point, kernel
from equallywrong_phylo.compiled.references import by_reference

from .kernels import differentiate, evaluate, set_pointwise, use_systems
from .linked_tree import LinkedTree
from .messages import focus, outdate, use_tree
from .workspace import Workspace

_SHORTEST, _LONGEST = 1e-9, 100.0
_MOST_STEPS, _MOST_PASSES, _MOST_FACTOR = 20, 100, 4


@kernel
def _maximise(w: Workspace, edge: int, upper: float, tolerance: float) -> None:
    """Newton's method, on a scale that steps toward 0 but never past it."""
    lengths = w.tree.lengths[edge]
    outdate(w, edge)
    for _ in range(_MOST_STEPS):
        differentiate(w, lengths)
        gain = 0.0
        for k in range(len(lengths)):
            t, slope, bend = lengths[k], w.slopes[0, k], -w.slopes[1, k]
            if not bend > 0:
                new = max(t, 1e-5) * _MOST_FACTOR if slope > 0 else t / _MOST_FACTOR
            elif slope > 0:
                new = min(t + slope / bend, max(t, 1e-3) * _MOST_FACTOR)
            else:
                new = max(t / (1 - slope / (bend * t)), t / _MOST_FACTOR**2)
            lengths[k] = min(max(new, _SHORTEST), upper, _LONGEST)
            gain += slope * (lengths[k] - t)
        if gain < tolerance / 5:
            break


@entry_point
def fit_lengths(
    work: Workspace,
    tree: LinkedTree,
    due: Array,
    best: float,
    upper: float,
    tolerance: float,
    new_systems: bool,
) -> float:
    """Fit the edges that are `due`, and the neighbours of each that gains over `tolerance`.

    That grows with the distance behind the `best` log-likelihood, where less precision is needed.

    Returns the log-likelihood. The workspace is left with the fitted tree and its `pointwise`.
    """
    w = by_reference(work)
    if new_systems:
        use_systems(w)
    use_tree(w, tree.ring, tree.keys, tree.lengths)
    ring, value, waiting, half = w.tree.ring, 0.0, 0, len(due)
    for edge in range(len(due)):
        waiting += due[edge]
    for _ in range(_MOST_PASSES * len(ring)):
        if not waiting:
            break
        half = (half if ring[half] < 0 else ring[half]) ^ 1
        if not due[half >> 1] or w.tree.keys[half] & 1:
            continue
        edge = half >> 1
        focus(w, edge)
        before = evaluate(w, w.tree.lengths[edge])
        _maximise(w, edge, upper, tolerance)
        value, due[edge], waiting = evaluate(w, w.tree.lengths[edge]), False, waiting - 1
        if value - before > tolerance * (1 + max(best - value, 0)):
            for end in (half, half ^ 1):
                near = ring[end]
                while near >= 0 and near != end:
                    waiting += not due[near >> 1]
                    due[near >> 1], near = True, ring[near]
    set_pointwise(w)
    return value
