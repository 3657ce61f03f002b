"""The command for users' own data."""

import os
import re
from pathlib import Path

import click
from attrs import evolve

import equallywrong as ew
from equallywrong.core.errors import InputError
from equallywrong.registry.loading import Registry
from equallywrong.reports.diagnosis import describe_diagnosis, lead_measure
from equallywrong.reports.figures import save_figure
from equallywrong.reports.groups import plot_group_leads
from equallywrong.reports.pages import save_page
from equallywrong.terminal import options
from equallywrong.terminal.output import conclude, emit, notify, progress_bar

_MOST_IN_TITLE = 4


@click.command("diagnose")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--problem", metavar="PROBLEM", help="Read raw observations, and fit this problem's models."
)
@options.set_option
@click.option("--columns", metavar="X,Y", help="Read only these columns, in this order.")
@click.option(
    "--parameters",
    metavar="D,D",
    help="For a table: each model's number of fitted parameters. A file may list them.",
)
@click.option("--names", metavar="A,B", help="The models' names, in place of the files' own.")
@click.option(
    "--variable", metavar="NAME", help="For posterior draws: which log-likelihood to read."
)
@click.option(
    "--log-marginals",
    metavar="A,B",
    help="Your own log marginal likelihoods, in the models' order. A file may list them.",
)
@click.option(
    "--groups",
    metavar="COLUMN",
    help="The column, coordinate or file that holds each observation's subject or other group.",
)
@options.independent_option
@options.method_option
@options.resamples_option
@options.seed_option
@options.plot_option
@options.page_option
@options.title_option
@options.format_option
@click.pass_obj
def diagnose_command(
    registry: Registry,
    files: tuple[Path, ...],
    problem: str | None,
    settings: dict[str, str],
    columns: str | None,
    parameters: str | None,
    names: str | None,
    variable: str | None,
    log_marginals: str | None,
    groups: str | None,
    independent: bool,
    methods: tuple[str, ...],
    resamples: int | None,
    seed: int,
    plot: Path | None,
    page: Path | None,
    title: str | None,
    form: str,
) -> None:
    """Say whether the posterior for your own data can be trusted.

    One FILE holds each observation's log-likelihood under each model: CSV, TSV, NumPy, or the
    per-site output of IQ-TREE, RAxML or PAML. Several hold a model each: ArviZ's NetCDF, CmdStan's
    chains, arrays of draws × observations, or PhyML's sites. --plot draws each group's lead, and
    needs --groups.
    """
    if settings and problem is None:
        raise InputError("--set needs --problem.")
    if plot and groups is None:
        raise InputError("--plot draws each group's lead, so it needs --groups.")
    if problem is not None and len(files) > 1:
        raise InputError("--problem takes one file of raw observations.")
    with progress_bar("Diagnosing"):
        result = ew.diagnose(
            files[0] if len(files) == 1 else files,
            None if problem is None else registry.problem(problem).build(**settings),
            names=None if names is None else options.listed(names),
            parameters=_numbers(parameters, "--parameters"),
            variable=variable,
            log_marginals=_numbers(log_marginals, "--log-marginals"),
            columns=None if columns is None else options.listed(columns),
            groups=_file_named(groups) or groups,
            independent=independent,
            methods=methods or None,
            resamples=resamples,
            seed=seed,
            registry=registry,
        )
    notify(result.notices)
    source = ", ".join(file.name for file in files[:_MOST_IN_TITLE])
    source += f" and {len(files) - _MOST_IN_TITLE:,} more" * (len(files) > _MOST_IN_TITLE)
    emit(report := describe_diagnosis(result, source), form)
    with progress_bar("Drawing"):
        figures = []
        if groups is not None and (plot or page):
            panels = {f"{result.winner} against {result.runner_up}": result.dependence}
            heading = source if title is None else title
            figures.append(plot_group_leads(panels, heading, lead_measure(result)))
        if plot:
            save_figure(figures[0], plot)
        if page:
            save_page(evolve(report, title=title or report.title), page, *figures)
    conclude(result.failed)


def _file_named(text: str | None) -> Path | None:
    """A file needs a suffix or a folder, so that none can be taken for a column of its name."""
    named = text is not None and re.search(r"[./\\]", text) and os.path.isfile(text)  # noqa: PTH113 (Path's can raise)
    return Path(text) if named and text else None


def _numbers(text: str | None, option: str) -> list[float] | None:
    """From a list; or from a file, since a command line cannot hold very many."""
    if text is None:
        return None
    if file := _file_named(text):
        from equallywrong.io.tables import read_observations

        return [float(value) for value in read_observations(file)[0].ravel()]
    return [options.number(value, option) for value in options.listed(text)]
