"""The public call that weighs the subsets of a table's predictors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from equallywrong import InputError
from equallywrong.extending import single_threaded
from equallywrong_regression.bagging import bag, default_resamples, mean_and_error, sampling_unit
from equallywrong_regression.data import regression_data
from equallywrong_regression.fits import LinearFit
from equallywrong_regression.result import LeadingModel, Predictor, Selection
from equallywrong_regression.slopes import slope_of
from equallywrong_regression.subsets import Subsets, log_model_prior
from equallywrong_regression.verdicts import closest_contest, verdict

_TOLERANCE = 1e-9
"""The most posterior probability that the sum over subsets may omit."""
_LEADING = 10
"""As many subsets as a reader takes in at a glance."""
_RESAMPLES = 20, 100_000
_OFTEN_SINGULAR = 0.05
"""A larger share of singular resamples can move a bagged probability by more than its error."""


def select(
    data: Any,
    response: str,
    *,
    columns: Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    groups: str | ArrayLike | None = None,
    independent: bool = False,
    model_prior: str = "beta-binomial",
    resamples: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Selection:
    """Weigh every subset of a linear regression's predictors, and say which to trust.

    The coefficients have Zellner's prior with g = n. Every subset has an intercept.

    Parameters
    ----------
    data : path, data frame or mapping
        Named columns. Those of text are factors, or label the rows if all their values differ.
    response : str
        The column to predict.
    columns : sequence of str, optional
        The predictors, at most 30. By default, all the other columns.
    factors : sequence of str, optional
        Predictors whose numbers only name levels.
    groups : str or array_like, optional
        Each row's subject or other group, or the name of a column that holds them. Five groups or
        more are the independent units. Without them, dependence is measured along the rows' order.
    independent : bool
        Take the rows as independent, whatever their order shows.
    model_prior : {"beta-binomial", "uniform"}
        Equal weight on each number of predictors, or on each subset.
    resamples : int, optional
        From 20 to 100,000. By default 1,000, falling to 100 for large problems.
    seed : int
        Of the resamples.
    progress : callable, optional
        Called with the fraction done.

    Returns
    -------
    Selection
        Each predictor's inclusion probability, its bagged one and a verdict, and the best subsets.

    Raises
    ------
    InputError
        For a missing cell, a constant or collinear predictor, or too many predictors.

    References
    ----------
    Huggins and Miller (2023). Reproducible model selection using bagged posteriors. Bayesian
    Analysis 18:79-104.

    Examples
    --------
    >>> import numpy as np
    >>> from equallywrong_regression import select
    >>> dose, age, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> result = select({"dose": dose, "age": age, "y": dose + noise}, "y")
    >>> result["dose"].verdict, result["age"].verdict, result.models[0].name
    ('stable', 'disfavoured', 'dose')
    """
    if resamples is not None and not _RESAMPLES[0] <= resamples <= _RESAMPLES[1]:
        raise InputError(
            "resamples must be from {:,} to {:,}, not {}.".format(*_RESAMPLES, resamples)
        )
    if seed < 0:
        raise InputError(f"The seed must be at least 0, not {seed}.")
    with single_threaded():
        table = regression_data(
            data, str(response), _names(columns), _names(factors) or (), groups, independent
        )
        log_prior = log_model_prior(model_prior, len(table.names))
        subsets = Subsets.of(table, log_prior, table.gram[..., None], np.array([float(table.n)]))
        found = subsets.posterior(_TOLERANCE, _LEADING)
        log_weights = {subset: subsets.log_weight(subset)[0] for subset in found.leading}
        shares = {subset: np.exp(w - found.log_total[0]) for subset, w in log_weights.items()}
        leading = [subset for subset, share in shares.items() if share > _TOLERANCE]
        count, unit = resamples or default_resamples(table), sampling_unit(table)
        bagged = bag(subsets, unit.comparison, leading, count, seed, progress or (lambda _: None))
        support = np.column_stack([found.inclusion[0], *mean_and_error(bagged.inclusion)]).tolist()
        best = LinearFit(table, leading[0])
        predictors = tuple(_predictor(subsets, best, j, *row) for j, row in enumerate(support))
    models = tuple(
        LeadingModel(
            table.named(subset),
            min(float(shares[subset]), 1.0),
            float(mean),
            float(error),
            float(1 - subsets.unexplained(subset)[0]),
            float(log_weights[subset] - subsets.log_prior[len(subset)]),
        )
        for subset, mean, error in zip(leading, *mean_and_error(bagged.leading), strict=True)
    )
    notices = table.notices
    if bagged.singular > _OFTEN_SINGULAR * count:
        notices += (
            f"In {bagged.singular:,} of {count:,} resamples a column was constant or collinear, or "
            "the fit was perfect. The cause is a rare level or value, or too few rows or groups "
            "for so many predictors, and the bagged probabilities are then rough.",
        )
    return Selection(
        table.response,
        table.n,
        model_prior,
        predictors,
        models,
        count,
        bagged.singular,
        unit.drawn,
        unit.dependence,
        notices,
    )


def _names(names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(map(str, names))


def _predictor(
    subsets: Subsets, best: LinearFit, j: int, posterior: float, bagged: float, error: float
) -> Predictor:
    data = subsets.data
    slope = (None, None) if data.levels[j] else _coefficient(best, j)
    found = Predictor(
        data.names[j], posterior, bagged, error, "disfavoured", data.levels[j], *slope
    )
    if posterior <= 0.5:
        return found
    contest, dependence = closest_contest(subsets, best.subset, j)
    return evolve(
        found,
        verdict=verdict(posterior, bagged, contest.calibrated),
        calibrated=contest.calibrated,
        replaced_by=data.named(contest.rival - contest.leader),
        dependence=dependence,
    )


def _coefficient(best: LinearFit, j: int) -> tuple[float, float]:
    slope = slope_of(best if j in best.subset else LinearFit(best.data, best.subset | {j}), j)
    return slope.value, slope.error
