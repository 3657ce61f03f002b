"""Commands for what theory and the papers say of a problem."""

from pathlib import Path

import click

import equallywrong as ew
from equallywrong.core.comparison import sample_sizes
from equallywrong.core.errors import ComputationError, InputError
from equallywrong.core.problem import Value
from equallywrong.registry.loading import Registry
from equallywrong.reports import plots
from equallywrong.reports.figures import save_figure
from equallywrong.terminal import options
from equallywrong.terminal.output import emit, progress_bar, warn


@click.command("classify")
@click.argument("problem")
@options.set_option
@click.option(
    "--tie", metavar="KEY=LOW:HIGH", help="First solve for the value at which two models tie."
)
@options.sizes_option
@options.seed_option
@options.format_option
@click.pass_obj
def classify_command(
    registry: Registry,
    problem: str,
    settings: dict[str, Value],
    tie: str | None,
    sizes: list[float] | None,
    seed: int,
    form: str,
) -> None:
    """Say whether a problem is good, bad, ugly or decided, and why.

    With --n, also simulate the three terms of the two leading models' log Bayes factor.
    """
    from equallywrong.reports.classification import describe_classification

    with progress_bar("Classifying"):
        if tie is not None:
            key, between = options.span(tie)
            found = ew.find_tie(registry.problem(problem), key, between=between, settings=settings)
            settings = settings | {key: found.value}
        experiment = registry.problem(problem).build(**settings)
        checked = sample_sizes(sizes) if sizes else ()
        result = ew.classify(experiment)
        splits = [
            ew.split_bayes_factor(experiment, pair.first, pair.second, n=n, seed=seed)
            for pair in result.pairs[:1]
            for n in checked
        ]
    emit(describe_classification(result, splits), form)


@click.command("forecast")
@click.argument("problem")
@options.set_option
@options.sizes_option
@click.option(
    "--support", default=0.99, metavar="P", help="What counts as strong support (default 0.99)."
)
@click.option(
    "--level", default=0.01, metavar="P", help="How often a wrong model may have it (default 0.01)."
)
@options.seed_option
@options.plot_option
@options.title_option
@options.format_option
@click.pass_obj
def forecast_command(
    registry: Registry,
    problem: str,
    settings: dict[str, str],
    sizes: list[float] | None,
    support: float,
    level: float,
    seed: int,
    plot: Path | None,
    title: str | None,
    form: str,
) -> None:
    """Predict the posterior's distribution at any n, inf included, from large-sample theory."""
    from equallywrong.reports.summaries import describe_forecast

    with progress_bar("Forecasting"):
        experiment = registry.problem(problem).build(**settings)
        result = ew.forecast(experiment, n=sizes, support=support, level=level, seed=seed)
    for caution in result.cautions:
        warn(caution)
    emit(describe_forecast(result), form)
    if plot:
        with progress_bar("Drawing"):
            save_figure(plots.plot_forecast(result, title), plot)


@click.command("reproduce")
@click.argument("names", nargs=-1, metavar="[PAPER | FIGURE-OR-TABLE]...")
@options.seed_option
@options.plot_option
@options.title_option
@options.format_option
@click.pass_obj
def reproduce_command(
    registry: Registry,
    names: tuple[str, ...],
    seed: int,
    plot: Path | None,
    title: str | None,
    form: str,
) -> None:
    """Compute a paper's numbers, and compare them with the printed ones.

    Name a paper (yang-zhu), or a part of one (table-1, fig-3, yang-zhu/fig-4).
    """
    from equallywrong.reports.reproduction import describe_reproductions

    with progress_bar("Reproducing") as progress:
        results = ew.reproduce(*names, seed=seed, progress=progress, registry=registry)
    emit(describe_reproductions(*results), form)
    if plot:
        if not (panels := [panel for result in results for panel in result.panels]):
            raise InputError(f"There is no figure to draw in {', '.join(names)}.")
        with progress_bar("Drawing"):
            save_figure(plots.plot_panels(panels, title or ""), plot)
    if missed := [f.label for result in results for f in result.findings if f.status == "missed"]:
        raise ComputationError(f"Missed: {'; '.join(missed)}.")
