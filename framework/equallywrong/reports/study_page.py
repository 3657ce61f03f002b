"""The page of a stored run. However large the study, it shows a readable part and says which."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from equallywrong.asymptotics.classification import behavior
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.core.comparison import attributing_errors
from equallywrong.core.errors import ComputationError, InputError
from equallywrong.core.problem import show
from equallywrong.core.threads import single_threaded
from equallywrong.forecasts.forecast import predict
from equallywrong.io.paths import path_shortener
from equallywrong.io.writing import check_output, write_whole
from equallywrong.registry.by_name import installed
from equallywrong.registry.loading import Registry
from equallywrong.reports import studies
from equallywrong.reports.figures import STYLES, figure_text, grid
from equallywrong.reports.layout import Report, Table, size_text
from equallywrong.reports.pages import Section, check_page, citations, page, reworded
from equallywrong.reports.plots import plot_distributions
from equallywrong.reports.summaries import describe_simulation
from equallywrong.reports.words import in_words
from equallywrong.simulation.jobs import Condition
from equallywrong.simulation.statistics import Row
from equallywrong.simulation.summary import Simulation
from equallywrong.studies.folder import stored_files
from equallywrong.studies.plan import builder, unchanged
from equallywrong.studies.results import Results, condition_in, load

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_DETAILS, _MOST_SIZES, _MOST_METHODS = 1000, 12, 5, 4
_MOST_LINES, _MOST_BANDS = 150, 12
"""More in a panel would hide one another."""
_WORDS = frozenset(range(3))


def report(
    folder: str | Path,
    path: str | Path | None = None,
    *,
    conditions: Iterable[str | int] = (),
    title: str | None = None,
    registry: Registry | None = None,
) -> Path:
    """Write a stored run as one self-contained web page.

    Parameters
    ----------
    folder : str or Path
        A stored run, finished or not.
    path : str or Path, optional
        The page; by default `report.html` in the folder.
    conditions : iterable of str or int
        The conditions to show in full, by name or number; by default, up to twelve.
    title : str, optional
        The page's heading; by default, the study's title.
    registry : Registry, optional
        The source of the problems for its forecasts; by default, the installed plugins.

    Returns
    -------
    Path
        The page that was written.

    Examples
    --------
    >>> import equallywrong as ew
    >>> _ = ew.run(ew.experiment("fair-coin"), n=100, replicates=10, out="coins")
    >>> ew.report("coins").name
    'report.html'
    """
    results = load(folder)
    check_page(path := Path(folder) / "report.html" if path is None else Path(path))
    names = {condition_in(results.manifest, which).name for which in conditions}
    everything = list(results.numbered())
    chosen = [entry for entry in everything if entry[1].name in names]
    chosen = chosen or _evenly_spaced(everything, _MOST_DETAILS)
    registry, manifest = registry or installed(), results.manifest
    inputs = {*manifest.text_settings(), *(p.plugin or "" for p in registry.problems.values())}
    check_output(path, [*stored_files(Path(folder)), *inputs])
    warnings = studies.alarms(results)
    lines: list[str | Table] = [studies.opening(results), *warnings]
    if len(chosen) < len(everything):
        lines.append(
            f"{len(chosen)} of the conditions are shown in full; --condition picks others. "
            "summary.csv holds every statistic of a finished run."
        )
    overview = studies.overview(results, _MOST_ROWS)
    failures = studies.failure_table(results, _MOST_ROWS) if results.failures else "None failed."
    sources = (f"{c.problem}: {c.citation}." for c in manifest.conditions if c.citation)
    sections = [
        Section(Report(title or manifest.title, lines, {}, [], warnings)),
        Section(Report("Settings", _settings(results), {}, [])),
        Section(Report("Results", [_KEY, _in_words(overview)], {}, []), list(_trends(results))),
        Section(Report("Failures", [failures], {}, [])),
        *(_detail(number, condition, result, registry) for number, condition, result in chosen),
        citations(list(dict.fromkeys(sources)), manifest.versions.get("equallywrong")),
    ]
    shorten = path_shortener(inputs)
    write_whole(path, page([reworded(section, shorten) for section in sections]))
    return path


_KEY = (
    "The curves and the table give the share of data sets in which support passes 0.95, and bands "
    "are one standard error. The best model is the closest to the truth, and any other is wrong; "
    "where models tie, those cells are empty."
)


def _in_words(table: Table) -> Table:
    """Statistics and methods are named in the headings, or in the columns of those names."""
    named = [column in ("statistic", "method") for column in table.columns]
    rows = [[in_words(c) if named[j] else c for j, c in enumerate(row)] for row in table.rows]
    return evolve(
        table, title=in_words(table.title), columns=list(map(in_words, table.columns)), rows=rows
    )


def _evenly_spaced(items: Sequence[Any], most: int) -> list[Any]:
    """At most `most` of the items, including the first and the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]


def _listed(values: Iterable[Any]) -> str:
    texts = list(dict.fromkeys(map(show, values)))
    if len(texts) <= 12:
        return ", ".join(texts)
    return f"{', '.join(texts[:4])}, …, {texts[-1]} ({len(texts):,} values)"


def _settings(results: Results) -> list[str | Table]:
    manifest, rows = results.manifest, []
    for problem, values in studies.varied(manifest.conditions).items():
        conditions = [c for c in manifest.conditions if (c.problem or c.name) == problem]
        design: dict[str, list[Any]] = {
            "n": [n for c in conditions for n in c.sizes],
            "methods": [method for c in conditions for method in c.methods],
            "replicates": [c.replicates for c in conditions],
        }
        for j, (key, taken) in enumerate([*values.items(), *design.items()]):
            rows.append(["" if j else problem, key, _listed(taken)])
    common = {"seed": manifest.sampling.seed, "resamples": manifest.sampling.resamples}
    pairs = [[key, show(value)] for key, value in common.items()]
    pairs += [[name, version] for name, version in manifest.versions.items()]
    return [
        Table("Conditions", ["problem", "setting", "values"], rows, _WORDS),
        Table("Seed and versions", ["name", "value"], pairs, _WORDS),
    ]


def _trends(results: Results) -> Iterator["Figure"]:
    """For each problem, how often support is strong, against what the study varies most."""
    problems = studies.varied(results.manifest.conditions)
    for problem, values in list(problems.items())[:_MOST_DETAILS]:
        runs = [(c, s) for _, c, s in results.numbered() if (c.problem or c.name) == problem]
        counts = {
            key: len(taken)
            for key, taken in values.items()
            if len(taken) > 1 and all(isinstance(value, int | float) for value in taken)
        }
        if runs and (counts or any(len(c.sizes) > 1 for c, _ in runs)):
            yield _trend(problem, runs, max(counts, key=counts.__getitem__, default=None))


def _trend(problem: str, runs: Sequence[tuple[Condition, Simulation]], key: str | None) -> "Figure":
    """A panel for each method, a style for each n, and a line for each of the other settings."""
    statistic = "wrong>0.95" if all(s.best is not None for _, s in runs) else "max>0.95"
    methods = list(dict.fromkeys(method for c, _ in runs for method in c.methods))
    sizes = _evenly_spaced(sorted({n for c, _ in runs for n in c.sizes}), len(STYLES))
    lines: dict[tuple[str, int, str], list[tuple[Any, float, float]]] = {}
    for condition, simulation in runs:
        rest = str([value for name, value in condition.settings.items() if name != key])
        for row in simulation.rows:
            if row.statistic == statistic and (key is None or row.n in sizes):
                x, style = (condition.settings[key], sizes.index(row.n)) if key else (row.n, 0)
                lines.setdefault((row.method, style, rest), []).append((x, row.value, row.error))
    title = f"{problem}: how often {in_words(statistic)}"
    if len({rest for *_, rest in lines}) > 1:
        title += ", with a line for each choice of the other settings"
    with grid(len(methods), title) as (figure, axes):
        for ax, method in zip(axes, methods, strict=True):
            drawn = [(style, points) for (m, style, _), points in lines.items() if m == method]
            _trend_panel(ax, method, drawn, key, sizes)
        entries = {
            line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]
        }
        if key and entries:
            figure.legend(
                handles=list(entries.values()),
                loc="outside lower center",
                ncols=3 if len(methods) < 3 else len(STYLES),
                frameon=False,
                handlelength=3.5,
            )
    return figure


def _trend_panel(
    ax: "Axes",
    method: str,
    lines: Sequence[tuple[int, list[tuple[Any, float, float]]]],
    key: str | None,
    sizes: Sequence[int],
) -> None:
    shown = _evenly_spaced(lines, _MOST_LINES)
    for index, points in shown:
        x, value, error = np.array(sorted(points), dtype=float).T
        name = f"n = {size_text(sizes[index])}"
        if len(shown) <= _MOST_BANDS:
            STYLES[index].curve(ax, x, value, error, label=name)
        else:
            STYLES[index].curve(ax, x, value, None, label=name, linewidth=0.6, markersize=2)
    part = f" ({len(shown)} of {len(lines):,} lines)" * (len(shown) < len(lines))
    ax.set_title(figure_text(in_words(method)) + part, fontsize=11)
    ax.set(xlabel=figure_text(key or "sample size, n"), xscale="linear" if key else "log")
    ax.set(ylabel="share of data sets", ylim=(-0.02, 1.02))


def _detail(number: int, condition: Condition, result: Simulation, registry: Registry) -> Section:
    sizes, methods = _evenly_spaced(list(condition.sizes), _MOST_SIZES), list(condition.methods)
    try:
        notes, forecasts = _theory(condition, result, sizes, registry)
    except (InputError, ComputationError) as error:
        notes, forecasts = [f"There is no class or forecast here. {error}"], []
    if len(sizes) < len(condition.sizes):
        notes.append(f"{len(sizes)} of its {len(condition.sizes):,} sizes are shown.")
    shown = evolve(
        result,
        rows=tuple(row for row in result.rows if row.n in sizes),
        references=tuple(row for row in (*forecasts, *result.references) if row.n in sizes),
        histograms={
            (n, method): result.histograms[n, method]
            for n in sizes
            for method in methods[: _MOST_METHODS if len(sizes) > 1 else None]
        },
    )
    described = describe_simulation(shown)
    blocks = [block if isinstance(block, str) else _in_words(block) for block in described.blocks]
    titled = evolve(described, title=f"{number}. {result.name}", blocks=[*notes, *blocks])
    return Section(titled, [plot_distributions(shown)], f"Condition {number}")


def _theory(
    condition: Condition, result: Simulation, sizes: Sequence[int], registry: Registry
) -> tuple[list[str], list[Row]]:
    if condition.problem is None:
        raise InputError("The experiment was made in Python, so it cannot be built again by name.")
    comparison, first = builder(registry)(condition), sizes[0]
    comparison.require_fixed_truth("best fit")
    if not unchanged(condition, comparison, first):
        raise InputError("The problem has changed since this run.")
    with attributing_errors(comparison), single_threaded():
        pseudo_true = fit_to_truth(comparison)
        notes, rows = [f"This problem is {behavior(pseudo_true)}."], []
        if "posterior" in condition.methods and not result.expected_data:
            notes[0] += " The forecast is of the posterior, and uses no simulated data."
            for n in sizes:
                prediction = predict(pseudo_true, n, result.seed)
                notes += prediction.cautions
                rows += [evolve(row, method="forecast") for row in prediction.rows]
    return notes, rows
