"""Ready-made models."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy
from attrs import frozen

from equallywrong.core.batch import Array, Batch
from equallywrong.core.distributions import Distribution
from equallywrong.core.errors import InputError
from equallywrong.core.priors import Parameter
from equallywrong.core.protocols import Model


@frozen(eq=False)
class ArrayModel:
    name: str
    parameters: Sequence[Parameter]
    function: Callable[[Array, Array], Array]

    def log_density(self, x: Array, theta: Array) -> Array:
        return self.function(x, theta)


@frozen(eq=False)
class _Drawable(ArrayModel):
    """With `sampler(rng, theta, size)`, for observations of one number."""

    sampler: Callable[["np.random.Generator", Array, tuple[int, int]], Array]

    def simulate(self, rng: "np.random.Generator", theta: Array, like: Batch) -> Batch:
        size = len(like), round(like.n[0])
        return Batch(self.sampler(rng, theta[..., None], size), np.ones(size), shared=False)


@frozen(eq=False)
class Circular(_Drawable):
    """For angles, whose density repeats. `circle(theta)` is the start and length of a turn."""

    circle: Callable[[Array], tuple[Array, Array]]

    def wrapped(self, angles: Array, theta: Array) -> Array:
        """The same angles, on the turn where `simulate` draws them."""
        start, turn = self.circle(theta)
        return np.asarray(start + (angles - start) % turn)


def _parameter(model: str, name: str, prior: Any) -> Parameter:
    try:
        return Parameter(name, prior)
    except InputError as error:
        raise InputError(f"The prior of {name!r} in model {model!r}: {error}") from error


def density_model(name: str, log_density: Callable[..., Array], /, **parameters: Any) -> Model:
    """A model from `log_density(x, **parameters)`, written with NumPy as if for single numbers.

    Each keyword gives a parameter's prior, or a number or array at which it is fixed.
    """
    fixed = {key: v for key, v in parameters.items() if isinstance(v, Real | np.ndarray)}
    free = [_parameter(name, key, prior) for key, prior in parameters.items() if key not in fixed]

    def function(x: Array, theta: Array) -> Array:
        return log_density(
            x, **fixed, **{p.name: value for p, value in zip(free, theta, strict=True)}
        )

    return ArrayModel(name, free, function)


def _laplace(x: Array, loc: Array | float = 0, scale: Array | float = 1) -> Array:
    """SciPy takes the logarithm of this density, which underflows under a heavy-tailed truth."""
    return np.asarray(-abs(x - loc) / scale - np.log(2 * scale))


def _student(
    x: Array, df: Array | float, loc: Array | float = 0, scale: Array | float = 1
) -> Array:
    """SciPy works out this density's constant again for every observation."""
    df = np.minimum(df, 1e18)
    constant = scipy.special.betaln(df / 2, 0.5) + np.log(scale * np.sqrt(df))
    return np.asarray(-(df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df) - constant)


_FORMULAS: dict[str, Callable[..., Array]] = {"laplace": _laplace, "t": _student}


def scipy_model(name: str, family: Any, /, **parameters: Any) -> Model:
    """A model from a `scipy.stats` family: `scipy_model("gamma", stats.gamma, a=prior, scale=2)`.

    A distribution with all of its parameters set is a model without any.
    """

    def log_density(x: Array, **values: Array) -> Array:
        if isinstance(family, type):
            return Distribution(family(**values)).log_density(x)
        if formula := _FORMULAS.get(getattr(family, "name", "")):
            return formula(x, **values)
        if not values:
            return Distribution(family).log_density(x)
        # Called so, SciPy does not build a frozen distribution, which takes half a millisecond.
        method = family.logpmf if hasattr(family, "logpmf") else family.logpdf
        return np.asarray(method(x, **values))

    model = density_model(name, log_density, **parameters)
    if not (hasattr(family, "rvs") and hasattr(family, "ppf")):
        return model

    def values_at(theta: Array) -> dict[str, Any]:
        return parameters | {p.name: v for p, v in zip(model.parameters, theta, strict=True)}

    if getattr(getattr(family, "dist", family), "name", "") == "vonmises":
        return _von_mises(model, family, values_at)

    def sampler(rng: "np.random.Generator", theta: Array, size: tuple[int, int]) -> Array:
        return np.asarray(family.rvs(**values_at(theta), size=size, random_state=rng))

    return _Drawable(name, model.parameters, model.log_density, sampler)


def _von_mises(model: Model, family: Any, values_at: Callable[[Array], dict[str, Any]]) -> Model:
    """SciPy wraps its draws onto (-π, π), whatever the location and the scale."""
    given = dict(zip(("kappa", "loc", "scale"), getattr(family, "args", ()), strict=False))
    given = {"loc": 0.0, "scale": 1.0} | given | getattr(family, "kwds", {})

    def sampler(rng: "np.random.Generator", theta: Array, size: tuple[int, int]) -> Array:
        at = given | values_at(theta)
        return np.asarray(at["loc"] + at["scale"] * rng.vonmises(0, at["kappa"], size))

    def circle(theta: Array) -> tuple[Array, Array]:
        at = given | values_at(theta)
        return at["loc"] - np.pi * at["scale"], 2 * np.pi * at["scale"]

    return Circular(model.name, model.parameters, model.log_density, sampler, circle)
