"""Clade posteriors and their standard errors, from the chains' tallies.

At equilibrium a split is gained as often as it is lost, so the summed probabilities of the moves
that would gain it, less those that would lose it, have mean 0. They are large where a chain has by
luck lacked the split too long. As a control variate, they take that luck out of its count.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array

from .keyed import Keyed, summed

_RAREST = 0.001
"""Splits that are sampled less often are not estimated."""
PERIODS = 4
"""Each chain is also cut into so many batches."""
_WIDENING = 1.22
"""The power of a variance ratio. Where eight chains differ as much as they can beside their
batches, two errors then make Student's 95% interval."""
_DAMPING = 4
"""Added to a round's flow, so that a split which has hardly changed keeps about its count."""


@frozen(eq=False)
class Round:
    """What all chains did with the same proposals."""

    sweeps: int
    """Of each chain."""
    keys: Array
    counts: Array
    """(keys, chains, 2): the sweeps with the split present, and the control variate."""

    @classmethod
    def of(cls, sweeps: int, keys: Array, tallies: Array) -> "Round":
        """From tallies (keys, chains, 3) of presence, gains and losses.

        For a split of posterior p that changes F times a sweep, the best coefficient is
        2 p (1 - p) / F. Each chain takes F from the others, which keeps its estimate unbiased.
        """
        present, gained, lost = np.moveaxis(tallies, 2, 0)
        others = (gained + lost).sum(axis=1, keepdims=True) - gained - lost
        control = (gained - lost) * 2 * sweeps * (tallies.shape[1] - 1) / (others + _DAMPING)
        return cls(sweeps, keys, np.stack([present, control], axis=2))


def standard_errors(residuals: Array) -> Array:
    """Of sums over (..., batches, chains), from each term less its expectation.

    The variance between batches is the steadier, and that between independent chains shows those
    that disagree. It has few degrees of freedom, so it is widened as far as it is the larger.
    """
    batches, chains = residuals.shape[-2:]
    between_chains = residuals.sum(axis=-2).var(axis=-1, ddof=1) * chains
    between_batches = residuals.var(axis=(-2, -1), ddof=1) * batches * chains
    ratio = np.maximum(between_chains / between_batches.clip(1e-300), 1)
    return np.asarray(np.sqrt(between_batches * ratio**_WIDENING))


def split_posteriors(rounds: Sequence[Round]) -> Keyed:
    """Each split's posterior and standard error."""
    chains, ends = rounds[0].counts.shape[1], np.cumsum([one.sweeps for one in rounds])
    present = summed(*(Keyed(one.keys, one.counts[..., :1].sum(axis=1)) for one in rounds))
    present = present.where(present.rows[:, 0] >= _RAREST * chains * ends[-1])
    keys, shares = present.keys, present.rows[..., None] / (chains * ends[-1])
    middles = ends - np.diff(ends, prepend=0) / 2
    _, periods = np.unique(middles * PERIODS // ends[-1], return_inverse=True)
    sums, sweeps = np.zeros((len(keys), periods[-1] + 1, chains, 2)), np.zeros(periods[-1] + 1)
    for period, one in zip(periods, rounds, strict=True):
        rows = Keyed(one.keys, one.counts.reshape(len(one.keys), -1)).at(keys)
        sums[:, period] += rows.reshape(len(keys), chains, 2)
        sweeps[period] += one.sweeps
    batches = (sums[..., 0] + shares * (1 - shares) * sums[..., 1]) / (chains * ends[-1])
    values = batches.sum(axis=(1, 2))
    residuals = batches - np.outer(values, sweeps / (chains * ends[-1]))[..., None]
    # A split that no sweep lacked may still be lacking in about one of as many again.
    errors = standard_errors(residuals).clip(1 / (chains * ends[-1]), 0.5)
    return Keyed(keys, np.c_[values.clip(0, 1), errors])
