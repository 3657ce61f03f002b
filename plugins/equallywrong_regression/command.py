"""`run-experiment select`."""

from pathlib import Path
from typing import Any

import click
from attrs import evolve

import equallywrong_regression as regression
from equallywrong import terminal


def _listed(_: click.Context, __: click.Parameter, names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


@click.command("select")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--response", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--columns", metavar="A,B", callback=_listed, help="The predictors; by default all the others."
)
@click.option(
    "--factors", metavar="A,B", callback=_listed, help="Predictors whose numbers only name levels."
)
@click.option(
    "--groups", metavar="COLUMN", help="This column holds each row's subject or other group."
)
@terminal.independent_option
@click.option(
    "--model-prior",
    type=click.Choice(["beta-binomial", "uniform"]),
    default="beta-binomial",
    help="Equal weight on each number of predictors (the default), or on each subset.",
)
@terminal.resamples_option
@terminal.seed_option
@terminal.plot_option
@terminal.page_option
@terminal.title_option
@terminal.format_option
def select_command(
    file: Path, plot: Path | None, page: Path | None, title: str | None, form: str, **options: Any
) -> None:
    """Weigh every subset of a linear regression's predictors, and say which to trust.

    FILE is a CSV or other table with a header. Columns of text are factors, or label the rows if
    all their values differ.
    """
    from equallywrong_regression.report import describe_selection

    with terminal.progress_bar("Weighing subsets") as progress:
        result = regression.select(file, progress=progress, **options)
    terminal.notify(result.notices)
    terminal.emit(report := describe_selection(result, file.name), form)
    if plot or page:
        heading = f"Predictors of {result.response} in {file.name}" if title is None else title
        with terminal.progress_bar("Drawing"):
            figure = regression.plot_selection(result, heading)
            if plot:
                terminal.save_figure(figure, plot)
            if page:
                terminal.save_page(evolve(report, title=title or report.title), page, figure)
