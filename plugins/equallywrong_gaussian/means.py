"""Normal models of known precision whose mean lies on a point, a line or a part of one."""

import numpy as np
import scipy
from attrs import evolve, field, frozen

from equallywrong import Array, Batch, Normal, Parameter
from equallywrong_gaussian.truth import StandardNormal


def _log_mass(low: Array, high: Array) -> Array:
    """log(Φ(high) - Φ(low)), precise far into either tail."""
    mirrored = high > -low
    first, last = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    log_last = scipy.special.log_ndtr(last)
    return np.asarray(log_last + np.log(-np.expm1(scipy.special.log_ndtr(first) - log_last)))


@frozen(eq=False)
class NormalMean:
    """x ~ N(origin + mu direction, I / precision), where `direction` is a unit vector.

    Without a prior, mu is 0. With numbers for `origin` and `direction`, points are numbers too.
    """

    name: str
    prior: Normal | None
    precision: float = 1.0
    origin: Array = field(default=0.0, converter=np.asarray)
    direction: Array = field(default=1.0, converter=np.asarray)

    @property
    def parameters(self) -> list[Parameter]:
        return [] if self.prior is None else [Parameter("mu", self.prior)]

    def _project(self, x: Array) -> tuple[Array, Array]:
        """Each point's place along the line, and its log-density if the mean were there."""
        offset = x - self.origin
        constant = self.origin.size / 2 * np.log(self.precision / (2 * np.pi))
        if not self.origin.ndim:
            return offset * self.direction, np.full(x.shape, constant)
        along = offset @ self.direction
        across = np.einsum("...i,...i", offset, offset) - along**2
        return along, constant - self.precision / 2 * across

    def log_density(self, x: Array, theta: Array) -> Array:
        along, highest = self._project(x)
        return np.asarray(highest - self.precision / 2 * (along - theta.sum(axis=0)) ** 2)

    def simulate(self, rng: "np.random.Generator", theta: Array, like: Batch) -> Batch:
        n = round(like.n[0])
        noise = StandardNormal(self.origin.size, raw=like.shared).draw(rng, n, len(like))
        mean = self.origin + np.multiply.outer(theta.sum(axis=0)[:, None], self.direction)
        return evolve(noise, points=mean + noise.points / np.sqrt(self.precision))

    def log_marginal(self, batch: Batch) -> Array:
        """Yang and Zhu's SI eq. 14, times the share of the posterior within the bounds (eq. 11)."""
        if (prior := self.prior) is None:
            return np.full(len(batch), np.nan)
        along, highest = self._project(batch.points)
        n, tau, xi = batch.n, self.precision, prior.sd**-2
        mean = (batch.weights * along).sum(axis=1) / n
        at_mean = (batch.weights * (highest - tau / 2 * (along - mean[:, None]) ** 2)).sum(axis=1)
        xi_n = xi + n * tau  # The posterior's precision.
        occam = np.log(xi / xi_n) / 2 - n * tau * xi / xi_n * (mean - prior.mean) ** 2 / 2
        centre = (n * tau * mean + xi * prior.mean) / xi_n
        ends = np.array([[prior.low], [prior.high]])
        after, before = (ends - centre) * np.sqrt(xi_n), (ends - prior.mean) / prior.sd
        return np.asarray(at_mean + occam + _log_mass(*after) - _log_mass(*before))
