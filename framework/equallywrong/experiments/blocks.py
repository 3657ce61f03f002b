"""Replicates in fixed blocks, so that each depends only on the seed, condition and index."""

import hashlib
from collections.abc import Iterator

import numpy as np
from attrs import frozen

from equallywrong.base.comparison import Comparison
from equallywrong.base.data import Batch
from equallywrong.base.errors import InputError, ModelError
from equallywrong.base.truths import Categorical
from equallywrong.integration.ledger import Tolerance
from equallywrong.methods.analysis import Analysis
from equallywrong.theory.landscape import Landscape

MAX_REPLICATES = 10**10


@frozen
class Block:
    index: int
    start: int
    size: int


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
    """As many data sets as make about 100,000 points."""
    points = _draw(comparison, np.random.default_rng(0), n, 1).weights.size
    return int(np.clip(100_000 // points, 1, 4000))


def blocks(replicates: int, largest: int) -> Iterator[Block]:
    """Blocks that double up to the largest, so that a short run computes little to spare."""
    index = start = 0
    while start < replicates:
        size = int(np.clip(start, max(1, largest // 32), largest))
        yield Block(index, start, size)
        index, start = index + 1, start + size


def analysis_of(
    landscape: Landscape, n: int, block: Block, seed: int, resamples: int | None = None
) -> Analysis:
    """A block's data sets, ready for any method."""
    comparison = landscape.comparison
    condition = int.from_bytes(hashlib.sha256(comparison.name.encode()).digest()[:16])
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(condition, n, block.index)))
    batch = _draw(comparison, rng, n, block.size)
    starts, own_seed = landscape.starts(n), int(rng.integers(2**63))
    tolerance = Tolerance(comparison.precision, np.inf)
    space = comparison.truth if isinstance(comparison.truth, Categorical) else None
    return Analysis(
        comparison.models, comparison.weights, batch, starts, tolerance, own_seed, space, resamples
    )


def _draw(comparison: Comparison, rng: np.random.Generator, n: int, replicates: int) -> Batch:
    batch = comparison.truth.draw(rng, n, replicates)
    if not isinstance(batch, Batch):
        raise ModelError(f"The truth's draw must return a Batch, not {type(batch).__name__}.")
    if len(batch) != replicates or (abs(batch.n - n) > 1e-9 * n).any():
        raise ModelError(
            f"Asked for {replicates} data sets of size {n}, the truth drew {len(batch)} "
            f"of size {batch.n[0]:g}."
        )
    return batch
