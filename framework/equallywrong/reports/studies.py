"""The reports of a study, and of one replicate of it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from attrs import asdict

from equallywrong.core.problem import show
from equallywrong.reports.layout import Report, Table, estimate_text, size_text
from equallywrong.simulation.jobs import Condition
from equallywrong.studies.replaying import Replay
from equallywrong.studies.results import Results

_HEADLINES = "max>0.95", "mean_max", "best>0.95", "wrong>0.95"


def varied(conditions: Sequence[Condition]) -> dict[str, dict[str, list[Any]]]:
    """For each problem, the values that each of its settings takes."""
    found: dict[str, dict[str, dict[Any, None]]] = {}
    for condition in conditions:
        taken = found.setdefault(condition.problem or condition.name, {})
        for key, value in condition.settings.items():
            taken.setdefault(key, {})[value] = None
    return {name: {k: list(v) for k, v in taken.items()} for name, taken in found.items()}


def _lines(results: Results) -> Iterator[list[str]]:
    values = varied(results.manifest.conditions)
    for number, condition, result in results.numbered():
        problem = condition.problem or condition.name
        keys = [key for key, taken in values[problem].items() if len(taken) > 1]
        name = " ".join([problem, *(f"{key}={show(condition.settings[key])}" for key in keys)])
        rows = {(row.n, row.method, row.statistic): row for row in result.rows}
        for (n, method), failures in result.failures.items():
            found = (rows.get((n, method, statistic)) for statistic in _HEADLINES)
            cells = [estimate_text(row.value, row.error) if row else "" for row in found]
            yield [f"{number}. {name}", size_text(n), method, *cells, f"{failures:,}"]


def _capped(title: str, shown: int, total: int) -> str:
    return title + f": the first {shown:,} rows of {total:,}" * (total > shown)


def overview(results: Results, most: int) -> Table:
    rows = list(islice(_lines(results), most))
    total = sum(len(result.failures) for result in results.simulations.values())
    columns = ["condition", "n", "method", *_HEADLINES, "failed"]
    return Table(_capped("Shares and means", most, total), columns, rows, frozenset({0, 2}))


def failure_table(results: Results, most: int) -> Table:
    rows = []
    for number, _, result in results.numbered():
        for (n, method), why in result.causes.items():
            count = f"{result.failures[n, method]:,}"
            rows.append([f"{number}. {result.name}", size_text(n), method, count, " ".join(why)])
    columns = ["condition", "n", "method", "failed", "causes"]
    return Table(_capped("Failures", most, len(rows)), columns, rows[:most], frozenset({0, 2, 4}))


def alarms(results: Results) -> list[str]:
    conditions = results.manifest.conditions
    lines = [f"{file.name} is damaged, and was left out." for file in results.damaged]
    if unfinished := results.unfinished:
        lines.append(
            f"This run is unfinished: {len(unfinished):,} of {len(conditions):,} conditions lack "
            "replicates. The command that began it will finish it."
        )
    if results.failures:
        lines.append(
            f"{results.failures:,} results failed. They are included, and widen the errors."
        )
    cautions = (traits.caution for c in conditions for traits in c.methods.values())
    return [*lines, *filter(None, dict.fromkeys(cautions))]


def opening(results: Results) -> str:
    conditions, sampling = results.manifest.conditions, results.manifest.sampling
    count = f"{len(conditions):,} condition{'s' * (len(conditions) > 1)}"
    if sampling.expected_data:
        return f"{count}, with every outcome at its expected count; ± is numerical error."
    total = sum(run.replicates * len(c.sizes) for _, c, run in results.numbered())
    return f"{count} and {total:,} data sets, seed {sampling.seed}; ± is one standard error."


def describe_study(results: Results, most: int = 60, *, records: bool = False) -> Report:
    """A large study has millions of `records`, so they are listed only for JSON and CSV."""
    warnings = alarms(results)
    blocks: list[str | Table] = [opening(results), *warnings, overview(results, most)]
    if results.failures:
        blocks.append(failure_table(results, most))
    if results.folder is not None and not results.unfinished:
        blocks.append(f"Every statistic is in {results.folder / 'summary.csv'}.")
    manifest, rows = results.manifest, list(results.records()) if records else []
    data = {"title": manifest.title, **asdict(manifest.sampling), "versions": manifest.versions}
    return Report(manifest.title, blocks, data | {"rows": rows}, rows, warnings)


def describe_replay(result: Replay) -> Report:
    words = {True: "the same", False: "DIFFERENT", None: "not stored"}
    rows = [
        [method, *map(estimate_text, answer.support, answer.error), words[answer.agrees]]
        if not np.isnan(answer.support).any()
        else [method, *[""] * len(result.models), words[answer.agrees]]
        for method, answer in result.answers.items()
    ]
    blocks: list[str | Table] = [
        f"Replicate {result.replicate:,} at n = {size_text(result.n)}. JSON holds its data.",
        Table("Support", ["method", *result.models, "stored"], rows),
        *(f"{name} failed. {a.cause}" for name, a in result.answers.items() if a.cause),
    ]
    records = [
        {"method": method, "model": model, "support": float(value), "error": float(error)}
        | {"cause": answer.cause, "agrees": answer.agrees}
        for method, answer in result.answers.items()
        for model, value, error in zip(result.models, answer.support, answer.error, strict=True)
    ]
    batch = result.data
    data = {"condition": result.condition, "n": result.n, "replicate": result.replicate}
    drawn = {
        "points": batch.points if batch.shared else batch.points[0],
        "weights": batch.weights[0],
    }
    return Report(result.condition, blocks, data | {"rows": records, "data": drawn}, records)
