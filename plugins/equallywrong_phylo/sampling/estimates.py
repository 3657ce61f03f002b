"""Clade posteriors and their standard errors, from the chains' tallies.

At equilibrium a split is gained as often as it is lost. Its odds are therefore its rate of gain
while absent over its rate of loss while present. Those rates are summed from the moves'
probabilities, so the luck of each acceptance drops out, and with it most of a count's variance.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from equallywrong import Array

from .keyed import Keyed, summed

_RAREST = 0.001
"""Splits that are sampled less often are not estimated."""
_UNBALANCED = 0.1
"""With a larger error, the chains are too far from equilibrium to use more than the count."""
_PERIODS = 4
"""Each chain is also cut into so many batches."""


@frozen(eq=False)
class Round:
    """What all chains did with the same proposals."""

    sweeps: int
    """Of each chain."""
    keys: Array
    tallies: Array
    """(keys, chains, 3): the sweeps with the split present, and the flows in and out."""


def _balanced(tallies: Array, sweeps: Array | float) -> Array:
    share = (tallies[..., 0] / sweeps).clip(0, 1)
    gained, lost = share * tallies[..., 1], (1 - share) * tallies[..., 2]
    # Where hardly anything flows, the count stands.
    return np.asarray((gained + 1e-9 * share) / (gained + lost + 1e-9))


def _jackknife(batches: Array, sweeps: Array) -> Array:
    """The standard errors, from tallies (keys, B, 3) of batches with these (B,) sweeps."""
    left_out = _balanced(batches.sum(axis=1, keepdims=True) - batches, sweeps.sum() - sweeps)
    return np.asarray(left_out.std(axis=1) * np.sqrt(len(sweeps) - 1))


def split_posteriors(rounds: Sequence[Round]) -> Keyed:
    """Each split's posterior and standard error.

    The error is the larger of those between independent chains and between batches. The first
    shows chains that disagree, and the second is the steadier.
    """
    chains, ends = rounds[0].tallies.shape[1], np.cumsum([one.sweeps for one in rounds])
    present = summed(*(Keyed(one.keys, one.tallies[..., :1].sum(axis=1)) for one in rounds))
    keys = present.keys[present.rows[:, 0] >= _RAREST * chains * ends[-1]]
    middles = ends - np.diff(ends, prepend=0) / 2
    _, periods = np.unique(middles * _PERIODS // ends[-1], return_inverse=True)
    tallies, sweeps = np.zeros((len(keys), periods[-1] + 1, chains, 3)), np.zeros(periods[-1] + 1)
    for period, one in zip(periods, rounds, strict=True):
        rows = Keyed(one.keys, one.tallies.reshape(len(one.keys), -1)).at(keys)
        tallies[:, period] += rows.reshape(len(keys), chains, 3)
        sweeps[period] += one.sweeps
    between_chains = _jackknife(tallies.sum(axis=1), np.full(chains, ends[-1]))
    between_batches = _jackknife(tallies.reshape(len(keys), -1, 3), sweeps.repeat(chains))
    # A split that no sweep lacked may still be lacking in about one of as many again.
    errors = np.maximum(np.maximum(between_chains, between_batches), 1 / (chains * ends[-1]))
    whole, sweeps = tallies.sum(axis=(1, 2)), chains * ends[-1]
    values = np.where(errors < _UNBALANCED, _balanced(whole, sweeps), whole[:, 0] / sweeps)
    return Keyed(keys, np.c_[values.clip(0, 1), errors.clip(max=0.5)])
