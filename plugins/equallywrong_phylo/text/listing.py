"""Long lists of names, cut short for a message."""

from collections.abc import Sequence

SHOWN = 3
"""Enough to recognise the kind, on one line."""


def some_of(names: Sequence[str]) -> str:
    more = len(names) - SHOWN
    return ", ".join(names[:SHOWN]) + f" and {more:,} more" * (more > 0)
