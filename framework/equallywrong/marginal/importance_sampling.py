"""The sturdy stage: importance sampling from a mixture that learns the posterior's shape.

It copes with ridges, plateaus and separate peaks. Each round fits a mixture of Student
distributions to the last round's particles. Scouts look for mass that the particles have missed:
they take some coordinates from near the particles and the others from the prior.

Arrays here are (R, ..., d, N).
"""

import math

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array, chunks, log_sum_exp, normalise
from equallywrong.marginal.estimate import COMPONENTS, UNKNOWN, Estimate, blank
from equallywrong.marginal.quadrature import proposal, transport
from equallywrong.marginal.student_mixture import fit_mixture
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.newton import Mode
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import Box

_WIDE = 0.03
"""The share of the component that covers all the others."""
_SCOUTS = 0.03


@frozen(eq=False)
class _Edges:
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


def first_particles(objective: LogLikelihood, modes: Mode, rng: "np.random.Generator") -> Array:
    """Particles (R, d, N) from the Gaussians at all M peaks that are not far below the best."""
    d, count, many = modes.theta.shape
    size = max(256, 16 * d)
    y = scipy.special.ndtri(lattices(d, 1, size, rng)[:, 0])
    theta = np.empty((count, d, size))
    worth = modes.value >= modes.value.max(axis=1, keepdims=True) - 15
    for m in range(many):
        with np.errstate(all="ignore"):
            plan = proposal(modes.take(m), objective.box)
            drawn, _ = transport(plan, slice(None), y, y[0], np.arange(size))
        # The peaks that count take turns.
        turn = np.arange(size) % worth.sum(axis=1)[:, None] == worth[:, :m].sum(axis=1)[:, None]
        np.copyto(theta, drawn.transpose(1, 0, 2), where=(turn & worth[:, m, None])[:, None])
    return np.asarray(theta.clip(*objective.box.inner()))


def refine(
    objective: LogLikelihood, particles: Array, size: int, rng: "np.random.Generator"
) -> tuple[Estimate, Array]:
    """One round of about `size` points for each data set: estimates, and the next particles."""
    count, d, known = particles.shape
    many = int(np.clip(known // (12 * d), 2, 5 if size < 2**14 else 12 if size < 2**16 else 30))
    strata = many + 1 + math.ceil(many / 3)  # components, the wide one, and scouts
    each = max(1, size // (strata * COMPONENTS))
    u = lattices(d + 1, strata * COMPONENTS, each, rng).reshape(d + 1, strata, -1)
    student, scouts = _student(u[:, : many + 1]), u[:d, many + 1 :].reshape(d, -1)
    kept = min(max(size // 4, 16 * d, 256), 2**14)
    seeds, offset = rng.random(many), rng.uniform(0.001, 0.999)
    result, following = blank(count), np.empty((count, d, kept))
    for rows in chunks(count, d * size, 2**16):
        with np.errstate(all="ignore"):
            theta, log_weight = _sample(
                objective.take(rows), particles[rows], student, scouts, seeds
            )
            top = log_weight.max(axis=1)
            weight = np.exp(log_weight - np.where(np.isfinite(top), top, 0)[:, None])
            groups = weight.reshape(len(top), strata, COMPONENTS, each).sum(axis=(1, 3))
            total = groups.sum(axis=1, keepdims=True)
            result.log_value[rows] = top + np.log(total[:, 0])
            deviation = np.nan_to_num(groups * COMPONENTS / total - 1)
            result.noise[rows] = deviation / math.sqrt(COMPONENTS * (COMPONENTS - 1))
            # One point that carries much of the sum shows mass that is still being found.
            largest = np.where(total[:, 0] > 0, 1 / total[:, 0], 0)
            result.doubt[rows] = np.where(largest < 0.05, largest, UNKNOWN)
            following[rows] = _resample(theta, log_weight, kept, offset)
    return result, following


def spreading(before: Array, after: Array) -> Array:
    """How much a cloud has widened along any axis, beyond chance, in log units.

    Along a long curved ridge it widens every round, and until it stops, each round's estimate is
    too low by more than its own scatter shows.
    """
    old, new = (np.ptp(np.quantile(own, [0.05, 0.95], axis=2), axis=0) for own in (before, after))
    growth = np.log((new + 1e-300) / (old + 1e-300)).max(axis=1)
    return np.asarray(np.maximum(growth - 4 / math.sqrt(min(before.shape[2], after.shape[2])), 0))


def _freedom(d: int) -> int:
    """Degrees of freedom that keep the tails heavy, yet waste few points in many dimensions."""
    return d + 3


def _student(u: Array) -> Array:
    """Standard Student points (K, d, S), from points (d + 1, K, S) of the unit cube."""
    freedom = _freedom(len(u) - 1)
    normal = scipy.special.ndtri(u)
    # Interpolated, since the exact quantiles would cost more than the likelihoods.
    grid = np.linspace(-8, 8, 513)
    log_chi = np.log(scipy.special.chdtri(freedom, scipy.special.ndtr(grid)))
    radius = np.sqrt(freedom * np.exp(-np.interp(normal[-1], grid, log_chi)))
    return np.asarray((normal[:-1] * radius).transpose(1, 0, 2))


def _sample(
    objective: LogLikelihood, particles: Array, student: Array, scouts: Array, seeds: Array
) -> tuple[Array, Array]:
    """Points (R, d, N), stratum by stratum, and log weights that sum to the integral."""
    submodel, box, (count, d, known) = objective.submodel, objective.box, particles.shape
    least = 1e-13 * (box.scale + abs(particles[..., :1]))
    edges = _Edges(box, np.maximum(particles.std(axis=2, keepdims=True), least) / 4)
    cloud = edges.unfold(particles)[0]
    mixture = fit_mixture(cloud, seeds, _WIDE)

    # Each of a scout's coordinates is the prior's, with chance `far`, or else a Cauchy variate.
    far = min(0.5, 2 / d)
    first, middle, last = np.sort(cloud, axis=2)[..., [known // 4, known // 2, -known // 4]].T
    middle, reach = middle.T[..., None], np.maximum((last - first).T[..., None] / 2, least)
    near = edges.fold(middle + reach * np.tan(np.pi * ((scouts - far) / (1 - far) - 0.5)))
    from_prior = submodel.quantile(np.where(scouts < far, scouts / far, 0.5)).clip(*box.inner())
    drawn = edges.fold(mixture.place(student)), np.where(scouts < far, from_prior, near)
    theta = np.concatenate(drawn, axis=2)

    by_axis = np.ascontiguousarray(theta.transpose(1, 0, 2))
    log_priors = np.stack(
        [p.log_density(x) for p, x in zip(submodel.priors, by_axis, strict=True)], 1
    )
    free, slope = edges.unfold(theta)
    cauchy = slope / (np.pi * reach * (1 + ((free - middle) / reach) ** 2))
    log_scouts = np.log(far * np.exp(log_priors) + (1 - far) * cauchy).sum(axis=1)
    log_mixture = mixture.log_student_density(free, _freedom(d)) + np.log(slope).sum(axis=1)
    log_proposal = log_sum_exp(np.stack([log_mixture, log_scouts + np.log(_SCOUTS)]), axis=0)

    each = student.shape[2]
    shares = np.repeat(mixture.shares / each, each, axis=1)
    shares = np.c_[shares, np.full((count, scouts.shape[1]), _SCOUTS / scouts.shape[1])]
    log_target = submodel.log_likelihood(objective.batch, by_axis) + log_priors.sum(axis=1)
    log_weight = log_target - log_proposal + np.log(shares)
    return theta, np.where(np.isnan(log_weight), -np.inf, log_weight)


def _resample(theta: Array, log_weight: Array, kept: int, offset: float) -> Array:
    """Equally weighted particles. The few largest weights are capped, so that they stay varied."""
    count, d, size = theta.shape
    cap = np.partition(log_weight, -3 * d, axis=1)[:, -3 * d, None]
    weight = normalise(np.minimum(log_weight, np.maximum(cap, -1e299)).clip(-1e300, None))
    copies = np.diff(np.floor(weight.cumsum(axis=1) * kept + offset), prepend=0, axis=1)
    chosen = np.repeat(np.tile(np.arange(size), count), copies.astype(int).ravel())
    return np.take_along_axis(theta, chosen.reshape(count, 1, kept), axis=2)
