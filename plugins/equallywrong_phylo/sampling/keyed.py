"""Rows of numbers under integer keys, which add up key by key."""

import numpy as np
from attrs import frozen

from equallywrong import Array


@frozen(eq=False)
class Keyed:
    keys: Array
    """Sorted and distinct."""
    rows: Array

    def at(self, keys: Array) -> Array:
        """The rows of these keys, with zeros for those that are absent."""
        if not len(self.keys):
            return np.zeros((len(keys), self.rows.shape[1]))
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.asarray(self.rows[places] * (self.keys[places] == keys)[:, None])

    def where(self, kept: Array) -> "Keyed":
        return Keyed(self.keys[kept], self.rows[kept])


def sums_by(groups: Array, rows: Array, count: int) -> Array:
    return np.stack([np.bincount(groups, column, count) for column in rows.T], axis=1)


def summed(*parts: Keyed) -> Keyed:
    """The parts' keys may repeat, in any order."""
    keys, groups = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
    return Keyed(keys, sums_by(groups, np.concatenate([part.rows for part in parts]), len(keys)))
