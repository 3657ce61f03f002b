"""Gene trees of four species under the multispecies coalescent, and their site patterns under JC.

The species tree is ((a, b), (c, d)), with one sequence from each species, one population size and a
clock. Heights are in coalescent units above the two cherries. Every gene tree is a relabelling of
one of two rooted shapes, so probabilities are computed on those and then permuted.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import permutations, product

import numpy as np
from attrs import frozen

from equallywrong import Array
from equallywrong_phylo.likelihood.quartets.jukes_cantor import (
    JukesCantorTree,
    Shape,
    class_of,
    pattern_classes,
)

_BALANCED = ((0, -1, -1, 2), (1, 1, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 1, 0))
_CATERPILLAR = ((0, -1, 1, 0), (1, 1, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, -1, 2))
"""The unrooted branches of ((a, b), (c, d)) and (((a, b), c), d), as in `Shape.lengths`. The
parameters are the species' tip length and the heights of the three coalescences."""
_RATES = np.array([[6], [3], [1]])
"""Of coalescence among four, three and two lineages."""
_ORDER = 12
"""Gauss nodes for each waiting time: good to 1e-12 up to θ = 0.2 and an internal branch of 10."""


@cache
def relabellings(*, star: bool) -> Array:
    """(G, 15): how the symmetries of a star, or of ab|cd, permute the classes of site patterns."""
    classes = class_of(4).reshape(4, 4, 4, 4)
    first = np.unique(classes, return_index=True)[1]
    orders = [o for o in permutations(range(4)) if star or {*o[:2]} in ({0, 1}, {2, 3})]
    return np.array([classes.transpose(order).ravel()[first] for order in orders])


@frozen
class _History:
    """A rooted shape, and how many of the two cherries coalesce below the root population."""

    probability: float
    lengths: tuple[tuple[int, ...], ...]
    early: int

    @property
    def labellings(self) -> Array:
        """They are equally likely. Four lineages that reach the root are exchangeable."""
        return relabellings(star=not self.early)


@frozen
class Coalescent:
    internal: float
    """The unrooted species tree's, in units of 2N generations. The root halves it."""
    theta: float
    """4Nμ a site, so that a coalescent unit is θ/2 changes a site."""
    t: float
    """The age of both cherries, in changes a site."""

    @property
    def symmetries(self) -> Array:
        return relabellings(star=not self.internal)

    def draw(self, rng: "np.random.Generator", genes: int) -> Array:
        """(genes, 15): the pattern probabilities on independent gene trees."""
        histories, result = self._histories(), np.empty((genes, 15))
        chosen = rng.choice(len(histories), genes, p=[h.probability for h in histories])
        for k in np.unique(chosen).tolist():
            history, rows = histories[k], np.flatnonzero(chosen == k)
            early = -np.log1p(-self._joined * rng.random((history.early, len(rows))))
            waits = rng.standard_exponential((3 - history.early, len(rows)))
            labels = rng.choice(history.labellings, len(rows))
            result[rows] = np.take_along_axis(self._patterns(history, early, waits), labels, axis=1)
        return result

    def moments(self) -> Array:
        """(15, 15): the probability of each pair of patterns at two sites of one gene.

        Its rows sum to the probabilities at one site.
        """
        total = np.zeros((15, 15))
        for history, times, weights in self._quadrature():
            p = self._patterns(history, times[: history.early], times[history.early :])
            pairs, labels = (p.T * weights) @ p, history.labellings
            total += history.probability * pairs[labels[:, :, None], labels[:, None]].mean(axis=0)
        return np.asarray(total / total.sum())

    @property
    def _joined(self) -> float:
        """The probability that a cherry's two lineages coalesce below the root."""
        return -math.expm1(-self.internal / 2)

    def _histories(self) -> list[_History]:
        q = self._joined
        histories = [
            _History(probability * share, lengths, early)
            for early, probability in enumerate([(1 - q) ** 2, 2 * q * (1 - q)])
            for lengths, share in ((_BALANCED, 1 / 3), (_CATERPILLAR, 2 / 3))
        ]
        return [h for h in (*histories, _History(q * q, _BALANCED, 2)) if h.probability]

    def _quadrature(self) -> Iterator[tuple[_History, Array, Array]]:
        """Each history's early heights and standard exponential waits, (3, N), with weights."""
        x, mass = np.polynomial.legendre.leggauss(_ORDER)
        height = (x + 1) * self.internal / 4
        early = np.c_[height, mass * np.exp(-height)]
        late = np.transpose(np.polynomial.laguerre.laggauss(_ORDER))
        for history in self._histories():
            grid = np.array(list(product(*[early] * history.early, *[late] * (3 - history.early))))
            weights = grid[..., 1].prod(axis=1)
            yield history, grid[..., 0].T, weights / weights.sum()

    def _patterns(self, history: _History, early: Array, waits: Array) -> Array:
        """(N, 15), before relabelling."""
        late = self.internal / 2 + (waits / _RATES[history.early :]).cumsum(axis=0)
        heights = np.vstack([early, late]) * self.theta / 2
        tree = JukesCantorTree("gene", Shape((0, 1), (2, 3), history.lengths), ())
        patterns, sizes = pattern_classes(4)
        p = tree.pattern_probabilities(patterns, np.insert(heights, 0, self.t, axis=0)).T * sizes
        return np.asarray(p / p.sum(axis=1, keepdims=True))
