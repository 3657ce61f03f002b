"""The reports of `run` and `forecast`."""

import math
from collections.abc import Iterator, Sequence

from attrs import asdict

from equallywrong.asymptotics.classification import noise_caveat
from equallywrong.forecasts.forecast import Forecast
from equallywrong.reports.layout import Report, Table, estimate_text, size_text
from equallywrong.simulation.statistics import Row
from equallywrong.simulation.summary import Simulation


def statistic_tables(rows: Sequence[Row]) -> list[Table]:
    """One method's sizes side by side; or several methods side by side, a table for each size."""
    cells = {(r.n, r.method, r.statistic): estimate_text(r.value, r.error) for r in rows}
    sizes, methods, statistics = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))

    def table(title: str, columns: dict[str, tuple[float, str]]) -> Table:
        body = [[s, *(cells.get((*key, s), "") for key in columns.values())] for s in statistics]
        return Table(title, ["statistic", *columns], body)

    if len(methods) == 1:
        return [table(methods[0], {f"n = {size_text(n)}": (n, methods[0]) for n in sizes})]
    return [table(f"n = {size_text(n)}", {m: (n, m) for m in methods}) for n in sizes]


def describe_simulation(result: Simulation) -> Report:
    opening = (
        f"{result.replicates:,} data sets at each n, seed {result.seed}; ± is one standard error."
    )
    if result.expected_data:
        opening = "At each n, every outcome has its expected count; ± is numerical error."
    if result.best is not None:
        opening += f" The best model is {result.best}."
    failures, warnings = [], []
    for (n, method), count in result.failures.items():
        failures.append({"n": n, "method": method, "count": count})
        if count:
            failures[-1]["causes"] = causes = result.causes[n, method]
            warnings.append(
                f"{count:,} data sets failed for {method} at n = {size_text(n)}. They are "
                f"included, and widen the errors. {' '.join(causes)}"
            )
    records = [asdict(row) for row in result.rows]
    keys = "name", "models", "best", "replicates", "seed", "expected_data"
    data = {key: getattr(result, key) for key in keys} | {"rows": records}
    data |= {"references": list(map(asdict, result.references)), "failures": failures}
    # The references are of the posterior, so they stand beside it.
    rows = sorted(
        result.rows, key=lambda row: bool(result.references) and row.method == "posterior"
    )
    tables = statistic_tables([*rows, *result.references])
    return Report(
        result.name, [opening, *result.cautions, *warnings, *tables], data, records, result.cautions
    )


def _at_search_boundary(result: Forecast, n: float) -> bool:
    """Whether the sizes just below n were not searched."""
    return n == result.scanned_from != 1 or n in (result.unsearched or ())[1:]


def _overconfidence(result: Forecast) -> str:
    who = "some model" if result.best is None else "a wrong model"
    claim = f"{who} passes {result.support:g} in more than {100 * result.level:g}% of data sets"
    if result.twilight is None:
        start = f" from {result.scanned_from:,} on" * (result.scanned_from != 1)
        return (
            f"There is no n{' that was searched' if result.unsearched else start} at which {claim}."
        )
    first, last = result.twilight
    start = f"{first:,.0f}" + " or less" * _at_search_boundary(result, first)
    end = f"to {last:,.0f}" + " or more" * (last in (result.unsearched or ())[:1])
    return f"{claim.capitalize()} from n = {start} {'on' if math.isinf(last) else end}."


def _reliability(result: Forecast) -> str:
    subject = f"The best model, {result.best},"
    if result.unsearched and math.isinf(result.unsearched[1]):
        return f"{subject} wins in the end, but from which n cannot be told."
    if result.reliable_from is None:
        return f"{subject} does not win reliably at any n up to 10¹²."
    sooner = ", or sooner" * _at_search_boundary(result, result.reliable_from)
    return (
        f"{subject} comes first in {100 * (1 - result.level):g}% of data sets from "
        f"n = {result.reliable_from:,.0f} on{sooner}."
    )


def _headline(result: Forecast) -> Iterator[str]:
    yield f"This problem is {result.behavior}."
    if result.unresolved_gap is not None:
        yield noise_caveat(result.unresolved_gap)
    if result.scanned_from is not None:
        yield _overconfidence(result)
        if result.best is not None:
            yield _reliability(result)
    if result.unsearched:
        low, high = result.unsearched
        sizes = f"above {low:,.0f}" if math.isinf(high) else f"between {low:,.0f} and {high:,.0f}"
        yield (
            f"What happens for n {sizes} cannot be told here, since the approximation fails and "
            "simulation is slow. `run` can tell."
        )


def _sources(result: Forecast) -> str:
    parts = [
        f"Values for n = {', '.join(map(size_text, sizes))} come from {source}."
        for sizes, source in (
            (result.exact, "the problem's exact distribution"),
            (result.simulated, "simulation"),
        )
        if sizes
    ]
    if len(result.exact) + len(result.simulated) < len(result.histograms):
        parts.append(
            f"{'The others' if parts else 'Values'} come from the large-sample approximation, and "
            "± includes its likely error."
        )
    return " ".join(parts)


def describe_forecast(result: Forecast) -> Report:
    records = [asdict(row) for row in result.rows]
    keys = "name", "models", "best", "behavior", "support", "level", "twilight", "reliable_from"
    more = "scanned_from", "unsearched", "unresolved_gap", "exact", "simulated", "cautions"
    data = {key: getattr(result, key) for key in (*keys, *more)} | {"rows": records}
    blocks = [" ".join(_headline(result)), _sources(result)]
    return Report(result.name, [*blocks, *statistic_tables(result.rows)], data, records)
