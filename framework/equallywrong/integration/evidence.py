"""The marginal-likelihood engine: each data set climbs a ladder of methods until it is precise."""

from collections.abc import Sequence

import numpy as np

from equallywrong.base.data import Array, Batch, chunks
from equallywrong.base.protocols import HasMarginal, Model
from equallywrong.integration import gaussian, mixture
from equallywrong.integration.annealing import anneal
from equallywrong.integration.cubature import Rule
from equallywrong.integration.estimate import UNKNOWN, Estimate, blank
from equallywrong.integration.fitting import Starts, climb, highest, separate_peaks
from equallywrong.integration.ladder import Ladder, ladder_for
from equallywrong.integration.ledger import PRECISE, Evidence, Ledger, Tolerance
from equallywrong.integration.linalg import single_threaded
from equallywrong.integration.newton import Peak, maximise, widths
from equallywrong.integration.pieces import pieces
from equallywrong.integration.surfaces import CubeRoot, Likelihood, Surface

_NEAR_PEAK = 0.05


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
        j: climb(surface, start, _NEAR_PEAK)
        for j, (_, surface, start) in enumerate(parts)
        if ledger.estimate.doubt[j].any() and not (ladder.annealing and surface.piece.many_peaked)
    }
    if not (_gaussian_stage(ledger, ladder, surfaces, peaks, seed)):
        _mixture_stage(ledger, ladder, surfaces, peaks, seed)
        _annealing_stage(ledger, ladder, surfaces, seed)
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


def _gaussian_stage(
    ledger: Ledger, ladder: Ladder, surfaces: list[Likelihood], peaks: dict[int, Peak], seed: int
) -> bool:
    """Returns whether every data set is settled."""
    pending = ledger.estimate.doubt > 0
    if not pending.any():
        return True
    separate = {j: separate_peaks(found) for j, found in peaks.items()}
    for j, found in peaks.items():
        # The slack covers the difference between the posterior's peak and the likelihood's.
        peak = highest(found)
        height = peak.value - surfaces[j].piece.log_prior(peak.theta) + 2
        ledger.ceiling[j] = np.where(peak.converged & np.isfinite(height), height, np.inf)
    for rung, (cube_root, make_rule) in enumerate(ladder.gaussian):
        worthwhile = np.asarray(pending.any(axis=0))
        if rung and not cube_root:
            worthwhile[worthwhile] = ledger.nearly(np.flatnonzero(worthwhile))
        if not worthwhile.any():
            continue
        sizes = {len(found.theta) for found in peaks.values()}
        rules = {d: make_rule(d, np.random.default_rng([seed, rung])) for d in sizes}
        for j, (counted, once, tangled) in separate.items():
            rule = rules[len(peaks[j].theta)]
            rows = np.flatnonzero(pending[j] & worthwhile & (~tangled | (rung == 0)))
            if len(rows) and (rung == 0 or len(rule.lead_of) <= ledger.tolerance.effort):
                owner, which = np.nonzero(counted[rows])
                surface, peak = surfaces[j].take(rows[owner]), peaks[j].take(rows[owner], which)
                new = _integrate(surface, peak, rule, cube_root)
                if surface.piece.many_peaked:
                    # Peaks that one start alone found stand for as many that none did (Good 1953).
                    new.doubt[:] += once[rows[owner], which]
                new = new.summed(owner)
                new.doubt[tangled[rows]] = UNKNOWN
                ledger.record(j, rows, new)
        changed = np.flatnonzero(worthwhile) if rung else slice(None)
        pending[:, changed] = ledger.unsettled(changed)
        if not pending.any():
            return True
    return False


def _integrate(surface: Surface, peak: Peak, rule: Rule, cube_root: bool) -> Estimate:
    if not cube_root:
        return gaussian.integrate(surface, peak, rule)
    surface, peak = _in_cube_roots(surface, peak)
    estimate = gaussian.integrate(surface, peak, rule)
    # Cube roots hide the skew that would betray a plateau, so probe, unless that is the most work.
    if 6 * len(peak.theta) <= len(rule.lead_of) or rule.skew is not None:
        estimate.doubt[:] += gaussian.outlying_mass(surface, peak)
    return estimate


def _in_cube_roots(surface: Surface, peak: Peak) -> tuple[Surface, Peak]:
    roots = CubeRoot.around(surface, peak.theta)
    width = 1 / (1 / widths(peak.precision, surface.box) + abs(peak.gradient))
    start = roots.root(peak.theta, least=width / 2)
    spread = np.where(roots.bounded, width / (3 * start**2 + 1e-300), width)
    return roots, maximise(roots, start, _NEAR_PEAK / 10, spread)


def _mixture_stage(
    ledger: Ledger, ladder: Ladder, surfaces: list[Likelihood], peaks: dict[int, Peak], seed: int
) -> None:
    if not ladder.sampling:
        return
    sampled = np.zeros(ledger.estimate.doubt.shape, dtype=bool)
    for j, surface in enumerate(surfaces):
        sampled[j] = j not in peaks or surface.piece.many_peaked
    everything = np.arange(len(sampled.T))
    # A piece that looked negligible may matter once its rivals are known better.
    while (pending := ledger.unsettled(everything) & ~sampled).any():
        sampled |= pending
        hard = np.flatnonzero(pending.any(axis=0))
        for chunk in chunks(len(hard), 1, 128):
            _sample_until_settled(ledger, ladder, surfaces, peaks, hard[chunk], pending, seed)


def _sample_until_settled(
    ledger: Ledger,
    ladder: Ladder,
    surfaces: list[Likelihood],
    peaks: dict[int, Peak],
    rows: Array,
    pending: Array,
    seed: int,
) -> None:
    clouds = {}
    for j in peaks:
        if len(own := rows[pending[j, rows]]):
            rng = np.random.default_rng([seed, 99])
            found = peaks[j].take(own, slice(None))
            clouds[j] = own, mixture.first_particles(surfaces[j].take(own), found, rng)
    for rung, size in enumerate(ladder.learning + ladder.sampling):
        counts = rung >= len(ladder.learning)
        for j, (own, particles) in clouds.items():
            rng = np.random.default_rng([seed, 100 + rung])
            new, particles = mixture.refine(surfaces[j].take(own), particles, size, rng)
            clouds[j] = own, particles
            if counts:
                ledger.record(j, own, new)
        if counts:
            pending[:, rows] = ledger.unsettled(rows)
            clouds = {
                j: (own[going], particles[going])
                for j, (own, particles) in clouds.items()
                if (going := pending[j, own]).any()
            }


def _annealing_stage(ledger: Ledger, ladder: Ladder, surfaces: list[Likelihood], seed: int) -> None:
    """For what no other stage could vouch for."""
    unsound = ledger.estimate.doubt >= UNKNOWN
    for rung, size in enumerate(ladder.annealing):
        pending = unsound & ledger.unsettled(slice(None))
        for j in np.flatnonzero(pending.any(axis=1)).tolist():
            rows, rng = np.flatnonzero(pending[j]), np.random.default_rng([seed, 200 + rung, j])
            ledger.record(j, rows, anneal(surfaces[j].take(rows), size, rng))
