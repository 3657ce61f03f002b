"""Kernels for a whole tree's derivatives, in a workspace of one partition. K counts categories.

After `keep_reciprocals`, each takes an edge of a `RootedTree` with both its ends gathered.
"""

from typing import NamedTuple

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined, kernel
from equallywrong_phylo.compiled.simd import (
    LANES,
    Pointer,
    Vector,
    address,
    filled,
    load,
    minimum,
    power_of_two,
    stack_rows,
    store,
    total,
)

from .kernels import block_likelihoods, four_rows, operands, product
from .messages import slots
from .rooted_tree import RootedTree
from .workspace import STATE_GROUP, Workspace

_MOST_EXPONENT = 256.0
"""Of a change of scale. Only a category that adds nothing to the likelihood can exceed it, and the
cap keeps its products finite."""


class Matrices(NamedTuple):
    """What the Hessian needs, at B parameter values."""

    transitions: Array
    """(B, E, K S S)"""
    rates: Array
    """(B, K S S)"""
    root: Array
    """(B, K S)"""


def room_needed(work: Workspace, patterns: int, *, hessian: bool) -> int:
    """The length of `room`: for the Hessian's vectors and stacks, and last the outer products."""
    part, edges = work.parts[0], len(work.source)
    width, blocks = (
        part["categories"] * part["states"],
        -(-min(patterns, len(work.weights)) // LANES),
    )
    stacks = blocks * edges * (part["classes"] * width + part["categories"]) if hessian else 0
    return int(8 * width + part["classes"] + stacks + part["states"] ** 2) * LANES


@inlined
def _scaling(exponent: Vector) -> Vector:
    return power_of_two(minimum(exponent, _MOST_EXPONENT))


@kernel
def keep_reciprocals(w: Workspace) -> None:
    """Put into `pointwise` the reciprocals of the scaled likelihoods that were last evaluated."""
    coefficients, count = address(w.coefficients, 0), w.parts[0].categories * w.parts[0].terms
    for block in range(w.parts[0].blocks):
        likelihoods = block_likelihoods(coefficients, block, address(w.changes, 0), count)
        store(address(w.pointwise, 0), block, 1.0 / likelihoods)


@inlined
def _over_likelihood(w: Workspace, block: int, exponent: Vector) -> Vector:
    """2 to the exponent, divided by each pattern's likelihood."""
    rows = 2 + w.parts[0].categories * w.parts[0].terms
    scale = _scaling(exponent - load(address(w.coefficients, 0), block * rows))
    return scale * load(address(w.pointwise, 0), block)


@inlined
def _outer_products(w: Workspace, states: int, edge: int, sums: Pointer, out: Pointer) -> None:
    part, square = w.parts[0], states * states
    (a, b), (c, d) = slots(w.tree.ring, 2 * edge), slots(w.tree.ring, 2 * edge + 1)
    above, below = operands(w, part, a, b), operands(w, part, c, d)
    x, y, weights = stack_rows(out), stack_rows(out), address(w.weights, 0)
    for category in range(part.categories):
        for i in range(square):
            store(sums, i, filled(out, 0.0))
        for block in range(part.blocks):
            scale = product(above, block, category, states, x)
            scale += product(below, block, category, states, y)
            ratio = _over_likelihood(w, block, scale) * load(weights, block)
            for i in range(states):
                weighted = load(x, i) * ratio
                for j in range(states):
                    store(sums, i * states + j, load(sums, i * states + j) + weighted * load(y, j))
        for i in range(square):
            out[category * square + i] += total(load(sums, i))


@kernel
def add_outer_products(w: Workspace, edge: int, room: Array, out: Pointer) -> None:
    """Add to `out`, (K, S, S), the outer products of the partial likelihoods above and below the
    edge, each times its pattern's weight over its likelihood."""
    if w.parts[0].states == STATE_GROUP:
        _outer_products(w, STATE_GROUP, edge, stack_rows(out), out)
    else:
        states = w.parts[0].states
        _outer_products(w, states, edge, address(room, len(room) - states * states * LANES), out)


@inlined
def _multiply(matrix: Pointer, states: int, x: Pointer, out: Pointer, at: int) -> None:
    for group in range(states // STATE_GROUP):
        i = group * STATE_GROUP
        a, b, c, d = four_rows(matrix, i * states, states, x)
        store(out, at + i, a)
        store(out, at + i + 1, b)
        store(out, at + i + 2, c)
        store(out, at + i + 3, d)


@kernel
def _add_dots(x: Pointer, stack: Pointer, width: int, first: int, end: int, out: Pointer) -> None:
    """The dot product of x with each of some rows of the stack."""
    for row in range(first, end):
        even = odd = filled(x, 0.0)
        for half in range(width // 2):
            even += load(x, 2 * half) * load(stack, row * width + 2 * half)
            odd += load(x, 2 * half + 1) * load(stack, row * width + 2 * half + 1)
        out[row] += total(even + odd)


@inlined
def _hessian_rows(
    w: Workspace,
    states: int,
    tree: RootedTree,
    k: int,
    m: Matrices,
    b: int,
    room: Array,
    out: Array,
) -> None:
    part, edge, edges = w.parts[0], tree.order[k], len(tree.order)
    classes, categories, square = part.classes, part.categories, states * states
    width, each = categories * states, categories // classes
    ends, (left, right) = slots(w.tree.ring, 2 * edge), slots(w.tree.ring, 2 * edge + 1)
    above, below = operands(w, part, ends[0], ends[1]), operands(w, part, left, right)
    # The rows of the stack that lie below the left child, and below the right, with their own.
    first, end = (k - tree.sizes[edge]) * classes, k * classes
    middle = end if left < 0 else first + (tree.sizes[left] + 1) * classes
    # At the edge's top, and Q times it: the partial likelihoods from above and from below. At its
    # bottom: that from above, and the two children's. Each takes `width` rows of `v`.
    upper, q_upper, lower, q_lower, outer = 0, width, 2 * width, 3 * width, 4 * width
    beside_left, beside_right, scores = 5 * width, 6 * width, 8 * width
    v, paired, root = address(room, 0), address(room, 7 * width * LANES), address(m.root[b], 0)
    x, y, transitions = stack_rows(v), stack_rows(v), m.transitions[b, edge]
    for block in range(part.blocks):
        start = scores + classes + block * edges * (classes * width + categories)
        exponents = address(room, start * LANES)
        stack = address(room, (start + edges * categories) * LANES)
        weight = load(address(w.weights, 0), block)
        for h in range(classes):
            store(v, scores + h, filled(v, 0.0))
        for c in range(categories):
            scale = product(below, block, c, states, y)
            store(exponents, edge * categories + c, scale)
            ratio = _over_likelihood(w, block, scale + product(above, block, c, states, x))
            p, q, at = address(transitions, c * square), address(m.rates[b], c * square), c * states
            _multiply(p, states, y, v, lower + at)
            _multiply(q, states, address(room, (lower + at) * LANES), v, q_lower + at)
            _multiply(p, states, x, v, outer + at)
            _multiply(q, states, x, v, q_upper + at)
            score, rescaled = load(v, scores + c // each), weight
            if left >= 0:
                # A message was rescaled after its derivatives were stacked.
                row = block * below[2] + c * below[3]
                to_left = _scaling(load(exponents, left * categories + c) - load(below[0], row))
                to_right = _scaling(load(exponents, right * categories + c) - load(below[1], row))
                rescaled = weight * to_left * to_right
                for i in range(states):
                    store(v, beside_left + at + i, load(below[1], row + 1 + i) * to_left)
                    store(v, beside_right + at + i, load(below[0], row + 1 + i) * to_right)
            for i in range(at, at + states):
                share = ratio * root[i]
                score += load(x, i - at) * share * load(v, q_lower + i)
                store(v, upper + i, load(x, i - at) * share * weight)
                store(v, q_upper + i, load(v, q_upper + i) * share * weight)
                store(v, outer + i, load(v, outer + i) * share * rescaled)
            store(v, scores + c // each, score)
        for row in range(middle, end):
            for i in range(width):
                store(paired, i, load(v, outer + i) * load(stack, row * width + i))
            _add_dots(paired, stack, width, first, middle, address(out[row], 0))
        for row in range(first, end):
            beside = beside_left if row < middle else beside_right
            for c in range(categories):
                at = row * width + c * states
                for i in range(states):
                    store(x, i, load(stack, at + i) * load(v, beside + c * states + i))
                _multiply(address(transitions, c * square), states, x, stack, at)
        for h in range(classes):
            score, row = load(v, scores + h), end + h
            for i in range(width):
                own = 1.0 if h * each * states <= i < (h + 1) * each * states else 0.0
                derivative = load(v, q_lower + i) * own - load(v, lower + i) * score
                store(stack, row * width + i, derivative)
                store(paired, i, load(v, q_upper + i) * own - load(v, upper + i) * score)
            _add_dots(paired, stack, width, first, row + 1, address(out[row], 0))


@kernel
def add_hessian_rows(
    w: Workspace, tree: RootedTree, k: int, matrices: Matrices, b: int, room: Array, out: Array
) -> None:
    """Add to the lower triangle of `out`, (E H, E H) with the edges in post-order, the second
    derivatives in the pairs of lengths that meet at the k-th edge. Call it for each k in turn.

    Each length's derivative is stacked in `room`, carried toward the root, and paired with every
    other's at their common ancestor. That costs one likelihood for each level of depth, where
    finite differences would cost one gradient for each edge. Taking the pattern's score out of each
    derivative makes the result the Hessian of the logarithm.
    """
    if w.parts[0].states == STATE_GROUP:
        _hessian_rows(w, STATE_GROUP, tree, k, matrices, b, room, out)
    else:
        _hessian_rows(w, w.parts[0].states, tree, k, matrices, b, room, out)
