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
from equallywrong.reports.layout import Report, Table, size_text
from equallywrong.reports.pages import Section, check_page, citations, page, reworded
from equallywrong.reports.plots import COLOURS, grid, label, plot_distributions
from equallywrong.reports.summaries import describe_simulation
from equallywrong.simulation.jobs import Condition
from equallywrong.simulation.statistics import Row
from equallywrong.simulation.summary import Simulation
from equallywrong.studies.folder import stored_files
from equallywrong.studies.plan import builder, unchanged
from equallywrong.studies.results import Results, condition_in, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_DETAILS, _MOST_SIZES, _MOST_METHODS = 1000, 12, 5, 4
_WORDS = frozenset(range(3))


def report(
    folder: str | Path,
    path: str | Path | None = None,
    *,
    conditions: Iterable[str | int] = (),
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
        Section(Report(manifest.title, lines, {}, [], warnings)),
        Section(Report("Settings", _settings(results), {}, [])),
        Section(Report("Results", [_KEY, overview], {}, []), list(_trends(results))),
        Section(Report("Failures", [failures], {}, [])),
        *(_detail(number, condition, result, registry) for number, condition, result in chosen),
        citations(list(dict.fromkeys(sources)), manifest.versions.get("equallywrong")),
    ]
    shorten = path_shortener(inputs)
    write_whole(path, page([reworded(section, shorten) for section in sections]))
    return path


_KEY = (
    "max>0.95 is the share of data sets in which some model's support passes 0.95, and mean_max is "
    "the mean of the largest support. Where one model is best, best>0.95 and wrong>0.95 are the "
    "shares in which it, or another, passes 0.95."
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
    """A panel for each method, a colour for each n, and a line for each of the other settings."""
    statistic = "wrong>0.95" if all(s.best is not None for _, s in runs) else "max>0.95"
    methods = list(dict.fromkeys(method for c, _ in runs for method in c.methods))
    sizes = _evenly_spaced(sorted({n for c, _ in runs for n in c.sizes}), len(COLOURS))
    lines: dict[tuple[str, int, str], list[tuple[Any, float, float]]] = {}
    for condition, simulation in runs:
        rest = str([value for name, value in condition.settings.items() if name != key])
        for row in simulation.rows:
            if row.statistic == statistic and (key is None or row.n in sizes):
                x, colour = (condition.settings[key], sizes.index(row.n)) if key else (row.n, 0)
                lines.setdefault((row.method, colour, rest), []).append((x, row.value, row.error))
    title = f"{problem}: {statistic}"
    if len({rest for *_, rest in lines}) > 1:
        title += ", with a line for each choice of the other settings"
    figure, axes = grid(len(methods), title)
    for ax, method in zip(axes, methods, strict=True):
        drawn = [(colour, points) for (m, colour, _), points in lines.items() if m == method]
        shown, labelled = _evenly_spaced(drawn, 150), set()
        few = len(shown) < 20
        for index, points in shown:
            x, value, error = np.array(sorted(points), dtype=float).T
            name = None if index in labelled else f"n = {size_text(sizes[index])}"
            labelled.add(index)
            ink, marker = COLOURS[index], "." if len(x) < 30 else ""
            ax.plot(x, value, color=ink, marker=marker, label=name, lw=1.2 if few else 0.4)
            if few:
                ax.fill_between(x, value - error, value + error, color=ink, alpha=0.2, lw=0)
        part = f" ({len(shown)} of {len(drawn):,} lines)" * (len(shown) < len(drawn))
        ax.set_title(label(method) + part, fontsize=10)
        ax.set(xlabel=label(key or "n"), ylabel="share of data sets", ylim=(-0.02, 1.02))
        if key is None:
            ax.set_xscale("log")
        elif labelled:
            ax.legend(fontsize=8, frameon=False)
    return figure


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
    titled = evolve(described, title=f"{number}. {result.name}", blocks=[*notes, *described.blocks])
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
