"""What a check is given, and how it fails."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.base.comparison import Comparison
from equallywrong.base.data import Array
from equallywrong.theory.landscape import Landscape, survey
from equallywrong.theory.local import LocalFit


class Violation(AssertionError):
    """A check failed. The message says how, and what to look at."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Violation(message)


@frozen(eq=False)
class Case:
    """A problem at one choice of its settings. The seed is never searched."""

    comparison: Comparison
    seed: int

    @cached_property
    def landscape(self) -> Landscape:
        return survey(self.comparison)

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def best_fits(self) -> Iterator[LocalFit]:
        for k in range(len(self.comparison.models)):
            if (i := self.landscape.best_of(k)) is not None and self.landscape.fits[i].regular:
                yield self.landscape.fits[i]

    def around(self, fit: LocalFit, count: int) -> Array:
        """Parameter values (d, count) that the data could plausibly suggest, inside the bounds."""
        box, centre = fit.piece.box, fit.theta[:, None]
        width = (self.landscape.nodes.mean(fit.scores**2)[:, None] + box.scale**-2) ** -0.5
        low = np.maximum(
            centre - width / 3,
            np.where(
                fit.side[:, None] > 0,
                centre + np.minimum(width, box.high - centre) / 20,
                (centre + box.low) / 2,
            ),
        )
        high = np.minimum(
            centre + width / 3,
            np.where(
                fit.side[:, None] < 0,
                centre - np.minimum(width, centre - box.low) / 20,
                (centre + box.high) / 2,
            ),
        )
        return np.asarray(low + (high - low) * self.rng.random((len(centre), count)))


def place(fit: LocalFit, theta: Array) -> str:
    at = ", ".join(f"{name}={value:.6g}" for name, value in fit.piece.describe(theta).items())
    return f"model {fit.piece.model.name!r}" + (f" at {at}" if at else "")
