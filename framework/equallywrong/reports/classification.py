"""The report of `classify`."""

import math
from collections.abc import Sequence

from attrs import asdict

from equallywrong.asymptotics.classification import Classification
from equallywrong.asymptotics.summaries import ModelSummary, Pair
from equallywrong.reports.layout import Report, Table, estimate_text, size_text
from equallywrong.simulation.bayes_factor_terms import Split

_MARKS = {"up": " (on its bound)", "down": " (on its bound)", "pressed": " (pressed)"}


def _number(value: float, error: float) -> str:
    """To six digits, or as many as its error leaves."""
    if error <= 1e-9 or math.isinf(value):
        return f"{value:.6g}"
    return f"{round(value, -math.floor(math.log10(error))):.6g} ±{error:.1g}"


def _best_fit(model: ModelSummary) -> str:
    return ", ".join(
        f"{name}={round(value, 10) + 0.0:.6g}{_MARKS.get(model.cone.get(name, ''), '')}"
        for name, value in model.best_fit.items()
    )


def _model_row(model: ModelSummary) -> list[str]:
    divergence = _number(model.divergence, model.divergence_error)
    dimension = "" if model.dimension is None else f"{model.dimension:g}"
    share, error = model.win_share, model.win_share_error
    wins = estimate_text(share, error) if error else f"{share:.3g}"
    return [model.name, divergence, dimension, wins, _best_fit(model)]


def _pair_row(pair: Pair) -> list[str]:
    horizon = ""
    if pair.distinct or math.isfinite(pair.horizon):
        horizon = size_text(max(float(f"{pair.horizon:.2g}"), 1))
    gap = _number(pair.gap, pair.gap_error)
    return [f"{pair.first} v {pair.second}", gap, f"{pair.variance:.6g}", horizon, *pair.orders]


def _split_table(split: Split) -> Table:
    title = f"{split.first} v {split.second}, simulated at n = {size_text(split.n)}"
    if split.failures:
        title += f" ({split.failures} data sets failed)"
    rows = [
        [t.name, estimate_text(t.mean, t.mean_error), estimate_text(t.sd, t.sd_error)]
        for t in split.terms
    ]
    return Table(title, ["term", "mean", "standard deviation"], rows)


def describe_classification(result: Classification, splits: Sequence[Split] = ()) -> Report:
    divergence = "D above least" if result.relative else "divergence D"
    columns = ["model", divergence, "dimension", "wins as n → ∞", "best fit"]
    models = Table("Models", columns, list(map(_model_row, result.models)), frozenset({0, 4}))
    pairs = Table(
        "Log Bayes factor = ΔA (Occam) + ΔB (fitting) + ΔC (fit at θ*), with their orders",
        ["pair", "gap in D", "variance C", "a tie until n", "ΔA", "ΔB", "ΔC"],
        list(map(_pair_row, result.pairs)),
    )
    verdict = f"This problem is {result.behavior}. " + " ".join(result.explanation)
    blocks: list[str | Table] = [verdict, models, *([pairs] if result.pairs else [])]
    blocks += map(_split_table, splits)
    records = [
        {"behavior": result.behavior}
        | {key: value for key, value in asdict(model).items() if key != "cone"}
        | {"best_fit": " ".join(f"{name}={value!r}" for name, value in model.best_fit.items())}
        for model in result.models
    ]
    data = asdict(result) | {"splits": [asdict(split) for split in splits]}
    return Report(result.name, blocks, data, records)
