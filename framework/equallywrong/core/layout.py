"""A model's parameters as the scalar coordinates in which it is fitted and integrated.

Every coordinate has an interval for its range. A number is its own coordinate, a joint prior
supplies independent ones, and an element with a dependent prior is its own too.
"""

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.distributions import Distribution, is_scipy
from equallywrong.core.errors import InputError, ModelError, unknown
from equallywrong.core.joint_priors import Independent, JointPrior
from equallywrong.core.links import ONE_SIGMA, Link, LinkedNormal
from equallywrong.core.parameters import Dependent, Parameter
from equallywrong.core.priors import Discrete, Normal, Prior, Uniform, quantile_of, require_proper
from equallywrong.core.protocols import Model

_DRAWS = 500
"""From the prior: they test each dependent prior, and give its marginal spread to about 5%."""
_COMPLEX_STEP = 1e-30


@frozen
class Coordinate:
    name: str
    prior: Prior | Discrete
    """For a dependent prior, a stand-in with its bounds and about its marginal spread."""


@frozen(eq=False)
class Block:
    """A parameter, and the rows of its coordinates."""

    parameter: Parameter
    rows: slice

    def values(self, coordinates: Array) -> Array:
        prior, chosen = self.parameter.prior, coordinates[self.rows]
        return prior.values(chosen) if isinstance(prior, JointPrior) else chosen


@frozen(eq=False)
class _OneOf:
    """One element of a prior that has `size` of them on its last axis."""

    prior: Prior
    index: int
    size: int
    low: float
    high: float

    def log_density(self, x: Array) -> Array:
        return self.prior.log_density(np.multiply.outer(x, np.ones(self.size)))[..., self.index]

    def quantile(self, u: Array) -> Array:
        return self.prior.quantile(np.multiply.outer(u, np.ones(self.size)))[..., self.index]


@frozen(eq=False)
class Layout:
    blocks: tuple[Block, ...]
    coordinates: tuple[Coordinate, ...]
    """Those of continuous hyperparameters come last. Only integration needs them."""
    fitted: int
    """How many come before those."""
    dependent: tuple[Block, ...] = ()
    """The blocks with dependent priors, each after its parents."""
    plain: bool = field(default=False, kw_only=True)
    """Whether the fitted coordinates are the rows of the model's `theta` themselves."""

    @property
    def _in_theta(self) -> list[Block]:
        return [block for block in self.blocks if not block.parameter.hyper]

    @property
    def names(self) -> list[str]:
        """Of the rows of the model's `theta`."""
        parameters = (block.parameter for block in self._in_theta)
        return [_element(p.name, index) for p in parameters for index in np.ndindex(p.shape)]

    def values(self, coordinates: Array) -> Array:
        """The model's `theta`, from the fitted coordinates."""
        if self.plain:
            return coordinates
        parts = [block.values(coordinates) for block in self._in_theta]
        return parts[0] if len(parts) == 1 else np.concatenate([coordinates[:0], *parts])

    def coordinates_of(self, theta: Array) -> Array:
        """The inverse of `values`. A discrete hyperparameter takes its median."""
        if self.plain:
            return theta
        medians = [quantile_of(c.prior, np.array(0.5)) for c in self.coordinates[: self.fitted]]
        result = np.multiply.outer(medians, np.ones(theta.shape[1:]))
        for block in self._in_theta:
            values, theta = np.split(theta, [math.prod(block.parameter.shape)])
            joint = isinstance(prior := block.parameter.prior, JointPrior) and prior
            result[block.rows] = joint.coordinates(values) if joint else values
        return np.asarray(result)

    def pulled_back(self, gradient: Array, coordinates: Array) -> Array:
        """A gradient in the model's `theta`, as one in the coordinates, (d, R)."""
        if self.plain:
            return gradient
        moved = coordinates[:, None] + 1j * _COMPLEX_STEP * np.eye(len(coordinates))[..., None]
        return np.asarray(
            np.einsum("ijr,ir->jr", self.values(moved).imag / _COMPLEX_STEP, gradient)
        )

    def conditional(self, block: Block, coordinates: Array) -> Prior:
        """A dependent prior, given all coordinates (D, ...). It has the elements on a last axis."""
        prior, by_name = block.parameter.prior, {b.parameter.name: b for b in self.blocks}
        assert isinstance(prior, Dependent)
        given = {n: np.moveaxis(by_name[n].values(coordinates), 0, -1) for n in prior.parents}
        found = prior.function(**given)
        if is_scipy(found) and (wrapped := Distribution(found)).univariate and not wrapped.discrete:
            return wrapped
        if not isinstance(found, Prior):
            raise TypeError(f"{type(found).__name__} is no continuous prior of one number")
        return found

    def typical_priors(self) -> list[tuple[str, Prior | Discrete]]:
        """Each coordinate's name and prior; for a dependent one, given its parents' medians."""
        found = [(coordinate.name, coordinate.prior) for coordinate in self.coordinates]
        for block in self.dependent:
            medians = np.array([quantile_of(c.prior, np.array(0.5)) for c in self.coordinates])
            prior, size = self.conditional(block, medians), block.rows.stop - block.rows.start
            low, high = float(np.min(prior.low)), float(np.max(prior.high))
            for j, row in enumerate(range(block.rows.start, block.rows.stop)):
                found[row] = found[row][0], _OneOf(prior, j, size, low, high)
        return found


def _element(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _coordinates(parameter: Parameter) -> list[Coordinate]:
    name, prior = parameter.name, parameter.prior
    if isinstance(prior, JointPrior):
        pairs = zip(prior.subscripts, prior.priors, strict=True)
        return [Coordinate(_element(name, index), each) for index, each in pairs]
    if isinstance(prior, Dependent):  # `_with_marginals` replaces these priors.
        return [Coordinate(_element(name, i), Uniform(0, 1)) for i in np.ndindex(prior.shape)]
    return [Coordinate(name, prior)]


def parameter_count(model: Model) -> int:
    """The free parameters of the likelihood: a simplex of K has K - 1, a hyperparameter none."""
    return sum(len(_coordinates(p)) for p in model.parameters if not p.hyper)


def layout_of(model: Model) -> Layout:
    parameters = list(model.parameters)
    parts = [_coordinates(parameter) for parameter in parameters]
    last = [
        p.hyper and not isinstance(part[0].prior, Discrete)
        for p, part in zip(parameters, parts, strict=True)
    ]
    coordinates: list[Coordinate] = []
    blocks = {}
    for j in sorted(range(len(parts)), key=last.__getitem__):
        blocks[j] = Block(parameters[j], slice(len(coordinates), len(coordinates) + len(parts[j])))
        coordinates += parts[j]
    layout = Layout(
        tuple(blocks[j] for j in range(len(parts))),
        tuple(coordinates),
        sum(len(part) for part, late in zip(parts, last, strict=True) if not late),
        plain=all(
            late or (not p.hyper and _is_its_own_coordinates(p))
            for p, late in zip(parameters, last, strict=True)
        ),
    )
    if not any(isinstance(parameter.prior, Dependent) for parameter in parameters):
        return layout
    return _with_marginals(evolve(layout, dependent=_in_order(layout.blocks, model.name)), model)


def _is_its_own_coordinates(parameter: Parameter) -> bool:
    return isinstance(parameter.prior, Independent) or not isinstance(parameter.prior, JointPrior)


def _in_order(blocks: Sequence[Block], model: str) -> tuple[Block, ...]:
    by_name: Mapping[str, Block] = {block.parameter.name: block for block in blocks}
    parents = {
        name: prior.parents
        for name, block in by_name.items()
        if isinstance(prior := block.parameter.prior, Dependent)
    }
    for name, needed in parents.items():
        if missing := [parent for parent in needed if parent not in by_name]:
            cause = unknown("parameter", missing[0], by_name.keys() - {name})
            raise ModelError(f"The prior of {name!r} in model {model!r}: {cause}")
    try:
        return tuple(by_name[n] for n in TopologicalSorter(parents).static_order() if n in parents)
    except CycleError as error:
        raise ModelError(
            f"In model {model!r} the priors of {' and '.join(map(repr, error.args[1][1:]))} depend "
            "on each other in a circle. Give one of them a prior that stands alone."
        ) from None


def _with_marginals(layout: Layout, model: Model) -> Layout:
    """Test each dependent prior on draws of its parents, and give its coordinates stand-ins."""
    coordinates = list(layout.coordinates)
    for coordinate in coordinates:
        require_proper(coordinate.prior, coordinate.name, model.name)
    u = np.random.default_rng(0).uniform(0.001, 0.999, (len(coordinates), _DRAWS))
    draws = np.array([quantile_of(c.prior, row) for c, row in zip(coordinates, u, strict=True)])
    for block in layout.dependent:
        try:
            with np.errstate(all="ignore"):
                link, draws[block.rows] = _drawn(layout, block, draws, u[block.rows])
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else _NOT_ELEMENTWISE.format(error)
            raise ModelError(
                f"The prior of {block.parameter.name!r} in model {model.name!r}: {cause}"
            ) from error
        for j in range(block.rows.start, block.rows.stop):
            first, last = np.quantile(link.free(draws[j]), ONE_SIGMA).tolist()
            marginal = Normal((first + last) / 2, (last - first) / 2)
            coordinates[j] = evolve(
                coordinates[j], prior=LinkedNormal(link.low, link.high, marginal)
            )
    return evolve(layout, coordinates=tuple(coordinates))


_NOT_ELEMENTWISE = (
    "It raised {!r}. A dependent prior is called with arrays, and must return a continuous "
    "distribution of one number; `vector_prior` makes a vector of those. To scale a multivariate "
    "prior by a parameter, keep the prior fixed and multiply in the log-density."
)


def _drawn(layout: Layout, block: Block, draws: Array, u: Array) -> tuple[Link, Array]:
    prior = layout.conditional(block, draws)
    low, high = np.unique(prior.low), np.unique(prior.high)
    if len(low[~np.isnan(low)]) > 1 or len(high[~np.isnan(high)]) > 1:
        raise InputError(
            "Its bounds move with other parameters. Give a fixed prior to its distance from the "
            "bound, or to its fraction of the range, and compute it in the log-density."
        )
    values = prior.quantile(u.T)
    backwards = layout.conditional(block, draws[:, ::-1]).quantile(u.T[::-1])[::-1]
    if (
        np.isnan(values + prior.log_density(values)).any()
        or not (prior.quantile(np.array(0.6)) >= prior.quantile(np.array(0.4))).all()
    ):
        raise InputError(
            "It is undefined at some values that its parents' priors allow, as a normal is at a "
            "negative scale. Bound those priors."
        )
    if values.shape != u.T.shape or not np.allclose(values, backwards):
        raise InputError(
            "It mixes up the values that it is given. Here a vector's elements are on the last "
            "axis, so write v[..., [0]] for the first; and give `vector_prior` the right size."
        )
    return Link(float(low[0]), float(high[0])), values.T
