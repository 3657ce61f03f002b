"""The report of a verdict on users' own data."""

import math
from typing import Any

from attrs import asdict

from equallywrong.diagnosis.adequacy import LEVEL, Adequacy
from equallywrong.diagnosis.assessment import STRONG, Diagnosis, ModelSupport
from equallywrong.diagnosis.flips import UNDETERMINED
from equallywrong.reports.cross_validation import sampling_warnings, validation_table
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
_LOO_MEANINGS = _MEANINGS | {
    "stable": "It predicts better than every rival, and new data would very probably agree.",
    "overconfident": "The data do not show that it predicts better than every rival.",
}
_POSTERIORS = {
    "Schwarz": "the posterior is Schwarz's approximation",
    "pseudo-BMA": (
        "the pseudo-BMA weights, in proportion to exp(elpd_loo), are not posterior probabilities: "
        "for those, give --log-marginals"
    ),
    "given": "the posterior rests on the log marginal likelihoods given, with equal prior weights",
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
_LOO_OUTLOOKS = {
    "distinct": (
        "look distinct. If they are equally wrong (the class `ugly`), more data will drive these "
        "weights, and the posterior, to 0 or 1 at random"
    ),
    "indistinct": _OUTLOOKS["indistinct"],
    "nested": (
        "look nested, and the larger gains no more than overfitting can. If that holds, more data "
        "will drive the posterior to the smaller, but leave these weights wandering"
    ),
    "undetermined": _OUTLOOKS["undetermined"],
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


def _smaller_predicts_better(result: Diagnosis) -> bool:
    """Whether the winner's lead in leave-one-out is only the runner-up's larger penalty."""
    fits = {model.name: model.loo for model in result.models}
    winner, rival = fits[result.winner], fits[result.runner_up]
    return bool(winner and rival and rival.elpd_diff < rival.p_loo - winner.p_loo)


def _outlook(result: Diagnosis) -> str:
    pair = f"{result.winner} and {result.runner_up}"
    if result.posterior_from == "pseudo-BMA" and result.verdict != "stable":
        return f"{pair} {_LOO_OUTLOOKS[result.rivals]}."
    if result.verdict == "stable" and _smaller_predicts_better(result):
        return f"{result.winner} is the smaller, so with more data {result.runner_up} may catch up."
    if result.verdict == "stable" or _better_rival(result) == result.runner_up:
        return f"{pair} look distinct, and more data will drive the posterior to the better fit."
    return f"{pair} {_OUTLOOKS[result.rivals]}."


def _meaning(result: Diagnosis) -> str:
    secure = result.flip_chance <= _LIKELY_FLIP and result.flip_chance_error <= _VAGUE
    if result.verdict == "stable" and not secure:
        return "It fits better than every rival, though its lead in posterior is less secure."
    return (_LOO_MEANINGS if result.models[0].loo else _MEANINGS)[result.verdict]


def _plural(result: Diagnosis) -> str:
    return "sites" if result.unit == "pattern" else f"{result.unit}s"


def _basis(result: Diagnosis) -> str:
    tests = [method.name for method in result.methods if method.test]
    note = f" The p-values ({', '.join(tests)}) reject a model when small." if tests else ""
    if not result.refitted and any(method.name == "bagged" for method in result.methods):
        note = (
            " Resamples reweight the original fits (RELL), so `bagged` is not the refitted average "
            f"of Huggins and Miller: it misses what extra parameters gain in a resample.{note}"
        )
    if result.posterior_from != "integration":
        posterior = _POSTERIORS[result.posterior_from]
        if result.models[0].loo:
            if result.dependence.basis == "groups":
                note += " Single observations are left out, so these are predictions within groups."
            return f"Support rests on leave-one-out predictive densities, and {posterior}.{note}"
        if not any(model.parameters for model in result.models):
            note = f" Every model counts as equally large: if not, give --parameters.{note}"
        return f"Support rests on the maximised likelihoods given, and {posterior}.{note}"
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
    if model.loo:
        record |= asdict(model.loo) | {"bad_pareto_k": len(model.loo.bad_pareto_k)}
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
    noun = "pseudo-BMA weight" if result.posterior_from == "pseudo-BMA" else "posterior"
    posterior = support_text(winner.posterior, winner.errors["posterior"])
    return (
        f"Verdict: {result.verdict}. {winner.name} {standing}, with {noun} {posterior} "
        f"and calibrated support {winner.calibrated:.3f}. {_meaning(result)}"
    )


def _heading(result: Diagnosis, method: str) -> str:
    if method == "posterior" and result.posterior_from == "pseudo-BMA":
        return "pseudo-BMA"
    return "bagged (RELL)" if method == "bagged" and not result.refitted else method


def _row(result: Diagnosis, model: ModelSupport) -> dict[str, str]:
    cells = {"model": model.name}
    if not model.loo:
        cells["log-likelihood"] = f"{model.log_likelihood:.3f}"
    if not model.loo and result.posterior_from != "integration" and _sizes_differ(result):
        cells["parameters"] = str(model.parameters)
    if model.log_marginal is not None:
        cells["log marginal"] = support_text(model.log_marginal, model.log_marginal_error or 0)
    return cells | {
        _heading(result, name): support_text(value, model.errors[name])
        for name, value in model.support.items()
    }


def _sizes_differ(result: Diagnosis) -> bool:
    return any(model.parameters != result.models[0].parameters for model in result.models)


def _supports(result: Diagnosis) -> list[Table]:
    title, models = f"Support from {result.n:,} {_plural(result)}", list(result.models)
    if len(models) > _MOST_ROWS:
        title += f": the {_MOST_ROWS} leading models of {len(models):,} (JSON and CSV hold all)"
        # Posteriors far behind the winner's are all 0.
        models.sort(key=lambda model: (-model.posterior, -model.log_likelihood))
    rows = [_row(result, model) for model in models[:_MOST_ROWS]]
    supports = Table(title, list(rows[0]), [list(row.values()) for row in rows])
    return [*validation_table(models[:_MOST_ROWS]), supports]


def _influence(result: Diagnosis) -> list[Table]:
    if result.carried_by in (None, result.n) or result.dependence.basis == "groups":
        return []
    title = (
        f"Without {result.carried_by:,} of the {_plural(result)}, the winner's lead in "
        f"{'elpd_loo' if result.models[0].loo else 'likelihood'} over {result.runner_up} is gone"
    )
    rows = [[one.label, f"{one.count:,}", f"{one.each:.3f}"] for one in result.influential]
    return [Table(title, [result.unit, "count", f"lead in {lead_measure(result)}, each"], rows)]


def lead_measure(result: Diagnosis) -> str:
    return "elpd_loo" if result.models[0].loo else "log-likelihood"


def _fit_note(result: Diagnosis) -> list[str]:
    if (fit := result.fit) is None:
        return [
            "The winner's fit was not checked, since it can be neither simulated nor enumerated."
            + " Stable is not the same as correct." * (result.verdict == "stable")
        ]
    names = ", ".join(d.name for d in fit.discrepancies)
    return [] if fit.poor else [f"A check of the winner's fit ({names}) found nothing."]


def _data(result: Diagnosis) -> dict[str, Any]:
    integrated, loo = result.models[0].log_marginal is not None, result.models[0].loo
    pointwise = "leave-one-out" if loo else "maximised"
    return asdict(result, filter=lambda field, _: field.name not in ("models", "methods")) | {
        "models": [
            _record(model)
            | {"parameters": model.parameters, "best_fit": model.best_fit}
            | ({"bad_pareto_k_at": model.loo.bad_pareto_k} if model.loo else {})
            for model in result.models
        ],
        "rests_on": {
            method.name: "marginal" if method.marginal and integrated else pointwise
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
    alarms = fit_warning(result.fit) + sampling_warnings(result)
    blocks: list[str | Table] = [
        *alarms,
        _headline(result),
        _prospects(result),
        dependence_text(result.dependence),
        _outlook(result),
        *_supports(result),
        _basis(result),
        *group_table(result.dependence, result.winner, result.runner_up, lead_measure(result)),
        *_influence(result),
        *_fit_note(result),
    ]
    labels: dict[str, str] = {"verdict": result.verdict}
    if result.models[0].loo:
        labels["posterior_from"] = result.posterior_from
    records = [_record(model) | labels for model in result.models]
    return Report(title, blocks, _data(result), records, alarms)
