"""The report of a verdict on users' own data."""

import math
from typing import Any

from attrs import asdict

from equallywrong.experiments.adequacy import LEVEL, Adequacy
from equallywrong.experiments.diagnosis import Diagnosis, ModelSupport
from equallywrong.reports.layout import Report, Table, estimate_text

_MEANINGS = {
    "stable": "New data of this size would very probably pick it again.",
    "overconfident": "The data do not show that it fits better than every rival.",
    "unresolved": "These data do not settle it.",
}


def fit_warning(fit: Adequacy | None) -> list[str]:
    """The lines that must come first, if the model fits badly."""
    if fit is None or not fit.poor:
        return []
    faults = "; ".join(
        f"{d.name} is {d.observed:.4g}, where the model expects {d.expected:.4g} ±{d.sd:.2g}"
        for d in fit.discrepancies
        if d.p_value <= LEVEL
    )
    return [
        "WARNING: the winning model fits badly, so even stable support may be for a wrong "
        f"answer. Its {faults}."
    ]


def _prospects(result: Diagnosis) -> str:
    chance = f"{result.flip_chance:.0%}" if result.flip_chance >= 0.01 else "under 1%"
    text = f"The chance that new data of this size would pick another model is {chance}."
    if result.n_to_settle is None:
        return text
    if math.isinf(result.n_to_settle):
        return f"{text} The winner has no lead in likelihood, so more data may never settle it."
    return (
        f"{text} If the lead is real, about {result.n_to_settle:,.0f} {_plural(result)} in all "
        "would "
        "settle it; at an exact tie, no number would."
    )


def _plural(result: Diagnosis) -> str:
    return "observations" if result.unit == "observation" else "sites"


def _basis(result: Diagnosis) -> str:
    tests = [method.name for method in result.methods if method.test]
    note = f" The p-values ({', '.join(tests)}) reject a model when small." if tests else ""
    if result.models[0].log_marginal is None:
        return (
            "Every figure rests on the maximised likelihoods given. The posterior is Schwarz's "
            "approximation, with equal numbers of parameters unless they were stated." + note
        )
    marginal, maximised = (
        ", ".join(method.name for method in result.methods if method.marginal == kind)
        for kind in (True, False)
    )
    return f"From marginal likelihoods: {marginal}. From maximised ones: {maximised}.{note}"


def support_text(value: float, error: float) -> str:
    """To three places, with the error unless it is too small to show."""
    return f"{value:.3f}" if error < 0.0005 else estimate_text(value, error)


def _record(model: ModelSupport) -> dict[str, Any]:
    record: dict[str, Any] = {"name": model.name, "log_likelihood": model.log_likelihood}
    if model.log_marginal is not None:
        record |= {
            "log_marginal": model.log_marginal,
            "log_marginal_error": model.log_marginal_error,
        }
    return (
        record
        | dict(model.support)
        | {f"{name}_error": error for name, error in model.errors.items()}
    )


def describe_diagnosis(result: Diagnosis, title: str = "") -> Report:
    winner = next(model for model in result.models if model.name == result.winner)
    verdict = (
        f"Verdict: {result.verdict}. {result.winner} leads, with posterior {winner.posterior:.3f} "
        "and "
        f"calibrated support {winner.calibrated:.3f}. {_MEANINGS[result.verdict]}"
    )
    marginal = winner.log_marginal is not None
    supports = Table(
        f"Support from {result.n:,} {_plural(result)}",
        ["model", "log-likelihood", *["log marginal"] * marginal, *winner.support],
        [
            [
                model.name,
                f"{model.log_likelihood:.3f}",
                *(
                    [support_text(model.log_marginal, model.log_marginal_error or 0)]
                    if model.log_marginal is not None
                    else []
                ),
                *(support_text(value, model.errors[name]) for name, value in model.support.items()),
            ]
            for model in result.models
        ],
    )
    blocks: list[str | Table] = [
        *fit_warning(result.fit),
        verdict,
        _prospects(result),
        supports,
        _basis(result),
    ]
    if result.carried_by is not None:
        blocks.append(
            Table(
                f"Without {result.carried_by:,} of the {_plural(result)}, its lead in likelihood "
                f"over {result.runner_up} is gone",
                [result.unit, "count", "lead from each"],
                [[one.label, f"{one.count:,}", f"{one.each:.3f}"] for one in result.influential],
            )
        )
    if result.fit is None:
        blocks.append(
            "The winner's fit was not checked, since it can be neither simulated nor enumerated. "
            "Stable is not the same as correct."
        )
    elif not result.fit.poor:
        blocks.append(
            f"A check of the winner's fit ({', '.join(d.name for d in result.fit.discrepancies)}) "
            "found nothing."
        )
    records = [_record(model) for model in result.models]
    data = asdict(result, filter=lambda field, _: field.name not in ("models", "methods")) | {
        "models": [
            record | {"best_fit": model.best_fit}
            for record, model in zip(records, result.models, strict=True)
        ],
        "rests_on": {
            m.name: "marginal" if m.marginal and marginal else "maximised" for m in result.methods
        },
        "poor_fit": None if result.fit is None else result.fit.poor,
    }
    return Report(
        title,
        blocks,
        data,
        [record | {"verdict": result.verdict} for record in records],
        fit_warning(result.fit),
    )
