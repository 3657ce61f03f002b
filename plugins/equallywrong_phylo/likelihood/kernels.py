"""The arithmetic of Felsenstein's (1981) pruning algorithm, on a `Workspace`.

A *slot* names a partial likelihood: an edge for its message, or ~taxon for a tip. Kernels take
the two slots that meet at a node; a tip stands alone, and its slot is given twice.
"""

import math
from typing import Any

from equallywrong import Array
from equallywrong_phylo.compiled.jit import inlined, kernel
from equallywrong_phylo.compiled.simd import (
    LANES,
    NO_EXPONENT,
    Pointer,
    Vector,
    address,
    advanced,
    expm1,
    exponent,
    filled,
    load,
    log,
    maximum,
    power_of_two,
    stack_rows,
    store,
    total,
    widened,
)

from .workspace import STATE_GROUP, Workspace

_LEAST_RATE = 1e-14
"""A slower category is invariant. It would only fill the partials with slow, subnormal numbers."""
_TINY = 1e-30
"""A floor for scaled likelihoods, which keeps their logarithms and reciprocals finite."""
_LOG_2 = math.log(2)
_AMINO_ACIDS = 20


@kernel
def use_systems(w: Workspace) -> None:
    """Derive what the other kernels read from `systems` and `part_rates`."""
    for p in range(len(w.parts)):
        part = w.parts[p]
        states, terms, categories = part.states, part.terms, part.categories
        square, row = states * states, address(w.systems, part.system)
        first, stride = part.system + 2 * categories, 2 * square + states
        for c in range(categories):
            rate = row[c] * w.part_rates[part.partition] if row[c] > _LEAST_RATE else 0.0
            eigenvalues = address(w.systems, first + c // part.rates % part.matrices * stride)
            w.category_weights[part.weight + 2 * c] = row[categories + c]
            w.category_weights[part.weight + 2 * c + 1] = min(rate, 1.0)
            for k in range(terms):
                w.decays[part.term + c * terms + k] = rate * eigenvalues[1 + k]
        for m in range(part.matrices):
            left = address(w.systems, first + m * stride + states)
            out = address(w.projections, part.projection + m * (terms + 1) * square)
            for i in range((terms + 1) * square):
                out[i] = 0
            for i in range(states):
                out[i * states + i] = 1
                for k in range(states):
                    w.left[part.left + m * square + i * states + k] = left[i * states + k]
                    right, at = left[square + k * states + i], min(k, terms) * square + i * states
                    for j in range(states if k else 0):
                        out[at + j] += right * left[k * states + j]
    for edge in range(len(w.source)):
        w.source[edge] = -1


@kernel
def _set_changes(w: Workspace, lengths: Pointer) -> None:
    decays, changes = address(w.decays, 0), address(w.changes, 0)
    vectors = len(w.decays) // LANES
    if w.slopes.shape[1] == 1:
        for i in range(vectors):
            store(changes, i, expm1(load(decays, i) * lengths[0]))
        return
    for p in range(len(w.parts)):
        part = w.parts[p]
        count = part.matrices * part.rates * part.terms
        for h in range(part.classes):
            for i in range(part.term + h * count, part.term + (h + 1) * count):
                changes[i] = decays[i] * lengths[part.first_set + h]
    for i in range(vectors):
        store(changes, i, expm1(load(changes, i)))


@inlined
def _set_transitions(w: Workspace, part: Any) -> None:
    """P(t) as I plus a change, so that a short branch's small entries keep their precision."""
    vectors, terms, out = part.states**2 // LANES, part.terms, address(w.transitions, 0)
    c = 0
    for _ in range(part.classes):
        for m in range(part.matrices):
            projections = address(
                w.projections, part.projection + m * (terms + 1) * vectors * LANES
            )
            for _ in range(part.rates):
                changes = address(w.changes, part.term + c * terms)
                for i in range(vectors):
                    entries = load(projections, i)
                    for k in range(terms):
                        entries += load(projections, (k + 1) * vectors + i) * changes[k]
                    store(out, c * vectors + i, maximum(entries, 0.0))
                c += 1


@inlined
def operands(w: Workspace, part: Any, first: int, second: int) -> tuple[Any, ...]:
    """For `product`: two pointers, and the rows to the first's next block and next category."""
    rows, message, tip = part.states + 1, w.strides[0], w.strides[1]
    if first >= 0:
        a = address(w.partials, first * message + part.message)
        b = address(w.partials, second * message + part.message)
        return a, b, rows * part.categories, rows, 1
    tips, taxa = len(w.source) * message, (len(w.source) + 3) // 2
    a = address(w.partials, tips + ~first * tip + part.tip)
    return a, address(w.partials, tips + taxa * tip), rows, 0, 0


@inlined
def product(pair: Any, block: int, category: int, states: int, out: Pointer) -> Vector:
    """Write the product of two partials, one vector a state, and return its exponent."""
    a, b, block_rows, category_rows, paired = pair
    at = block * block_rows + category * category_rows
    for i in range(states):
        store(out, i, load(a, at + 1 + i) * load(b, at * paired + 1 + i))
    return load(a, at) + load(b, at * paired)


@inlined
def four_rows(matrix: Pointer, at: int, states: int, x: Pointer) -> tuple[Vector, ...]:
    """Four rows of a matrix, times x."""
    v = load(x, 0)
    a, b = v * matrix[at], v * matrix[at + states]
    c, d = v * matrix[at + 2 * states], v * matrix[at + 3 * states]
    for j in range(1, states):
        v = load(x, j)
        a += v * matrix[at + j]
        b += v * matrix[at + states + j]
        c += v * matrix[at + 2 * states + j]
        d += v * matrix[at + 3 * states + j]
    return a, b, c, d


@inlined
def _propagate(w: Workspace, part: Any, states: int, pair: Any, out: Pointer) -> None:
    x, matrices, categories, at = stack_rows(out), address(w.transitions, 0), part.categories, 0
    for block in range(part.blocks):
        for category in range(categories):
            scale, largest = product(pair, block, category, states, x), load(x, 0)
            for i in range(1, states):
                largest = maximum(largest, load(x, i))
            power = exponent(largest)
            factor = power_of_two(0.0 - power)
            for group in range(states // STATE_GROUP):
                i = group * STATE_GROUP
                a, b, c, d = four_rows(matrices, (category * states + i) * states, states, x)
                store(out, at + i + 1, a * factor)
                store(out, at + i + 2, b * factor)
                store(out, at + i + 3, c * factor)
                store(out, at + i + 4, d * factor)
            store(out, at, scale + power)
            at += states + 1


@inlined
def _propagate_f81(w: Workspace, part: Any, states: int, pair: Any, out: Pointer) -> None:
    """With one eigenvalue, a state either stays or is drawn afresh from the frequencies."""
    x, changes, at = stack_rows(out), address(w.changes, part.term), 0
    frequencies, categories = address(w.left, part.left), part.categories
    for block in range(part.blocks):
        for category in range(categories):
            scale, mean = product(pair, block, category, states, x), load(x, 0) * frequencies[0]
            for i in range(1, states):
                mean += load(x, i) * frequencies[i]
            power = exponent(mean)
            factor = power_of_two(0.0 - power)
            change = factor * changes[category]
            stays, drawn = factor + change, change * mean
            for i in range(states):
                store(out, at + i + 1, load(x, i) * stays - drawn)
            store(out, at, scale + power)
            at += states + 1


@kernel
def propagate(w: Workspace, edge: int, first: int, second: int) -> None:
    """Compute an edge's message from the two slots at one of its ends."""
    _set_changes(w, address(w.tree.lengths, edge * w.slopes.shape[1]))
    for p in range(len(w.parts)):
        part = w.parts[p]
        pair = operands(w, part, first, second)
        out = address(w.partials, edge * w.strides[0] + part.message)
        if part.states == STATE_GROUP and part.terms == part.matrices == 1:
            _propagate_f81(w, part, STATE_GROUP, pair, out)
            continue
        _set_transitions(w, part)
        if part.states == STATE_GROUP:
            _propagate(w, part, STATE_GROUP, pair, out)
        elif part.states == _AMINO_ACIDS:
            _propagate(w, part, _AMINO_ACIDS, pair, out)
        else:
            _propagate(w, part, part.states, pair, out)


@inlined
def _project(w: Workspace, part: Any, sizes: tuple[int, int, int], near: Any, far: Any) -> float:
    out, scratch = address(w.coefficients, part.coefficient), address(w.scratch, 0)
    weights = address(w.weights, part.block * LANES)
    factors, (states, terms, categories) = address(w.category_weights, part.weight), sizes
    x, y, offset = stack_rows(out), stack_rows(out), widened(filled(out, 0.0))
    rates, matrices, observed, lefts = (
        part.rates,
        part.matrices,
        part.observed,
        address(w.left, part.left),
    )
    for block in range(part.blocks):
        at, largest = block * (2 + categories * terms) + 2, filled(out, NO_EXPONENT)
        matrix = rate = 0
        for c in range(categories):
            left = advanced(lefts, matrix * states * states)
            scale = product(near, block, c, states, x) + product(far, block, c, states, y)
            at_zero = near_mean = far_mean = filled(out, 0.0)
            for i in range(states):
                weighted = load(x, i) * left[i]
                at_zero += weighted * load(y, i)
                near_mean += weighted
                far_mean += load(y, i) * left[i]
            saturated = near_mean * far_mean
            if terms == 1:
                store(out, at + c, at_zero - saturated)
            else:
                for group in range(states // STATE_GROUP):
                    k = group * STATE_GROUP
                    u = four_rows(left, k * states, states, x)
                    v = four_rows(left, k * states, states, y)
                    if k:
                        store(out, at + c * terms + k - 1, u[0] * v[0])
                    store(out, at + c * terms + k, u[1] * v[1])
                    store(out, at + c * terms + k + 1, u[2] * v[2])
                    store(out, at + c * terms + k + 2, u[3] * v[3])
            store(scratch, 2 * c, scale)
            store(scratch, 2 * c + 1, at_zero)
            reach = (at_zero + saturated * factors[2 * c + 1]) * factors[2 * c]
            largest = maximum(largest, scale + exponent(reach))
            rate += 1
            if rate == rates:
                matrix, rate = (matrix + 1 if matrix + 1 < matrices else 0), 0
        constant = filled(out, 0.0)
        for c in range(categories):
            factor = power_of_two(load(scratch, 2 * c) - largest) * factors[2 * c]
            constant += load(scratch, 2 * c + 1) * factor
            for k in range(at + c * terms, at + (c + 1) * terms):
                store(out, k, load(out, k) * factor)
        store(out, at - 2, largest)
        store(out, at - 1, constant)
        if block < observed:
            offset += widened(largest) * widened(load(weights, block))
    return float(total(offset) * _LOG_2)


@kernel
def project(w: Workspace, a: int, b: int, c: int, d: int) -> None:
    """Compute the `coefficients` of the edge that has the slots a and b at one end, c and d at the
    other. After that, the likelihood at any length of that edge is a short sum."""
    for p in range(len(w.parts)):
        part = w.parts[p]
        near, far = operands(w, part, a, b), operands(w, part, c, d)
        # Constant sizes give nucleotides and proteins copies of the loops that are unrolled.
        if part.states == STATE_GROUP and part.terms == part.categories == 1:
            w.offsets[p] = _project(w, part, (STATE_GROUP, 1, 1), near, far)
        elif part.states == STATE_GROUP and part.terms > 1:
            w.offsets[p] = _project(w, part, (STATE_GROUP, 3, part.categories), near, far)
        elif part.states == _AMINO_ACIDS and part.terms > 1:
            w.offsets[p] = _project(w, part, (_AMINO_ACIDS, 19, part.categories), near, far)
        else:
            w.offsets[p] = _project(w, part, (part.states, part.terms, part.categories), near, far)


@inlined
def block_likelihoods(coefficients: Pointer, block: int, changes: Pointer, count: int) -> Vector:
    at = block * (2 + count) + 2
    likelihoods = load(coefficients, at - 1)
    for j in range(count):
        likelihoods += load(coefficients, at + j) * changes[j]
    return maximum(likelihoods, _TINY)


@kernel
def _observable(w: Workspace, p: int) -> tuple[float, float]:
    """A partition's sites, and the probability of a pattern that could have been observed."""
    part = w.parts[p]
    coefficients, count = address(w.coefficients, part.coefficient), part.categories * part.terms
    weights, changes = address(w.weights, part.block * LANES), address(w.changes, part.term)
    sites = unobservable = 0.0
    for block in range(part.blocks):
        if block < part.observed:
            sites += total(load(weights, block))
        else:
            scale = power_of_two(load(coefficients, block * (2 + count))) * load(weights, block)
            unobservable += total(
                widened(block_likelihoods(coefficients, block, changes, count) * scale)
            )
    return sites, max(1 - unobservable, _TINY)


@kernel
def evaluate(w: Workspace, lengths: Array) -> float:
    """The log-likelihood with these lengths, (sets,), on the edge that was last projected.

    Each partition's goes into `values`.
    """
    _set_changes(w, address(lengths, 0))
    whole = 0.0
    for p in range(len(w.values)):
        w.values[p] = 0
    for p in range(len(w.parts)):
        part = w.parts[p]
        coefficients, count = (
            address(w.coefficients, part.coefficient),
            part.categories * part.terms,
        )
        weights, changes = address(w.weights, part.block * LANES), address(w.changes, part.term)
        value = widened(filled(weights, 0.0))
        for block in range(part.observed):
            likelihoods = block_likelihoods(coefficients, block, changes, count)
            value += widened(log(likelihoods) * load(weights, block))
        own = total(value) + w.offsets[p]
        if part.blocks > part.observed:
            sites, observable = _observable(w, p)
            own -= sites * math.log(observable)
        w.values[part.partition] += own
        whole += own
    return whole


@kernel
def set_pointwise(w: Workspace) -> None:
    """Fill `pointwise`, at the lengths that were last evaluated."""
    for p in range(len(w.parts)):
        part = w.parts[p]
        coefficients, count = (
            address(w.coefficients, part.coefficient),
            part.categories * part.terms,
        )
        out, changes = address(w.pointwise, part.block * LANES), address(w.changes, part.term)
        condition = math.log(_observable(w, p)[1]) if part.blocks > part.observed else 0.0
        for block in range(part.blocks):
            scale = widened(load(coefficients, block * (2 + count))) * _LOG_2
            likelihoods = widened(block_likelihoods(coefficients, block, changes, count))
            store(out, block, log(likelihoods) + scale - condition)


@kernel
def differentiate(w: Workspace, lengths: Array) -> None:
    """Fill `slopes`, with these lengths on the edge that was last projected."""
    _set_changes(w, address(lengths, 0))
    terms, decays = len(w.decays), address(w.decays, 0)
    for i in range(terms // LANES):
        slope = (load(address(w.changes, 0), i) + 1.0) * load(decays, i)
        store(address(w.changes, terms), i, slope)
        store(address(w.changes, 2 * terms), i, slope * load(decays, i))
    for s in range(w.slopes.shape[1]):
        w.slopes[0, s] = w.slopes[1, s] = 0
    for p in range(len(w.parts)):
        part = w.parts[p]
        coefficients, count = (
            address(w.coefficients, part.coefficient),
            part.categories * part.terms,
        )
        weights, changes = address(w.weights, part.block * LANES), address(w.changes, part.term)
        each, observed = part.matrices * part.rates * part.terms, part.observed
        for h in range(part.classes):
            slope = curvature = lost_slope = lost_curvature = filled(weights, 0.0)
            for block in range(part.blocks):
                first = second = filled(weights, 0.0)
                for j in range(h * each, (h + 1) * each):
                    coefficient = load(coefficients, block * (2 + count) + 2 + j)
                    first += coefficient * changes[terms + j]
                    second += coefficient * changes[2 * terms + j]
                weight = load(weights, block)
                if block < observed:
                    inverse = 1.0 / block_likelihoods(coefficients, block, changes, count)
                    score = first * inverse
                    slope += weight * score
                    curvature += weight * second * inverse - weight * score * score
                else:
                    scale = power_of_two(load(coefficients, block * (2 + count))) * weight
                    lost_slope += first * scale
                    lost_curvature += second * scale
            s = part.first_set + h
            w.slopes[0, s] += total(slope)
            w.slopes[1, s] += total(curvature)
            if part.blocks > observed:
                sites, observable = _observable(w, p)
                ratio = total(lost_slope) / observable
                w.slopes[0, s] += sites * ratio
                w.slopes[1, s] += sites * (total(lost_curvature) / observable + ratio * ratio)
