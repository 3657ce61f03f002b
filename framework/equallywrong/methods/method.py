"""What a measure of support is, and what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array
from equallywrong.fitted.fitted_models import FittedModels


@frozen(eq=False)
class Support:
    """A method's number for each of R data sets and K models.

    Parameters
    ----------
    values : array, (R, K)
        Probabilities, weights or p-values.
    error : array, (R, K)
        Their numerical standard errors.
    failed : array of bool, (R,)
        The data sets whose numbers could not be computed to the usual precision.
    """

    values: Array
    error: Array
    failed: Array


@frozen
class Method:
    """A measure of support for models, such as the posterior or a test.

    Parameters
    ----------
    name : str
        What `--method` calls it.
    summary : str
        One line that describes it.
    compute : callable
        From `FittedModels` to `Support`. One that needs the models themselves takes an `Analysis`.
    marginal : bool
        Whether it rests on marginal likelihoods, and not on maximised ones.
    test : bool
        Whether its numbers are p-values, so that a small one rejects the model.
    sums_to_one : bool
        Whether its numbers sum to 1 over the models. Those of a test never count as doing so.
    caution : str
        What every report that shows the method must say of it.
    """

    name: str
    summary: str
    compute: Callable[[Any], Support]
    marginal: bool = field(default=False, kw_only=True)
    test: bool = field(default=False, kw_only=True)
    sums_to_one: bool = field(default=True, kw_only=True)
    caution: str = field(default="", kw_only=True)


def exact_support(fitted: FittedModels, values: Array) -> Support:
    """Support with no Monte Carlo error, which fails only where a fit did not converge."""
    return Support(values, np.zeros(values.shape), fitted.unconverged)
