"""Damped Newton ascent within bounds, for every data set of a batch at once."""

from typing import Self

import numpy as np
from attrs import astuple, frozen

from equallywrong.core.batch import Array
from equallywrong.optimize.linalg import apply, covariance, decouple, diagonal
from equallywrong.optimize.objectives import Objective
from equallywrong.optimize.submodels import Box

MAX_STEPS, _WATCHED = 300, 100


@frozen(eq=False)
class Mode:
    """Local maxima, with the data sets on the last axis of each array."""

    theta: Array
    value: Array
    gradient: Array
    precision: Array
    converged: Array

    def grouped(self, count: int) -> Self:
        """With the last axis split into so many data sets, each with as many peaks."""
        parts = astuple(self, recurse=False)
        return type(self)(*(p.reshape(*p.shape[:-1], count, p.shape[-1] // count) for p in parts))

    def take(self, *index: Array | slice | int) -> Self:
        parts = astuple(self, recurse=False)
        return type(self)(*(np.ascontiguousarray(part[..., *index]) for part in parts))


def maximise(objective: Objective, start: Array, tolerance: float, spread: Array) -> Mode:
    """Climb from `start`, (d, R), until a step promises less than `tolerance`, and take that one.

    `spread` is a first guess of the peak's width along each axis.
    """
    box = objective.box
    low, high = box.inner()
    theta = start.clip(low, high)
    d, count = theta.shape
    # A loose fit takes wide differences, which smooth over kinks; a tight one takes narrow ones.
    fraction = 0.6 * tolerance**0.25
    width = np.broadcast_to(spread, theta.shape)
    value, gradient, precision, smooth = _expand(objective, theta, fraction, width)
    mode = Mode(
        theta.copy(), value.copy(), gradient.copy(), precision.copy(), np.zeros(count, dtype=bool)
    )
    rows: Array = np.arange(count)
    damping: Array = np.zeros(count)
    earlier = np.full(count, -np.inf)
    for remaining in reversed(range(MAX_STEPS if d else 1)):
        step = _step(theta, gradient, precision, damping, box)
        change = apply(precision, step)
        gain = (step * (gradient - change / 2)).sum(axis=0)
        rounding = 4e-15 * abs(value)
        # Damping shortens a step, so the gain of the full one is what must be small.
        arrived = abs(step * gradient).sum(axis=0) * (1 + 10 * damping) < 2 * tolerance
        if remaining == _WATCHED:
            earlier[rows] = value
        # Along a ridge that is all but level, a climb may never arrive and yet gain nothing more.
        stuck = (damping > 1e8) | (remaining == 0) & (value < earlier[rows] + 1e-3)
        done = arrived | stuck | ~smooth | (remaining == 0)
        if done.any():
            last = np.flatnonzero(done)
            finished, trusted = rows[last], arrived[last] & smooth[last]
            mode.theta[:, finished] = (theta[:, last] + step[:, last] * trusted).clip(low, high)
            mode.value[finished] = value[last] + gain[last] * trusted
            mode.gradient[:, finished] = gradient[:, last] - change[:, last] * trusted
            mode.precision[:, :, finished] = precision[:, :, last]
            mode.converged[finished] = ((arrived | stuck) & smooth | np.isneginf(value))[last]
            if len(last) == len(rows):
                break
            going = np.flatnonzero(~done)
            objective = objective.take(going)
            rows, theta, value, gradient, precision, damping, step, rounding = (
                part.take(going, axis=-1)
                for part in (rows, theta, value, gradient, precision, damping, step, rounding)
            )
        trial = (theta + step).clip(low, high)
        width = np.maximum(1, np.sqrt(rounding / (1e-3 * fraction**2))) * widths(precision, box)
        new_value, new_gradient, new_precision, smooth = _expand(objective, trial, fraction, width)
        better = smooth & (new_value >= value - rounding)
        if better.all():
            theta, value, gradient, precision = trial, new_value, new_gradient, new_precision
        else:
            theta, value = np.where(better, trial, theta), np.where(better, new_value, value)
            gradient = np.where(better, new_gradient, gradient)
            precision = np.where(better, new_precision, precision)
            smooth = np.ones_like(better)
        damping = np.where(better, damping / 5 * (damping > 1e-5), np.maximum(8 * damping, 1e-2))
    return mode


def widths(precision: Array, box: Box) -> Array:
    """How far each coordinate can move alone before the surface falls by a half, (d, R)."""
    return np.asarray((abs(diagonal(precision)) + box.scale**-2) ** -0.5)


def pressed(theta: Array, gradient: Array, box: Box) -> Array:
    """Which coordinates sit on a bound and would cross it if they could."""
    low, high = box.inner()
    return np.asarray((theta <= low) & (gradient < 0) | (theta >= high) & (gradient > 0))


def _expand(
    objective: Objective, theta: Array, fraction: float, width: Array
) -> tuple[Array, Array, Array, Array]:
    """The expansion, with a harmless stand-in wherever it is not finite; and where it is."""
    value, gradient, precision = objective.expand(theta, fraction * width)
    with np.errstate(invalid="ignore", over="ignore"):
        smooth = np.isfinite(value + gradient.sum(axis=0) + precision.sum(axis=(0, 1)))
    if not smooth.all():
        # The plain value names a model that returns NaN, and treats 0 log 0 as 0.
        rough = np.flatnonzero(~smooth)
        value[rough] = objective.take(rough).value(theta[:, rough, None])[:, 0]
        gradient[:, rough] = 0
        precision[:, :, rough] = np.eye(len(theta))[..., None] / width[:, rough] ** 2
    return value, gradient, precision, smooth


def _step(theta: Array, gradient: Array, precision: Array, damping: Array, box: Box) -> Array:
    low, high = box.inner()
    width = widths(precision, box)
    floor = damping / width**2 + 1e-8 / box.scale**2
    held = pressed(theta, gradient, box)
    matrix = decouple(precision, held) if held.any() else precision
    step = apply(covariance(matrix, floor), gradient * ~held)
    crossing = (theta + step < low) | (theta + step > high)
    if not crossing.any():
        return step
    # Many likelihoods vanish on a bound, so one that is far away is approached before it is tried.
    rows = np.flatnonzero(crossing.any(axis=0))
    theta, gradient, precision = (part.take(rows, -1) for part in (theta, gradient, precision))
    reach = (theta + step[:, rows]).clip(low, high) - theta
    forced = reach * crossing[:, rows] * np.where(abs(reach) < 2 * width[:, rows], 1.0, 0.9)
    held = (held | crossing)[:, rows]
    rest = (gradient - apply(precision, forced)) * ~held
    revised = forced + apply(covariance(decouple(precision, held), floor[:, rows]), rest)
    step[:, rows] = (theta + revised).clip(low, high) - theta
    return step
