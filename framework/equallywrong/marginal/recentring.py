"""Partial non-centring of dependent priors (Papaspiliopoulos, Roberts and Sköld 2007).

A hierarchy's posterior is a funnel where data are few, and in the prior's own quantiles it is a
thin curved ridge where they are many. So each dependent element is measured from its mean given its
parents and the data, in its standard deviations. Both come from Gaussian approximations, on the
scale of its link, to its prior and to the likelihood. They affect the cost but not the integral.
"""

from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array, chunks
from equallywrong.core.links import ONE_SIGMA, Link
from equallywrong.core.priors import Normal
from equallywrong.marginal.integrator import MODE_TOLERANCE
from equallywrong.optimize.fitting import climb, distinct, find_modes
from equallywrong.optimize.lattices import lattices
from equallywrong.optimize.linalg import diagonal
from equallywrong.optimize.modes import Mode
from equallywrong.optimize.newton import widths
from equallywrong.optimize.objectives import LogLikelihood
from equallywrong.optimize.submodels import Box, Hierarchy, Submodel

_REFERENCE = Normal(0, 1.5)
"""The nominal prior of a standardised element. It cancels, and is wide so that samplers explore."""
_SCREENED = 64
"""Values of the hyperparameters, of which the best starts the search."""
_STEP = 0.05
"""Of finite differences, in posterior widths."""
_CACHE = 2**16


@frozen(eq=False)
class Recentred(LogLikelihood):
    """Its `submodel` has independent priors, and the hyperparameters too. The dependent priors
    count in its likelihood."""

    centred: Submodel = field(kw_only=True)
    hierarchy: Hierarchy = field(kw_only=True)
    information: Array = field(kw_only=True)
    pull: Array = field(kw_only=True)
    """(D, R) each: the log-likelihood is about pull y - information y² / 2, in the linked y."""

    def take(self, rows: Array | slice) -> Self:
        information, pull = self.information[:, rows], self.pull[:, rows]
        return evolve(self, batch=self.batch.take(rows), information=information, pull=pull)

    def likelihood(self, theta: Array) -> Array:
        d, count, samples = theta.shape
        parts = chunks(count, d * samples, _CACHE)
        return np.concatenate([self.take(rows)._likelihood(theta[:, rows]) for rows in parts])

    def _likelihood(self, theta: Array) -> Array:
        hierarchy, centred = self.hierarchy, self.centred
        values, total = hierarchy.with_held(theta), np.zeros(theta.shape[1:])
        for block, axes, link in hierarchy.blocks:
            with np.errstate(all="ignore"):
                prior = hierarchy.layout.conditional(block, values)
                first, last = (link.free(prior.quantile(np.array(u))) for u in ONE_SIGMA)
                mean, variance = (first + last) / 2, (last - first) ** 2 / 4
                information, pull = self.information[axes].T[:, None], self.pull[axes].T[:, None]
                variance = variance / (1 + information * variance)
                z = np.moveaxis(theta[axes], 0, -1)
                y = mean + variance * (pull - information * mean) + np.sqrt(variance) * z
                x = link.bounded(y)
                jacobian = np.log(variance) / 2 + link.log_slope(y)
                total += (prior.log_density(x) + jacobian - _REFERENCE.log_density(z)).sum(axis=-1)
            values[block.rows] = np.moveaxis(x, -1, 0)
        # Where a prior's spread is lost in rounding there is no mass to speak of.
        known, (low, high) = np.isfinite(total), (b[..., None] for b in centred.box.inner())
        inside = np.where(known, values[centred.free], 0).clip(low, high)
        return np.where(known, total, -np.inf) + centred.log_likelihood(self.batch, inside)


def recentred(
    objective: LogLikelihood, hierarchy: Hierarchy, starts: Array | None, *, guided: bool
) -> tuple[Recentred, Mode | None]:
    """The posterior in the new coordinates, and its modes.

    Unless it is `guided` by the likelihood's modes, it is wholly non-centred and none are sought.
    """
    centred, count = objective.submodel, len(objective.batch)
    priors, d = [*centred.priors, *hierarchy.hyperpriors], len(centred.priors)
    for _, axes, _ in hierarchy.blocks:
        priors[axes] = [_REFERENCE] * (axes.stop - axes.start)
    nominal = evolve(centred, priors=tuple(priors), box=Box.of(priors), differentiable=False)
    information, pull = np.zeros((2, len(priors), count))
    result = Recentred(
        evolve(nominal, hierarchy=None),
        objective.batch,
        with_prior=True,
        centred=centred,
        hierarchy=hierarchy,
        information=information,
        pull=pull,
    )
    if not guided:
        return result, None
    modes = find_modes(objective, starts, MODE_TOLERANCE)
    best = modes.take(0)
    step = _STEP * widths(best.precision, centred.box)
    _, gradient, precision = evolve(objective, with_prior=False).expand(best.theta, step)
    peaks = modes.theta[..., distinct(modes).any(axis=0)]
    start = np.concatenate([peaks, np.zeros((len(priors) - d, *peaks.shape[1:]))])
    for _, axes, link in hierarchy.blocks:
        if axes.stop <= d:
            y = link.free(peaks[axes])
            information[axes], slope = _linked(
                link, y[..., 0], gradient[axes], diagonal(precision)[axes]
            )
            pull[axes] = slope + information[axes] * y[..., 0]
            start[axes] = (y - y[..., :1]) * np.sqrt(information[axes, :, None])
    start[d:] = _best_hyperparameters(result, start[..., :1], d)
    return result, climb(result, start, MODE_TOLERANCE, size=np.zeros(count))


def _linked(link: Link, y: Array, gradient: Array, curvature: Array) -> tuple[Array, Array]:
    """A log-likelihood's information and slope in y; both 0 where they are not finite."""
    with np.errstate(all="ignore"):
        stretch, bend = np.exp(link.log_slope(y)), link.log_slope(y + 0.5) - link.log_slope(y - 0.5)
        slope = gradient * stretch
        information = abs(curvature * stretch**2 - slope * bend)
    known = np.isfinite(information)
    return np.where(known, information, 0), np.where(known, slope, 0)


def _best_hyperparameters(objective: Recentred, start: Array, d: int) -> Array:
    """(H, R, 1), with the first d coordinates held at `start`, (D, R, 1)."""
    u = lattices(len(start), 1, _SCREENED, np.random.default_rng(0))[:, 0]
    drawn, theta = objective.submodel.quantile(u)[d:], np.repeat(start, _SCREENED, axis=2)
    theta[d:] = drawn[:, None]
    return drawn[:, objective.value(theta).argmax(axis=1), None] if len(drawn) else start[d:]
