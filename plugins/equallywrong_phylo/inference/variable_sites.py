"""Recognise an alignment from which the constant sites were removed."""

import numpy as np

from equallywrong import Array

_PLAIN = 10
"""Constant sites that are expected and absent. Chance does that once in 20,000 alignments."""
_SAMPLE = 300
"""Sites, which are enough for rough distances between taxa."""


def may_be_constant(states: Array) -> Array:
    """For each site of (taxa, sites), whether some state is allowed in every taxon."""
    return np.asarray(np.bitwise_and.reduce(states, axis=0) > 0)


def lacks_constant_sites(states: Array, missing: int) -> bool:
    """Whether no site is the same in all taxa with data, and that cannot be put down to chance.

    A short or saturated alignment may have none. So the chance of a constant site is estimated, as
    the product over taxa of the identity to the most similar earlier one. That is too low where
    rates vary, which errs toward no correction.
    """
    known = states != missing
    same = np.bitwise_and.reduce(states, axis=0) == np.bitwise_or.reduce(states * known, axis=0)
    informative = known.sum(axis=0) > 1
    if (same & informative).any() or informative.sum() < _PLAIN:
        return False
    sample = states[:, np.flatnonzero(informative)[:: 1 + informative.sum() // _SAMPLE]]
    identities = [(sample[:j] & sample[j] > 0).mean(axis=1).max() for j in range(1, len(sample))]
    return bool(informative.sum() * np.prod(identities) >= _PLAIN)
