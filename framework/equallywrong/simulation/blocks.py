"""Replicates in fixed blocks, so that each depends only on the seed, condition and index."""

import hashlib
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from equallywrong.asymptotics.pseudo_true import PseudoTrueFits
from equallywrong.core.batch import Batch
from equallywrong.core.comparison import Comparison
from equallywrong.core.errors import InputError, ModelError
from equallywrong.core.layout import layout_of, parameter_count
from equallywrong.core.protocols import is_multimodal
from equallywrong.core.truths import Categorical
from equallywrong.fitted.analysis import Analysis
from equallywrong.marginal.grid_selection import choose_grids
from equallywrong.marginal.precision import Tolerance
from equallywrong.marginal.shared_grid import Grids
from equallywrong.optimize.fitting import Starts

MAX_REPLICATES = 10**10
QUICK_METHODS = frozenset({"posterior", "calibrated", "ml", "aic", "bic", "vuong"})
"""Those that cost about one fit. Any other may cost hundreds, and so gets smaller pieces."""
_BUDGET = 3_500_000_000
"""The estimated cost of a few seconds' work, in points times (parameters + 1)⁵."""
_HIERARCHY_COST = 50_000_000
"""In those units: a hierarchy's posterior is far from normal at any n, and takes some 20 ms."""
_FIRST_BLOCK, _LAST_BLOCK = 100, 10_000
"""Blocks start small, so that a short run wastes little, and grow to amortise overheads."""
_BLOCK_POINTS = 150_000
"""Bounds the memory of a block. Like the other sizes, it fixes which data sets a seed gives."""
_ROUND: list[int] = [digit * 10**power for power in range(11) for digit in (1, 2, 5)]
_GRIDS_FROM, _PILOT_SIZE = 1000, 200
"""The replicate from which shared grids repay their cost, and the data sets that choose them."""


@frozen
class Block:
    index: int
    start: int
    size: int


@frozen
class Piece:
    """The replicates of one block that a method computes in one call."""

    block: Block
    start: int
    size: int


@frozen
class Schedule:
    """How a condition's replicates at one n are cut up. It never depends on a timing."""

    largest: int
    slow_piece: int
    shared: bool
    """Whether the quick methods share their fits. Those of costly models do not, since the job
    would be too long."""

    def pieces(self, replicates: int, *, quick: bool) -> Iterator[Piece]:
        step = self.largest if quick else self.slow_piece
        for block in blocks(replicates, self.largest):
            end = block.start + block.size
            for start in range(block.start, min(end, replicates), step):
                yield Piece(block, start, min(step, end - start))


def check_counts(replicates: float, seed: int) -> None:
    if not (1 <= replicates <= MAX_REPLICATES and replicates == int(replicates)):
        raise InputError(
            f"replicates must be a whole number from 1 to {MAX_REPLICATES:.0e}, not {replicates:g}."
        )
    check_resampling(None, seed)


def check_resampling(resamples: int | None, seed: int) -> None:
    if resamples is not None and not 20 <= resamples <= 10**6:
        raise InputError(f"resamples must be from 20 to 1,000,000, not {resamples}.")
    if seed < 0:
        raise InputError(f"The seed must be at least 0, not {seed}.")


def largest_block(comparison: Comparison, n: int) -> int:
    """The most data sets of size n that a block holds."""
    return 1 if _needs_smc(comparison) else _fitting_in_memory(reference_sample(comparison, n))


def _needs_smc(comparison: Comparison) -> bool:
    """SMC takes a second or more for each data set, and gains nothing from batching."""
    return any(map(is_multimodal, comparison.models))


def reference_sample(comparison: Comparison, n: int) -> Batch:
    """One data set, the same whatever the seed."""
    return _draw(comparison, np.random.default_rng(0), n, 1)


def _fitting_in_memory(batch: Batch) -> int:
    return _round(min(_BLOCK_POINTS // batch.weights.size, _LAST_BLOCK))


def schedule_of(comparison: Comparison, n: int) -> Schedule:
    """Pieces that take a few seconds at most, so that a run that is killed loses little."""
    if _needs_smc(comparison):
        return Schedule(1, 1, shared=True)
    batch = reference_sample(comparison, n)
    cost = batch.weights.size * sum((parameter_count(m) + 1) ** 5 for m in comparison.models)
    cost += _HIERARCHY_COST * sum(bool(layout_of(m).dependent) for m in comparison.models)
    largest, affordable = _fitting_in_memory(batch), _round(_BUDGET // cost)
    if affordable >= largest:
        return Schedule(largest, _smallest(largest), shared=largest > 1)
    return Schedule(affordable, _round(affordable // 128), shared=False)


def _round(size: int) -> int:
    """The largest of 1, 2, 5, 10, 20, ... that is at most `size`, or else 1."""
    return _ROUND[max(0, bisect(_ROUND, size) - 1)]


def _smallest(largest: int) -> int:
    return _round(min(largest // 20, _FIRST_BLOCK))


def blocks(replicates: int, largest: int) -> Iterator[Block]:
    """Growing blocks that end on round numbers, so that few replicates are wasted."""
    index = start = 0
    while start < replicates:
        size = min(_ROUND[bisect(_ROUND, start)] - start, largest) if start else _smallest(largest)
        yield Block(index, start, size)
        index, start = index + 1, start + size


@frozen(eq=False)
class Source:
    """A condition's data sets of size n, with what all their blocks share."""

    pseudo_true: PseudoTrueFits
    n: int

    def analysis(self, block: Block, seed: int, resamples: int | None = None) -> Analysis:
        """A block's data sets, ready for any method."""
        comparison = self.pseudo_true.comparison
        condition = int.from_bytes(hashlib.sha256(comparison.name.encode()).digest()[:16])
        stream = np.random.SeedSequence(seed, spawn_key=(condition, self.n, block.index))
        batch = _draw(comparison, rng := np.random.default_rng(stream), self.n, block.size)
        return Analysis(
            comparison.models,
            comparison.weights,
            batch,
            self._starts,
            self._tolerance,
            int(rng.integers(2**63)),
            comparison.truth if isinstance(comparison.truth, Categorical) else None,
            resamples,
            self._grids if batch.shared and block.start >= _GRIDS_FROM else None,
            in_simulation=True,
        )

    @property
    def _tolerance(self) -> Tolerance:
        return Tolerance(self.pseudo_true.comparison.precision, np.inf)

    @cached_property
    def _starts(self) -> list[Starts]:
        return self.pseudo_true.starts(self.n)

    @cached_property
    def _grids(self) -> Grids:
        """They are chosen on a fixed pilot sample, so that every block gets the same."""
        comparison = self.pseudo_true.comparison
        sample = _draw(comparison, np.random.default_rng(0), self.n, _PILOT_SIZE)
        return choose_grids(
            comparison.models, sample, comparison.weights, self._tolerance, self._starts
        )


def narrowed(analysis: Analysis, first: int, size: int) -> Analysis:
    """Some of the data sets, with a separate seed and no fit made yet."""
    batch = analysis.batch.take(np.arange(first, first + size))
    # A model may cache work by the identity of this array, so each piece gets a new one.
    batch = evolve(batch, points=batch.points.copy())
    if not first:
        return evolve(analysis, batch=batch)
    seed = np.random.default_rng([analysis.seed, first]).integers(2**63)
    return evolve(analysis, batch=batch, seed=int(seed))


def _draw(comparison: Comparison, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
    batch = comparison.truth.draw(rng, n, replicates)
    if not isinstance(batch, Batch):
        raise ModelError(f"The truth's draw must return a Batch, not {type(batch).__name__}.")
    if len(batch) != replicates or (abs(batch.n - n) > 1e-9 * n).any():
        raise ModelError(
            f"Asked for {replicates} data sets of size {n}, the truth drew {len(batch)} "
            f"of size {batch.n[0]:g}."
        )
    return batch
