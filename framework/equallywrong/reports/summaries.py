"""The reports of `run` and `forecast`."""

import math
from collections.abc import Sequence

from attrs import asdict

from equallywrong.experiments.forecasting import Forecast
from equallywrong.experiments.simulation import Simulation
from equallywrong.experiments.statistics import Row
from equallywrong.reports.layout import Report, Table, estimate_text, size_text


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
    failures = [
        {"n": n, "method": method, "count": count}
        | ({"causes": result.causes[n, method]} if count else {})
        for (n, method), count in result.failures.items()
    ]
    warnings = [
        f"{count:,} data sets failed for {method} at n = {size_text(n)}. They are included, and "
        f"widen the errors. {' '.join(result.causes[n, method])}"
        for (n, method), count in result.failures.items()
        if count
    ]
    records = [asdict(row) for row in result.rows]
    data = {
        key: getattr(result, key)
        for key in ("name", "models", "best", "replicates", "seed", "expected_data")
    }
    data |= {
        "rows": records,
        "references": list(map(asdict, result.references)),
        "failures": failures,
    }
    # The references are of the posterior, so they stand beside it.
    rows = sorted(
        result.rows, key=lambda row: bool(result.references) and row.method == "posterior"
    )
    tables = statistic_tables([*rows, *result.references])
    return Report(
        result.name, [opening, *result.cautions, *warnings, *tables], data, records, result.cautions
    )


def _twilight(result: Forecast) -> str:
    who = "Some model" if result.best is None else "A wrong model"
    claim = f"{who} passes {result.support:g} in more than {100 * result.level:g}% of data sets"
    if result.twilight is None:
        text = f"There is no n at which {claim[0].lower()}{claim[1:]}."
    else:
        first, last = result.twilight
        start = f"n = {first:,.0f}" + (" or less" if first == result.scanned_from > 1 else "")
        text = f"{claim} from {start} {'on' if math.isinf(last) else f'to {last:,.0f}'}."
    if result.best is None:
        return text
    if result.reliable_from is None:
        return f"{text} The best model, {result.best}, does not win reliably at any n up to 10¹²."
    return (
        f"{text} The best model, {result.best}, comes first in {100 * (1 - result.level):g}% of "
        f"data sets from n = {result.reliable_from:,.0f} on."
    )


def describe_forecast(result: Forecast) -> Report:
    records = [asdict(row) for row in result.rows]
    keys = "name", "models", "best", "behavior", "support", "level", "twilight", "reliable_from"
    data = {key: getattr(result, key) for key in (*keys, "exact", "cautions")} | {"rows": records}
    opening = f"This problem is {result.behavior}. {_twilight(result)}"
    method = "Values come from the large-sample approximation, and ± includes its likely error."
    if result.exact:
        sizes = ", ".join(map(size_text, result.exact))
        method = f"Values for n = {sizes} come from the problem's exact distribution."
    return Report(result.name, [opening, method, *statistic_tables(result.rows)], data, records)
