"""A model as a sum of smooth submodels: one for each combination of its discrete parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Self

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array, Batch, chunks
from equallywrong.core.errors import InputError, ModelError
from equallywrong.core.layout import Block, Layout, layout_of
from equallywrong.core.links import Link
from equallywrong.core.models import ArrayModel
from equallywrong.core.parameters import Parameter
from equallywrong.core.priors import Discrete, Prior
from equallywrong.core.protocols import CanPool, HasDerivatives, HasGradient, Model, pooled_counts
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

    @classmethod
    def of(cls, priors: Sequence[Prior]) -> Self:
        spreads = (np.diff(prior.quantile(np.array([0.16, 0.84])))[0] / 2 for prior in priors)
        spans = [(p.low, p.high, spread) for p, spread in zip(priors, spreads, strict=True)]
        return cls(*np.reshape(spans, (-1, 3)).T[..., None])

    def inner(self) -> tuple[Array, Array]:
        """Bounds just inside, since many densities are undefined on their own (sd = 0)."""
        margin = 1e-15 * self.scale
        return np.nextafter(self.low + margin, np.inf), np.nextafter(self.high - margin, -np.inf)

    @property
    def links(self) -> list[Link]:
        return list(map(Link, self.low[:, 0].tolist(), self.high[:, 0].tolist()))

    def free(self, theta: Array) -> Array:
        """Each row on the scale of its link."""
        return np.array([link.free(x) for link, x in zip(self.links, theta, strict=True)])

    def bounded(self, free: Array) -> Array:
        """The inverse of `free`, for (d, R, S), within the inner bounds."""
        rows = [link.bounded(y) for link, y in zip(self.links, free, strict=True)]
        return np.clip(rows, *(bound[..., None] for bound in self.inner()))

    def snapped(self, theta: Array) -> Array:
        """With whatever lies on the inner bounds, (d, R), put onto the true ones."""
        low, high = self.inner()
        return np.where(theta <= low, self.low, np.where(theta >= high, self.high, theta))


def _with_held(theta: Array, held: Mapping[int, float]) -> Array:
    for j, value in held.items():
        theta = np.insert(theta, j, value, axis=0)
    return theta


@frozen(eq=False)
class Hierarchy:
    """A submodel's dependent priors. Its axes are the submodel's, and then the hyperparameters'."""

    layout: Layout
    held: Mapping[int, float]

    @property
    def hyperpriors(self) -> list[Prior]:
        later = (coordinate.prior for coordinate in self.layout.coordinates[self.layout.fitted :])
        return [prior for prior in later if not isinstance(prior, Discrete)]

    @property
    def blocks(self) -> Iterator[tuple[Block, slice, Link]]:
        """Each dependent parameter after its parents, with its axes and its link."""
        for block in self.layout.dependent:
            first, prior = block.rows.start, self.layout.coordinates[block.rows.start].prior
            shift = sum(j < first for j in self.held)
            assert not isinstance(prior, Discrete)
            yield block, slice(first - shift, block.rows.stop - shift), Link(prior.low, prior.high)

    def with_held(self, theta: Array) -> Array:
        """All of the layout's coordinates, as a new array."""
        return _with_held(theta.copy(), self.held)


@frozen(eq=False, slots=False)
class InCoordinates:
    """A base for models of a submodel's continuous coordinates, which keep its dependent priors."""

    hierarchy: Hierarchy | None = field(default=None, kw_only=True)


@frozen(eq=False)
class _Continuous(ArrayModel, InCoordinates):
    pass


@frozen(eq=False)
class Submodel:
    """A model with its discrete parameters fixed. `theta` here is its continuous coordinates."""

    model: Model
    layout: Layout
    hierarchy: Hierarchy | None
    """If there is one, some of the `priors` are only stand-ins, which must not be integrated."""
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
        per_draw = evolve(
            self, model=model, differentiable=isinstance(model, HasDerivatives | HasGradient)
        )
        return per_draw, pooled_counts(self.model, batch)

    @property
    def free(self) -> list[int]:
        return [j for j in range(len(self.priors) + len(self.held)) if j not in self.held]

    def with_held(self, theta: Array) -> Array:
        return _with_held(theta, self.held)

    def complete(self, theta: Array) -> Array:
        """All of the model's parameters, as it takes them."""
        return self.layout.values(self.with_held(theta))

    def coordinates_of(self, theta: Array) -> Array:
        """The inverse of `complete`."""
        return self.layout.coordinates_of(theta)[self.free]

    def contains(self, theta: Array) -> Array:
        """(R,): which of the whole model's fits have its discrete values."""
        coordinates = self.layout.coordinates_of(theta)
        return np.asarray((self.with_held(coordinates[self.free]) == coordinates).all(axis=0))

    @property
    def parameters(self) -> list[Parameter]:
        """Its continuous coordinates."""
        names = (self.layout.coordinates[j].name for j in self.free)
        return list(map(Parameter, names, self.priors))

    def as_model(self) -> Model:
        """The model with its held parameters certain."""
        if not self.held:
            return self.model
        return _Continuous(
            self.model.name,
            self.parameters,
            lambda x, theta: self.model.log_density(x, self.complete(theta)),
            hierarchy=self.hierarchy,
        )

    def describe(self, theta: Array) -> dict[str, float]:
        return dict(zip(self.layout.names, self.complete(theta).tolist(), strict=True))

    @property
    def prior_dimension(self) -> int:
        """The continuous coordinates, with the hyperparameters'."""
        return len(self.priors) + (len(self.hierarchy.hyperpriors) if self.hierarchy else 0)

    def from_prior(self, u: Array) -> Array:
        """Points (d, ...) of the joint prior, from points (`prior_dimension`, ...) of the cube."""
        if (hierarchy := self.hierarchy) is None:
            return self.quantile(u)
        priors, layout = [*self.priors, *hierarchy.hyperpriors], hierarchy.layout
        values = np.array([prior.quantile(row) for prior, row in zip(priors, u, strict=True)])
        values = hierarchy.with_held(values)
        for block, axes, _ in hierarchy.blocks:
            drawn = layout.conditional(block, values).quantile(np.moveaxis(u[axes], 0, -1))
            values[block.rows] = np.moveaxis(drawn, -1, 0)
        return values[self.free]

    def quantile(self, u: Array) -> Array:
        """Points of the independent `priors`, from points (d, ...) of the unit cube."""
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
    layout, priors, choices = layout_of(model), [], []
    for j, coordinate in enumerate(layout.coordinates[: layout.fitted]):
        prior = coordinate.prior
        if isinstance(prior, Discrete):
            shares = np.divide(prior.weights, sum(prior.weights))
            choices.append([(j, *choice) for choice in zip(prior.values, shares, strict=True)])
        else:
            priors.append(prior)
    if math.prod(map(len, choices)) > MAX_SUBMODELS:
        raise ModelError(
            f"The discrete parameters of model {model.name!r} have more than "
            f"{MAX_SUBMODELS} combinations."
        )
    box, found = Box.of(priors), []
    inherited = model.hierarchy if isinstance(model, InCoordinates) else None
    for choice in product(*choices):
        held = {j: value for j, value, _ in choice}
        found.append(
            Submodel(
                model,
                layout,
                Hierarchy(layout, held) if layout.dependent else inherited,
                tuple(priors),
                box,
                held,
                log_weight=sum(math.log(share) for _, _, share in choice),
                differentiable=isinstance(model, HasDerivatives | HasGradient),
            )
        )
    return found


def log_density_at(model: Model, theta: Array, batch: Batch) -> Array:
    """(R, P): of one data set's points at fits `theta`, (d, R), even those on a bound."""
    values = np.full((theta.shape[1], len(batch.points)), np.nan)
    for submodel in submodels(model):
        held = submodel.contains(theta)
        if held.any():
            inside = submodel.coordinates_of(theta)[:, held].clip(*submodel.box.inner())
            values[held] = submodel.stabilised(batch).log_density(batch, inside[:, None])[0]
    return values
