"""Read a user's file."""

from collections.abc import Sequence
from pathlib import Path

from equallywrong.base.data import Array
from equallywrong.tables.scores import Reader, Scores


def read_scores(path: str | Path, readers: Sequence[Reader] = ()) -> Scores:
    """Read log-likelihoods."""
    raise NotImplementedError


def read_observations(
    path: str | Path, columns: Sequence[str] | None = None
) -> tuple[Array, tuple[str, ...]]:
    """Read raw observations."""
    raise NotImplementedError
