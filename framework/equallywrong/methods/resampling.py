"""Bootstrap resamples of a batch: refitted where that is cheap, and reweighted where it is not."""

from collections.abc import Callable, Iterator

import numpy as np
from attrs import evolve

from equallywrong.base.data import Array, chunks, normalise
from equallywrong.integration.ledger import Tolerance
from equallywrong.methods.analysis import Analysis

_ROUGH = Tolerance(posterior=0.01, log_marginal=np.inf)
_HEAVY = 128
"""At most this many points of a data set are drawn one by one."""


def refits(analysis: Analysis) -> bool:
    """Whether there is anything to refit, and doing so for every resample is affordable."""
    sizes = [len(model.parameters) for model in analysis.models]
    return (
        any(sizes) and analysis.batch.weights.shape[1] * sum((d + 1) ** 2 for d in sizes) <= 30_000
    )


def refitted(
    analysis: Analysis,
    count: int,
    rng: np.random.Generator,
    measure: Callable[[Analysis], tuple[Array, Array]],
    *,
    predictive: bool = False,
) -> tuple[Array, Array]:
    """A measure (R, count, K) of each resample, and the share (R,) of resamples that failed.

    A `predictive` resample comes from a Bayesian bootstrap, and so also varies as the truth might.
    """
    batch = analysis.batch
    rows = np.repeat(np.arange(len(batch)), count)
    values, failed = [], []
    for part in chunks(len(rows), batch.weights.shape[1], 60_000):
        own = batch.take(rows[part])
        chance = rng.gamma(own.weights) if predictive else own.weights
        counts = rng.multinomial(np.rint(own.n).astype(int), chance / chance.sum(1, keepdims=True))
        resampled = evolve(
            analysis,
            batch=evolve(own, weights=counts),
            tolerance=_ROUGH,
            seed=int(rng.integers(2**63)),
        )
        own_values, own_failed = measure(resampled)
        values.append(own_values)
        failed.append(own_failed)
    shape = len(batch), count
    return np.concatenate(values).reshape(*shape, -1), np.concatenate(failed).reshape(shape).mean(1)


def reweighted(
    analysis: Analysis, count: int, rng: np.random.Generator, scales: tuple[float, ...] = (1.0,)
) -> Iterator[tuple[slice, Array]]:
    """Log-likelihoods (rows, scales, count, K) of resamples at the original fits, in parts.

    This is Kishino, Miyata and Hasegawa's RELL. A resample of scale r has r n observations, and
    its sums are divided by r. Points that can move a contrast on their own are drawn exactly. The
    rest, too slight for their sum to be anything but normal, are drawn as that sum.
    """
    (many, points, models), n = analysis.pointwise.shape, analysis.batch.n
    for rows in chunks(many, len(scales) * count * models + points * models, 2**21):
        values, shares = analysis.pointwise[rows], analysis.batch.weights[rows] / n[rows, None]
        heavy = _heaviest(values, shares, n[rows])
        heavy_values = np.take_along_axis(values, heavy[..., None], axis=1)
        heavy_shares = np.take_along_axis(shares, heavy, axis=1)
        np.put_along_axis(shares, heavy, 0, axis=1)
        rest = shares.sum(axis=1, keepdims=True)
        mean, axes = _moments(values, shares / np.maximum(rest, 1e-300))
        chances = np.c_[heavy_shares, rest][:, None]
        sums = np.empty((len(values), len(scales), count, models))
        for j, scale in enumerate(scales):
            size = np.maximum(np.rint(scale * n[rows]), 1).astype(int)[:, None]
            for part in chunks(count, len(values) * (chances.shape[2] + models), 2**20):
                drawn = rng.multinomial(size, chances, (len(values), part.stop - part.start))
                total = drawn[..., :-1].astype(float) @ heavy_values
                if rest.any():
                    noise = rng.standard_normal(total.shape) @ axes.mT
                    total += drawn[..., -1:] * mean + np.sqrt(drawn[..., -1:]) * noise
                sums[:, j, part] = total * (n[rows, None] / size)[..., None]
        yield rows, np.take_along_axis(sums, analysis.twin_of[rows, None, None], axis=3)


def _moments(values: Array, shares: Array) -> tuple[Array, Array]:
    """The mean (R, 1, K), and a square root (R, K, K) of the covariance."""
    mean = shares[:, None] @ values
    centred = (values - mean) * np.sqrt(shares)[..., None]
    covariance = centred.mT @ centred
    sd = np.sqrt(np.einsum("rkk->rk", covariance))[..., None] + 1e-150
    sizes, vectors = np.linalg.eigh(covariance / sd / sd.mT)
    return mean, sd * vectors * np.sqrt(sizes.clip(0))[:, None]


def _heaviest(values: Array, shares: Array, n: Array) -> Array:
    """(R, H): the points of most leverage on any contrast between the models."""
    if shares.shape[1] <= 32:
        return np.broadcast_to(np.arange(shares.shape[1]), shares.shape)
    mean, axes = _moments(values, shares)
    white = (values - mean) @ np.linalg.pinv(axes, rtol=1e-7).mT
    leverage = np.einsum("rpk,rpk->rp", white, white) * (shares > 0) / n[:, None]
    many = min(_HEAVY, (leverage > 0.003).sum(axis=1).max())
    return np.argsort(-leverage, axis=1)[:, :many]


def resampled_posteriors(
    analysis: Analysis, rng: np.random.Generator, count: int, *, predictive: bool = False
) -> tuple[Array, Array]:
    """The posterior (R, count, K) on each resample, and the share (R,) that failed."""
    if refits(analysis):
        return refitted(
            analysis,
            count,
            rng,
            lambda a: (a.evidence.posterior, a.evidence.failed),
            predictive=predictive,
        )
    # A marginal likelihood moves with its maximised one, to first order.
    log_posterior = (analysis.evidence.log_marginal + np.log(analysis.weights))[:, None]
    spread, totals = np.sqrt(2) if predictive else 1, analysis.totals[:, None]
    parts = [
        normalise(log_posterior[rows] + spread * (sums[:, 0] - totals[rows]))
        for rows, sums in reweighted(analysis, count, rng)
    ]
    return np.concatenate(parts), 1.0 * (analysis.evidence.failed | analysis.unconverged)


def mean_over_resamples(values: Array) -> tuple[Array, Array]:
    """The mean of `values` (R, count, K) in [0, 1], and its error, which is never quite 0."""
    count = values.shape[1]
    return values.mean(axis=1), np.sqrt((values.var(axis=1) + 1 / count) / count)
