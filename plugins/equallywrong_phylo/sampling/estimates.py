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
_PERIODS = 4
"""Each chain is also cut into so many batches."""
STUDENT = 1.18
"""Widens the error between eight chains, so that two of it make a 95% interval."""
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


def split_posteriors(rounds: Sequence[Round]) -> Keyed:
    """Each split's posterior and standard error.

    The error is the larger of those between independent chains and between batches. The first
    shows chains that disagree, and the second is the steadier.
    """
    chains, ends = rounds[0].counts.shape[1], np.cumsum([one.sweeps for one in rounds])
    present = summed(*(Keyed(one.keys, one.counts[..., :1].sum(axis=1)) for one in rounds))
    present = present.where(present.rows[:, 0] >= _RAREST * chains * ends[-1])
    keys, shares = present.keys, present.rows[..., None] / (chains * ends[-1])
    middles = ends - np.diff(ends, prepend=0) / 2
    _, periods = np.unique(middles * _PERIODS // ends[-1], return_inverse=True)
    sums, sweeps = np.zeros((len(keys), periods[-1] + 1, chains, 2)), np.zeros(periods[-1] + 1)
    for period, one in zip(periods, rounds, strict=True):
        rows = Keyed(one.keys, one.counts.reshape(len(one.keys), -1)).at(keys)
        sums[:, period] += rows.reshape(len(keys), chains, 2)
        sweeps[period] += one.sweeps
    batches = (sums[..., 0] + shares * (1 - shares) * sums[..., 1]) / (chains * ends[-1])
    values = batches.sum(axis=(1, 2))
    residuals = batches - np.outer(values, sweeps / (chains * ends[-1]))[..., None]
    between_chains = residuals.sum(axis=1).var(axis=1, ddof=1) * chains * STUDENT**2
    between_batches = residuals.var(axis=(1, 2), ddof=1) * residuals[0].size
    # A split that no sweep lacked may still be lacking in about one of as many again.
    errors = np.sqrt(np.maximum(between_chains, between_batches)).clip(1 / (chains * ends[-1]), 0.5)
    return Keyed(keys, np.c_[values.clip(0, 1), errors])
