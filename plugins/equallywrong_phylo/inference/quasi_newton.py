"""Climb a tree's likelihood by its gradient, which costs a tenth as much as its Hessian."""

import numpy as np

from equallywrong import Array, Batch
from equallywrong_phylo.likelihood.tree_model import TreeModel

_MOST_STEPS = 40


def inside(tree: TreeModel, theta: Array) -> Array:
    """`theta`, (d,), a hair away from its bounds, where the likelihood may vanish."""
    return np.asarray(theta.clip(tree.bounds[0] + 1e-10, tree.bounds[1] - 1e-10))


def precision_at(tree: TreeModel, batch: Batch, theta: Array) -> Array:
    """(d, d): minus the Hessian, with every curvature made positive."""
    hessian = tree.derivatives(batch, theta[:, None])[2][..., 0]
    unit = np.sqrt(abs(np.diag(hessian)) + 1)
    values, vectors = np.linalg.eigh(hessian / unit / unit[:, None])
    return np.asarray(vectors * (abs(values) + 0.01) @ vectors.T * unit * unit[:, None])


def climb(tree: TreeModel, batch: Batch, theta: Array, precision: Array, gain: float) -> Array:
    """Quasi-Newton steps from a rough `precision`, until one promises less than `gain`."""

    def height(theta: Array) -> tuple[float, Array]:
        value, slope = tree.gradient(batch, theta[:, None])
        return float(value[0]), slope[:, 0]

    theta, damping = inside(tree, theta), 0.0
    value, slope = height(theta)
    for _ in range(_MOST_STEPS):
        step = _step(tree, theta, slope, precision + damping * np.diag(np.diag(precision)))
        # Damping shortens a step, so the gain of the full one is what must be small.
        if abs(step @ slope) * (1 + damping) < 2 * gain:
            return inside(tree, theta + step)
        trial = inside(tree, theta + step)
        new_value, new_slope = height(trial)
        if new_value > value:
            precision = _updated(precision, trial - theta, slope - new_slope)
            theta, value, slope, damping = trial, new_value, new_slope, damping / 3
        else:
            damping = max(4 * damping, 0.3)
    return theta


def _step(tree: TreeModel, theta: Array, slope: Array, precision: Array) -> Array:
    """Newton's step, in which whatever would pass a bound stops short of it instead.

    The slope is wild at a bound that the data rule out, so only a near one is reached at once.
    The other parameters go only halfway, since near a gamma shape of 0 there is no slope back.
    """
    room = tree.bounds - theta
    reach = room * np.where(abs(room) < np.diag(precision) ** -0.5, 1 - 1e-3, 0.7)
    reach[:, tree.branch_count :] = room[:, tree.branch_count :] / 2
    step = np.zeros(len(theta))
    free = (room[0] < -1e-8) | (slope > 0)
    while True:
        step[free] = 0
        step[free] = np.linalg.solve(
            precision[np.ix_(free, free)], (slope - precision @ step)[free]
        )
        allowed: Array = step.clip(*reach)
        if (allowed == step).all():
            return allowed
        free, step = free & (allowed == step), allowed


def _updated(precision: Array, step: Array, fall: Array) -> Array:
    """The BFGS update for a `step` along which the slope fell, unless it bent the wrong way."""
    expected = precision @ step
    if step @ fall < 0.05 * (step @ expected):
        return precision
    seen = np.outer(fall, fall) / (step @ fall)
    return np.asarray(precision + seen - np.outer(expected, expected) / (step @ expected))
