"""A verdict on one data set: can its posterior be trusted?"""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from attrs import field, frozen

from equallywrong.core.batch import Array
from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError
from equallywrong.diagnosis.adequacy import Adequacy, check_fit
from equallywrong.diagnosis.cross_validation import CrossValidation, cross_validations
from equallywrong.diagnosis.dependence import Dependence, dependence_of
from equallywrong.diagnosis.flips import flip_chances, ties
from equallywrong.diagnosis.rivalry import (
    Rivalry,
    chance_of_overfitted_winner,
    rivalry,
    wins_by_size,
)
from equallywrong.fitted.analysis import Analysis
from equallywrong.fitted.fitted_models import FittedModels
from equallywrong.fitted.likelihood_ratios import IMPOSSIBLE
from equallywrong.fitted.table import FittedTable
from equallywrong.methods.bayesian import POSTERIOR
from equallywrong.methods.calibrated import CALIBRATED, size_to_settle
from equallywrong.methods.method import Method, Support

Verdict: TypeAlias = Literal["stable", "simpler", "model-dependent", "overconfident", "unresolved"]
PosteriorSource: TypeAlias = Literal["integration", "given", "Schwarz", "pseudo-BMA"]
STRONG = 0.95
"""The conventional threshold of strong support."""
_INFLUENTIAL_ROWS = 5
"""As many as a reader takes in at a glance."""


@frozen
class ModelSupport:
    """One model's fit, and its support by each method."""

    name: str
    parameters: int
    log_likelihood: float
    """The maximum; for posterior draws, the leave-one-out log predictive density."""
    log_marginal: float | None
    """None where it was neither integrated nor given."""
    log_marginal_error: float | None
    best_fit: Mapping[str, float]
    support: Mapping[str, float]
    """Each method's number."""
    errors: Mapping[str, float]
    loo: CrossValidation | None = None
    """For posterior draws."""

    @property
    def posterior(self) -> float:
        return self.support["posterior"]

    @property
    def calibrated(self) -> float:
        return self.support["calibrated"]


@frozen
class Influence:
    """Equal observations, with each one's log-likelihood ratio of winner to runner-up."""

    label: str
    count: int
    each: float


@frozen
class Diagnosis(Displayable):
    """The verdict on one data set, as `diagnose` and `assess` return it. It prints as a report.

    Attributes
    ----------
    n : int
        The number of observations.
    unit : str
        What a row of the data is called, such as "observation" or "site".
    verdict : {"stable", "simpler", "overconfident", "unresolved"}
        See `verdict`. It is "simpler" if the posterior is above 0.95 because the winner is smaller:
        some larger rivals look nested with it, and it beats all the others.
    winner, runner_up : str
        The models with the highest and the second highest posterior.
    models : tuple of ModelSupport
        In the order of the input. Each has `name`, `log_likelihood`, `log_marginal`, `best_fit`,
        `posterior`, `calibrated`, and `support` and `errors` by the name of the method. For
        posterior draws, `loo` has `elpd_loo`, `elpd_diff`, `elpd_diff_se`, `p_loo` and diagnostics.
    methods : tuple of Method
        Those that were computed.
    flip_chance, flip_chance_error : float
        The chance that new data of this size would pick another model, and its standard error,
        which is 0.5 or more where the chance cannot be estimated.
    n_to_settle : float or None
        The size at which the present lead would probably be stable. It is None for "stable" and
        "simpler", infinite if there is no lead past overfitting, and NaN if a fit did not converge.
    influential : tuple of Influence
        The observations that most favour the winner over the runner-up.
    carried_by : int or None
        How few observations hold the winner's whole lead in likelihood; None if it has none.
    fit : Adequacy or None
        The check of the winner's fit; None if it could be neither simulated nor enumerated.
    failed : tuple of str
        The methods, and the models' leave-one-out, that did not reach their usual precision.
    notices : tuple of str
        What was skipped or assumed in reading the data.
    tied_with : tuple of str
        The rivals that have the winner's fit, and nearly its posterior.
    dependence : Dependence
        The unit of resampling, how much dependence widened the error, and each group's lead.
    rivals : {"distinct", "indistinct", "nested", "undetermined"}
        How the winner and the runner-up look.
    needs_parameters : bool
        Whether a table's lead was discounted because its numbers of parameters were not given.
    posterior_from : {"integration", "given", "Schwarz", "pseudo-BMA"}
        Whether `posterior` rests on marginal likelihoods from here or from the user, or is only
        Schwarz's approximation, or weights from leave-one-out densities.
    refitted : bool
        Whether resamples refit the models. If not, they reweight the rows at the original fits.
    """

    reporter: ClassVar[str] = "equallywrong.reports.diagnosis:describe_diagnosis"

    n: int
    unit: str
    verdict: Verdict
    winner: str
    runner_up: str
    models: tuple[ModelSupport, ...]
    methods: tuple[Method, ...] = field(repr=False)
    flip_chance: float
    flip_chance_error: float
    n_to_settle: float | None
    influential: tuple[Influence, ...]
    carried_by: int | None
    fit: Adequacy | None
    failed: tuple[str, ...]
    notices: tuple[str, ...]
    tied_with: tuple[str, ...]
    dependence: Dependence
    rivals: Rivalry
    needs_parameters: bool
    posterior_from: PosteriorSource
    refitted: bool


def verdict(posterior: float, calibrated: float) -> Verdict:
    """The verdict on a winner with this posterior and this calibrated support.

    Parameters
    ----------
    posterior, calibrated : float
        The winning model's posterior probability and calibrated support.

    Returns
    -------
    str
        "stable" if calibrated support is above 0.95, "overconfident" if only the posterior is,
        and otherwise "unresolved".

    Examples
    --------
    >>> from equallywrong.extending import verdict
    >>> verdict(0.999, 0.7)
    'overconfident'
    """
    if calibrated > STRONG:
        return "stable"
    return "overconfident" if posterior > STRONG else "unresolved"


def assess(
    analysis: FittedModels,
    methods: Sequence[Method] = (),
    *,
    labels: Sequence[str] | None = None,
    unit: str = "observation",
    notices: Sequence[str] = (),
    fit_check: bool = True,
) -> Diagnosis:
    """Give the verdict on models that are fitted to one data set.

    Parameters
    ----------
    analysis : FittedModels
        Of one data set, such as an `Analysis`.
    methods : sequence of Method
        Those to compute beside the posterior and calibrated support.
    labels : sequence of str, optional
        A name for each row of the data. By default they are numbered from 1.
    unit : str
        What the report calls a row.
    notices : sequence of str
        Remarks to keep with the result.
    fit_check : bool
        Whether to check the winner's fit, which needs an `Analysis`.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.extending import Analysis, assess
    >>> coins, tosses = ew.experiment("fair-coin"), ew.Batch.of([1] * 520 + [0] * 480)
    >>> result = assess(Analysis(coins.models, coins.weights, tosses))
    >>> result.winner, result.verdict
    ('H2', 'overconfident')
    """
    _check_possible(analysis, labels, unit)
    methods = tuple({method.name: method for method in (POSTERIOR, CALIBRATED, *methods)}.values())
    supports = {method.name: method.compute(analysis) for method in methods}
    posterior, calibrated = supports["posterior"].values[0], supports["calibrated"].values[0]
    winner, runner_up = np.argsort(-analysis.log_posterior[0], kind="stable")[:2].tolist()
    outcome = verdict(posterior[winner], calibrated[winner])
    if outcome == "overconfident" and wins_by_size(analysis, winner, 1 - STRONG):
        outcome = "simpler"
    models = _model_supports(analysis, supports, labels)
    ratios = analysis.ratios
    lead = ratios.pointwise[0, :, winner] - ratios.pointwise[0, :, runner_up]
    weights = analysis.batch.weights[0]
    flip, flip_error = flip_chances(analysis)
    decided = max(calibrated[winner], calibrated[runner_up]) > STRONG
    tied, _ = ties(analysis)
    return Diagnosis(
        n=round(analysis.batch.n[0]),
        unit=unit,
        verdict=outcome,
        winner=models[winner].name,
        runner_up=models[runner_up].name,
        models=models,
        methods=methods,
        flip_chance=max(float(flip[0]), chance_of_overfitted_winner(analysis, winner)),
        flip_chance_error=float(flip_error[0]),
        n_to_settle=None if outcome in ("stable", "simpler") else size_to_settle(analysis, winner),
        influential=_influential(lead, weights, labels),
        carried_by=_carried_by(lead, weights) if lead @ weights > ratios.error[0] else None,
        fit=_fit_of(analysis, winner) if fit_check else None,
        failed=(
            *(name for name, support in supports.items() if support.failed[0]),
            *(f"leave-one-out of {m.name}" for m in models if m.loo and m.loo.failed),
        ),
        notices=tuple(notices),
        tied_with=tuple(models[k].name for k in np.flatnonzero(tied[0]) if k != winner),
        dependence=dependence_of(
            analysis, winner, runner_up, "site" if unit == "pattern" else unit
        ),
        rivals="distinct" if decided else rivalry(analysis, winner, runner_up),
        needs_parameters=outcome != "stable" and bool(analysis.unstated_parameters.any()),
        posterior_from=_posterior_source(analysis),
        refitted=analysis.can_refit,
    )


def _posterior_source(fitted: FittedModels) -> PosteriorSource:
    if fitted.integrated:
        return "given" if isinstance(fitted, FittedTable) else "integration"
    return "pseudo-BMA" if fitted.leave_one_out else "Schwarz"


def _label(labels: Sequence[str] | None, point: int) -> str:
    return str(point + 1) if labels is None else labels[point]


def _check_possible(fitted: FittedModels, labels: Sequence[str] | None, unit: str) -> None:
    if np.isneginf(fitted.log_likelihood).all():
        impossible_under = sum(np.isneginf(fit.pointwise[0]) for fit in fitted.fits)
        worst = _label(labels, int(np.argmax(impossible_under)))
        raise InputError(f"Every model finds some of the data impossible, such as {unit} {worst}.")


def _fit_of(fitted: FittedModels, k: int) -> Adequacy | None:
    if not isinstance(fitted, Analysis):
        return None
    theta = fitted.fits[k].theta[:, 0]
    return check_fit(fitted.models[k], theta, fitted.batch, fitted.space, fitted.rng("fit"))


def _model_supports(
    fitted: FittedModels, supports: Mapping[str, Support], labels: Sequence[str] | None
) -> tuple[ModelSupport, ...]:
    sizes, evidence = fitted.in_sample.parameter_counts, fitted.evidence
    values = np.transpose([support.values[0] for support in supports.values()]).tolist()
    errors = np.transpose([support.error[0] for support in supports.values()]).tolist()
    validations = cross_validations(fitted.leave_one_out, labels)
    return tuple(
        ModelSupport(
            model.name,
            int(sizes[k]),
            float(fit.log_likelihood[0]),
            float(evidence.log_marginal[0, k]) if fitted.integrated else None,
            _known(evidence.log_marginal_error[0, k]) if fitted.integrated else None,
            fitted.estimates(k),
            dict(zip(supports, values[k], strict=True)),
            dict(zip(supports, errors[k], strict=True)),
            validations[k] if validations else None,
        )
        for k, (model, fit) in enumerate(zip(fitted.models, fitted.fits, strict=True))
    )


def _known(error: float) -> float | None:
    return None if math.isnan(error) else float(error)


def _influential(
    lead: Array, weights: Array, labels: Sequence[str] | None
) -> tuple[Influence, ...]:
    order = np.argsort(-lead * (weights > 0), kind="stable")[:_INFLUENTIAL_ROWS]
    lead = np.where(lead < -IMPOSSIBLE / 10, lead, np.inf)
    return tuple(
        Influence(_label(labels, p), round(weights[p]), float(lead[p]))
        for p in order
        if lead[p] > 0 and weights[p] > 0
    )


def _carried_by(lead: Array, weights: Array) -> int:
    """The fewest observations whose removal leaves no lead."""
    order = np.argsort(-lead)[: np.count_nonzero(lead > 0)]
    removed = np.r_[0, (lead * weights)[order].cumsum()], np.r_[0, weights[order].cumsum()]
    return math.ceil(float(np.interp(lead @ weights, *removed)) - 1e-9)
