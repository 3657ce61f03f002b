"""What a plugin provides: three protocols, and optional capabilities that add speed or exactness.

Shapes use R for data sets, P for points, d for parameters and K for models.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from equallywrong.core.batch import Array, Batch
from equallywrong.core.parameters import Parameter


@runtime_checkable
class Model(Protocol):
    """The protocol of a model: a family of distributions for one observation, with a prior.

    Its one method, `log_density(x, theta)`, gives the log-density (..., P) of points `x`, (..., P),
    at parameter values `theta`, (d, ..., 1).

    Attributes
    ----------
    name : str
        Unique within an experiment.
    parameters : sequence of Parameter
        `theta` has a row for each number, for each element of a vector, and for no hyperparameter.
    """

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> Sequence[Parameter]: ...

    def log_density(self, x: Array, theta: Array) -> Array:
        """The log-density of each point at each of many parameter values, (..., P).

        `theta` is (d, ..., 1), so that `mu, sigma = theta` gives arrays that broadcast against
        the points `x`, (..., P). The columns of a multivariate point are `x[..., j]`.
        """


@runtime_checkable
class TrueDistribution(Protocol):
    """The protocol of the data-generating distribution, or "truth".

    `draw(rng, n, replicates)` gives a `Batch` of independent data sets. `expectation()` gives a
    `Batch` of quadrature nodes and weights for expectations over one observation.
    """

    def draw(self, rng: "np.random.Generator", n: int, replicates: int) -> Batch:
        """Independent data sets of n observations."""

    def expectation(self) -> Batch:
        """Shared points whose first row of weights, which sums to 1, gives expectations.

        Inexact weights come with further rows, perturbed so that the error of an expectation is
        the root sum of squares of its changes from the first row.
        """


@runtime_checkable
class Experiment(Protocol):
    """The protocol of an experiment: a true distribution, and the models to be compared.

    Attributes
    ----------
    name : str
        The title of its reports.
    truth : TrueDistribution
        The source of the data.
    models : sequence of Model
        The candidates.
    weights : sequence of float
        The models' prior probabilities, up to a factor.
    sizes : sequence of int
        The sample sizes to use when none is asked for.
    """

    @property
    def name(self) -> str: ...

    @property
    def truth(self) -> TrueDistribution: ...

    @property
    def models(self) -> Sequence[Model]: ...

    @property
    def weights(self) -> Sequence[float]:
        """The models' prior probabilities, up to a factor."""

    @property
    def sizes(self) -> Sequence[int]:
        """The values of n to use when none is asked for."""


@runtime_checkable
class HasDerivatives(Protocol):
    """A model that differentiates its own log-likelihood, in place of finite differences."""

    def derivatives(self, batch: Batch, theta: Array) -> tuple[Array, Array, Array]:
        """Log-likelihood (R,), gradient (d, R) and Hessian (d, d, R) at `theta`, (d, R)."""


@runtime_checkable
class HasGradient(Protocol):
    """A model with a gradient alone. Its Hessian comes from differences of that."""

    def gradient(self, batch: Batch, theta: Array) -> tuple[Array, Array]:
        """Log-likelihood (R,) and gradient (d, R) at `theta`, (d, R)."""


@runtime_checkable
class HasStart(Protocol):
    """A model that knows where its modes lie, which spares a search of its whole prior."""

    def start(self, batch: Batch) -> Array:
        """(d, R, M): for each data set, M points from which Newton's method finds every mode."""


@runtime_checkable
class DeclaresMultimodality(Protocol):
    """A model that may have more modes than any search finds, as a mixture does."""

    @property
    def many_peaked(self) -> bool:
        """If true, it is integrated by sequential Monte Carlo, which needs no mode."""


def is_multimodal(model: Model) -> bool:
    """Tell whether a model declares that it may have more modes than a search would find.

    Parameters
    ----------
    model : Model
        Any model.

    Returns
    -------
    bool
        If true, its marginal likelihood is estimated by sequential Monte Carlo.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.extending import is_multimodal
    >>> is_multimodal(ew.experiment("fair-coin").models[0])
    False
    """
    return isinstance(model, DeclaresMultimodality) and model.many_peaked


@runtime_checkable
class HasMarginal(Protocol):
    """A model whose marginal likelihood has a closed form."""

    def log_marginal(self, batch: Batch) -> Array:
        """(R,), with NaN for any data set that should be integrated numerically instead."""


@runtime_checkable
class CanPool(Protocol):
    """A model whose observation is a group of independent draws, as a gene is of sites.

    A point holds the count of each outcome, and its log-density is the sum of its draws'. Fits and
    integrals then use a data set's total counts, at a cost that does not grow with the groups.
    """

    @property
    def per_draw(self) -> Model:
        """The model of one draw, with the same parameters."""

    @property
    def outcomes(self) -> tuple[Array, Array]:
        """The points of `per_draw` that are counted, and how many outcomes each stands for."""


def pooled_counts(model: CanPool, batch: Batch) -> Batch:
    """Pool each data set's groups into total counts of the model's outcomes.

    Parameters
    ----------
    model : CanPool
        A model with `per_draw` and `outcomes`.
    batch : Batch
        Data sets whose points are groups.

    Returns
    -------
    Batch
        Data sets on which `model.per_draw` has the likelihood that `model` has on `batch`.

    Examples
    --------
    >>> import numpy as np
    >>> import equallywrong as ew
    >>> from equallywrong.extending import pooled_counts
    >>> problem = ew.experiment("gene-trees", sites=500)
    >>> genes = problem.truth.draw(np.random.default_rng(0), 10, 2)
    >>> pooled_counts(problem.models[0], genes).n
    array([5000., 5000.])
    """
    points, weights = batch.points.astype(float), batch.weights
    totals = weights @ points if batch.shared else (weights[:, None] @ points)[:, 0]
    return Batch(model.outcomes[0], totals)


@runtime_checkable
class CanSimulate(Protocol):
    """A model that draws data, for Cox's test and the check of fit."""

    def simulate(self, rng: "np.random.Generator", theta: Array, like: Batch) -> Batch:
        """For each data set of `like`, a new one of its size, at its column of `theta`, (d, R)."""


@runtime_checkable
class HasDiscrepancies(Protocol):
    """A model with discrepancy statistics of its own for the goodness-of-fit check."""

    def discrepancies(self, batch: Batch) -> Mapping[str, Array]:
        """Named statistics (R,) of the data, of which a large value speaks against the model."""


@runtime_checkable
class HasDensity(Protocol):
    """A truth with a known density. Without one, divergences are relative to the least."""

    def log_density(self, x: Array) -> Array:
        """(P,), on the same measure as the models' densities."""


@runtime_checkable
class HasOutcomes(Protocol):
    """A truth that can enumerate its data sets, which makes every statistic exact."""

    def outcomes(self, n: int) -> Iterator[tuple[Batch, Array]]:
        """All data sets of size n that are not negligible, with their probabilities, in parts.

        Probabilities are (R,); or, if they come from quadrature, have perturbed further rows as in
        `expectation`.
        """
