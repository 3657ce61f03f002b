"""A model as a sum of smooth submodels: one for each combination of its discrete parameters."""

import math
from itertools import product

import numpy as np
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.core.errors import InputError, ModelError
from equallywrong.core.models import ArrayModel
from equallywrong.core.priors import Discrete, Parameter, Prior
from equallywrong.core.protocols import CanPool, HasDerivatives, Model, pooled_counts
from equallywrong.optimize.cancellation import Extrapolation, find_extrapolations

MAX_SUBMODELS = 1000
_MOST_PROBED = 4
"""A larger model with derivatives of its own, such as a tree, is too costly to probe for noise."""
_CACHE = 2**16
"""Densities in one call to a model: enough to hide Python's overhead, few enough for the cache."""


@frozen(eq=False)
class Box:
    """The bounds of d parameters and the spread of their priors, each (d, 1)."""

    low: Array
    high: Array
    scale: Array

    def inner(self) -> tuple[Array, Array]:
        """Bounds just inside, since many densities are undefined on their own (sd = 0)."""
        margin = 1e-15 * self.scale
        return np.nextafter(self.low + margin, np.inf), np.nextafter(self.high - margin, -np.inf)

    def snapped(self, theta: Array) -> Array:
        """With whatever lies on the inner bounds, (d, R), put onto the true ones."""
        low, high = self.inner()
        return np.where(theta <= low, self.low, np.where(theta >= high, self.high, theta))


@frozen(eq=False)
class Submodel:
    """A model with its discrete parameters fixed. `theta` here is the continuous ones alone."""

    model: Model
    priors: tuple[Prior, ...]
    box: Box
    held: dict[int, float]
    log_weight: float
    differentiable: bool
    extrapolations: tuple[Extrapolation, ...] = ()
    """For the zones where the model's formula is rounding noise."""

    def stabilised(self, batch: Batch) -> "Submodel":
        """With extrapolations wherever its formula loses its digits on data like these."""
        if not self.priors or (self.differentiable and len(self.priors) > _MOST_PROBED):
            return self
        try:
            found = tuple(find_extrapolations(self.log_density, self.priors, batch))
        except ModelError:  # The probes go to extremes. A fault that a fit meets is raised there.
            return self
        return evolve(self, extrapolations=found, differentiable=False) if found else self

    def pooled(self, batch: Batch) -> tuple["Submodel", Batch]:
        """A submodel and data with the same likelihood, on fewer points if the model can pool."""
        if not isinstance(self.model, CanPool):
            return self, batch
        model = self.model.per_draw
        per_draw = evolve(self, model=model, differentiable=isinstance(model, HasDerivatives))
        return per_draw, pooled_counts(self.model, batch)

    @property
    def free(self) -> list[int]:
        return [j for j in range(len(self.priors) + len(self.held)) if j not in self.held]

    def complete(self, theta: Array) -> Array:
        """All of the model's parameters."""
        for j, value in self.held.items():
            theta = np.insert(theta, j, value, axis=0)
        return theta

    def contains(self, theta: Array) -> Array:
        """(R,): which of the whole model's fits, (d, R), have its discrete values."""
        return np.asarray((self.complete(theta[self.free]) == theta).all(axis=0))

    def as_model(self) -> Model:
        """The model with its held parameters certain."""
        parameters = [
            Parameter(parameter.name, Discrete([self.held[j]])) if j in self.held else parameter
            for j, parameter in enumerate(self.model.parameters)
        ]
        return (
            ArrayModel(self.model.name, parameters, self.model.log_density)
            if self.held
            else self.model
        )

    def describe(self, theta: Array) -> dict[str, float]:
        names = (parameter.name for parameter in self.model.parameters)
        return dict(zip(names, self.complete(theta).tolist(), strict=True))

    def quantile(self, u: Array) -> Array:
        """Points of the prior, from points (d, ...) of the unit cube."""
        values = [prior.quantile(row) for prior, row in zip(self.priors, u, strict=True)]
        return np.reshape(values, u.shape)

    def log_prior(self, theta: Array) -> Array:
        total = np.zeros(theta.shape[1:])
        for prior, values in zip(self.priors, theta, strict=True):
            total += prior.log_density(values)
        return total

    def log_density(self, batch: Batch, theta: Array) -> Array:
        """(R, S, P), from `theta` (d, R, S)."""
        if self.extrapolations:
            plain = evolve(self, extrapolations=self.extrapolations[1:])
            return self.extrapolations[0].apply(plain.log_density, batch, theta)
        x = batch.points if batch.shared else batch.points[:, None]
        shape = (*theta.shape[1:], batch.weights.shape[1])
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.model.log_density(x, self.complete(theta)[..., None]))
        except InputError:
            raise
        except Exception as error:
            raise self._fault(f"raised {error!r}", theta[:, 0, 0]) from error
        if values.dtype.kind not in "biuf":
            raise self._fault(f"returned {values.dtype}, not real numbers,", theta[:, 0, 0])
        fits = all(a in (1, b) for a, b in zip(values.shape[::-1], shape[::-1], strict=False))
        if not (fits and values.ndim <= 3 and values.shape[-1:] == shape[-1:]):
            problem = f"returned shape {values.shape} where one value a point, {shape}, was due,"
            raise self._fault(problem, theta[:, 0, 0])
        return values if values.shape == shape else np.broadcast_to(values, shape)

    def log_likelihood(self, batch: Batch, theta: Array) -> Array:
        """(R, S), from `theta` (d, R, S)."""
        _, count, samples = theta.shape
        points = batch.weights.shape[1]
        total = np.empty((count, samples))
        for rows in chunks(count, samples * points, _CACHE):
            part = batch.take(rows)
            for columns in chunks(samples, points, _CACHE):
                total[rows, columns] = self._total(part, theta[:, rows, columns])
        return total

    def _total(self, batch: Batch, theta: Array) -> Array:
        values = self.log_density(batch, theta)
        with np.errstate(all="ignore"):
            total = (values @ batch.weights[:, :, None])[..., 0]
            if (total < np.inf).all():
                return np.asarray(total)
            values = np.where(batch.weights[:, None] != 0, values, 0.0)  # 0 log 0 is 0
            if not (values < np.inf).all():
                # A formula may overflow where its prior has no mass, as exp(theta) does at 710.
                low, high = self.quantile(np.tile([1e-15, 1 - 1e-15], (len(theta), 1))).T
                remote = ((low > theta.T) | (high < theta.T)).any(axis=2).T
                values = np.where(remote[..., None] & ~(values < np.inf), -np.inf, values)
            if not (values < np.inf).all():
                row, sample, point = np.argwhere(~(values < np.inf))[0]
                x = batch.points[point] if batch.shared else batch.points[row, point]
                problem = f"returned {values[row, sample, point]} for the point {x}"
                raise self._fault(problem, theta[:, row, sample])
            return np.asarray((values * batch.weights[:, None]).sum(axis=-1))

    def _fault(self, problem: str, theta: Array) -> ModelError:
        at = ", ".join(f"{name}={value:.6g}" for name, value in self.describe(theta).items())
        return ModelError(
            f"The log-density of model {self.model.name!r} {problem} at {at or 'no parameters'}."
        )


def submodels(model: Model) -> list[Submodel]:
    priors, choices, spans = [], [], []
    for j, parameter in enumerate(model.parameters):
        prior = parameter.prior
        if isinstance(prior, Discrete):
            shares = np.divide(prior.weights, sum(prior.weights))
            choices.append([(j, *choice) for choice in zip(prior.values, shares, strict=True)])
        else:
            priors.append(prior)
            first, last = prior.quantile(np.array([0.16, 0.84]))
            spans.append((prior.low, prior.high, (last - first) / 2))
    if math.prod(map(len, choices)) > MAX_SUBMODELS:
        raise ModelError(
            f"The discrete parameters of model {model.name!r} have more than "
            f"{MAX_SUBMODELS} combinations."
        )
    box = Box(*np.reshape(spans, (-1, 3)).T[..., None])
    return [
        Submodel(
            model,
            tuple(priors),
            box,
            held={j: value for j, value, _ in choice},
            log_weight=sum(math.log(share) for _, _, share in choice),
            differentiable=isinstance(model, HasDerivatives),
        )
        for choice in product(*choices)
    ]


def log_density_at(model: Model, theta: Array, batch: Batch) -> Array:
    """(R, P): of one data set's points at fits `theta`, (d, R), even those on a bound."""
    values = np.full((theta.shape[1], len(batch.points)), np.nan)
    for submodel in submodels(model):
        held = submodel.contains(theta)
        if held.any():
            inside = theta[submodel.free][:, held].clip(*submodel.box.inner())
            values[held] = submodel.stabilised(batch).log_density(batch, inside[:, None])[0]
    return values
