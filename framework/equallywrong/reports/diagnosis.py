"""The report of a verdict on users' own data."""

import math
from typing import Any

from attrs import asdict

from equallywrong.diagnosis.adequacy import LEVEL, Adequacy
from equallywrong.diagnosis.assessment import STRONG, Diagnosis, ModelSupport
from equallywrong.diagnosis.flips import UNDETERMINED
from equallywrong.reports.groups import dependence_text, group_table
from equallywrong.reports.layout import Report, Table, estimate_text

_MOST_ROWS = 20
"""The models in a printed table, so that the report fits a screen."""
_VAGUE = 0.15
"""A chance with a larger error says nothing. The fewest resamples allowed stay below it."""
_MEANINGS = {
    "stable": "It fits better than every rival, and new data would very probably agree.",
    "simpler": "It wins by being smaller: its larger rivals fit no better than chance allows.",
    "model-dependent": "New data would agree, but a model that predicts better does not.",
    "overconfident": "The data do not show that it fits better than every rival.",
    "unresolved": "These data do not settle it.",
}
_LIKELY_FLIP = 0.12
"""A lead that is just stable has a chance of 8% to flip. One well above that has another cause."""
_OUTLOOKS = {
    "distinct": (
        "look distinct. If they are equally wrong (the class `ugly`), more data will drive the "
        "posterior to 0 or 1 at random; if not, in the end to the one that is less wrong"
    ),
    "indistinct": (
        "look indistinct, with much the same fit (the class `bad` or `good`). If that holds, more "
        "data will not drive the posterior to 0 or 1: it will keep wandering, or settle"
    ),
    "nested": (
        "look nested, and the larger gains no more than overfitting can. If that holds, more data "
        "will in the end drive the posterior to the smaller"
    ),
    "undetermined": (
        "may be distinct (the class `ugly`) or indistinct (`bad` or `good`): these data cannot "
        "tell. More data will drive the posterior to 0 or 1 only if they are distinct or of "
        "different sizes"
    ),
}


def fit_warning(fit: Adequacy | None) -> list[str]:
    """The warning that opens a report if the winning model fits badly.

    Parameters
    ----------
    fit : Adequacy or None
        As `check_fit` returns it.

    Returns
    -------
    list of str
        One paragraph that names the discrepancies, or none if the fit is adequate or unchecked.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.terminal import fit_warning
    >>> result = ew.diagnose([1] * 90 + [0] * 10, "fair-coin", methods=[])
    >>> fit_warning(result.fit)[0].split(",")[0]
    'WARNING: the winning model fits badly'
    """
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


def _flip(result: Diagnosis) -> str:
    subject = "The chance that new data of this size would pick another model"
    chance, error = 100 * result.flip_chance, 100 * result.flip_chance_error
    if not result.flip_chance_error <= _VAGUE:
        cause = (
            "a fit or an integral failed"
            if result.failed or result.flip_chance_error != UNDETERMINED
            else "a rival has the same fit, and only refitting could part them"
        )
        return f"{subject} cannot be told: {cause}."
    if chance < max(1, 2 * error):
        return f"{subject} is under {math.ceil(chance + 3 * error - 1e-9)}%."
    return f"{subject} is {chance:.0f}% ±{max(1, round(error))}%."


def _rounded_up(size: float) -> float:
    """To one digit, since a lead that is not yet stable gives the size only to a factor of 2."""
    unit = 10.0 ** math.floor(math.log10(size))
    return math.ceil(size / unit) * unit


def _better_rival(result: Diagnosis) -> str | None:
    rivals = (model for model in result.models if model.name != result.winner)
    return next((model.name for model in rivals if model.calibrated > STRONG), None)


def _prospects(result: Diagnosis) -> str:
    text = _flip(result)
    if result.needs_parameters:
        return (
            f"{text} But the lead could be overfitting, if the winner has many more parameters. "
            "Give --parameters, even if they are equal: it may then be stable."
        )
    if better := _better_rival(result):
        return f"{text} {better} fits significantly better, and trails only by its size or prior."
    if result.n_to_settle is None or math.isnan(result.n_to_settle):
        return text
    if math.isinf(result.n_to_settle):
        if result.carried_by is not None and result.rivals == "nested":
            return f"{text} New data would be overfitted too, so such a lead can repeat."
        return (
            f"{text} The winner has no lead in likelihood, past what overfitting gives, so more "
            "data may never settle it."
        )
    size, units, dependence = result.n_to_settle, _plural(result), result.dependence
    if dependence.basis == "groups":
        size, units = size * dependence.count / result.n, f"{dependence.unit}s"
    return (
        f"{text} If the lead is real, about {_rounded_up(size):,.0f} {units} in all would settle "
        "it; at an exact tie, no number would."
    )


def _outlook(result: Diagnosis) -> str:
    pair = f"{result.winner} and {result.runner_up}"
    if result.verdict == "stable" or _better_rival(result) == result.runner_up:
        return f"{pair} look distinct, and more data will drive the posterior to the better fit."
    return f"{pair} {_OUTLOOKS[result.rivals]}."


def _meaning(result: Diagnosis) -> str:
    secure = result.flip_chance <= _LIKELY_FLIP and result.flip_chance_error <= _VAGUE
    if result.verdict == "stable" and not secure:
        return "It fits better than every rival, though its lead in posterior is less secure."
    return _MEANINGS[result.verdict]


def _plural(result: Diagnosis) -> str:
    return "sites" if result.unit == "pattern" else f"{result.unit}s"


def _basis(result: Diagnosis) -> str:
    tests = [method.name for method in result.methods if method.test]
    note = f" The p-values ({', '.join(tests)}) reject a model when small." if tests else ""
    if result.models[0].log_marginal is None:
        if not any(model.parameters for model in result.models):
            note = f" It counts every model as equally large: if not, give --parameters.{note}"
        return (
            "Every figure rests on the maximised likelihoods given, and the posterior is Schwarz's "
            f"approximation.{note}"
        )
    marginal, maximised = (
        ", ".join(method.name for method in result.methods if method.marginal == kind)
        for kind in (True, False)
    )
    return f"From marginal likelihoods: {marginal}. From maximised ones: {maximised}.{note}"


def support_text(value: float, error: float) -> str:
    """Format a measure of support with its error.

    Parameters
    ----------
    value, error : float
        The estimate and its standard error.

    Returns
    -------
    str
        The value with its error, or to three decimals if the error is too small to show in them.

    Examples
    --------
    >>> from equallywrong.terminal import support_text
    >>> support_text(0.25, 0.0)
    '0.250'
    """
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


def _headline(result: Diagnosis) -> str:
    winner = next(model for model in result.models if model.name == result.winner)
    standing = "leads"
    if tied := result.tied_with:
        standing = (
            f"ties with {' and '.join(tied)}" if len(tied) <= 2 else f"ties with {len(tied)} others"
        )
    posterior = support_text(winner.posterior, winner.errors["posterior"])
    return (
        f"Verdict: {result.verdict}. {winner.name} {standing}, with posterior {posterior} "
        f"and calibrated support {winner.calibrated:.3f}. {_meaning(result)}"
    )


def _row(model: ModelSupport) -> dict[str, str]:
    cells = {"model": model.name, "log-likelihood": f"{model.log_likelihood:.3f}"}
    if model.log_marginal is not None:
        cells["log marginal"] = support_text(model.log_marginal, model.log_marginal_error or 0)
    return cells | {
        name: support_text(value, model.errors[name]) for name, value in model.support.items()
    }


def _supports(result: Diagnosis) -> Table:
    title, models = f"Support from {result.n:,} {_plural(result)}", list(result.models)
    if len(models) > _MOST_ROWS:
        title += f": the {_MOST_ROWS} leading models of {len(models):,} (JSON and CSV hold all)"
        # Posteriors far behind the winner's are all 0.
        models.sort(key=lambda model: (-model.posterior, -model.log_likelihood))
    rows = [_row(model) for model in models[:_MOST_ROWS]]
    return Table(title, list(rows[0]), [list(row.values()) for row in rows])


def _influence(result: Diagnosis) -> list[Table]:
    if result.carried_by in (None, result.n) or result.dependence.basis == "groups":
        return []
    title = (
        f"Without {result.carried_by:,} of the {_plural(result)}, the winner's lead in likelihood "
        f"over {result.runner_up} is gone"
    )
    rows = [[one.label, f"{one.count:,}", f"{one.each:.3f}"] for one in result.influential]
    return [Table(title, [result.unit, "count", "lead in log-likelihood, each"], rows)]


def _fit_note(result: Diagnosis) -> list[str]:
    if (fit := result.fit) is None:
        return [
            "The winner's fit was not checked, since it can be neither simulated nor enumerated."
            + " Stable is not the same as correct." * (result.verdict == "stable")
        ]
    names = ", ".join(d.name for d in fit.discrepancies)
    return [] if fit.poor else [f"A check of the winner's fit ({names}) found nothing."]


def _data(result: Diagnosis) -> dict[str, Any]:
    integrated = result.models[0].log_marginal is not None
    return asdict(result, filter=lambda field, _: field.name not in ("models", "methods")) | {
        "models": [_record(model) | {"best_fit": model.best_fit} for model in result.models],
        "rests_on": {
            method.name: "marginal" if method.marginal and integrated else "maximised"
            for method in result.methods
        },
        "poor_fit": None if result.fit is None else result.fit.poor,
    }


def describe_diagnosis(result: Diagnosis, title: str = "") -> Report:
    """Build the report that `run-experiment diagnose` prints.

    Parameters
    ----------
    result : Diagnosis
        From `diagnose` or `assess`.
    title : str
        The report's heading.

    Returns
    -------
    Report
        Its paragraphs and tables, with the data for JSON and the records for CSV.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.terminal import describe_diagnosis
    >>> result = ew.diagnose([1] * 520 + [0] * 480, "fair-coin", methods=[])
    >>> describe_diagnosis(result, "Tosses").data["verdict"]
    'overconfident'
    """
    alarms = fit_warning(result.fit)
    blocks: list[str | Table] = [
        *alarms,
        _headline(result),
        _prospects(result),
        dependence_text(result.dependence),
        _outlook(result),
        _supports(result),
        _basis(result),
        *group_table(result.dependence, result.winner, result.runner_up),
        *_influence(result),
        *_fit_note(result),
    ]
    records = [_record(model) | {"verdict": result.verdict} for model in result.models]
    return Report(title, blocks, _data(result), records, alarms)
