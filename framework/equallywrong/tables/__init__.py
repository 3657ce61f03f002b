"""Readers of users' tables: log-likelihoods of each observation, and raw observations."""

from equallywrong.tables.files import read_observations, read_scores
from equallywrong.tables.scores import Reader, Scores

__all__ = ["Reader", "Scores", "read_observations", "read_scores"]
