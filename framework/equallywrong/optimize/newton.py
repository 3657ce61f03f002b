"""Newton's method and BFGS, with Levenberg-Marquardt damping and bounds, for a whole batch."""

from abc import abstractmethod
from typing import ClassVar, cast

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.linalg import apply, covariance, decouple, diagonal
from equallywrong.optimize.modes import Mode, Optimiser
from equallywrong.optimize.objectives import LogLikelihood, Objective, slopes
from equallywrong.optimize.starts import room
from equallywrong.optimize.submodels import Box

_MOST_STEPS = 300
_LAST_STEPS, _LEAST_PROGRESS = 100, 1e-3
"""A search that gains less than this in its last steps is on a level ridge, and has converged."""
_MOST_DAMPING = 1e8
"""Past this no step gains anything, as at a kink."""
_ROUNDING = 4e-15
"""Of a value, relative to its size."""
_LEAST_CURVATURE = 0.05
"""BFGS skips an update that finds less than this share of the curvature that it expected."""
_GRADIENT_STEP = 0.1
"""Of central differences for BFGS, in the mode's widths."""


class _DampedAscent(Optimiser):
    """The loop of both. They differ in where the curvature comes from."""

    approach: ClassVar[float]
    """The share of the way to a distant bound that one step may go. Many likelihoods vanish
    there."""
    first_damping: ClassVar[float]

    @abstractmethod
    def expand(
        self, objective: Objective, theta: Array, tolerance: float, last: Mode | None
    ) -> tuple[Array, Array, Array]:
        """The value, gradient and negative Hessian at `theta`, reached from the `last` point."""

    def maximise(self, objective: Objective, start: Array, tolerance: float) -> Mode:
        box, (low, high) = objective.box, objective.box.inner()
        here = self._at(objective, start.clip(low, high), tolerance, None)
        count = len(here.value)
        result, rows = Mode(*(part.copy() for part in here.parts)), np.arange(count)
        damping, earlier = np.zeros(count), np.full(count, -np.inf)

        for remaining in reversed(range(_MOST_STEPS if len(start) else 1)):
            step, smooth = _bounded_step(here, damping, box, self.approach), here.converged
            # Damping shortens a step, so the gain of the full one is what must be small.
            arrived = abs(step * here.gradient).sum(axis=0) * (1 + 10 * damping) < 2 * tolerance
            if remaining == _LAST_STEPS:
                earlier[rows] = here.value
            level = (remaining == 0) & (here.value < earlier[rows] + _LEAST_PROGRESS)
            settled = arrived | level | (damping > _MOST_DAMPING)

            if (done := settled | ~smooth | (remaining == 0)).any():
                converged = settled & smooth | np.isneginf(here.value)
                last = _after(here, step * (arrived & smooth), converged, box)
                result.put(rows[done], last if done.all() else last.take(np.flatnonzero(done)))
                if not len(going := np.flatnonzero(~done)):
                    break
                objective, here = objective.take(going), here.take(going)
                rows, damping, step = rows[going], damping[going], step[:, going]

            trial = self._at(objective, (here.theta + step).clip(low, high), tolerance, here)
            better = trial.converged & (trial.value >= here.value - _ROUNDING * abs(here.value))
            if not better.all():
                trial = Mode(*map(np.where, [better] * 5, trial.parts, here.parts))
            relaxed = damping / 5 * (damping > 1e-5)
            here, damping = (
                trial,
                np.where(better, relaxed, np.maximum(8 * damping, self.first_damping)),
            )
        return result

    def _at(self, objective: Objective, theta: Array, tolerance: float, last: Mode | None) -> Mode:
        """The expansion. Where it is not finite, `converged` is false and a flat one stands in."""
        value, gradient, precision = self.expand(objective, theta, tolerance, last)
        with np.errstate(invalid="ignore", over="ignore"):
            smooth = np.isfinite(value + gradient.sum(axis=0) + precision.sum(axis=(0, 1)))
        if len(rough := np.flatnonzero(~smooth)):
            # The plain value names a model that returns NaN, and treats 0 log 0 as 0.
            value[rough] = objective.take(rough).value(theta[:, rough, None])[:, 0]
            gradient[:, rough] = 0
            precision[:, :, rough] = np.eye(len(theta))[..., None] / objective.box.scale**2
        return Mode(theta, value, gradient, precision, smooth)


@frozen(eq=False)
class Newton(_DampedAscent):
    """With the model's Hessian, or else with central differences."""

    spread: Array
    """(d, R): a first guess of the mode's width along each axis."""
    approach = 0.9
    first_damping = 0.01

    def expand(
        self, objective: Objective, theta: Array, tolerance: float, last: Mode | None
    ) -> tuple[Array, Array, Array]:
        # A loose fit takes wide differences, which smooth over kinks; a tight one takes narrow
        # ones.
        fraction = 0.6 * tolerance**0.25
        if last is None:
            return objective.expand(theta, fraction * np.broadcast_to(self.spread, theta.shape))
        # But none is so narrow that rounding is over a thousandth of it.
        fraction = np.maximum(fraction, np.sqrt(1e3 * _ROUNDING * abs(last.value)))
        return objective.expand(theta, fraction * widths(last.precision, objective.box))


@frozen(eq=False)
class BFGS(_DampedAscent):
    """For a log-likelihood whose gradient costs far less than its Hessian, as a tree's does.

    Its curvature is only a guess, so it takes more cautious steps than Newton's method.
    """

    precision: Array
    """(d, d, R): a first guess of the negative Hessian."""
    approach = 0.6
    first_damping = 0.3

    def expand(
        self, objective: Objective, theta: Array, tolerance: float, last: Mode | None
    ) -> tuple[Array, Array, Array]:
        value, gradient = cast(LogLikelihood, objective).gradient(theta)
        return value, gradient, self._updated(theta, gradient, last)

    def _updated(self, theta: Array, gradient: Array, last: Mode | None) -> Array:
        if last is None:
            return self.precision.copy()
        step, fall = theta - last.theta, last.gradient - gradient
        expected = apply(last.precision, step)
        seen, foreseen = (step * fall).sum(axis=0), (step * expected).sum(axis=0)
        with np.errstate(all="ignore"):
            change = fall * fall[:, None] / seen - expected * expected[:, None] / foreseen
        return np.asarray(last.precision + np.where(seen > _LEAST_CURVATURE * foreseen, change, 0))


@frozen(eq=False)
class BFGSByDifferences(BFGS):
    """For many parameters and no derivatives. The differences also give the Hessian's diagonal, to
    which the guess is scaled."""

    approach = Newton.approach

    def expand(
        self, objective: Objective, theta: Array, tolerance: float, last: Mode | None
    ) -> tuple[Array, Array, Array]:
        box = objective.box
        width = widths(self.precision if last is None else last.precision, box)
        step = _GRADIENT_STEP * np.minimum(width, room(theta, box) if last is None else np.inf)
        value, gradient, curvature = slopes(objective.value, theta, step, box)
        with np.errstate(all="ignore"):
            guess = self._updated(theta, gradient, last)
            unit = np.sqrt((abs(curvature) + box.scale**-2) / diagonal(guess))
            return value, gradient, guess * unit * unit[:, None]


def widths(precision: Array, box: Box) -> Array:
    """(d, R): each parameter's standard deviation given the others, and at most its prior's."""
    return np.asarray((abs(diagonal(precision)) + box.scale**-2) ** -0.5)


def pressed(theta: Array, gradient: Array, box: Box) -> Array:
    """The active constraints: parameters that sit on a bound, and would cross it if they could."""
    low, high = box.inner()
    return np.asarray((theta <= low) & (gradient < 0) | (theta >= high) & (gradient > 0))


def _after(here: Mode, step: Array, converged: Array, box: Box) -> Mode:
    """Where the quadratic expansion says that a last small step ends."""
    change = apply(here.precision, step)
    return evolve(
        here,
        theta=(here.theta + step).clip(*box.inner()),
        value=here.value + (step * (here.gradient - change / 2)).sum(axis=0),
        gradient=here.gradient - change,
        converged=converged,
    )


def _bounded_step(here: Mode, damping: Array, box: Box, approach: float) -> Array:
    """The damped step. Parameters that it takes past a bound are held, and the rest solved
    again."""
    (theta, _, gradient, precision, _), (low, high) = here.parts, box.inner()
    width = widths(precision, box)
    floor = damping / width**2 + 1e-8 / box.scale**2
    held = pressed(theta, gradient, box)
    matrix = decouple(precision, held) if held.any() else precision
    step = apply(covariance(matrix, floor), gradient * ~held)

    crossing = (theta + step < low) | (theta + step > high)
    if not crossing.any():
        return step
    rows = np.flatnonzero(crossing.any(axis=0))
    theta, gradient, precision = (part.take(rows, -1) for part in (theta, gradient, precision))
    reach = (theta + step[:, rows]).clip(low, high) - theta
    forced = reach * crossing[:, rows] * np.where(abs(reach) < 2 * width[:, rows], 1.0, approach)
    held = (held | crossing)[:, rows]
    rest = (gradient - apply(precision, forced)) * ~held
    revised = forced + apply(covariance(decouple(precision, held), floor[:, rows]), rest)
    step[:, rows] = (theta + revised).clip(low, high) - theta
    return step
