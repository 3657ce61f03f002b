"""Share the work among moves and splits, by what each achieves and where it is needed."""

import numpy as np

from equallywrong import Array
from equallywrong_phylo.moves.state import COLUMNS, LENGTH, MOVED, REDRAW, REDRAWS, SPENT, TRIED

from .keyed import Keyed

COSTLY = 1e5
"""Past this `edge_cost`, walking around the tree is free beside the fits, so work is better
concentrated. Branch lengths are then known closely, and only a redraw moves enough of them."""
_FACTORS = np.array([[1, 6, 2, 2, 7], [1, 2, 1, 1, 7]])
_LEAST_RATES = np.array([1, 0.05, 0.01, 0.01, 0.1])
"""Each move is tried at this factor times the root of its changes for each edge that it fits, and
at least so often. The second row is for costly data."""
_FIRST_SUCCESS, _FIRST_COST = np.array([1, 0.2, 0.05, 0.05, 0.2]), np.array([1, 2, 6, 6, 2])
"""Of a move that has not been tried at a split, with the weight of one try."""
_MOST_SPENT = 2.5
"""Edges that one move may fit at one split in an average sweep."""
_FULL_ATTENTION = 0.5
"""A clade with this share of the worst variance may well be the worst, as errors are rough."""
_LEAST_ATTENTION = 0.2, 0.04
"""Even where every clade is known precisely, the branch lengths must keep moving. The second is for
costly data."""
_COMMON = 0.1
"""A clade's neighbours are those that it has in at least this share of its samples."""


def attention(edges: Array, counts: Array, keys: Array, errors: Keyed | None) -> Array:
    """For each of the sorted `keys`, the largest variance of a clade nearby, over the worst.

    `edges` are the clade, its sister and one of its parts, which were seen with these `counts`.
    """
    if errors is None:
        return np.ones(len(keys))
    rows = np.searchsorted(keys, edges[:, 0])
    common = counts >= _COMMON * np.bincount(rows, counts)[rows]
    clade, sister, child = edges[common].T
    around = np.stack([clade, sister, clade ^ sister, child, clade ^ child])
    need = (errors.at(keys)[:, 0] / errors.rows.max()) ** 2
    near = Keyed(keys, need[:, None]).at(around.ravel()).reshape(around.shape).max(axis=0)
    np.maximum.at(need, rows[common], near)
    return np.asarray(need / _FULL_ATTENTION)


def attempt_rates(tally: Array, attention: Array, costly: bool) -> Array:
    """With one more row, for the splits that are not in the table."""
    tally = np.r_[tally, np.zeros((1, COLUMNS))]
    attention = attention.clip(_LEAST_ATTENTION[costly], 1)
    tried, spent = tally[:, TRIED:MOVED] + 1, tally[:, SPENT:] + _FIRST_COST
    rates = _FACTORS[int(costly)] * np.sqrt((tally[:, MOVED:SPENT] + _FIRST_SUCCESS) / spent)
    rates = np.minimum(rates.clip(_LEAST_RATES, 1), _MOST_SPENT * tried / spent)
    rates[:, LENGTH] = 1
    rates *= np.r_[attention, 1][:, None]
    # Only where the errors are largest is a clade redrawn more than once.
    rates[:, REDRAW] *= np.maximum(np.r_[attention, 0] ** 4, 1 / REDRAWS)
    return np.asarray(rates)
