"""The posterior over all subsets of the predictors, under Zellner's prior with g = n.

The subsets are the leaves of a binary tree that takes in or leaves out one predictor at each depth.
A node holds the Gram matrix of the undecided columns and the response, after regression on those
taken in. So a leaf costs a few operations, and a whole level of nodes is one array.

No subset fits better than one that contains it, which bounds the posterior of all that lie under a
node. Nodes whose bound is negligible are dropped.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from equallywrong import Array
from equallywrong.extending import unknown
from equallywrong_regression.data import COLLINEAR, RegressionData, Subset

_UNPRUNED = 7
"""The last so many levels are expanded whole, since there a bound costs more than it saves."""
_CELLS = 2**17
"""The numbers in one array of nodes, which then stays in the processor's cache."""
_UNDERFLOW = -200.0
"""Smaller log weights are raised to this, since `exp` is slow where it underflows."""


def log_model_prior(name: str, predictors: int) -> Array:
    """(p + 1,): the log prior probability of one subset of each size."""
    if name == "uniform":
        return np.full(predictors + 1, -predictors * math.log(2))
    if name != "beta-binomial":
        raise unknown("model prior", name, ["beta-binomial", "uniform"])
    return -np.log([(predictors + 1.0) * math.comb(predictors, k) for k in range(predictors + 1)])


def log_bayes_factor(unexplained: Array, width: Array | int, n: Array) -> Array:
    """Against the intercept alone, of a subset with `width` columns and 1 - R² `unexplained`."""
    fit = np.log(1 + n * np.maximum(unexplained, 0))
    return np.asarray((n - 1 - width) * (np.log1p(n) / 2) - (n - 1) / 2 * fit)


def regressed(gram: Array, count: int, out: Array | None = None) -> Array:
    """Gram matrices (m, m, S), after regression on their first `count` columns.

    A column that is constant or collinear, as it may be in a resample, explains nothing.
    """
    for left in reversed(range(count)):
        pivot, row = gram[0, 0], gram[0, 1:]
        slopes = row / np.where(pivot > COLLINEAR, pivot, np.inf)
        explained = np.multiply(row[:, None], slopes, out=None if left else out)
        gram = np.subtract(gram[1:, 1:], explained, out=explained)
    return gram


def _branched(gram: Array, width: int) -> Array:
    """From (m, m, S) to 2S nodes: those without the next predictor, and then those with it."""
    m, count = len(gram) - width, gram.shape[2]
    both = np.empty((m, m, 2 * count))
    both[..., :count] = gram[width:, width:]
    regressed(gram, width, out=both[..., count:])
    return both


@frozen(eq=False)
class _Nodes:
    """S nodes of one depth."""

    gram: Array
    """(m, m, S)"""
    data_set: Array
    members: Array
    """Bit j is set if predictor j is in."""
    width: Array
    """The columns that are in."""

    def take(self, which: Array) -> Self:
        parts = self.data_set[which], self.members[which], self.width[which]
        return type(self)(self.gram.compress(which, axis=2), *parts)

    def branched(self, predictor: int, width: int) -> Self:
        return type(self)(
            _branched(self.gram, width),
            np.tile(self.data_set, 2),
            np.concatenate([self.members, self.members | 1 << predictor]),
            np.concatenate([self.width, self.width + width]),
        )


@frozen(eq=False)
class SubsetPosterior:
    """For R data sets."""

    inclusion: Array
    """(R, p)"""
    log_total: Array
    """(R,): the logarithm of the sum of prior times Bayes factor."""
    leading: list[Subset]
    """The best subsets, in order, if they were asked for."""


@frozen(eq=False)
class Subsets:
    """All subsets of the `candidates`, on R data sets with the columns of `data`."""

    data: RegressionData
    log_prior: Array
    """(p + 1,), by size."""
    grams: Array
    """(q + 1, q + 1, R): correlation matrices."""
    n: Array
    """(R,)"""
    candidates: Sequence[int]
    """In the order of forward selection, so that good subsets are met early."""

    @classmethod
    def of(cls, data: RegressionData, log_prior: Array, grams: Array, n: Array) -> Self:
        """With the predictors ordered by forward selection on the data sets' mean."""
        gram, rest = grams.mean(axis=2), list(range(len(data.names)))
        owners, order = np.repeat(rest, data.widths), []
        while rest:
            pivots = np.diag(gram)[:-1]
            gains = gram[-1, :-1] ** 2 / np.where(pivots > COLLINEAR, pivots, np.inf)
            order.append(rest.pop(np.bincount(owners, gains)[rest].argmax()))
            for c in data.columns(order[-1:]):
                if gram[c, c] > COLLINEAR:
                    gram = gram - np.outer(gram[c], gram[c] / gram[c, c])
        return cls(data, log_prior, grams, n, order)

    def without(self, predictor: int) -> Self:
        return evolve(self, candidates=[j for j in self.candidates if j != predictor])

    def _gram(self, predictors: Sequence[int]) -> Array:
        columns = [*self.data.columns(predictors), -1]
        return np.asarray(self.grams[np.ix_(columns, columns)])

    def unexplained(self, subset: Subset) -> Array:
        """(R,): 1 - R²."""
        gram = self._gram(sorted(subset))
        return np.asarray(regressed(gram, len(gram) - 1)[0, 0])

    def log_weight(self, subset: Subset) -> Array:
        """(R,): the logarithm of prior times Bayes factor."""
        width = len(self.data.columns(subset))
        return self._log_weight(self.unexplained(subset), len(subset), width, self.n)

    def _log_weight(self, left: Array, size: Array | int, width: Array | int, n: Array) -> Array:
        return np.asarray(log_bayes_factor(left, width, n) + self.log_prior[size])

    def posterior(self, tolerance: float, leading: int = 0) -> SubsetPosterior:
        """Sum over the subsets, omitting at most `tolerance` times the best one's probability.

        `leading` is how many of the best to list, and needs one data set.
        """
        shift, bits = self._best_on_path(), np.arange(len(self.data.names))[:, None]
        sums, members, weights = np.zeros((len(bits) + 1, len(self.n))), [], []
        ends = self._leaves.members >> bits & 1
        ends = np.vstack([ends, np.ones(ends.shape[1])])
        for nodes, log_weights in self._weighed(tolerance):
            highest = shift.copy()
            np.maximum.at(highest, nodes.data_set, log_weights.max(axis=0))
            sums, shift = sums * np.exp(shift - highest), highest
            shares = ends @ np.exp(np.maximum(log_weights - shift[nodes.data_set], _UNDERFLOW))
            shares[:-1] += (nodes.members >> bits & 1) * shares[-1]
            sums += [np.bincount(nodes.data_set, row, len(self.n)) for row in shares]
            if leading:
                flat = log_weights.ravel()
                best = np.argpartition(flat, -min(leading, len(flat)))[-leading:]
                leaf, node = np.unravel_index(best, log_weights.shape)
                members += (self._leaves.members[leaf] | nodes.members[node]).tolist()
                weights += flat[best].tolist()
        ranked = [members[i] for i in np.argsort(np.negative(weights), kind="stable")[:leading]]
        return SubsetPosterior(
            np.minimum(sums[:-1] / sums[-1], 1).T,
            shift + np.log(sums[-1]),
            [frozenset(j for j in self.candidates if mask >> j & 1) for mask in ranked],
        )

    def _best_on_path(self) -> Array:
        """(R,): the highest log weight among the subsets that forward selection passes."""
        gram, width = self._gram(self.candidates), 0
        best = self._log_weight(gram[-1, -1], 0, 0, self.n)
        for size, j in enumerate(self.candidates, 1):
            gram, width = regressed(gram, self.data.widths[j]), width + self.data.widths[j]
            best = np.maximum(best, self._log_weight(gram[-1, -1], size, width, self.n))
        return best

    @cached_property
    def _order(self) -> list[int]:
        """Wide factors come first, where there are few nodes."""
        return sorted(self.candidates, key=lambda j: -self.data.widths[j])

    @cached_property
    def _leaves(self) -> _Nodes:
        """What the last levels add to a node, in the order in which `_branched` gives them."""
        zero, last = np.zeros(1, dtype=np.int64), self._order[-_UNPRUNED:]
        nodes = _Nodes(self._gram(last)[..., :1], zero, zero, zero)
        for j in last:
            nodes = nodes.branched(j, self.data.widths[j])
        return nodes

    def _weighed(self, tolerance: float) -> Iterator[tuple[_Nodes, Array]]:
        """The S nodes that survive pruning, in parts, and their L leaves' log weights, (L, S)."""
        order, zeros = self._order, np.zeros(len(self.n), dtype=np.int64)
        best, leaves = self._best_on_path(), self._leaves
        stack = [(0, _Nodes(self._gram(order), np.arange(len(self.n)), zeros, zeros))]
        while stack:
            depth, nodes = stack.pop()
            if nodes.gram.size > _CELLS and (half := len(nodes.members) // 2):
                first = np.arange(len(nodes.members)) < half
                stack += [(depth, nodes.take(first)), (depth, nodes.take(~first))]
            elif len(order) - depth > _UNPRUNED:
                nodes = nodes.branched(order[depth], self.data.widths[order[depth]])
                own, bound = self._bounds(nodes, len(order) - depth - 1)
                np.maximum.at(best, nodes.data_set, own)
                # The shares 2^-depth of the dropped nodes sum to at most 1 (Kraft's inequality).
                kept = bound > best[nodes.data_set] + math.log(tolerance / 2 ** (depth + 1))
                if kept.any():
                    stack.append((depth + 1, nodes if kept.all() else nodes.take(kept)))
            else:
                gram = nodes.gram
                for j in order[depth:]:
                    gram = _branched(gram, self.data.widths[j])
                sizes = np.bitwise_count(leaves.members)[:, None] + np.bitwise_count(nodes.members)
                widths, left = leaves.width[:, None] + nodes.width, gram.reshape(sizes.shape)
                yield nodes, self._log_weight(left, sizes, widths, self.n[nodes.data_set])

    def _bounds(self, nodes: _Nodes, undecided: int) -> tuple[Array, Array]:
        """(S,): the log weight of each node's own subset, and a bound on the sum under it."""
        n, size = self.n[nodes.data_set], np.bitwise_count(nodes.members)
        least = regressed(nodes.gram, len(nodes.gram) - 1)[0, 0]
        more = np.arange(undecided + 1)[:, None]
        ways = np.log([[math.comb(undecided, k)] for k in range(undecided + 1)])
        terms = self._log_weight(least, size + more, nodes.width + more, n) + ways
        bound = terms.max(axis=0) + math.log(undecided + 1)
        return self._log_weight(nodes.gram[-1, -1], size, nodes.width, n), bound
