"""A user's table of log-likelihoods, as fitted models."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array, Batch, normalise
from equallywrong.core.errors import InputError
from equallywrong.fitted.design import Design
from equallywrong.fitted.fitted_models import EXTERNAL_OPTIMISER_ERROR, FittedModels
from equallywrong.fitted.nested_columns import has_nested_ratio, unstated_parameters
from equallywrong.fitted.printed_precision import rounded_copies
from equallywrong.io.tables import Scores
from equallywrong.marginal.precision import Evidence
from equallywrong.optimize.fitting import Fit

_SLIGHT_LEAD = 5
"""A lead in log-likelihood that a few extra parameters could explain."""


@frozen
class Column:
    name: str
    index: int
    parameter_count: int


@frozen(eq=False)
class FittedTable(FittedModels):
    """Models that another program fitted. The points of `batch` are the table's rows, (P, K)."""

    integrated: ClassVar[bool] = False
    optimiser_error: ClassVar[float] = EXTERNAL_OPTIMISER_ERROR

    models: Sequence[Column]
    weights: Sequence[float]
    batch: Batch
    seed: int = 0
    resamples: int | None = None
    design: Design | None = None
    parameters_known: bool = True
    unstated_parameters: Array = field(kw_only=True)

    @property
    def parameter_counts(self) -> Array:
        return np.array([column.parameter_count for column in self.models])

    @cached_property
    def fits(self) -> list[Fit]:
        counts, fits = self.batch.weights, []
        for column in self.models:
            values = self.batch.points[:, column.index]
            values = np.where((counts == 0) & ~np.isfinite(values), 0.0, values)
            total = np.einsum("rp,rp->r", values, counts)
            fits.append(Fit(np.empty((0, len(counts))), total, values, np.ones(len(counts), bool)))
        return fits

    @cached_property
    def evidence(self) -> Evidence:
        """Schwarz's (1978) approximation, which is all that maximised likelihoods allow."""
        schwarz = self.log_likelihood - np.outer(np.log(self.batch.n), self.parameter_counts) / 2
        posterior, error = normalise(schwarz + np.log(self.weights)), np.zeros(schwarz.shape)
        return Evidence(schwarz, error, posterior, error, np.isnan(posterior[:, 0]))


def fitted_table(
    scores: Scores, names: Sequence[str] | None, parameters: Sequence[float] | None
) -> tuple[FittedTable, list[str]]:
    """The checked table, and notices. Columns that differ only by rounding are made equal."""
    width, notices = len(scores.names), list(scores.notices)
    names = scores.names if names is None else [str(name) for name in names]
    if len(names) != width:
        raise InputError(f"There are {width} models, but {len(names)} names.")
    counts: list[Any] = [0] * width if parameters is None else np.atleast_1d(parameters).tolist()
    whole = all(isinstance(d, Real) and float(d) >= 0 and d % 1 == 0 for d in counts)
    if len(counts) != width or not whole:
        raise InputError(
            f"Give a whole number of parameters for each of the {width} models, in a list."
        )
    if width < 2:
        raise InputError(f"A comparison needs at least two models, not {width}.")
    if (count := names.count(name := max(names, key=names.count))) > 1:
        raise InputError(f"{count} models are named {name!r}; each needs a name of its own.")
    columns = [Column(name, k, int(counts[k])) for k, name in enumerate(names)]
    values = np.array(scores.values, order="F")
    if (scores.counts @ values > 0).all():
        notices.append(
            "Every column has a positive sum. Check that they hold log-likelihoods, not their "
            "negatives, likelihoods or raw observations."
        )
    for original, copy in rounded_copies(scores, names):
        values[:, copy] = values[:, original]
        notices.append(
            f"{names[original]} and {names[copy]} differ at most in the last digit, so they count "
            "as the same fit."
        )
    unstated = np.zeros(width, dtype=int)
    # Sites and partitions come from trees, which are all of one size.
    if parameters is None and scores.unit == "observation" and scores.ordered:
        unstated = _suspect_nesting(values, names, notices)
    table = FittedTable(
        columns,
        [1.0] * width,
        Batch(values, scores.counts),
        design=Design(np.arange(len(values))) if scores.ordered else None,
        parameters_known=parameters is not None,
        unstated_parameters=unstated,
    )
    return table, notices


def _suspect_nesting(values: Array, names: Sequence[str], notices: list[str]) -> Array:
    """The best fit's `unstated_parameters`. Adds a notice if their number could matter."""
    totals = values.sum(axis=0)
    best, leads = values[:, totals.argmax()], totals.max() - totals
    unstated = np.array([unstated_parameters(best, column) for column in values.T])
    for k in np.argsort(leads)[1:]:
        slight = EXTERNAL_OPTIMISER_ERROR < leads[k] < _SLIGHT_LEAD
        if unstated[k] or (slight and has_nested_ratio(best, values[:, k])):
            notices.append(
                f"{names[k]} may be nested in {names[totals.argmax()]}, whose lead could then be "
                "overfitting. Give each model's number of parameters with --parameters (in "
                "Python, `parameters`), even if they are equal."
            )
            break
    return unstated
