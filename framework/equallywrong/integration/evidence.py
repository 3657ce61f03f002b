"""The marginal-likelihood engine: each data set climbs a ladder of methods until it is precise."""

from collections.abc import Sequence

import numpy as np

from equallywrong.base.data import Batch
from equallywrong.base.protocols import HasMarginal, Model
from equallywrong.integration.estimate import blank
from equallywrong.integration.fitting import Starts, climb
from equallywrong.integration.ladder import ladder_for
from equallywrong.integration.ledger import PRECISE, Evidence, Ledger, Tolerance
from equallywrong.integration.linalg import single_threaded
from equallywrong.integration.pieces import pieces
from equallywrong.integration.stages import (
    NEAR_PEAK,
    annealing_stage,
    gaussian_stage,
    mixture_stage,
)
from equallywrong.integration.surfaces import Likelihood


@single_threaded()
def evidence(
    models: Sequence[Model],
    batch: Batch,
    *,
    weights: Sequence[float] | None = None,
    tolerance: Tolerance = PRECISE,
    starts: Sequence[Starts] | None = None,
    seed: int = 0,
) -> Evidence:
    """Integrate each model's likelihood against its prior, for each data set of the batch."""
    parts = [
        (k, Likelihood(piece, batch, with_prior=True), guide[j] if guide else None)
        for k, (model, guide) in enumerate(zip(models, starts or [None] * len(models), strict=True))
        for j, piece in enumerate(pieces(model))
    ]
    surfaces = [surface for _, surface, _ in parts]
    owner = np.array([k for k, _, _ in parts])
    ledger = Ledger(
        blank(len(parts), len(batch)),
        np.full((len(parts), len(batch)), np.inf),
        owner,
        np.array([surface.piece.log_weight for surface in surfaces]),
        np.log(np.ones(len(models)) if weights is None else weights),
        tolerance,
    )
    for j, surface in enumerate(surfaces):
        _exact(ledger, j, surface)
    ladder = ladder_for(max(len(surface.piece.priors) for surface in surfaces), tolerance)
    # A model that needs many starts may have peaks that none of them finds, so it is annealed.
    peaks = {
        j: climb(surface, start, NEAR_PEAK)
        for j, (_, surface, start) in enumerate(parts)
        if ledger.estimate.doubt[j].any() and not (ladder.annealing and surface.piece.many_peaked)
    }
    if not gaussian_stage(ledger, ladder, surfaces, peaks, seed):
        mixture_stage(ledger, ladder, surfaces, peaks, seed)
        annealing_stage(ledger, ladder, surfaces, seed)
    return ledger.evidence(slice(None))


def _exact(ledger: Ledger, j: int, surface: Likelihood) -> None:
    """Record what needs no integration: a closed form, or a piece without parameters."""
    piece, batch = surface.piece, surface.batch
    values = np.full(len(batch), np.nan)
    if isinstance(piece.model, HasMarginal) and not piece.held:
        values = piece.model.log_marginal(batch)
    if not piece.priors and np.isnan(values).all():
        values = piece.log_likelihood(batch, np.empty((0, len(batch), 1)))[:, 0]
    known = ~np.isnan(values)
    ledger.estimate.log_value[j, known] = values[known]
    ledger.estimate.doubt[j, known] = 0
