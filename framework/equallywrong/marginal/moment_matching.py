"""Importance sampling from one Student distribution, matched to the posterior's first two moments.

In many dimensions a little skew on each axis puts the mean far from the mode, which spoils
Laplace's Gaussian, while a mixture has too many covariances to estimate. Each round corrects the
moments for the next (Oh and Berger 1992). Points come in opposite pairs, in cube roots.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from attrs import frozen

from equallywrong.core.batch import Array, chunks, log_sum_exp
from equallywrong.marginal.estimate import COMPONENTS, UNCANCELLED, Estimate
from equallywrong.marginal.integrator import Integrand, Key, Rounds
from equallywrong.marginal.laplace import PRIOR_PRECISION
from equallywrong.marginal.quadrature import in_cube_roots, value_within
from equallywrong.marginal.student_mixture import freedom_for
from equallywrong.marginal.tails import FAR_OUT, tail_mass
from equallywrong.optimize.linalg import cholesky, covariance
from equallywrong.optimize.objectives import Objective

_PILOT_PER_AXIS, _PILOT_ROUNDS = 96, 2
"""Points in each of the rounds that only adapt. They fix each moment to about a tenth."""
_LEAST_EFFICIENCY = 0.25
"""The effective share of a sample below which the posterior is too far from elliptical."""
_SHRINKAGE = 0.5
"""Effective points for each squared axis, at which a correction is half believed."""


@frozen
class MomentMatching:
    sizes: Sequence[int]
    """Of the rounds that count. Each estimate pools all so far."""

    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        if integrand.modes is None or integrand.multimodal:
            return
        single = ~integrand.overlapping & ((integrand.found_by > 0).sum(axis=1) == 1)
        if not len(rows := np.flatnonzero(single & integrand.modes.converged[:, 0])):
            return
        roots, mode = in_cube_roots(integrand.objective.take(rows), integrand.modes.take(rows, 0))
        factors = cholesky(covariance(mode.precision, PRIOR_PRECISION / roots.box.scale**2))
        runs = {
            r: self._run(roots.take(np.array([r])), mode.theta[:, r], factors[..., r], key)
            for r in range(len(rows))
        }
        tails = tail_mass(roots, mode, FAR_OUT)
        while found := {r: new for r, run in runs.items() if (new := next(run, None))}:
            places, estimate = np.array(list(found)), Estimate.blank(len(found))
            for place, new in enumerate(found.values()):
                estimate.put((place,), new)
            estimate.independent_error[:] += tails[places]
            yield rows[places], estimate
            # More points would not shrink what the tails add.
            going = wanted()[rows[places]] & (2 * tails[places] < estimate.error)
            runs = {r: runs[r] for r in places[going].tolist()}

    def _run(
        self, objective: Objective, mean: Array, factor: Array, key: Key
    ) -> Iterator[Estimate]:
        """For one data set. It ends early where the proposal proves poor."""
        pilots, pooled = [_PILOT_PER_AXIS * len(mean)] * _PILOT_ROUNDS, np.empty((0, COMPONENTS))
        for count, size in enumerate([*pilots, *self.sizes]):
            y, log_density = _student(len(mean), size, np.random.default_rng([*key, count]))
            log_weight = np.log(np.diag(factor)).sum() - log_density
            for part in chunks(len(log_weight), len(mean), 2**17):
                theta = mean[:, None] + factor @ y[:, part]
                with np.errstate(all="ignore"):
                    log_weight[part] += value_within(objective, theta[:, None])[0]
            if not np.isfinite(log_weight.max()):
                return
            if count >= len(pilots):
                pooled = np.vstack([pooled, log_weight.reshape(-1, COMPONENTS)])
                if _effective_size(pooled) < _LEAST_EFFICIENCY * pooled.size:
                    return
                yield _estimate(pooled)
            mean, factor = _matched(mean, factor, y, log_weight)


def _student(d: int, size: int, rng: "np.random.Generator") -> tuple[Array, Array]:
    """About `size` standard points (d, N) and their log densities. A pair is in one error group."""
    freedom, pairs = freedom_for(d), size // (2 * COMPONENTS) * COMPONENTS
    half = rng.standard_normal((pairs, d)).T * np.sqrt(freedom / rng.chisquare(freedom, pairs))
    constant = math.lgamma((freedom + d) / 2) - math.lgamma(freedom / 2)
    kernel = -(freedom + d) / 2 * np.log1p((half * half).sum(axis=0) / freedom)
    return np.c_[half, -half], np.tile(kernel + constant - d / 2 * math.log(freedom * math.pi), 2)


def _effective_size(log_weight: Array) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.sum() ** 2 / (weight * weight).sum())


def _estimate(log_weight: Array) -> Estimate:
    """From (N, COMPONENTS). The largest weight's share stands for those larger and not yet met,
    which count for more as the weights are less even."""
    total = log_sum_exp(log_weight.ravel())
    shares = np.exp(log_weight - total)
    common = (COMPONENTS * shares.sum(axis=0) - 1) / math.sqrt(COMPONENTS * (COMPONENTS - 1))
    independent = shares.max() * shares.size / _effective_size(log_weight)
    independent += UNCANCELLED * np.linalg.norm(common)
    return Estimate(total - np.log(log_weight.size), common, independent, np.array(True))


def _matched(mean: Array, factor: Array, y: Array, log_weight: Array) -> tuple[Array, Array]:
    """The new mean and Cholesky factor. The few largest weights are capped (Ionides 2008)."""
    d, size = y.shape
    log_weight = np.minimum(log_weight, log_sum_exp(log_weight) - np.log(size) / 2)
    weight, effective = np.exp(log_weight - log_sum_exp(log_weight)), _effective_size(log_weight)
    shift = y @ weight
    centred = y - shift[:, None]
    belief = effective / (effective + _SHRINKAGE * d * d)
    spread = belief * (centred * weight) @ centred.T + (1 - belief) * np.eye(d)
    return mean + factor @ shift, factor @ np.linalg.cholesky(spread)
