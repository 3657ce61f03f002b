"""A verdict on one data set: can its posterior be trusted?"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from equallywrong.core.batch import Array, wins
from equallywrong.core.errors import InputError
from equallywrong.diagnosis.adequacy import Adequacy, check_fit
from equallywrong.fitted.analysis import REPORTED_FIT_ERROR, Analysis, Method, Support
from equallywrong.methods.bayesian import POSTERIOR
from equallywrong.methods.calibrated import CALIBRATED
from equallywrong.methods.leads import Leads
from equallywrong.methods.resampling import averaged, refits, resampled_posteriors

Verdict: TypeAlias = Literal["stable", "overconfident", "unresolved"]
STRONG = 0.95
UNTOLD = 0.5
"""The error of a chance that resamples cannot tell."""
_SETTLING_LEAD = 2 + 0.84
"""A lead of so many standard errors passes the 2 that `calibrated` asks for, 80% of the time."""
_SLIGHT_ODDS = 3
"""Between models of one fit, new data readily overturn posterior odds below this."""
_NOISY_ODDS = 1.15
"""A refitted resample's posteriors are good to 0.01, so their error orders odds below this."""


@frozen
class ModelSupport:
    name: str
    parameters: int
    log_likelihood: float
    log_marginal: float | None
    """None where only maximised likelihoods were given."""
    log_marginal_error: float | None
    best_fit: Mapping[str, float]
    support: Mapping[str, float]
    """Each method's number."""
    errors: Mapping[str, float]

    @property
    def posterior(self) -> float:
        return self.support["posterior"]

    @property
    def calibrated(self) -> float:
        return self.support["calibrated"]


@frozen
class Influence:
    """Like observations, and what each adds to the winner's log-likelihood over the runner-up's."""

    label: str
    count: int
    each: float


@frozen
class Diagnosis:
    n: int
    unit: str
    verdict: Verdict
    winner: str
    runner_up: str
    models: tuple[ModelSupport, ...]
    methods: tuple[Method, ...] = field(repr=False)
    flip_chance: float
    """The chance that new data of this size would pick another model."""
    flip_chance_error: float
    """0.5 or more where the chance cannot be told."""
    n_to_settle: float | None
    """The size at which the present lead would probably be stable; None if it is already.

    It is infinite if there is no lead, and NaN if a fit did not converge.
    """
    influential: tuple[Influence, ...]
    carried_by: int | None
    """How few observations hold the winner's whole lead in likelihood; None if it has none."""
    fit: Adequacy | None
    """None if the winner could be neither simulated nor enumerated."""
    failed: tuple[str, ...]
    """The methods that did not reach their usual precision."""
    notices: tuple[str, ...]
    tied_with: tuple[str, ...] = ()
    """The rivals that have the winner's fit, and all but its posterior."""


def verdict(posterior: float, calibrated: float) -> Verdict:
    """The verdict on a winner with this posterior and this calibrated support."""
    if calibrated > STRONG:
        return "stable"
    return "overconfident" if posterior > STRONG else "unresolved"


def assess(
    analysis: Analysis,
    methods: Sequence[Method] = (),
    *,
    labels: Sequence[str] | None = None,
    unit: str = "observation",
    notices: Sequence[str] = (),
    fit_check: bool = True,
) -> Diagnosis:
    """The verdict on the one data set of an analysis. `labels` name its points."""
    _check_possible(analysis, labels, unit)
    methods = tuple({method.name: method for method in (POSTERIOR, CALIBRATED, *methods)}.values())
    supports = {method.name: method.compute(analysis) for method in methods}
    posterior, calibrated = supports["posterior"].values[0], supports["calibrated"].values[0]
    winner, runner_up = np.argsort(-analysis.log_posterior[0], kind="stable")[:2].tolist()
    outcome = verdict(posterior[winner], calibrated[winner])
    models = tuple(_model_support(analysis, k, supports) for k in range(len(analysis.models)))
    lead = analysis.pointwise[0, :, winner] - analysis.pointwise[0, :, runner_up]
    weights = analysis.batch.weights[0]
    flip, flip_error = flip_chances(analysis)
    tied, _ = _ties(analysis)
    return Diagnosis(
        n=round(analysis.batch.n[0]),
        unit=unit,
        verdict=outcome,
        winner=models[winner].name,
        runner_up=models[runner_up].name,
        models=models,
        methods=methods,
        flip_chance=float(flip[0]),
        flip_chance_error=float(flip_error[0]),
        n_to_settle=None if outcome == "stable" else _size_to_settle(analysis, winner),
        influential=_influential(lead, weights, labels),
        carried_by=_carried_by(lead, weights) if lead @ weights > analysis.fit_error[0] else None,
        fit=_fit_of(analysis, winner) if fit_check else None,
        failed=tuple(name for name, support in supports.items() if support.failed[0]),
        notices=tuple(notices),
        tied_with=tuple(models[k].name for k in np.flatnonzero(tied[0]) if k != winner),
    )


def _label(labels: Sequence[str] | None, point: int) -> str:
    return str(point + 1) if labels is None else labels[point]


def _check_possible(analysis: Analysis, labels: Sequence[str] | None, unit: str) -> None:
    if np.isneginf(analysis.log_likelihood).all():
        objections = sum(np.isneginf(own.pointwise[0]) for own in analysis.fits)
        worst = _label(labels, int(np.argmax(objections)))
        raise InputError(f"Every model finds some of the data impossible, such as {unit} {worst}.")


def _fit_of(analysis: Analysis, k: int) -> Adequacy | None:
    theta, rng = analysis.fits[k].theta[:, 0], analysis.rng("fit")
    return check_fit(analysis.models[k], theta, analysis.batch, analysis.space, rng)


def _model_support(analysis: Analysis, k: int, supports: Mapping[str, Support]) -> ModelSupport:
    model, fit, evidence = analysis.models[k], analysis.fits[k], analysis.evidence
    integrated = not hasattr(model, "fitted_elsewhere")
    return ModelSupport(
        model.name,
        int(analysis.parameter_counts[k]),
        float(fit.log_likelihood[0]),
        float(evidence.log_marginal[0, k]) if integrated else None,
        float(evidence.log_marginal_error[0, k]) if integrated else None,
        {p.name: float(value) for p, value in zip(model.parameters, fit.theta[:, 0], strict=True)},
        {name: float(support.values[0, k]) for name, support in supports.items()},
        {name: float(support.error[0, k]) for name, support in supports.items()},
    )


def _ties(analysis: Analysis) -> tuple[Array, Array]:
    """The models (R, K) that tie with the winner, and the data sets (R,) that resamples miss.

    Reweighting moves models of one fit together, so it cannot show how new data would order them.
    They tie if their odds are slight. Refitting can, unless only integration error parts them.
    """
    log_posterior = analysis.log_posterior
    winner = np.arange(len(log_posterior)), log_posterior.argmax(axis=1)
    gap = log_posterior[winner][:, None] - log_posterior
    fitted = any(m.parameters or hasattr(m, "fitted_elsewhere") for m in analysis.models)
    reweighted = fitted and not refits(analysis)
    if reweighted:
        twin_of = analysis.twins_within(np.maximum(analysis.fit_error, REPORTED_FIT_ERROR))
        close = gap < math.log(_SLIGHT_ODDS)
    else:
        twin_of, close = analysis.twin_of, gap < math.log(_NOISY_ODDS)
    twins = twin_of == twin_of[winner][:, None]
    return twins & close, reweighted & (twins & ~close).any(axis=1)


def flip_chances(analysis: Analysis) -> tuple[Array, Array]:
    """(R,): the chance that a new data set has another winner, and its error.

    The new one varies about a truth that is itself uncertain, which doubles the bootstrap's
    variance. That is right when any gap between the models is as likely as any other beforehand.
    """
    count = analysis.count(in_simulation=200, otherwise=500 if refits(analysis) else 5000)
    new, failed = resampled_posteriors(analysis, analysis.rng("flip"), count, predictive=True)
    tied, untold = _ties(analysis)
    # Tied models are interchangeable, so they share their wins evenly.
    firsts = (
        wins(posteriors.T)[:, group].sum(axis=1)[None]
        for posteriors, group in zip(new, tied, strict=True)
    )
    kept = averaged(map(np.nan_to_num, firsts), failed)
    leads = Leads.of(analysis, analysis.log_posterior.argmax(axis=1), math.sqrt(2))
    leads = evolve(leads, excess=leads.excess * ~tied, least=leads.least * ~tied)
    chance = 1 - leads.tempered(kept.values)[:, 0] / np.maximum(tied.sum(axis=1), 1)
    return chance, np.maximum(kept.error[:, 0], UNTOLD * untold)


def _size_to_settle(analysis: Analysis, winner: int) -> float:
    """For an 80% chance of a stable verdict, if every lead is as large as it now looks."""
    if analysis.unconverged[0]:
        return math.nan
    weights, n = analysis.batch.weights[0], analysis.batch.n[0]
    rivals = ~analysis.ruled_out[0]
    rivals[winner] = False
    d = analysis.pointwise[0, :, winner, None] - analysis.pointwise[0][:, rivals]
    if (weights @ d <= analysis.fit_error[0]).any():
        return math.inf
    z = ((weights @ d) / np.sqrt(weights @ d**2)).min(initial=np.inf)
    return float(f"{n * max(1.5, (_SETTLING_LEAD / z) ** 2):.2g}")


def _influential(
    lead: Array, weights: Array, labels: Sequence[str] | None
) -> tuple[Influence, ...]:
    order = np.argsort(-lead * (weights > 0), kind="stable")[:5]
    return tuple(
        Influence(
            _label(labels, p),
            round(weights[p]),
            float(lead[p]) if lead[p] < 1e8 else math.inf,
        )
        for p in order
        if lead[p] > 0 and weights[p] > 0
    )


def _carried_by(lead: Array, weights: Array) -> int:
    """The fewest observations whose removal leaves no lead."""
    order = np.argsort(-lead)[: np.count_nonzero(lead > 0)]
    removed = np.r_[0, (lead * weights)[order].cumsum()], np.r_[0, weights[order].cumsum()]
    return math.ceil(float(np.interp(lead @ weights, *removed)) - 1e-9)
