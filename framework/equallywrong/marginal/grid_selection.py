"""Choose the shared grids for many data sets, by trying some on a pilot sample of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, Batch
from equallywrong.core.errors import ModelError
from equallywrong.core.protocols import Model
from equallywrong.marginal.evidence import closed_forms, on_grid, starts_by_submodel
from equallywrong.marginal.integrator import MODE_TOLERANCE
from equallywrong.marginal.precision import Evidence, Tolerance
from equallywrong.marginal.quadrature import in_cube_roots
from equallywrong.marginal.shared_grid import MAX_AXES, Grids, NodeGrid, SharedGrid, lay_grid
from equallywrong.optimize.fitting import Starts, find_modes
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.objectives import CubeRoot, LogLikelihood

_MOST_DENSITIES = 2**22
_USEFUL, _ENOUGH = 0.25, 0.95
"""The share of the sample that a grid must settle, and the share that ends the search."""


def _fine(d: int) -> list[int]:
    return [7 if d < 4 else 5] * d


def _coarse(d: int) -> list[int]:
    """The first axis is the one nearest a bound."""
    return [4, *[3] * (d - 1)]


def choose_grids(
    models: Sequence[Model],
    sample: Batch,
    weights: Sequence[float],
    tolerance: Tolerance,
    starts: Sequence[Starts],
) -> Grids:
    """For data sets like those of the `sample`. There may be none."""
    try:
        return Grids(
            models, tuple(map(SharedGrid, _choose(models, sample, weights, tolerance, starts)))
        )
    except ModelError:  # No data set need go as far out as a grid. One that does reports the fault.
        return Grids(models, ())


def _choose(
    models: Sequence[Model],
    sample: Batch,
    weights: Sequence[float],
    tolerance: Tolerance,
    starts: Sequence[Starts],
) -> list[dict[int, NodeGrid]]:
    budget, integrands = closed_forms(models, sample, weights, tolerance)
    objectives = {
        j: integrands[j].objective
        for j in np.flatnonzero(~budget.estimate.reliable.all(axis=1)).tolist()
    }
    known = starts_by_submodel(models, starts)
    if not (
        objectives and sample.shared and all(_suits(o, known[j]) for j, o in objectives.items())
    ):
        return []

    def trial(grids: Mapping[int, NodeGrid]) -> tuple[Evidence, Array]:
        return on_grid(deepcopy(budget), integrands, SharedGrid(grids))

    typical = {
        j: evolve(o, batch=Batch(o.batch.points, o.batch.weights.mean(axis=0)))
        for j, o in objectives.items()
    }
    plain = {j: (o, find_modes(o, known[j], MODE_TOLERANCE).take(0)) for j, o in typical.items()}
    share, grids = _graded(trial, {j: in_cube_roots(*centre) for j, centre in plain.items()})
    if share < _ENOUGH:
        options = sorted([(share, grids), _graded(trial, plain)], key=lambda option: -option[0])
        (share, grids), (_, other) = options
        grids += other[-1:] if share < _ENOUGH else []
    return grids


def _suits(objective: LogLikelihood, start: Array | None) -> bool:
    """Whether it is known to have one mode, and the table of its densities is of modest size."""
    d, points = len(objective.submodel.priors), objective.batch.weights.shape[1]
    single = start is not None and start.shape[1] == 1 and not objective.submodel.hierarchy
    return single and 1 <= d <= MAX_AXES and math.prod(_fine(d)) * points <= _MOST_DENSITIES


def _graded(
    trial: Callable[[Mapping[int, NodeGrid]], tuple[Evidence, Array]],
    centres: Mapping[int, tuple[LogLikelihood | CubeRoot, Mode]],
) -> tuple[float, list[dict[int, NodeGrid]]]:
    """The mean share of the sample that they settle; and the grids, a coarse one first if it
    pays."""
    sizes = {j: len(mode.theta) for j, (_, mode) in centres.items()}
    fine = {j: grid for j, d in sizes.items() if (grid := lay_grid(*centres[j], _fine(d)))}
    exact, known = trial(fine)
    if (share := float(known.mean())) < _USEFUL:
        return 0, []
    coarse = {
        j: grid for j, d in sizes.items() if d > 4 and (grid := lay_grid(*centres[j], _coarse(d)))
    }
    if not coarse:
        return share, [fine]
    rough, settled = trial(fine | coarse)
    if (settled & known).mean() < _USEFUL:
        return share / 2, [fine]
    # Three nodes an axis are too few to judge their error, so the fine grid judges it.
    inflation = _understatement(rough, exact, settled & known)
    first = {j: evolve(grid, inflation=inflation) for j, grid in (fine | coarse).items()}
    return (share + float(trial(first)[1].mean())) / 2, [first, fine]


def _understatement(rough: Evidence, exact: Evidence, rows: Array) -> float:
    """By how much the errors of `rough` must grow to cover its distance from `exact`."""
    ratios = (
        (rough.posterior - exact.posterior) / (rough.posterior_error + 1e-4),
        (rough.log_marginal - exact.log_marginal) / (rough.log_marginal_error + 1e-3),
    )
    return max(1.0, *(float(np.sqrt(np.mean(ratio[rows] ** 2))) for ratio in ratios))
