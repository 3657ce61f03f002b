"""A hash table of keys that NumPy builds and kernels read."""

from typing import NamedTuple

import numpy as np

from equallywrong import Array
from equallywrong_phylo.compiled.jit import kernel

MIXER = 0x2545F4914F6CDD1D
"""An odd number with scattered bits. `a ^ b * MIXER`, which wraps around, is a key for a pair."""


class Index(NamedTuple):
    keys: Array
    buckets: Array
    """With linear probing: the row of each key, or -1."""


def index_of(keys: Array) -> Index:
    """At most a quarter full."""
    buckets = np.full(4 << len(keys).bit_length(), -1, np.int32)
    rows, places = np.arange(len(keys)), keys >> 1
    while len(rows):
        places = places & len(buckets) - 1
        free = buckets[places] < 0
        buckets[places[free]] = rows[free]
        left = buckets[places] != rows
        rows, places = rows[left], places[left] + 1
    return Index(keys, buckets)


@kernel
def row_of(index: Index, key: int) -> int:
    """One past the last row, if the key is absent."""
    mask = len(index.buckets) - 1
    place = key >> 1 & mask
    while index.buckets[place] >= 0:
        if index.keys[index.buckets[place]] == key:
            return int(index.buckets[place])
        place = place + 1 & mask
    return len(index.keys)
