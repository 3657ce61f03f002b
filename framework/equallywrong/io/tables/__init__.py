"""Readers of users' tables: log-likelihoods of each observation, and raw observations."""

from equallywrong.io.tables.arrays import as_numbers, as_scores, chosen_columns, without_groups
from equallywrong.io.tables.files import read_labels, read_observations, read_scores
from equallywrong.io.tables.scores import Reader, Scores

__all__ = [
    "Reader",
    "Scores",
    "as_numbers",
    "as_scores",
    "chosen_columns",
    "read_labels",
    "read_observations",
    "read_scores",
    "without_groups",
]
