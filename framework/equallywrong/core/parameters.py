"""A model's parameters as its author declares them: numbers, vectors and their priors."""

import inspect
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias, cast

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.distributions import Distribution, is_scipy
from equallywrong.core.errors import InputError
from equallywrong.core.joint_priors import (
    Independent,
    JointPrior,
    elementwise_prior,
    multivariate_prior,
)
from equallywrong.core.priors import Discrete, Prior, scipy_prior

MAX_ELEMENTS = 200
"""Of one parameter. A Hessian by finite differences then takes 40,000 likelihoods."""


@frozen(eq=False)
class Dependent:
    """A prior that depends on other parameters. Given them, its elements are independent."""

    function: Callable[..., Any]
    shape: tuple[int, ...] = ()

    @property
    def parents(self) -> list[str]:
        """The function's arguments that have no default."""
        arguments = inspect.signature(self.function).parameters.values()
        return [argument.name for argument in arguments if argument.default is argument.empty]


AnyPrior: TypeAlias = Prior | Discrete | JointPrior | Dependent


def _as_prior(prior: Any) -> AnyPrior:
    if not is_scipy(prior):
        is_function = callable(prior) and not isinstance(prior, Prior | type)
        return Dependent(prior) if is_function else cast(AnyPrior, prior)
    if not Distribution(prior).univariate:
        joint = multivariate_prior(prior)
    elif shape := np.shape(prior.support()[0]):
        joint = elementwise_prior(prior, shape)
    else:
        return scipy_prior(prior)
    _check_size(len(joint.priors))
    return joint


def _check_size(size: object) -> None:
    if not (isinstance(size, Integral) and 1 <= int(size) <= MAX_ELEMENTS):
        raise InputError(f"A parameter has from 1 to {MAX_ELEMENTS} elements, not {size!r}.")


def vector_prior(prior: Any, size: int) -> JointPrior | Dependent:
    """Make the prior of a vector whose elements are independent, given any other parameters.

    Parameters
    ----------
    prior : Prior, Discrete, scipy.stats distribution or callable
        Of each element. A function takes other parameters by name, and returns the prior.
    size : int
        The number of elements, at most 200.

    Returns
    -------
    prior
        For `density_model` or a `Parameter`.

    Examples
    --------
    >>> import equallywrong as ew
    >>> slopes = ew.vector_prior(ew.Normal(0, 1), 20)
    >>> effects = ew.vector_prior(lambda mu, tau: ew.Normal(mu, tau), 8)
    >>> effects.shape
    (8,)
    """
    _check_size(size)
    if getattr(each := _as_prior(prior), "shape", ()) or isinstance(each, JointPrior):
        raise InputError("vector_prior needs the prior of one number, not of a vector.")
    if isinstance(each, Dependent):
        return evolve(each, shape=(int(size),))
    return Independent((int(size),), (each,) * size)


@frozen
class Parameter:
    """A model's parameter: a number, a vector or a matrix.

    Parameters
    ----------
    name : str
        Its name in reports.
    prior : Prior, Discrete, scipy.stats distribution or callable
        Its support gives the parameter's bounds. A multivariate distribution or a `vector_prior`
        gives the parameter a row of `theta` for each element. A function takes other parameters
        by name, and returns the prior given them.
    hyper : bool
        Whether only other priors depend on it. A hyperparameter has no row in `theta`.
    """

    name: str
    prior: AnyPrior = field(converter=_as_prior)
    hyper: bool = field(default=False, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.prior.shape if isinstance(self.prior, JointPrior | Dependent) else ()
