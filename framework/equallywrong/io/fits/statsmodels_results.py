"""Results of statsmodels. Whatever is derived here must add up to the result's own `llf`."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.fits.records import MaximumLikelihood, Observations, Selection

_NO_LIKELIHOOD = {
    "GEE": "Fit a GLM, and give the clusters as `groups`.",
    "RLM": "Fit a model with heavy-tailed errors by maximum likelihood.",
    "QuantReg": "Fit a model with asymmetric errors by maximum likelihood.",
    "PHReg": "Its partial likelihood is not a sum over subjects: fit a parametric model.",
}
_DISCRETE_FAMILIES = {"Binomial", "Poisson", "NegativeBinomial"}
_LOG_SCALE_STEP = 1e-3
_SINGULAR = 1e-10
"""A direction with so small a share of the information is not identified."""


def is_statsmodels(value: Any) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(value).__mro__)


def maximum_likelihood(result: Any, selection: Selection) -> MaximumLikelihood:
    if not hasattr(result, "model"):
        raise InputError("it is a model that has not been fitted. Give the result of `fit()`.")
    model = result.model
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if lacking := sorted(kinds & _NO_LIKELIHOOD.keys()):
        raise InputError(f"{lacking[0]} has no log-likelihood. {_NO_LIKELIHOOD[lacking[0]]}")
    result_kind = type(getattr(result, "_results", result)).__name__
    if result_kind.startswith(("Regularized", "L1")) or "GLMGam" in kinds:
        raise InputError(
            "it is penalised, so it has no maximised log-likelihood. Fit it without the penalty."
        )
    if getattr(model, "endog", ()) is None:
        raise InputError("its data were removed. Fit it again, and save it without `remove_data`.")
    route = next((route for kind, route in _ROUTES.items() if kind in kinds), _from_loglikeobs)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            pointwise, count, scores = route(result)
            total = float(result.llf)
        except (AttributeError, NotImplementedError) as error:
            raise _no_pointwise(model) from error
    if not np.isfinite(pointwise).all() or not math.isfinite(total):
        raise InputError(
            "its log-likelihood is not finite. Look for missing cells (`missing='drop'`), a "
            "perfect fit, or an optimiser that failed."
        )
    observations = _observations(result, len(pointwise), selection.group)
    burn_in = int(getattr(result, "loglikelihood_burn", 0))
    weighted = pointwise * (1 if observations.frequencies is None else observations.frequencies)
    if not math.isclose(weighted[burn_in:].sum(), total, rel_tol=1e-7, abs_tol=1e-6):
        raise _no_pointwise(model)
    converged = (getattr(result, "mle_retvals", None) or {}).get("converged", True)
    return MaximumLikelihood(
        observations,
        pointwise,
        int(count),
        _estimates(result),
        scores if scores is not None and np.isfinite(scores).all() else None,
        bool(np.all(getattr(result, "converged", converged))),
        _is_discrete(model, kinds),
        burn_in,
        _descriptions(model),
    )


def _no_pointwise(model: Any) -> InputError:
    return InputError(
        f"this {type(model).__name__} has no log-likelihood for each observation. Compute them, "
        "and give a column for each model, with `parameters`."
    )


Parts = tuple[Array, int, Array | None]
"""Pointwise log-likelihoods, the number of parameters, and the standardised scores."""


def _normal(z: Array, sd: Array | float) -> Array:
    return np.asarray(-(z**2 + math.log(2 * math.pi)) / 2 - np.log(sd))


def _least_squares(result: Any) -> Parts:
    model, residuals = result.model, np.asarray(result.wresid)
    sd = np.sqrt(np.mean(residuals**2))
    z, rank = residuals / sd, np.linalg.matrix_rank(model.wexog)
    if (root := getattr(model, "cholsigmainv", None)) is not None:
        sd = sd / (root if root.ndim == 1 else root.diagonal())
    elif hasattr(model, "weights"):
        sd = sd / np.sqrt(model.weights)
    basis = np.linalg.svd(model.wexog, full_matrices=False).U[:, :rank]
    return _normal(z, sd), rank + 1, np.c_[basis * z[:, None], (z**2 - 1) / np.sqrt(2 * len(z))]


def _generalised_linear(result: Any) -> Parts:
    model, family, mean = result.model, result.family, np.asarray(result.mu)
    name, scale, frequencies = type(family).__name__, result.scale, model.freq_weights
    if name in _DISCRETE_FAMILIES and scale != 1:
        raise InputError(
            "with a free scale it has only a quasi-likelihood. Fit it without `scale`, since the "
            "verdict allows for overdispersion, or fit a negative binomial."
        )
    if getattr(family, "eql", False):
        raise InputError("it has only a quasi-likelihood. Fit it with `eql=False`.")
    if name == "Gaussian" and getattr(family.link, "power", None) == 1:
        scale = np.average((model.endog - mean) ** 2 * model.var_weights, weights=frequencies)
    below, pointwise, above = (
        family.loglike_obs(model.endog, mean, model.var_weights, scale * math.exp(step))
        for step in (-_LOG_SCALE_STEP, 0, _LOG_SCALE_STEP)
    )
    parameters = np.asarray(result.params)
    scores = _standardised(
        model.score_obs(parameters, scale=scale) / frequencies[:, None],
        -model.hessian(parameters, scale=scale, observed=False),
    )
    count = np.linalg.matrix_rank(model.exog) - getattr(result, "k_constr", 0)
    if name in _DISCRETE_FAMILIES or isinstance(model.scaletype, float):
        return pointwise, count, scores
    information = abs(frequencies @ (above - 2 * pointwise + below))
    return pointwise, count + 1, np.c_[scores, (above - below) / 2 / np.sqrt(information)]


def _mixed(result: Any) -> Parts:
    """Each observation's density given the earlier ones of its group."""
    if (model := result.model).reml:
        raise InputError(
            "restricted likelihoods cannot be compared between models. Use `fit(reml=False)`."
        )
    residuals = model.endog - model.exog @ np.asarray(result.fe_params)
    pointwise = np.empty(len(residuals))
    for g, group in enumerate(model.group_labels):
        rows = model.row_indices[group]
        covariance = result.scale * np.eye(len(rows))
        if model.k_re:
            covariance += model.exog_re[rows] @ np.asarray(result.cov_re) @ model.exog_re[rows].T
        for variance, matrices in zip(result.vcomp, model.exog_vc.mats, strict=True):
            covariance += variance * matrices[g] @ matrices[g].T
        root = np.linalg.cholesky(covariance)
        z = scipy.linalg.solve_triangular(root, residuals[rows], lower=True)
        pointwise[rows] = _normal(z, root.diagonal())
    return pointwise, np.size(result.params) + 1, None


def _state_space(result: Any) -> Parts:
    fixed, concentrated = len(result.fixed_params), result.filter_results.filter_concentrated
    return np.asarray(result.llf_obs), np.size(result.params) - fixed + concentrated, None


def _autoregression(result: Any) -> Parts:
    sd = math.sqrt(result.sigma2)
    return _normal(np.asarray(result.resid) / sd, sd), np.size(result.params) + 1, None


def _hurdle(result: Any) -> Parts:
    model, parameters = result.model, np.asarray(result.params)
    split = np.size(result.results_zero.params)
    pointwise = np.array(model.model1.loglikeobs(parameters[:split]))
    pointwise[model.endog > 0] += model.model2.loglikeobs(parameters[split:])
    return pointwise, len(parameters), None


def _from_loglikeobs(result: Any) -> Parts:
    model, parameters = result.model, np.asarray(result.params).ravel(order="F")
    pointwise = np.asarray(model.loglikeobs(parameters))
    # A multinomial model gives a term for each category.
    pointwise = pointwise.reshape(len(pointwise), -1).sum(axis=1)
    constraints = getattr(result, "k_constr", 0)
    count = len(parameters) - constraints
    if (exog := model.exog) is not None and exog.size:
        aliased = exog.shape[1] - np.linalg.matrix_rank(exog)
        count -= aliased * (np.size(result.params) // len(result.params))
    if constraints:
        return pointwise, count, None
    try:
        scores = _standardised(model.score_obs(parameters), -model.hessian(parameters))
    except (AttributeError, NotImplementedError, ValueError):
        scores = None
    return pointwise, count, scores


_ROUTES: dict[str, Callable[[Any], Parts]] = {
    "RegressionModel": _least_squares,
    "GLM": _generalised_linear,
    "MixedLM": _mixed,
    "MLEModel": _state_space,
    "AutoReg": _autoregression,
    "HurdleCountModel": _hurdle,
}


def _standardised(scores: Array, information: Array) -> Array:
    """Through correlations, so that the predictors' units do not matter."""
    if not np.isfinite(information).all():
        return np.full(scores.shape, np.nan)
    sd = np.sqrt(abs(information.diagonal())) + 1e-150
    sizes, axes = np.linalg.eigh(information / sd / sd[:, None])
    kept = sizes > _SINGULAR * sizes.max()
    return np.asarray((scores / sd) @ axes[:, kept] / np.sqrt(sizes[kept]))


def _observations(result: Any, n: int, group: str | None) -> Observations:
    """An autoregression has a likelihood for only the last n of its rows."""
    model, data = result.model, result.model.data
    index, frame = data.row_labels, getattr(data, "frame", None)
    frequencies = np.asarray(getattr(model, "freq_weights", 1.0), float)
    choices = () if frame is None else tuple(map(str, frame))
    if group is None:
        clustered = str(getattr(result, "cov_type", "")).lower() == "cluster"
        groups = result.cov_kwds["groups"] if clustered else getattr(model, "groups", None)
        if (
            groups is not None and np.ndim(groups) == 2
        ):  # Of two ways of clustering, the coarser is the safer.
            ways = np.asarray(groups)
            groups = min(ways.T if len(ways) == n else ways, key=lambda way: len(set(way)))
    elif group in choices and frame is not None:
        groups = _column_of_used_rows(frame[group], index, data)
    else:
        groups = None
    return Observations(
        n,
        None if index is None else [str(label) for label in index[-n:]],
        np.asarray(model.endog)[-n:],
        frequencies if (frequencies != 1).any() else None,
        None if groups is None else np.asarray(groups)[-n:],
        choices,
    )


def _column_of_used_rows(column: Any, index: Any, data: Any) -> Any:
    """A formula drops the rows with a missing cell."""
    if len(column) == len(data.endog):
        return column
    if not column.index.is_unique:
        return np.delete(np.asarray(column), data.missing_row_idx)
    return column.loc[index]


def _estimates(result: Any) -> dict[str, float]:
    values, names = np.asarray(result.params), result.model.data.param_names
    named = values.ndim == 1 and names is not None and len(names) == len(values)
    return dict(zip(map(str, names), values.tolist(), strict=True)) if named else {}


def _is_discrete(model: Any, kinds: set[str]) -> bool | None:
    if "GLM" in kinds:
        return type(model.family).__name__ in _DISCRETE_FAMILIES
    if kinds & {"DiscreteModel", "OrderedModel"}:
        return True
    return False if kinds & _ROUTES.keys() else None


def _descriptions(model: Any) -> tuple[str, ...]:
    kind = type(model).__name__
    if kind == "GLM":
        kind = f"{type(model.family).__name__} GLM"
    if isinstance(order := getattr(model, "order", None), tuple):
        kind += str(order)
    formula = getattr(model, "formula", None)
    return (formula, kind, f"{kind}: {formula}") if isinstance(formula, str) else (kind,)
