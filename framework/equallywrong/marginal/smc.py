"""Sequential Monte Carlo with adaptive tempering (Del Moral, Doucet and Jasra 2006).

It assumes nothing of the posterior's shape, so it suits mixtures. Independent runs, or islands,
give the error, which therefore covers any mode that only some of them find.

Particles move in the logits of the prior's quantiles. They start wider there than the prior, which
puts many near its ends, where a vague prior would hide the posterior.

Arrays are (..., R, islands, particles).
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks, log_sum_exp, normalise
from equallywrong.marginal.estimate import COMPONENTS, Estimate
from equallywrong.marginal.integrator import Integrand, Key, Rounds
from equallywrong.optimize.objectives import LogLikelihood

_MOST_TEMPERATURES = 400
_WIDER = 2.5
"""The scale of the first particles' logits, of which the prior's is 1."""
_TARGET_ESS = 0.75
"""The share of the effective sample size that each rise in temperature keeps."""
_MOST_SCATTER = 2.5
"""Of the islands' log estimates. Past this, their mean rests on the luckiest one."""


def likelihoods_per_particle(d: int) -> int:
    """About 15 √d temperatures, of 2d moves each."""
    return int(30 * d**1.5)


@frozen
class SMC:
    sizes: Sequence[int]
    """The particles for each data set, in each round."""

    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        for size in self.sizes:
            if len(rows := np.flatnonzero(wanted())):
                rng = np.random.default_rng([*key, size, integrand.index])
                yield rows, _estimate(integrand.objective.take(rows), size, rng)


def _estimate(objective: LogLikelihood, size: int, rng: "np.random.Generator") -> Estimate:
    result = Estimate.blank(len(objective.batch))
    for rows in chunks(len(objective.batch), size, 2**12):
        logs, finished = _islands(objective.take(rows), size // COMPONENTS, rng)
        with np.errstate(invalid="ignore"):
            result.log_value[rows] = mean = log_sum_exp(logs) - np.log(COMPONENTS)
            ratio = np.nan_to_num(np.exp(logs - mean[:, None]), nan=1)
            scatter = np.nan_to_num(logs.std(axis=1, ddof=1), nan=np.inf)
        # Islands scatter log-normally, so the spread of their ratios understates a wide scatter.
        error = np.maximum(ratio.std(axis=1, ddof=1), scatter) / np.sqrt(COMPONENTS)
        result.independent_error[rows] = error
        result.reliable[rows] = finished & (scatter < _MOST_SCATTER)
    return result


def _islands(
    objective: LogLikelihood, each: int, rng: "np.random.Generator"
) -> tuple[Array, Array]:
    """Each island's log marginal likelihood (R, islands), and which data sets got all the way."""
    submodel, count, d = objective.submodel, len(objective.batch), len(objective.submodel.priors)
    shape, (low, high) = (
        (count, COMPONENTS, each),
        (b[..., None, None] for b in submodel.box.inner()),
    )

    def measure(z: Array) -> tuple[Array, Array]:
        """The log of the posterior over the reference, and the log of the reference."""
        theta = submodel.quantile(1 / (1 + np.exp(-z.clip(-30, 30)))).clip(low, high)
        found = objective.likelihood(theta.reshape(d, count, -1)).reshape(shape)
        reference = _log_logistic(z / _WIDER) - d * np.log(_WIDER)
        return (found + _log_logistic(z) - reference).clip(-1e250, None), reference

    z = _WIDER * rng.logistic(size=(d, *shape))
    (fit, reference), power, logs = measure(z), np.zeros((count, 1, 1)), np.zeros(shape[:2])
    first = np.arange(count * COMPONENTS).reshape(count, COMPONENTS, 1) * each
    # Steps are differences of the next island's particles, which keeps each estimate unbiased.
    first = np.roll(first, 1, axis=1)
    for _ in range(_MOST_TEMPERATURES):
        step = _next_step(fit, 1 - power)
        logs += log_sum_exp(step * fit) - np.log(each)
        power += step
        if (power >= 1 - 1e-12).all():
            break
        steps = np.floor(normalise(step * fit).cumsum(axis=2) * each + rng.uniform(0.001, 0.999))
        chosen = np.repeat(
            np.arange(fit.size), np.diff(steps, prepend=0).astype(int).ravel()
        ).reshape(shape)
        z, fit, reference = (
            z.reshape(d, -1)[:, chosen],
            fit.ravel()[chosen],
            reference.ravel()[chosen],
        )
        population = z.reshape(d, -1).copy()
        for _ in range(2 * d):
            # Differential evolution (ter Braak 2006), at a random scale and in a random subspace.
            a, b = first + rng.integers(each, size=(2, *shape))
            moved = rng.random((d, 1, COMPONENTS, 1)) < rng.choice(
                [1.5 / d, 0.4, 1, 1], (COMPONENTS, 1)
            )
            scale = np.exp(rng.uniform(-3, 0.3, shape))
            trial = z + (population.take(a, axis=1) - population.take(b, axis=1)) * moved * scale
            new_fit, new_reference = measure(trial)
            gain = power * (new_fit - fit) + new_reference - reference
            accept = gain > -rng.standard_exponential(shape)
            z = np.where(accept, trial, z)
            fit, reference = (
                np.where(accept, new_fit, fit),
                np.where(accept, new_reference, reference),
            )
    return logs, power[:, 0, 0] >= 1 - 1e-12


def _next_step(fit: Array, left: Array) -> Array:
    """The rise in the likelihood's power, (R, 1, 1), that keeps the target ESS, by bisection."""
    below, above = np.log(np.maximum(left, 1e-300)) - 40, np.log(np.maximum(left, 1e-300))
    centred = fit - fit.max(axis=2, keepdims=True)

    def keeps(log_step: Array) -> Array:
        weight = np.exp((np.exp(log_step) * centred).clip(-50))
        ess = weight.mean(axis=2, keepdims=True) ** 2 / (weight**2).mean(axis=2, keepdims=True)
        return np.asarray(ess.mean(axis=1, keepdims=True) > _TARGET_ESS)

    whole = keeps(above)
    for _ in range(9):
        middle = (below + above) / 2
        fine = keeps(middle)
        below, above = np.where(fine, middle, below), np.where(fine, above, middle)
    return np.where(whole, left, np.exp(below))


def _log_logistic(z: Array) -> Array:
    return np.asarray(-(abs(z) + 2 * np.log1p(np.exp(-abs(z)))).sum(axis=0))
