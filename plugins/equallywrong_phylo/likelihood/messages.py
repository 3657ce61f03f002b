"""Keep a workspace's messages up to date as its tree changes, by recomputing only what is needed.

Each edge holds one message, in one direction. A valid message's own inputs are always valid, so a
change outdates only the one path that leads away from it.
"""

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined, kernel

from .kernels import evaluate, project, propagate
from .linked_tree import LinkedTree
from .workspace import Workspace


@inlined
def slots(ring: Array, half: int) -> tuple[int, int]:
    """The two partial likelihoods that meet at a half-edge's node."""
    first = ring[half]
    return (first, first) if first < 0 else (first >> 1, ring[first] >> 1)


@kernel
def gather(w: Workspace, half: int) -> None:
    """Bring the messages that come into a half-edge's node, along its other edges, up to date."""
    ring, source, stack = w.tree.ring, w.source, w.stack
    stack[0], done, count = half, 0, 1
    while done < count:
        following = ring[stack[done]]
        for _ in range(2 if following >= 0 else 0):
            if source[following >> 1] != following ^ 1:
                stack[count] = following ^ 1
                count += 1
            following = ring[following]
        done += 1
    for i in range(count - 1, 0, -1):
        first, second = slots(ring, stack[i])
        propagate(w, stack[i] >> 1, first, second)
        source[stack[i] >> 1] = stack[i]


@kernel
def focus(w: Workspace, edge: int) -> None:
    """Prepare to `evaluate` or `differentiate` at any length of this edge."""
    gather(w, 2 * edge)
    gather(w, 2 * edge + 1)
    (a, b), (c, d) = slots(w.tree.ring, 2 * edge), slots(w.tree.ring, 2 * edge + 1)
    project(w, a, b, c, d)


@kernel
def log_likelihood(w: Workspace, edge: int) -> float:
    """Of the tree as it is. Any edge will do, and one near the last change costs least."""
    focus(w, edge)
    return evaluate(w, w.tree.lengths[edge])


@inlined
def _outgoing(w: Workspace, half: int) -> int:
    """The edge whose message leaves a half-edge's node, or -1. There is at most one."""
    for _ in range(3 if w.tree.ring[half] >= 0 else 0):
        if w.source[half >> 1] == half:
            return half >> 1
        half = w.tree.ring[half]
    return -1


@kernel
def outdate(w: Workspace, edge: int) -> None:
    """Discard an edge's message, and those that were computed from it."""
    while edge >= 0 and w.source[edge] >= 0:
        half, w.source[edge] = w.source[edge], -1
        edge = _outgoing(w, half ^ 1)


@kernel
def set_lengths(w: Workspace, edge: int, lengths: Array) -> None:
    outdate(w, edge)
    for s in range(len(lengths)):
        w.tree.lengths[edge, s] = lengths[s]


@kernel
def interchange(w: Workspace, edge: int, first: int, second: int) -> None:
    """An NNI: swap two half-edges that lie at opposite ends of `edge`, with their subtrees."""
    outdate(w, _outgoing(w, first))
    outdate(w, _outgoing(w, second))
    ring, keys = w.tree.ring, w.tree.keys
    ring[ring[ring[first]]], ring[ring[ring[second]]] = second, first
    ring[first], ring[second] = ring[second], ring[first]
    keys[2 * edge] ^= keys[first] ^ keys[second]
    keys[2 * edge + 1] ^= keys[first] ^ keys[second]


@kernel
def copy_tree(ring: Array, keys: Array, lengths: Array, to: LinkedTree) -> None:
    for half in range(len(ring)):
        to.ring[half], to.keys[half] = ring[half], keys[half]
    for edge in range(len(lengths)):
        for s in range(lengths.shape[1]):
            to.lengths[edge, s] = lengths[edge, s]


@kernel
def use_tree(w: Workspace, ring: Array, keys: Array, lengths: Array) -> None:
    """Change to another tree, and keep the messages that it shares with the last."""
    for half in range(len(ring)):
        if ring[half] != w.tree.ring[half]:
            outdate(w, half >> 1 if w.tree.ring[half] < 0 else _outgoing(w, half))
    for edge in range(len(lengths)):
        for s in range(lengths.shape[1]):
            if lengths[edge, s] != w.tree.lengths[edge, s]:
                outdate(w, edge)
    copy_tree(ring, keys, lengths, w.tree)
