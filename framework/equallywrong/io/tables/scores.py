"""What a reader returns, and what a plugin hands over to add a format."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
from attrs import Factory, evolve, field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError

MAX_VALUES = 25 * 10**6
"""A diagnosis holds about ten copies of the values in double precision, whatever their type."""


@frozen(eq=False)
class Scores:
    """The pointwise log-likelihoods of P observations or site patterns under K models.

    Parameters
    ----------
    names : tuple of str
        The models, in the order of the input.
    values : ndarray
        (P, K).
    counts : ndarray
        (P,): how many observations each row stands for; 1 by default.
    resolution : ndarray or float
        One unit of the last digit that the file prints for each value. Broadcasts to (P, K).
    labels : sequence of str, optional
        What the file calls each row.
    unit : {"observation", "site", "pattern"}
        What a row is.
    notices : tuple of str
        What the reader skipped or assumed.
    groups : sequence, optional
        Each row's group, such as its subject.
    """

    names: tuple[str, ...]
    values: Array
    counts: Array = field(default=Factory(lambda self: np.ones(len(self.values)), takes_self=True))
    resolution: Array | float = 0.0
    labels: Sequence[str] | None = None
    unit: str = "observation"
    notices: tuple[str, ...] = ()
    groups: Any = None

    @property
    def ordered(self) -> bool:
        """Whether the rows are single observations, in their original order."""
        return self.unit != "pattern" and bool((self.counts == 1).all())

    @staticmethod
    def check_size(values: int) -> None:
        """Refuse so many values as would not fit in memory. Call it before reading them."""
        if values > MAX_VALUES:
            raise InputError(f"The number of values is past the limit of {MAX_VALUES:,}.")

    def printed_as(self, samples: Sequence[Sequence[str]]) -> Self:
        """A copy whose `resolution` is inferred from some of each model's values, as text."""
        columns = np.where(np.isfinite(self.values), np.abs(self.values), 0).T
        steps = np.array([_step(*pair) for pair in zip(columns, samples, strict=True)])
        # A constant such as -1 says nothing about how many digits the file would print.
        steps[np.ptp(columns, axis=1) == 0] = steps.min(axis=0)
        return evolve(self, resolution=steps.T)


def _step(sizes: Array, sample: Sequence[str]) -> Array:
    """One unit of the last digit, for fixed decimals or fixed significant digits.

    Trailing zeros may be missing, so the longest numbers set the format: whichever of the two
    more numbers fill. The extremes are added because they tell the two apart.
    """
    extremes = sizes.max(), sizes.min()
    numbers = [*map(Decimal, sample), *(Decimal(str(size)).normalize() for size in extremes)]
    spelled = [number.as_tuple() for number in numbers if number.is_finite() and number]
    places = [int(number.exponent) for number in spelled] or [0]
    digits = [len(number.digits) for number in spelled] or [1]
    finest = 10.0 ** min(*places, 0)
    if places.count(min(places)) >= digits.count(max(digits)):
        return np.full(len(sizes), finest)
    decades = np.floor(np.log10(np.maximum(sizes, max(finest, np.finfo(float).tiny))))
    return np.asarray(np.exp(np.log(10) * (decades + 1 - max(digits))))


@frozen
class Reader:
    """A file format of pointwise log-likelihoods, for `diagnose`.

    Parameters
    ----------
    name : str
        The format's name.
    recognises : callable
        Takes the text of a file, and says whether it is in this format.
    read : callable
        Takes the text of the file, and returns `Scores`.
    """

    name: str
    recognises: Callable[[str], bool]
    read: Callable[[str], Scores]
