"""The sampling design of one data set: the order of its observations, and their groups."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.tables.checks import refuse_reordered

MIN_GROUPS = 5
"""Fewer cannot measure their spread: at a tie, four agree by chance one time in eight."""
_MAX_BLOCKS = 1024
"""Neighbours are summed into at most so many blocks, which the slowest cosines barely notice."""
_FEW_COLUMNS = 100
"""So few are summed sooner one by one than SciPy's sparse matrices are imported."""


@frozen(eq=False)
class Design:
    """How the n observations of one data set were sampled.

    With five groups or more, they are the independent units. Otherwise dependence is measured
    along the order of the observations.

    Parameters
    ----------
    rows : array of int, (n,)
        For each observation in its original order, its row among the batch's distinct points.
    groups : array of int, (n,), optional
        For each observation, its group's place in `group_names`.
    group_names : tuple of str
        The groups.
    group_noun : str
        What a report calls a group.
    """

    rows: Array
    groups: Array | None = None
    group_names: tuple[str, ...] = ()
    group_noun: str = "group"

    def labelled(self, labels: Any, index: Sequence[Any] | None = None) -> Self:
        """With a group for each distinct one of the `labels`, which has one an observation.

        If they are a series, and the observations have an `index`, the two must be in one order.
        """
        if index is not None and hasattr(labels, "iloc"):
            refuse_reordered(index, labels.index, "The observations and their groups")
        groups, names = _numbered(labels, len(self.rows))
        return evolve(self, groups=groups, group_names=names)

    @property
    def by_group(self) -> bool:
        return len(self.group_names) >= MIN_GROUPS

    @cached_property
    def blocks(self) -> Array:
        """(n,): each observation's group if `by_group`, or else its run of neighbours."""
        if self.by_group and self.groups is not None:
            return self.groups
        n = len(self.rows)
        return np.arange(n) * min(n, _MAX_BLOCKS) // n

    @cached_property
    def sizes(self) -> Array:
        """(B,): the observations in each block."""
        return np.bincount(self.blocks).astype(float)

    def block_sums(self, values: Array) -> Array:
        """From the rows' values (P, m) to the blocks' (B, m)."""
        if np.array_equal(self.blocks, self.rows) and self.sizes.tolist() == [1] * len(values):
            return values
        if values.shape[1] > _FEW_COLUMNS:
            return np.asarray(self._members @ values)
        return np.column_stack([np.bincount(self.blocks, v[self.rows]) for v in values.T])

    @cached_property
    def _members(self) -> Any:
        return scipy.sparse.csr_array((np.ones(len(self.rows)), (self.blocks, self.rows)))

    def row_counts(self, block_counts: Array) -> Array:
        """From how often each block is drawn, (R, B), to how often each row is, (R, P)."""
        return np.ascontiguousarray(block_counts @ self._members)


def _numbered(labels: Any, n: int) -> tuple[Array, tuple[str, ...]]:
    """Each label's number, and the names in order of first appearance."""
    if isinstance(labels, str) or np.ndim(labels) != 1:
        raise InputError("Give the groups as one label for each observation, or a column's name.")
    if len(labels) != n:
        raise InputError(f"There are {n:,} observations, but {len(labels):,} group labels.")
    values: Sequence[Any] = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(values))}
    groups = np.fromiter(map(numbers.__getitem__, values), int, n)
    names = tuple(map(str, numbers))
    if missing := [g for g, name in enumerate(names) if name.strip() in _MISSING]:
        raise InputError(
            f"Observation {np.argmax(groups == missing[0]) + 1} has no group: its label is "
            f"{names[missing[0]]!r}. Give every observation one."
        )
    if len(names) == 1:
        raise InputError(
            f"Every observation is in the one group {names[0]!r}, which leaves nothing to compare "
            "it with. Without groups, dependence is measured along the order of the rows."
        )
    return groups, names


_MISSING = "", "None", "nan", "NaN", "NaT", "NA", "<NA>", "N/A", "#N/A"
"""As Python, pandas, R and spreadsheets write a missing value."""
