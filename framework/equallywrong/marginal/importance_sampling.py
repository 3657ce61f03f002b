"""Adaptive importance sampling from a mixture of Student distributions (Cappé et al. 2008).

It copes with ridges, plateaus and separate modes. Each round fits the mixture to the last round's
resampled particles. A defensive component (Hesterberg 1995) looks for mass that they have missed:
it takes some coordinates from near the particles and the others from the prior. Independently
shifted lattices give the error.

Arrays here are (R, ..., d, N).
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array, chunks, log_sum_exp, normalise
from equallywrong.marginal.estimate import COMPONENTS, Estimate
from equallywrong.marginal.integrator import Integrand, Key, Rounds
from equallywrong.marginal.laplace import proposal, transport
from equallywrong.marginal.student_mixture import fit_mixture, freedom_for
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import Box

_WIDE, _DEFENSIVE = 0.03, 0.03
"""The weights of a component that covers all the others, and of the defensive one."""
_LARGEST_WEIGHT = 0.05
"""One point that carries more of the sum shows mass that is still being found."""
_ERROR_PER_GROWTH = 3
"""The error of a log integral for each log unit by which the sample has widened. The
benchmark `stages` weighs it."""
_EXTRA_ROUNDS, _PATIENCE = 16, 3
"""The largest round is repeated while one of the last few has widened the sample. Along a parabolic
ridge in 14 dimensions that goes on for about ten rounds."""
_SEEDING_MODES = 15
"""Modes within so many log units of the best get some of the first particles."""


@frozen
class ImportanceSampling:
    warm_up: Sequence[int]
    """The sizes of the rounds that only adapt the proposal."""
    sizes: Sequence[int]

    def rounds(self, integrand: Integrand, wanted: Callable[[], Array], key: Key) -> Rounds:
        if integrand.modes is None or integrand.multimodal:
            return
        objective, planned = integrand.objective, [*self.warm_up, *self.sizes]
        particles = _first_particles(objective, integrand.modes, np.random.default_rng(key))
        rows, last_growth = np.arange(len(particles)), np.zeros(len(particles))
        for count, size in enumerate(planned + planned[-1:] * _EXTRA_ROUNDS, start=1):
            before, rng = particles, np.random.default_rng([*key, count])
            estimate, particles = _round(objective.take(rows), before, size, rng)
            growth = _growth(before, particles)
            estimate.independent_error[:] += _ERROR_PER_GROWTH * growth
            last_growth[rows[growth > 0]] = count
            if count > len(self.warm_up):
                yield rows, estimate
                adapting = (count < len(planned)) | (last_growth > count - _PATIENCE)
                if not (going := (wanted() & adapting)[rows]).any():
                    return
                rows, particles = rows[going], particles[going]


@frozen(eq=False)
class _Softplus:
    """A map from the box to all of space that is linear but within `softness` of a bound.

    Unlike a logarithm it leaves straight ridges straight.
    """

    box: Box
    softness: Array

    def unfold(self, theta: Array) -> tuple[Array, Array]:
        """The free coordinates, and the map's derivative along each."""
        left, right = (
            -np.expm1(-np.minimum(abs(theta - bound) / self.softness, 100))
            for bound in (self.box.low, self.box.high)
        )
        free = theta + self.softness * np.log(left / right)
        return free, 1 / left + 1 / right - 1

    def fold(self, free: Array) -> Array:
        left, right = (
            np.log1p(np.exp(-np.minimum(abs(free - bound) / self.softness, 100)))
            for bound in (self.box.low, self.box.high)
        )
        theta = free.clip(self.box.low, self.box.high) + self.softness * (left - right)
        return np.asarray(theta.clip(*self.box.inner()))


def _first_particles(objective: LogLikelihood, modes: Mode, rng: "np.random.Generator") -> Array:
    """Particles (R, d, N) from the Gaussians at all M modes that are not far below the best."""
    d, count, many = modes.theta.shape
    size = max(256, 16 * d)
    y = scipy.special.ndtri(lattices(d, 1, size, rng)[:, 0])
    theta = np.empty((count, d, size))
    worth = modes.value >= modes.value.max(axis=1, keepdims=True) - _SEEDING_MODES
    for m in range(many):
        with np.errstate(all="ignore"):
            plan = proposal(modes.take(m), objective.box)
            drawn, _ = transport(plan, slice(None), y, y[0], np.arange(size))
        # The modes that count take turns.
        turn = np.arange(size) % worth.sum(axis=1)[:, None] == worth[:, :m].sum(axis=1)[:, None]
        np.copyto(theta, drawn.transpose(1, 0, 2), where=(turn & worth[:, m, None])[:, None])
    return np.asarray(theta.clip(*objective.box.inner()))


def _round(
    objective: LogLikelihood, particles: Array, size: int, rng: "np.random.Generator"
) -> tuple[Estimate, Array]:
    """One round of about `size` points for each data set: estimates, and the next particles."""
    count, d, known = particles.shape
    many = int(np.clip(known // (12 * d), 2, 5 if size < 2**14 else 12 if size < 2**16 else 30))
    strata = many + 1 + math.ceil(many / 3)  # components, the wide one, and the defensive one
    each = max(1, size // (strata * COMPONENTS))
    u = lattices(d + 1, strata * COMPONENTS, each, rng).reshape(d + 1, strata, -1)
    student, defensive = _student(u[:, : many + 1]), u[:d, many + 1 :].reshape(d, -1)
    kept = min(max(size // 4, 16 * d, 256), 2**14)
    seeds, offset = rng.random(many), rng.uniform(0.001, 0.999)
    result, following = Estimate.blank(count), np.empty((count, d, kept))
    for rows in chunks(count, d * size, 2**16):
        with np.errstate(all="ignore"):
            theta, log_weight = _sample(
                objective.take(rows), particles[rows], student, defensive, seeds
            )
            top = log_weight.max(axis=1)
            weight = np.exp(log_weight - np.where(np.isfinite(top), top, 0)[:, None])
            groups = weight.reshape(len(top), strata, COMPONENTS, each).sum(axis=(1, 3))
            total = groups.sum(axis=1, keepdims=True)
            result.log_value[rows] = top + np.log(total[:, 0])
            deviation = np.nan_to_num(groups * COMPONENTS / total - 1)
            result.common_error[rows] = deviation / math.sqrt(COMPONENTS * (COMPONENTS - 1))
            largest = np.where(total[:, 0] > 0, 1 / total[:, 0], 0)
            result.independent_error[rows] = largest
            result.reliable[rows] = largest < _LARGEST_WEIGHT
            following[rows] = _resample(theta, log_weight, kept, offset)
    return result, following


def _growth(before: Array, after: Array) -> Array:
    """How much a sample has widened along any axis, beyond chance, in log units.

    Along a long curved ridge it widens every round, and until it stops, each round's estimate is
    too low by more than its scatter shows.
    """
    old, new = (np.ptp(np.quantile(part, [0.05, 0.95], axis=2), axis=0) for part in (before, after))
    growth = np.log((new + 1e-300) / (old + 1e-300)).max(axis=1)
    return np.asarray(np.maximum(growth - 4 / math.sqrt(min(before.shape[2], after.shape[2])), 0))


def _student(u: Array) -> Array:
    """Standard Student points (K, d, S), from points (d + 1, K, S) of the unit cube."""
    freedom = freedom_for(len(u) - 1)
    normal = scipy.special.ndtri(u)
    # Interpolated, since the exact quantiles would cost more than the likelihoods.
    grid = np.linspace(-8, 8, 513)
    log_chi = np.log(scipy.special.chdtri(freedom, scipy.special.ndtr(grid)))
    radius = np.sqrt(freedom * np.exp(-np.interp(normal[-1], grid, log_chi)))
    return np.asarray((normal[:-1] * radius).transpose(1, 0, 2))


def _sample(
    objective: LogLikelihood, particles: Array, student: Array, defensive: Array, seeds: Array
) -> tuple[Array, Array]:
    """Points (R, d, N), stratum by stratum, and log weights that sum to the integral."""
    submodel, box, (count, d, known) = objective.submodel, objective.box, particles.shape
    least = 1e-13 * (box.scale + abs(particles[..., :1]))
    softplus = _Softplus(box, np.maximum(particles.std(axis=2, keepdims=True), least) / 4)
    unfolded = softplus.unfold(particles)[0]
    mixture = fit_mixture(unfolded, seeds, _WIDE)

    # Each defensive coordinate is the prior's, with chance `far`, or else a Cauchy variate.
    far = min(0.5, 2 / d)
    first, middle, last = np.sort(unfolded, axis=2)[..., [known // 4, known // 2, -known // 4]].T
    middle, reach = middle.T[..., None], np.maximum((last - first).T[..., None] / 2, least)
    near = softplus.fold(middle + reach * np.tan(np.pi * ((defensive - far) / (1 - far) - 0.5)))
    from_prior = submodel.quantile(np.where(defensive < far, defensive / far, 0.5)).clip(
        *box.inner()
    )
    drawn = softplus.fold(mixture.place(student)), np.where(defensive < far, from_prior, near)
    theta = np.concatenate(drawn, axis=2)

    by_axis = np.ascontiguousarray(theta.transpose(1, 0, 2))
    log_priors = np.stack(
        [p.log_density(x) for p, x in zip(submodel.priors, by_axis, strict=True)], 1
    )
    free, slope = softplus.unfold(theta)
    cauchy = slope / (np.pi * reach * (1 + ((free - middle) / reach) ** 2))
    log_defensive = np.log(far * np.exp(log_priors) + (1 - far) * cauchy).sum(axis=1)
    log_mixture = mixture.log_student_density(free, freedom_for(d)) + np.log(slope).sum(axis=1)
    log_proposal = log_sum_exp(np.stack([log_mixture, log_defensive + np.log(_DEFENSIVE)]), axis=0)

    each = student.shape[2]
    shares = np.repeat(mixture.weights / each, each, axis=1)
    shares = np.c_[shares, np.full((count, defensive.shape[1]), _DEFENSIVE / defensive.shape[1])]
    log_target = objective.likelihood(by_axis) + log_priors.sum(axis=1)
    log_weight = log_target - log_proposal + np.log(shares)
    return theta, np.where(np.isnan(log_weight), -np.inf, log_weight)


def _resample(theta: Array, log_weight: Array, kept: int, offset: float) -> Array:
    """Systematic resampling. The few largest weights are capped, so that they stay varied."""
    count, d, size = theta.shape
    cap = np.partition(log_weight, -3 * d, axis=1)[:, -3 * d, None]
    weight = normalise(np.minimum(log_weight, np.maximum(cap, -1e299)).clip(-1e300, None))
    copies = np.diff(np.floor(weight.cumsum(axis=1) * kept + offset), prepend=0, axis=1)
    chosen = np.repeat(np.tile(np.arange(size), count), copies.astype(int).ravel())
    return np.take_along_axis(theta, chosen.reshape(count, 1, kept), axis=2)
