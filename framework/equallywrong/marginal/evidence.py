"""The marginal-likelihood engine: each data set climbs a ladder of methods until it is precise."""

from collections.abc import Sequence

import numpy as np
from attrs import astuple

from equallywrong.core.batch import Array, Batch
from equallywrong.core.protocols import Model
from equallywrong.core.threads import single_threaded
from equallywrong.marginal.precision import PRECISE, Evidence, Ledger, Tolerance
from equallywrong.marginal.schedule import ladder_for
from equallywrong.marginal.shared_grid import Grids
from equallywrong.marginal.stages import (
    NEAR_PEAK,
    annealing_stage,
    exact_stage,
    gaussian_stage,
    grid_stage,
    mixture_stage,
)
from equallywrong.optimize.fitting import Starts, climb, starts_by_submodel
from equallywrong.optimize.objectives import LogLikelihood


@single_threaded()
def evidence(
    models: Sequence[Model],
    batch: Batch,
    *,
    weights: Sequence[float] | None = None,
    tolerance: Tolerance = PRECISE,
    starts: Sequence[Starts] | None = None,
    seed: int = 0,
    grids: Grids | None = None,
) -> Evidence:
    """Integrate each model's likelihood against its prior, for each data set of the batch."""
    ledger, objectives = exact_stage(models, batch, weights, tolerance)
    if not (grids and grids.rungs and grids.models is models and batch.shared):
        _one_by_one(ledger, objectives, starts_by_submodel(models, starts), seed)
        return ledger.evidence()
    found, settled = grid_stage(ledger, objectives, grids.rungs[0])
    if len(left := np.flatnonzero(~settled)):
        rest = evidence(
            models,
            batch.take(left),
            weights=weights,
            tolerance=tolerance,
            starts=starts,
            seed=seed,
            grids=Grids(models, grids.rungs[1:]),
        )
        for whole, part in zip(
            *(astuple(own, recurse=False) for own in (found, rest)), strict=True
        ):
            whole[left] = part
    return found


def _one_by_one(
    ledger: Ledger, objectives: list[LogLikelihood], starts: list[Array | None], seed: int
) -> None:
    """The stages in which each data set has peaks and nodes of its own."""
    ladder = ladder_for(
        max(len(objective.submodel.priors) for objective in objectives), ledger.tolerance
    )
    # A model that needs many starts may have peaks that none of them finds, so it is annealed.
    modes = {
        j: climb(objective, start, NEAR_PEAK)
        for j, (objective, start) in enumerate(zip(objectives, starts, strict=True))
        if ledger.estimate.doubt[j].any()
        and not (ladder.annealing and objective.submodel.many_peaked)
    }
    if not gaussian_stage(ledger, ladder, objectives, modes, seed):
        mixture_stage(ledger, ladder, objectives, modes, seed)
        annealing_stage(ledger, ladder, objectives, seed)
