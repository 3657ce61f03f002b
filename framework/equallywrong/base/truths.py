"""Ready-made true distributions."""

import numpy as np
from attrs import field, frozen

from equallywrong.base.data import Array, Batch
from equallywrong.base.errors import InputError


@frozen(eq=False)
class Categorical:
    """A truth on finitely many points. A draw costs the same at any n.

    A point may stand for a class of `multiplicity` outcomes that no model tells apart; its
    probability is then that of the whole class.
    """

    points: Array = field(converter=np.asarray)
    probabilities: Array = field(converter=np.asarray)
    multiplicity: Array = field(default=np.ones(1), converter=np.asarray)

    def __attrs_post_init__(self) -> None:
        if self.probabilities.shape != self.points.shape[:1]:
            raise InputError("A Categorical needs one probability for each point.")
        if not (self.probabilities.min() >= 0 and abs(self.probabilities.sum() - 1) < 1e-9):
            raise InputError(
                "The truth's probabilities must be at least 0 and sum to 1; they reach down to "
                f"{self.probabilities.min():g} and sum to {self.probabilities.sum():.10g}."
            )

    def draw(self, rng: np.random.Generator, n: int, replicates: int) -> Batch:
        return Batch(self.points, rng.multinomial(n, self.expectation().weights[0], replicates))

    def expectation(self) -> Batch:
        return Batch(self.points, self.probabilities / self.probabilities.sum())

    def log_density(self, x: Array) -> Array:
        known = self.points.reshape(len(self.points), -1)
        _, labels = np.unique(
            np.concatenate([known, x.reshape(len(x), -1)]), axis=0, return_inverse=True
        )
        mass = np.bincount(
            labels[: len(known)], self.probabilities / self.multiplicity, minlength=len(labels)
        )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(mass[labels[len(known) :]]))
