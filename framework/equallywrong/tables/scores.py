"""What a reader returns, and what a plugin hands over to add a format."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import Factory, field, frozen

from equallywrong.base.data import Array


@frozen(eq=False)
class Scores:
    """The log-likelihoods of P observations or site patterns under K models."""

    names: tuple[str, ...]
    """The models, in the order of the input."""
    values: Array
    """(P, K)."""
    counts: Array = field(default=Factory(lambda self: np.ones(len(self.values)), takes_self=True))
    """(P,): how many observations each row stands for."""
    resolution: Array | float = 0.0
    """One unit of the last digit that the file prints for each value. Broadcasts to (P, K)."""
    labels: Sequence[str] | None = None
    """What the file calls each row."""
    unit: str = "observation"
    """What a row is: "observation", "site" or "pattern"."""
    notices: tuple[str, ...] = ()
    """What the reader skipped or assumed."""


@frozen
class Reader:
    """A file format. Both functions take the text of the file."""

    name: str
    recognises: Callable[[str], bool]
    read: Callable[[str], Scores]
