"""The last resort: sequential Monte Carlo, which reaches the posterior by degrees.

It assumes nothing of the posterior's shape, so it suits mixtures, whose posteriors are many thin
sheets. Independent islands of particles give the error, which therefore covers any sheet that only
some of them find.

Particles move in the logits of the prior's quantiles. They start wider there than the prior, which
puts many near its ends, where a vague prior would hide the posterior.

Arrays are (..., R, islands, particles).
"""

import numpy as np

from equallywrong.core.batch import Array, chunks, log_sum_exp, normalise
from equallywrong.marginal.estimate import COMPONENTS, UNKNOWN, Estimate, blank
from equallywrong.optimize.objectives import LogLikelihood

_MAX_TEMPERATURES = 400
_WIDER = 2.5


def cost(d: int) -> int:
    """About how many likelihoods each particle takes."""
    return int(30 * d**1.5)


def anneal(objective: LogLikelihood, size: int, rng: "np.random.Generator") -> Estimate:
    """With `size` particles for each data set."""
    result = blank(len(objective.batch))
    for rows in chunks(len(objective.batch), size, 2**12):
        logs, finished = _islands(objective.take(rows), size // COMPONENTS, rng)
        with np.errstate(invalid="ignore"):
            result.log_value[rows] = mean = log_sum_exp(logs) - np.log(COMPONENTS)
            ratio = np.nan_to_num(np.exp(logs - mean[:, None]), nan=1)
            spread = np.nan_to_num(logs.std(axis=1, ddof=1), nan=np.inf)
        # Islands scatter log-normally, so the sample's own spread understates a wide one.
        error = np.maximum(ratio.std(axis=1, ddof=1), spread) / np.sqrt(COMPONENTS)
        result.doubt[rows] = np.where(finished & (spread < 2.5), error, UNKNOWN)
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
        found = submodel.log_likelihood(objective.batch, theta.reshape(d, count, -1)).reshape(shape)
        reference = _log_logistic(z / _WIDER) - d * np.log(_WIDER)
        return (found + _log_logistic(z) - reference).clip(-1e250, None), reference

    z = _WIDER * rng.logistic(size=(d, *shape))
    (fit, reference), heat, logs = measure(z), np.zeros((count, 1, 1)), np.zeros(shape[:2])
    first = np.arange(count * COMPONENTS).reshape(count, COMPONENTS, 1) * each
    # Steps are taken from the next island's particles. An island's own would bias its estimate.
    first = np.roll(first, 1, axis=1)
    for _ in range(_MAX_TEMPERATURES):
        step = _next_step(fit, 1 - heat)
        logs += log_sum_exp(step * fit) - np.log(each)
        heat += step
        if (heat >= 1 - 1e-12).all():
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
        crowd = z.reshape(d, -1).copy()
        for _ in range(2 * d):
            # Differential evolution (ter Braak 2006), at a random scale and in a random subspace.
            a, b = first + rng.integers(each, size=(2, *shape))
            moved = rng.random((d, 1, COMPONENTS, 1)) < rng.choice(
                [1.5 / d, 0.4, 1, 1], (COMPONENTS, 1)
            )
            scale = np.exp(rng.uniform(-3, 0.3, shape))
            trial = z + (crowd.take(a, axis=1) - crowd.take(b, axis=1)) * moved * scale
            new_fit, new_reference = measure(trial)
            gain = heat * (new_fit - fit) + new_reference - reference
            accept = gain > -rng.standard_exponential(shape)
            z = np.where(accept, trial, z)
            fit, reference = (
                np.where(accept, new_fit, fit),
                np.where(accept, new_reference, reference),
            )
    return logs, heat[:, 0, 0] >= 1 - 1e-12


def _next_step(fit: Array, left: Array) -> Array:
    """The rise in the likelihood's power, (R, 1, 1), that keeps most of the particles' worth."""
    below, above = np.log(np.maximum(left, 1e-300)) - 40, np.log(np.maximum(left, 1e-300))
    centred = fit - fit.max(axis=2, keepdims=True)

    def keeps(log_step: Array) -> Array:
        weight = np.exp((np.exp(log_step) * centred).clip(-50))
        worth = weight.mean(axis=2, keepdims=True) ** 2 / (weight**2).mean(axis=2, keepdims=True)
        return np.asarray(worth.mean(axis=1, keepdims=True) > 0.75)

    whole = keeps(above)
    for _ in range(9):
        middle = (below + above) / 2
        fine = keeps(middle)
        below, above = np.where(fine, middle, below), np.where(fine, above, middle)
    return np.where(whole, left, np.exp(below))


def _log_logistic(z: Array) -> Array:
    return np.asarray(-(abs(z) + 2 * np.log1p(np.exp(-abs(z)))).sum(axis=0))
