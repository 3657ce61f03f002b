"""Look for mass that lies too far from a mode for any rule to see.

A saturated branch, for one, leaves a low plateau that can outweigh the mode.
"""

import numpy as np

from equallywrong.core.batch import Array, chunks
from equallywrong.marginal.laplace import PRIOR_PRECISION
from equallywrong.optimize.linalg import covariance, diagonal
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.objectives import Objective
from equallywrong.optimize.submodels import Box

FAR_OUT = 8
"""Standard deviations past which a mode, however skewed, has next to nothing."""
_PILOT, _PILOT_SHARE = 8, 16
"""Of more than eight data sets a sixteenth is probed first, and the rest only if it shows a
trace."""
_TRACE = 1e-8


def probes(mode: Mode, box: Box, start: float) -> tuple[Array, Array]:
    """Each way along each axis, four points from `start` standard deviations out to the end.

    Gives the points (d, R, 2 d, 4) and their distances, which are all alike where there is no room.
    """
    d, (low, high) = len(mode.theta), box.inner()
    spread = covariance(mode.precision, PRIOR_PRECISION / box.scale**2)
    sd = np.sqrt(diagonal(spread))
    axis, side = np.repeat(np.arange(d), 2), np.tile([-1, 1], d)
    room = np.minimum([mode.theta - low, high - mode.theta], 20 * sd + 5 * box.scale) / sd
    room = np.maximum(room.T.reshape(-1, 2 * d, 1), start)
    reach = start * (room / start) ** np.array([0, 0.3, 0.65, 0.99])
    # A plateau has most of its mass where the prior has.
    reach[..., 2] = np.fmax(reach[..., 2], np.fmin((box.scale / sd)[axis].T, 0.8 * reach[..., 3]))
    # The other coordinates follow along the ridge, as far as it is likely to be straight.
    ridge = (spread / sd)[:, axis].mT * side
    probed = (np.arange(d)[:, None] == axis)[:, None, :, None]
    theta = mode.theta[..., None, None] + ridge[..., None] * np.where(probed, reach, 4)
    return theta.clip(low[..., None, None], high[..., None, None]), reach


def tail_mass(objective: Objective, mode: Mode, start: float) -> Array:
    """Roughly the share of each integral that lies past `start` standard deviations."""
    mass, d = np.zeros(len(mode.value)), len(mode.theta)
    for rows in chunks(len(mass), 8 * d * d, 2**17):
        with np.errstate(all="ignore"):
            theta, reach = probes(mode.take(rows), objective.box, start)
            ways = np.flatnonzero((reach[..., -1] > start).any(axis=0))
            if len(ways):
                theta, reach = theta[:, :, ways], reach[:, ways]
                values = objective.take(rows).value(theta.reshape(d, len(reach), -1))
                fall = (values - mode.value[rows, None]).clip(-200, 50).reshape(reach.shape)
                slope = abs(np.diff(fall)) + 1e-9
                height = (
                    np.exp(np.maximum(fall[..., 1:], fall[..., :-1])) * -np.expm1(-slope) / slope
                )
                mass[rows] = (height * np.diff(reach)).sum(axis=(1, 2)) / np.sqrt(2 * np.pi)
    return mass


def far_tail_mass(objective: Objective, mode: Mode) -> Array:
    """Roughly the share of each integral that lies past `FAR_OUT`."""
    if (count := len(mode.value)) > _PILOT:
        few = np.linspace(0, count - 1, max(_PILOT // 2, count // _PILOT_SHARE)).astype(int)
        if tail_mass(objective.take(few), mode.take(few), FAR_OUT).max() < _TRACE:
            return np.zeros(count)
    return tail_mass(objective, mode, FAR_OUT)
