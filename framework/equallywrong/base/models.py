"""Ready-made models."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from attrs import frozen

from equallywrong.base.data import Array
from equallywrong.base.distributions import Distribution
from equallywrong.base.priors import Parameter
from equallywrong.base.protocols import Model


@frozen(eq=False)
class ArrayModel:
    name: str
    parameters: Sequence[Parameter]
    function: Callable[[Array, Array], Array]

    def log_density(self, x: Array, theta: Array) -> Array:
        return self.function(x, theta)


def density_model(name: str, log_density: Callable[..., Array], /, **parameters: Any) -> Model:
    """A model from `log_density(x, **parameters)`, written with NumPy as if for single numbers.

    Each keyword gives a parameter's prior, or a number at which it is fixed.
    """
    fixed = {key: value for key, value in parameters.items() if isinstance(value, Real)}
    free = [Parameter(key, prior) for key, prior in parameters.items() if key not in fixed]

    def function(x: Array, theta: Array) -> Array:
        return log_density(
            x, **fixed, **{p.name: value for p, value in zip(free, theta, strict=True)}
        )

    return ArrayModel(name, free, function)


def scipy_model(name: str, family: Any, /, **parameters: Any) -> Model:
    """A model from a `scipy.stats` family: `scipy_model("gamma", stats.gamma, a=prior, scale=2)`.

    A distribution with all of its parameters set is a model without any.
    """

    def log_density(x: Array, **values: Array) -> Array:
        if not values or isinstance(family, type):
            return Distribution(family(**values) if values else family).log_density(x)
        # Called so, SciPy does not build a frozen distribution, which takes half a millisecond.
        return np.asarray(
            getattr(family, "logpmf" if hasattr(family, "logpmf") else "logpdf")(x, **values)
        )

    return density_model(name, log_density, **parameters)
