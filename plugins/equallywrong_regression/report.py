"""The wording and layout of a `Selection`."""

import math
from typing import Any

from attrs import asdict

from equallywrong.terminal import Report, Table, dependence_text, group_table, support_text
from equallywrong_regression.result import Predictor, Selection
from equallywrong_regression.verdicts import STRONG

_GROUP_TABLES = 2
"""More would push the verdicts off the screen."""
_SHOWN_MODELS, _LEAST_SHOWN = 5, 0.0005
_PRIORS = {"beta-binomial": "the beta-binomial(1, 1) prior", "uniform": "a uniform prior"}
_LEGEND = (
    "posterior: the probability that the predictor is in the model. bagged: its mean over refitted "
    "resamples; report this one. calibrated: support against the closest way of lacking the "
    "predictor. coefficient: by least squares with the best subset, and its robust standard error, "
    "which does not allow for selection."
)


def describe_selection(result: Selection, title: str = "") -> Report:
    ranked = result.ranked()
    overconfident = [one for one in ranked if one.verdict == "overconfident"]
    groups = [
        table
        for one in overconfident[:_GROUP_TABLES]
        if one.dependence
        for table in group_table(one.dependence, one.name, _rival(one))
    ]
    blocks: list[str | Table] = [
        _summary(result),
        *_reasons(overconfident),
        Table(
            f"Predictors of {result.response}",
            ["predictor", "posterior", "bagged", "calibrated", "verdict", "coefficient"],
            [_row(one) for one in ranked],
            frozenset({0, 4}),
        ),
        _LEGEND,
        _models(result),
        _unit(result),
        *groups,
        _methods(result),
    ]
    return Report(title, blocks, _data(result), [_record(one) for one in result.predictors])


def _summary(result: Selection) -> str:
    sentences = [
        f"{verdict.capitalize()}: {', '.join(names)}."
        for verdict in ("stable", "overconfident", "unresolved")
        if (names := [one.name for one in result.ranked() if one.verdict == verdict])
    ]
    if not any(one.verdict == "stable" for one in result.predictors):
        sentences.insert(0, "No predictor is stable.")
    return " ".join(sentences)


def _rival(one: Predictor) -> str:
    return f"{' + '.join(one.replaced_by)} in its place" if one.replaced_by else "leaving it out"


def _reasons(overconfident: list[Predictor]) -> list[str]:
    """A sentence for each, but one for all that have no rival but their own absence."""
    plain = [one for one in overconfident if not one.replaced_by]
    if len(plain) < 2:
        return list(map(_why_overconfident, overconfident))
    names = ", ".join(one.name for one in plain)
    return [
        *(_why_overconfident(one) for one in overconfident if one.replaced_by),
        f"{names}: each has a posterior above {STRONG}, but new data could well drop it.",
    ]


def _why_overconfident(one: Predictor) -> str:
    opening = f"{one.name} has a posterior of {one.posterior:.3f}, but"
    if (one.calibrated or 0) > STRONG:
        return f"{opening} only {one.bagged:.2f} over resamples: new data could well drop it."
    rival = f"a model with {_rival(one)}" if one.replaced_by else "a model without it"
    return f"{opening} its lead over {rival} may be chance."


def _coefficient(one: Predictor) -> str:
    if one.coefficient is None or one.coefficient_error is None:
        return f"{one.levels} levels"
    value, error = one.coefficient, one.coefficient_error
    if not 1e-6 < error < 1e7:
        return f"{value:.3g} ±{error:.2g}"
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f} ±{error:.{places}f}"


def _row(one: Predictor) -> list[str]:
    calibrated = "" if one.calibrated is None else f"{one.calibrated:.3f}"
    bagged = support_text(one.bagged, one.bagged_error)
    return [one.name, f"{one.posterior:.3f}", bagged, calibrated, one.verdict, _coefficient(one)]


def _models(result: Selection) -> Table:
    rows = [
        [m.name, f"{m.posterior:.3f}", support_text(m.bagged, m.bagged_error), f"{m.r_squared:.3f}"]
        for k, m in enumerate(result.models[:_SHOWN_MODELS])
        if not k or m.posterior >= _LEAST_SHOWN
    ]
    title = f"The best of {2 ** len(result.predictors):,} subsets"
    return Table(title, ["predictors", "posterior", "bagged", "R²"], rows)


def _unit(result: Selection) -> str:
    widening = f"{result.dependence.widening:.1f}"
    return dependence_text(result.dependence, "" if widening == "1.0" else f"up to {widening}")


def _methods(result: Selection) -> str:
    count, groups = len(result.predictors), f"the {result.dependence.count:,} groups"
    unit = {"rows": "the rows", "groups": groups, "runs": "runs of neighbouring rows"}[
        result.resampled
    ]
    return (
        f"Methods: linear regressions of {result.response} on every subset of {count} "
        f"predictor{'s' * (count > 1)} (n = {result.n:,}), under Zellner's prior with g = n and "
        f"{_PRIORS[result.model_prior]} on subsets. Bagged probabilities are means over "
        f"{result.resamples:,} refitted bootstrap resamples of {unit} (Huggins and Miller 2023)."
    )


def _record(one: Predictor) -> dict[str, Any]:
    record = asdict(one, filter=lambda field, _: field.name != "dependence")
    return record | {"replaced_by": " + ".join(one.replaced_by or ())}


def _data(result: Selection) -> dict[str, Any]:
    unit = {key: getattr(result.dependence, key) for key in ("basis", "unit", "count", "widening")}
    models = [{"name": model.name, **asdict(model)} for model in result.models]
    return asdict(result) | {"models": models, "dependence": unit}
