"""The one interface of the integrators, and what they are given."""

from collections.abc import Callable, Iterator
from typing import Protocol, Self, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.protocols import is_multimodal
from equallywrong.marginal.estimate import Estimate
from equallywrong.optimize.modes import Mode, multiplicities
from equallywrong.optimize.newton import widths
from equallywrong.optimize.objectives import LogLikelihood

Key: TypeAlias = tuple[int, ...]
"""Seeds an integrator. Rival models get the same, and so common random numbers."""
Rounds: TypeAlias = Iterator[tuple[Array, Estimate]]
"""Ever better estimates, each with the data sets that it is for."""

MODE_TOLERANCE = 0.05
"""A mode is found well enough to integrate around once a step would gain less than this."""
_NEGLIGIBLE = 20
"""A mode so many log units below the best is left out."""
_SEPARATE = 10
"""Modes so many standard deviations apart can be integrated one by one."""
_MOST_MODES = 2
"""A search that finds more may well have missed another, which only sampling can find."""
_PRIOR_SLACK = 2
"""Log units by which the likelihood's maximum may pass its value at the posterior's mode."""
_BOX_SLACK = 5
"""Log units by which a box around the mode may hold less than a Gaussian's would."""


@frozen(eq=False)
class Integrand:
    """One submodel's likelihood times its prior, for R data sets."""

    index: int
    """Among the submodels of all the models."""
    objective: LogLikelihood
    modes: Mode | None = None
    """M for each data set, highest first; None until they are sought."""
    found_by: Array = field(factory=lambda: np.zeros(0))
    """(R, M): how many searches found each mode that counts; 0 for the others."""
    overlapping: Array = field(factory=lambda: np.zeros(0))
    """(R,): whether the modes are too near, or too many, to be integrated one by one."""

    @property
    def multimodal(self) -> bool:
        return is_multimodal(self.objective.submodel.model)

    def with_modes(self, modes: Mode) -> Self:
        best, many = modes.value[:, :1], modes.value.shape[1]
        found_by = multiplicities(
            modes, (modes.value > best - _NEGLIGIBLE) | (np.arange(many) == 0)
        )
        overlapping = ~np.isfinite(best[:, 0])
        for m in np.flatnonzero(found_by.any(axis=0))[1:].tolist():
            for k in np.flatnonzero(found_by[:, :m].any(axis=0)).tolist():
                first, second = modes.take(k), modes.take(m)
                distance = np.minimum(first.distance(second.theta), second.distance(first.theta))
                near = (found_by[:, k] > 0) & (found_by[:, m] > 0) & ~(distance > _SEPARATE)
                found_by[near, m], overlapping = 0, overlapping | near
        overlapping |= ((found_by > 0).sum(axis=1) > _MOST_MODES) & (not self.multimodal)
        return evolve(self, modes=modes, found_by=found_by, overlapping=overlapping)

    def take(self, rows: Array) -> Self:
        some = evolve(self, objective=self.objective.take(rows))
        if self.modes is None:
            return some
        modes, overlapping = self.modes.take(rows, slice(None)), self.overlapping[rows]
        return evolve(some, modes=modes, found_by=self.found_by[rows], overlapping=overlapping)


class Integrator(Protocol):
    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        """Estimates for the data sets that suit it. Between rounds, `wanted()` gives the mask (R,)
        of those that still need a better one."""


def mode_widths(mode: Mode, objective: LogLikelihood) -> Array:
    """(d, R): set by the curvature or, against a bound, by the slope."""
    return np.asarray(1 / (1 / widths(mode.precision, objective.box) + abs(mode.gradient)))


def log_bounds(objective: LogLikelihood, mode: Mode) -> tuple[Array, Array]:
    """(R,) each: less than a box around the highest mode holds, and more than its likelihood."""
    box = objective.box
    width = np.fmin(mode_widths(mode, objective), (box.high - box.low) / 2)
    clear_of_poles = mode.theta.clip(box.low + width, box.high - width).clip(*box.inner())
    lower = objective.value(clear_of_poles[..., None])[:, 0] + np.log(width).sum(axis=0)
    with np.errstate(invalid="ignore"):  # On a prior's pole, both terms are infinite.
        upper = mode.value - objective.submodel.log_prior(mode.theta) + _PRIOR_SLACK
    known = mode.converged & np.isfinite(upper)
    return lower - len(width) - _BOX_SLACK, np.where(known, upper, np.inf)
