"""Substitution parameters on an unconstrained scale: their fit, and a proposal for them."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong import Array, Prior
from equallywrong_phylo.likelihood.evaluation import log_likelihoods
from equallywrong_phylo.likelihood.linked_tree import LinkedTree
from equallywrong_phylo.likelihood.workspace import Workspace, observed_places, packed
from equallywrong_phylo.substitution.models import Substitution

MOST_SYSTEM_BYTES = 2**25
"""Of eigensystems that are prepared at once. One draw of a profile mixture takes up to 400 kB."""
_FREEDOM = 8
"""Of the proposal's t distribution, whose tails are heavier than any prior's on this scale."""
_EXTREME = 25
"""Logits and logarithms are cut here, where the priors have no mass left."""
_STEP = 0.02
"""For central differences of log-likelihoods in single precision."""
_FLATTEST = 0.3
"""The curvature that a prior is taken to add: that of a uniform one, on the logit scale."""
_RIDGE = 0.003
"""In its place without a prior. With more, a parameter would stall on its way to a bound."""
_INVARIANT_START = {"p_invariant": 0.6, "1/(1+alpha)": 0.25}
_FISHER_SAMPLES = 20
"""The Fisher information counts as so many samples for each parameter."""


def _bounded(part: Substitution) -> Array:
    """Whether each parameter is a fraction. The others are positive."""
    return np.array([cast(Prior, one.prior).high == 1 for one in part.parameters], dtype=bool)


def unconstrained(part: Substitution, values: Array) -> Array:
    """From (..., m): logits and logarithms."""
    return np.asarray(np.log(values) - np.log1p(-values * _bounded(part)))


def constrained(part: Substitution, free: Array) -> Array:
    odds = np.exp(free.clip(-_EXTREME, _EXTREME))
    return np.asarray(odds / (1 + odds * _bounded(part)))


def log_prior(part: Substitution, free: Array) -> Array:
    """(B,), at (B, m), with the Jacobian."""
    values = constrained(part, free)
    result = (np.log(values) + np.log1p(-values * _bounded(part))).sum(axis=1)
    for parameter, column in zip(part.parameters, values.T, strict=True):
        result += cast(Prior, parameter.prior).log_density(column)
    return np.where((abs(free) < _EXTREME).all(axis=1), result, -np.inf)


def systems_of(
    parts: Sequence[Substitution], free: Sequence[Array], rates: Array | None = None
) -> Array:
    """(B, length), from each partition's parameters (B, m), and their `rates` (B, parts)."""
    systems = []
    for p, (part, z) in enumerate(zip(parts, free, strict=True)):
        for section in part.sections:
            system = section.eigensystem(constrained(part, z).T)
            rate = 1 if rates is None else rates[:, p, None]
            systems.append(packed(evolve(system, rates=system.rates * rate)))
    return np.hstack(systems)


@frozen(eq=False)
class Student:
    """A multivariate t distribution."""

    mean: Array
    covariance: Array
    """Its scale matrix."""
    freedom: float = _FREEDOM

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        spread = np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        normal = rng.standard_normal((count, len(self.mean)))
        return np.asarray(self.mean + spread * normal @ np.linalg.cholesky(self.covariance).T)

    def log_density(self, x: Array) -> Array:
        root, size = np.linalg.cholesky(self.covariance), len(self.mean)
        squares = (((x - self.mean) @ np.linalg.inv(root).T) ** 2).sum(axis=1)
        constant = scipy.special.gammaln([(self.freedom + size) / 2, self.freedom / 2]) @ [1, -1]
        constant -= size / 2 * np.log(self.freedom * np.pi) + np.log(np.diag(root)).sum()
        return np.asarray(constant - (self.freedom + size) / 2 * np.log1p(squares / self.freedom))

    def adapted(self, samples: Array) -> "Student":
        """Moved toward the moments of samples (N, m), as far as the distinct ones warrant."""
        count = len(np.unique(samples[:, :1]))
        weight = count / (count + _FISHER_SAMPLES * max(len(self.mean), 1))
        mean = self.mean + weight * (samples.mean(axis=0) - self.mean)
        scatter = (samples - mean).T @ (samples - mean) / len(samples)
        return Student(mean, self.covariance + weight * (scatter - self.covariance))


@frozen(eq=False)
class PartFit:
    """One partition's parameters and then the log of its rate, given a tree."""

    estimate: Array
    precision: Array
    gain: float = np.inf
    """In log-posterior, that the last step was expected to make."""

    @property
    def proposal(self) -> Student:
        return Student(self.estimate[:-1], np.linalg.inv(self.precision)[:-1, :-1])

    def log_rates(self, free: Array) -> Array:
        """The regression of the log rate on the other parameters, (B, m)."""
        return np.asarray(-free @ self.precision[-1, :-1] / self.precision[-1, -1])


def first_fits(parts: Sequence[Substitution]) -> list[PartFit]:
    starts = [np.r_[unconstrained(part, part.start), 0] for part in parts]
    return [PartFit(start, np.eye(len(start))) for start in starts]


def starting_fits(parts: Sequence[Substitution]) -> list[list[PartFit]]:
    """Under +I+G, slow sites may be explained by either, so it has a second start."""
    fits = first_fits(parts)
    if not any(part.invariant and part.gamma for part in parts):
        return [fits]
    other = []
    for part, fit in zip(parts, fits, strict=True):
        values = [_INVARIANT_START.get(one.name, np.nan) for one in part.parameters]
        free = unconstrained(part, np.where(np.isnan(values), part.start, values))
        other.append(evolve(fit, estimate=np.r_[free, 0]))
    return [fits, other]


def _scores(
    work: Workspace, parts: Sequence[Substitution], fits: Sequence[PartFit], tree: LinkedTree
) -> list[tuple[Array, Array]]:
    """For each partition: its patterns' counts (P,), and their scores (m + 1, P) on this tree."""
    most = max(len(fit.estimate) for fit in fits)
    steps = _STEP * np.r_[np.eye(most), -np.eye(most)]
    points = [fit.estimate + steps[:, : len(fit.estimate)] for fit in fits]
    rates = np.exp([point[:, -1] for point in points]).T
    systems = systems_of(parts, [point[:, :-1] for point in points], rates)
    pointwise = np.empty((2 * most, len(work.pointwise)))
    log_likelihoods(work, tree.take(None), systems, np.empty(rates.shape), pointwise)
    scores = (pointwise[:most] - pointwise[most:]) / (2 * _STEP)
    return [
        (work.weights[rows].astype(float), scores[: len(fit.estimate), rows])
        for fit, rows in zip(fits, observed_places(work), strict=True)
    ]


def _damped_step(precision: Array, gradient: Array) -> Array:
    """The least damped one that moves nothing by more than 1 (Levenberg 1944).

    Merely shortening the step would let one parameter, on its way to a bound, stall the others.
    """
    values, vectors = np.linalg.eigh(precision)
    dampings = np.r_[0, np.linalg.norm(gradient) * 2.0 ** np.arange(-30, 1)][:, None]
    steps = gradient @ vectors / (values + dampings) @ vectors.T
    return np.asarray(steps[np.argmax(abs(steps).max(axis=1) <= 1)])


def scoring_step(
    work: Workspace,
    parts: Sequence[Substitution],
    fits: Sequence[PartFit],
    tree: LinkedTree,
    *,
    with_prior: bool = True,
) -> list[PartFit]:
    """One step toward the maximum, with the scores' outer product as the information."""
    result, curvature = [], _FLATTEST if with_prior else _RIDGE
    for part, fit, (counts, scores) in zip(
        parts, fits, _scores(work, parts, fits, tree), strict=True
    ):
        free, axes = fit.estimate[:-1], _STEP * np.eye(len(fit.estimate) - 1)
        prior_slope = (log_prior(part, free + axes) - log_prior(part, free - axes)) / (2 * _STEP)
        gradient = scores @ counts + np.r_[prior_slope * with_prior, 0]
        precision = scores * counts @ scores.T + np.diag([*[curvature] * len(free), 1])
        step = _damped_step(precision, gradient)
        estimate = (fit.estimate + step).clip(-_EXTREME / 2, _EXTREME / 2)
        result.append(PartFit(estimate, precision, float(step @ gradient / 2)))
    return result
