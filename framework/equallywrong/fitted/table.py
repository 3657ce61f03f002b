"""A user's table of log-likelihoods, as fitted models."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, cast

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array, Batch, normalise
from equallywrong.core.errors import InputError
from equallywrong.fitted.design import Design
from equallywrong.fitted.fitted_models import EXTERNAL_OPTIMISER_ERROR, FittedModels
from equallywrong.fitted.likelihood_ratios import LikelihoodRatios
from equallywrong.fitted.log_marginals import given_log_marginals
from equallywrong.fitted.nested_columns import has_nested_ratio, unstated_parameters
from equallywrong.fitted.printed_precision import rounded_copies
from equallywrong.io.fits.records import LeaveOneOut, MaximumLikelihood
from equallywrong.io.tables import Scores
from equallywrong.marginal.precision import Evidence
from equallywrong.optimize.fitting import Fit

_SLIGHT_LEAD = 5
"""A lead in log-likelihood that a few extra parameters could explain."""
_CONTENDERS = 500
"""Pairs of columns are compared only among so many leaders in likelihood, and as many in posterior.
Whether two others are the same fit, or nested, cannot change the verdict."""
_MOST_COPIES_NAMED = 5
_FEW_COLUMNS = 100
"""So few are worth a copy that makes each contiguous."""


@frozen
class Column:
    name: str
    index: int
    parameter_count: int
    fit: MaximumLikelihood | LeaveOneOut | None = None
    """What the column came from, if that was given."""
    log_marginal: tuple[float, float] | None = None
    """The user's own, and its error, which is NaN if unknown."""

    @property
    def converged(self) -> bool:
        return not isinstance(self.fit, MaximumLikelihood) or self.fit.converged


@frozen(eq=False)
class FittedTable(FittedModels):
    """Models that another program fitted. The points of `batch` are the table's rows, (P, K).

    They are maximised log-likelihoods, or leave-one-out densities. Those have paid for their
    parameters already, so only `in_sample` counts any.
    """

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
    def integrated(self) -> bool:
        return self.models[0].log_marginal is not None

    @cached_property
    def leave_one_out(self) -> Sequence[LeaveOneOut]:
        return [column.fit for column in self.models if isinstance(column.fit, LeaveOneOut)]

    @cached_property
    def parameter_counts(self) -> Array:
        counts = np.array([column.parameter_count for column in self.models])
        return 0 * counts if self.leave_one_out else counts

    @cached_property
    def in_sample(self) -> FittedModels:
        if not self.leave_one_out:
            return self
        points = np.transpose([fit.penalties for fit in self.leave_one_out])
        columns = [
            Column(column.name, k, column.parameter_count, log_marginal=(float(value), 0.0))
            for k, (column, value) in enumerate(
                zip(self.models, self.evidence.log_marginal[0], strict=True)
            )
        ]
        batch = evolve(self.batch, points=points + self._columns[0][:, 0].T)
        return evolve(self, models=columns, batch=batch)

    @property
    def has_scores(self) -> bool:
        fits = (column.fit for column in self.models)
        return all(isinstance(fit, MaximumLikelihood) and fit.scores is not None for fit in fits)

    def scores(self, k: int) -> Array:
        return np.asarray(cast(MaximumLikelihood, self.models[k].fit).scores)[None]

    def estimates(self, k: int) -> dict[str, float]:
        fit = self.models[k].fit
        return dict(fit.estimates) if isinstance(fit, MaximumLikelihood) else {}

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        """The values (K, 1, P), and their totals (K, 1)."""
        counts, values = self.batch.weights, self.batch.points.T[:, None]
        if (places := [column.index for column in self.models]) != list(range(len(values))):
            values = values[places]
        if not counts.all():
            values = np.where((counts == 0) & ~np.isfinite(values), 0.0, values)
        return values, np.einsum("krp,rp->kr", values, counts)

    @cached_property
    def fits(self) -> list[Fit]:
        (values, totals), theta = self._columns, np.empty((0, 1))
        converged = np.array([[column.converged] for column in self.models])
        return [Fit(theta, *parts) for parts in zip(totals, values, converged, strict=True)]

    @cached_property
    def evidence(self) -> Evidence:
        """The user's own. Or else Schwarz's (1978) approximation, which is all that maximised
        likelihoods allow; of leave-one-out densities, that gives pseudo-BMA weights."""
        if self.integrated:
            values, errors = np.array([column.log_marginal for column in self.models]).T[:, None]
        else:
            values = self._columns[1].T - np.log(self.batch.n) * self.parameter_counts / 2
            errors = np.zeros(values.shape) + ([fit.error for fit in self.leave_one_out] or 0)
        posterior = normalise(values + np.log(self.weights))
        # By the delta method: a model's own error moves it by p (1 - p), and another's by p q.
        variances = np.nan_to_num(errors) ** 2
        moved = posterior**2 * variances
        error = posterior * np.sqrt(
            (1 - posterior) ** 2 * variances + (moved.sum() - moved).clip(0)
        )
        return Evidence(values, errors, posterior, error, np.isnan(posterior[:, 0]))

    @cached_property
    def contenders(self) -> Array:
        """The places of the models that lead in likelihood or in posterior, in order."""
        if len(self.models) <= 2 * _CONTENDERS:
            return np.arange(len(self.models))
        rankings = self._columns[1][:, 0], self.log_posterior[0]
        return np.unique([np.argsort(-values, kind="stable")[:_CONTENDERS] for values in rankings])

    @cached_property
    def ratios(self) -> LikelihoodRatios:
        counts = self.batch.weights
        return LikelihoodRatios(self.fits, counts, self.optimiser_error, self.contenders)


def fitted_table(
    scores: Scores,
    names: Sequence[str] | None,
    parameters: Sequence[float] | None,
    log_marginals: Any = None,
    fits: Sequence[MaximumLikelihood | LeaveOneOut] = (),
) -> tuple[FittedTable, list[str]]:
    """The checked table, and notices. Columns that differ only by rounding are made equal.

    `fits` are those behind the columns, if they were given.
    """
    width, notices = len(scores.names), list(scores.notices)
    names = scores.names if names is None else [str(name) for name in names]
    if len(names) != width:
        raise InputError(f"There are {width} models, but {len(names)} names.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} models are named {name!r}; each needs a name of its own.")
    counts = _parameter_counts(parameters, fits, width)
    marginals = [] if log_marginals is None else given_log_marginals(log_marginals, names)
    columns = [
        Column(
            name, k, int(counts[k]), fits[k] if fits else None, marginals[k] if marginals else None
        )
        for k, name in enumerate(names)
    ]
    table = FittedTable(
        columns,
        [1.0] * width,
        Batch(
            np.asarray(scores.values, order="F" if width <= _FEW_COLUMNS else "K"), scores.counts
        ),
        design=Design(np.arange(len(scores.values))) if scores.ordered else None,
        parameters_known=parameters is not None or bool(fits),
        unstated_parameters=np.zeros(width, dtype=int),
    )
    if fits:
        notices += [f"The fit of {c.name} did not converge." for c in columns if not c.converged]
        return table, notices
    values, among = table.batch.points, table.contenders
    if (scores.counts @ values > 0).all():
        notices.append(
            "Every column has a positive sum. Check that they hold log-likelihoods, not their "
            "negatives, likelihoods or raw observations."
        )
    if len(values) < width and parameters is None and scores.unit == "observation":
        notices.append(
            f"Took the {width:,} columns for models, and the {len(values):,} rows for observations."
        )
    values = _equating(values, list(rounded_copies(scores, names, among)), names, notices)
    unstated = np.zeros(width, dtype=int)
    # Sites and partitions come from trees, which are all of one size.
    if parameters is None and scores.unit == "observation" and scores.ordered:
        unstated[among] = _suspect_nesting(values[:, among], [names[k] for k in among], notices)
    return evolve(table, batch=Batch(values, scores.counts), unstated_parameters=unstated), notices


def _parameter_counts(
    parameters: Sequence[float] | None, fits: Sequence[MaximumLikelihood | LeaveOneOut], width: int
) -> Sequence[Any]:
    if parameters is None:
        sizes = np.array(
            [f.penalties.sum() if isinstance(f, LeaveOneOut) else f.parameter_count for f in fits]
            or [0] * width
        ).clip(0)
        # Effective numbers that are nearly equal must not be rounded apart.
        return list(np.round(sizes.min()) + np.round(sizes - sizes.min()))
    counts: list[Any] = np.atleast_1d(parameters).tolist()
    whole = all(isinstance(d, Real) and float(d) >= 0 and d % 1 == 0 for d in counts)
    if len(counts) != width or not whole:
        raise InputError(
            f"Give a whole number of parameters for each of the {width} models, in a list."
        )
    return counts


def _equating(
    values: Array, copies: Sequence[tuple[int, int]], names: Sequence[str], notices: list[str]
) -> Array:
    values = np.array(values) if copies else values
    for original, copy in copies:
        values[:, copy] = values[:, original]
    notices += [
        f"{names[original]} and {names[copy]} differ at most in the last digit, so they count "
        "as the same fit."
        for original, copy in copies[:_MOST_COPIES_NAMED]
    ]
    if len(copies) > _MOST_COPIES_NAMED:
        notices.append(f"So do {len(copies) - _MOST_COPIES_NAMED:,} more pairs.")
    return values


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
