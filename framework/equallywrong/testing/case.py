"""What a check is given, and how it fails."""

from functools import cached_property

import numpy as np
from attrs import frozen

from equallywrong.asymptotics.local_fit import LocalFit
from equallywrong.asymptotics.pseudo_true import PseudoTrueFits, fit_to_truth
from equallywrong.core.batch import Array
from equallywrong.core.comparison import Comparison


class Violation(AssertionError):
    """A check failed. The message says how, and what to look at."""


class Inconclusive(Exception):
    """A check has nothing to compare with at these settings, so they count as skipped."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Violation(message)


@frozen(eq=False)
class Case:
    """A problem at one choice of its settings. The seed is never searched."""

    comparison: Comparison
    seed: int

    @cached_property
    def pseudo_true(self) -> PseudoTrueFits:
        return fit_to_truth(self.comparison)

    @property
    def rng(self) -> np.random.Generator:
        """A new generator each time, so that no check depends on those before it."""
        return np.random.default_rng(self.seed)

    def best_fits(self) -> list[LocalFit]:
        """The best fit of each model that has a regular one. With none, nothing is checked."""
        best = map(self.pseudo_true.best_of, range(len(self.comparison.models)))
        fits = [self.pseudo_true.fits[i] for i in best if i is not None]
        if not (regular := [fit for fit in fits if fit.regular]):
            raise Inconclusive
        return regular

    def around(self, fit: LocalFit, count: int) -> Array:
        """Parameter values (d, count) that the data could plausibly suggest, inside the bounds."""
        box, centre = fit.submodel.box, fit.theta[:, None]
        width, side = fit.width(self.pseudo_true.nodes), fit.side[:, None]
        room_below, room_above = centre - box.low, box.high - centre
        # Stay halfway clear of a bound, or a little inside the one that the fit lies on.
        below = np.where(side > 0, -np.minimum(width, room_above) / 20, room_below / 2)
        above = np.where(side < 0, -np.minimum(width, room_below) / 20, room_above / 2)
        low, high = centre - np.minimum(below, width / 3), centre + np.minimum(above, width / 3)
        return self.rng.uniform(low, high, (len(centre), count))


def model_at(fit: LocalFit, theta: Array) -> str:
    """For messages: "model 'gamma' at a=2, scale=0.5"."""
    at = ", ".join(f"{name}={value:.6g}" for name, value in fit.submodel.describe(theta).items())
    return f"model {fit.submodel.model.name!r}" + (f" at {at}" if at else "")
