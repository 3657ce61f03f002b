"""The command for users' own data."""

from pathlib import Path

import click

from equallywrong.core.errors import InputError
from equallywrong.registry.loading import Registry
from equallywrong.reports.diagnosis import describe_diagnosis
from equallywrong.reports.groups import plot_group_leads
from equallywrong.reports.pages import save_page
from equallywrong.reports.plots import save_figure
from equallywrong.terminal import options
from equallywrong.terminal.output import conclude, emit, notify


@click.command("diagnose")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--problem", metavar="PROBLEM", help="Read raw observations, and fit this problem's models."
)
@options.set_option
@click.option("--columns", metavar="X,Y", help="Read only these columns, in this order.")
@click.option(
    "--parameters",
    metavar="D,D",
    help="Without --problem: each model's number of fitted parameters.",
)
@click.option(
    "--groups", metavar="COLUMN", help="This column holds each row's subject or other group."
)
@options.independent_option
@options.method_option
@options.resamples_option
@options.seed_option
@options.plot_option
@options.page_option
@options.format_option
@click.pass_obj
def diagnose_command(
    registry: Registry,
    file: Path,
    problem: str | None,
    settings: dict[str, str],
    columns: str | None,
    parameters: str | None,
    groups: str | None,
    independent: bool,
    methods: tuple[str, ...],
    resamples: int | None,
    seed: int,
    plot: Path | None,
    page: Path | None,
    form: str,
) -> None:
    """Say whether the posterior for your own data can be trusted.

    FILE holds each observation's log-likelihood under each model: CSV, TSV, NumPy, or the per-site
    output of IQ-TREE, RAxML or PAML. --plot draws each group's lead, and needs --groups.
    """
    from equallywrong.diagnosis.diagnose import DEFAULT_METHODS, diagnose

    if settings and problem is None:
        raise InputError("--set needs --problem.")
    if plot and groups is None:
        raise InputError("--plot draws each group's lead, so it needs --groups.")
    result = diagnose(
        file,
        None if problem is None else registry.problem(problem).build(**settings),
        parameters=None
        if parameters is None
        else [options.number(d, "--parameters") for d in options.listed(parameters)],
        columns=None if columns is None else options.listed(columns),
        groups=groups,
        independent=independent,
        methods=methods or DEFAULT_METHODS,
        resamples=resamples,
        seed=seed,
        registry=registry,
    )
    notify(result.notices)
    emit(report := describe_diagnosis(result, file.name), form)
    figures = []
    if groups is not None and (plot or page):
        panel = f"{result.winner} against {result.runner_up}"
        figures.append(plot_group_leads({panel: result.dependence}, file.name))
    if plot:
        save_figure(figures[0], plot)
    if page:
        save_page(report, page, *figures)
    conclude(result.failed)
