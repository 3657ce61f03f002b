"""Bootstrap resamples of a batch: refitted where that is cheap, and reweighted where it is not."""

from collections.abc import Callable, Iterable

import numpy as np
from attrs import evolve

from equallywrong.core.batch import Array, chunks, normalise
from equallywrong.fitted.analysis import Analysis, Support
from equallywrong.marginal.grid_selection import choose_grids
from equallywrong.marginal.precision import Tolerance
from equallywrong.methods.rell import urns

_ROUGH = Tolerance(posterior=0.01, log_marginal=np.inf, effort=2**13)
_AFFORDABLE, _MOST_PARAMETERS = 30_000, 8
_TOLERATED_FAILURES = 0.02
_WORTH_GRIDS = 400


def refits(analysis: Analysis) -> bool:
    """Whether there is anything to refit, and doing so for every resample is affordable."""
    sizes = [len(model.parameters) for model in analysis.models]
    cost = analysis.batch.weights.shape[1] * sum((d + 1) ** 2 for d in sizes)
    return 0 < max(sizes) <= _MOST_PARAMETERS and cost <= _AFFORDABLE


def averaged(values: Iterable[Array], failures: Array) -> Support:
    """The mean over resamples of each data set's values (K, count), which lie in [0, 1].

    The error is never quite 0, and grows by the share (R,) of resamples that failed.
    """
    means, errors = [], []
    for own in values:
        count = own.shape[1]
        means.append(own.mean(axis=1))
        errors.append(np.sqrt((own.var(axis=1) + 1 / count) / count))
    error = np.minimum(np.array(errors) + failures[:, None], 1)
    return Support(np.array(means), error, failures > _TOLERATED_FAILURES)


def refitted(
    analysis: Analysis,
    count: int,
    rng: "np.random.Generator",
    measure: Callable[[Analysis], Support],
    *,
    predictive: bool = False,
) -> tuple[Array, Array]:
    """A measure (R, K, count) of each resample, and the share (R,) of resamples that failed.

    A `predictive` resample comes from a Bayesian bootstrap, and so also varies as the truth might.
    """
    batch = analysis.batch
    rows = np.repeat(np.arange(len(batch)), count)
    values, failed = np.empty((len(rows), len(analysis.models))), np.empty(len(rows))
    rough = evolve(analysis, tolerance=_ROUGH, grids=None)
    for part in chunks(len(rows), batch.weights.shape[1], 60_000):
        own = batch.take(rows[part])
        chance = rng.gamma(own.weights) if predictive else own.weights
        counts = rng.multinomial(np.rint(own.n).astype(int), chance / chance.sum(1, keepdims=True))
        resamples, seed = evolve(own, weights=counts), int(rng.integers(2**63))
        if measure is posterior and not part.start and len(rows) >= _WORTH_GRIDS and rough.starts:
            sample = resamples.take(slice(None, None, 1 + len(resamples) // 200))
            grids = choose_grids(rough.models, sample, rough.weights, _ROUGH, rough.starts)
            rough = evolve(rough, grids=grids)
        support = measure(evolve(rough, batch=resamples, seed=seed))
        values[part], failed[part] = support.values, support.failed
    return values.reshape(len(batch), count, -1).mT, failed.reshape(-1, count).mean(axis=1)


def posterior(analysis: Analysis) -> Support:
    result = analysis.evidence
    return Support(result.posterior, result.posterior_error, result.failed)


def resampled_posteriors(
    analysis: Analysis, rng: "np.random.Generator", count: int, *, predictive: bool = False
) -> tuple[Iterable[Array], Array]:
    """Each data set's posteriors (K, count) on resamples, and the share (R,) that failed."""
    if refits(analysis):
        return refitted(analysis, count, rng, posterior, predictive=predictive)
    # A marginal likelihood moves with its maximised one, to first order.
    spread = np.sqrt(2) if predictive else 1
    moves = (
        urn.for_models(spread * (urn.draw(rng, count) - urn.totals[:, None]))
        for urn in urns(analysis)
    )
    posteriors = (
        normalise(own[:, None] + move, axis=0)
        for own, move in zip(analysis.log_posterior, moves, strict=True)
    )
    return posteriors, 1.0 * (analysis.evidence.failed | analysis.unconverged)
