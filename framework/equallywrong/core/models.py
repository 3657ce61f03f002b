"""Ready-made models."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import scipy
from attrs import evolve, frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.distributions import Distribution, family_log_density
from equallywrong.core.errors import InputError
from equallywrong.core.layout import layout_of
from equallywrong.core.parameters import Dependent, Parameter
from equallywrong.core.protocols import Model


@frozen(eq=False)
class ArrayModel:
    """A `Model` made from its parts."""

    name: str
    parameters: Sequence[Parameter]
    log_density: Callable[[Array, Array], Array]


@frozen(eq=False)
class _SimulatingModel(ArrayModel):
    """A model of scalar observations that also draws them, by `sampler(rng, theta, size)`."""

    sampler: Callable[["np.random.Generator", Array, tuple[int, int]], Array]

    def simulate(self, rng: "np.random.Generator", theta: Array, like: Batch) -> Batch:
        size = len(like), round(like.n[0])
        return Batch(self.sampler(rng, theta[..., None], size), np.ones(size), shared=False)


@frozen(eq=False)
class Circular(_SimulatingModel):
    """A model of angles. `circle(theta)` gives the start and the length of one period."""

    circle: Callable[[Array], tuple[Array, Array]]

    def wrapped(self, angles: Array, theta: Array) -> Array:
        """The angles, wrapped onto the period in which `simulate` draws them."""
        start, turn = self.circle(theta)
        return np.asarray(start + (angles - start) % turn)


def _parameter(model: str, name: str, prior: Any) -> Parameter:
    try:
        return Parameter(name, prior)
    except InputError as error:
        raise InputError(f"The prior of {name!r} in model {model!r}: {error}") from error


def density_model(name: str, log_density: Callable[..., Array], /, **parameters: Any) -> Model:
    """Make a model from a log-density function.

    Parameters
    ----------
    name : str
        The model's name.
    log_density : callable
        `log_density(x, **parameters)`, normalised, and written with NumPy as if for single numbers.
    **parameters
        For each argument of `log_density`, its prior, or a number or array at which it is fixed.
        A multivariate prior or a `vector_prior` makes it a vector `p`, of which `p[j]` is used as
        a single number is. A prior may be a function of other parameters. Those that only such
        functions take are hyperparameters.

    Returns
    -------
    Model
        Its parameters are those that were given priors, in that order.

    Examples
    --------
    >>> import equallywrong as ew
    >>> import numpy as np
    >>> def log_density(x, rate):
    ...     return np.log(rate) - rate * x
    >>> model = ew.density_model("exponential", log_density, rate=ew.Exponential(1))
    >>> [parameter.name for parameter in model.parameters]
    ['rate']
    """
    fixed = {key: v for key, v in parameters.items() if isinstance(v, Real | np.ndarray)}
    declared = [_parameter(name, key, v) for key, v in parameters.items() if key not in fixed]
    parents = {n for p in declared if isinstance(p.prior, Dependent) for n in p.prior.parents}
    hyper = {parent for parent in parents if not _takes(log_density, parent)}
    free = [evolve(_given(p, fixed), hyper=p.name in hyper) for p in declared]
    constants = {key: value for key, value in fixed.items() if key not in hyper}

    def function(x: Array, theta: Array) -> Array:
        return log_density(x, **constants, **_by_name(free, theta))

    model = ArrayModel(name, free, function)
    if parents:
        layout_of(model)  # It refuses a faulty dependent prior.
    return model


def _takes(function: Callable[..., Array], name: str) -> bool:
    arguments = inspect.signature(function).parameters
    return name in arguments or any(a.kind is a.VAR_KEYWORD for a in arguments.values())


def _given(parameter: Parameter, fixed: Mapping[str, Any]) -> Parameter:
    """With the `fixed` values put into its prior, if that depends on any."""
    if not isinstance(prior := parameter.prior, Dependent):
        return parameter
    function = partial(prior.function, **{n: fixed[n] for n in prior.parents if n in fixed})
    return evolve(parameter, prior=evolve(prior, function=function))


def _by_name(parameters: Sequence[Parameter], theta: Array) -> dict[str, Array]:
    """Each parameter's rows of `theta`, in its own shape."""
    values, row = {}, 0
    for parameter in parameters:
        if not parameter.hyper:
            size = math.prod(shape := parameter.shape)
            rows = np.asarray(theta[row : row + size])
            values[parameter.name], row = rows.reshape(shape + rows.shape[1:]), row + size
    return values


def _laplace(x: Array, loc: Array | float = 0, scale: Array | float = 1) -> Array:
    """The Laplace log-density. SciPy's is the log of a density that underflows in the tails."""
    return np.asarray(-abs(x - loc) / scale - np.log(2 * scale))


def _student(
    x: Array, df: Array | float, loc: Array | float = 0, scale: Array | float = 1
) -> Array:
    """Student's t log-density. SciPy's recomputes its constant for every observation."""
    df = np.minimum(df, 1e18)
    constant = scipy.special.betaln(df / 2, 0.5) + np.log(scale * np.sqrt(df))
    return np.asarray(-(df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df) - constant)


_FORMULAS: dict[str, Callable[..., Array]] = {"laplace": _laplace, "t": _student}


def scipy_model(name: str, family: Any, /, **parameters: Any) -> Model:
    """Make a model from a `scipy.stats` family.

    Parameters
    ----------
    name : str
        The model's name.
    family : scipy.stats family or distribution
        A distribution with all of its parameters set gives a model with no free parameter.
    **parameters
        For each of the family's parameters, its prior, or a number at which it is fixed.

    Returns
    -------
    Model
        For a classic univariate family it can also simulate, as Cox's test needs.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from scipy import stats
    >>> model = ew.scipy_model("gamma", stats.gamma, a=ew.Uniform(0.5, 5), scale=2)
    >>> [parameter.name for parameter in model.parameters]
    ['a']
    """

    def log_density(x: Array, **values: Array) -> Array:
        if isinstance(family, type):
            return Distribution(family(**values)).log_density(x)
        if formula := _FORMULAS.get(getattr(family, "name", "")):
            return formula(x, **values)
        if not values:
            return Distribution(family).log_density(x)
        return family_log_density(family, x, values)

    model = density_model(name, log_density, **parameters)
    if vectors := [parameter.name for parameter in model.parameters if parameter.shape]:
        raise InputError(
            f"In model {name!r}, {vectors[0]!r} is a vector, which SciPy's families cannot take "
            "many values of at once. Write the log-density, and use density_model."
        )
    if not (hasattr(family, "rvs") and hasattr(family, "ppf")):
        return model

    def values_at(theta: Array) -> dict[str, Any]:
        return parameters | _by_name(model.parameters, theta)

    if getattr(getattr(family, "dist", family), "name", "") == "vonmises":
        return _von_mises(model, family, values_at)

    def sampler(rng: "np.random.Generator", theta: Array, size: tuple[int, int]) -> Array:
        # NumPy refuses a number of trials, for one, that is not of an integer type.
        values = {
            name: np.asarray(value, int) if np.all(np.mod(value, 1) == 0) else value
            for name, value in values_at(theta).items()
        }
        return np.asarray(family.rvs(**values, size=size, random_state=rng))

    return _SimulatingModel(name, model.parameters, model.log_density, sampler)


def _von_mises(model: Model, family: Any, values_at: Callable[[Array], dict[str, Any]]) -> Model:
    """Add a von Mises sampler. SciPy's wraps onto (-π, π), whatever the location and scale."""
    given = dict(zip(("kappa", "loc", "scale"), getattr(family, "args", ()), strict=False))
    given = {"loc": 0.0, "scale": 1.0} | given | getattr(family, "kwds", {})

    def sampler(rng: "np.random.Generator", theta: Array, size: tuple[int, int]) -> Array:
        at = given | values_at(theta)
        return np.asarray(at["loc"] + at["scale"] * rng.vonmises(0, at["kappa"], size))

    def circle(theta: Array) -> tuple[Array, Array]:
        at = given | values_at(theta)
        return at["loc"] - np.pi * at["scale"], 2 * np.pi * at["scale"]

    return Circular(model.name, model.parameters, model.log_density, sampler, circle)
