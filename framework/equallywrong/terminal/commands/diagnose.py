"""The command for users' own data."""

from pathlib import Path

import click

from equallywrong.core.errors import InputError
from equallywrong.registry.loading import Registry
from equallywrong.reports.diagnosis import describe_diagnosis
from equallywrong.reports.pages import save_page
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
@options.method_option
@options.resamples_option
@options.seed_option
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
    methods: tuple[str, ...],
    resamples: int | None,
    seed: int,
    page: Path | None,
    form: str,
) -> None:
    """Say whether the posterior for your own data can be trusted.

    FILE holds each observation's log-likelihood under each model: CSV, TSV, NumPy, or the per-site
    output of IQ-TREE, RAxML or PAML.
    """
    from equallywrong.diagnosis.diagnose import DEFAULT_METHODS, diagnose

    if settings and problem is None:
        raise InputError("--set needs --problem.")
    result = diagnose(
        file,
        None if problem is None else registry.problem(problem).build(**settings),
        parameters=None
        if parameters is None
        else [options.number(d, "--parameters") for d in options.listed(parameters)],
        columns=None if columns is None else options.listed(columns),
        methods=methods or DEFAULT_METHODS,
        resamples=resamples,
        seed=seed,
        registry=registry,
    )
    notify(result.notices)
    emit(report := describe_diagnosis(result, file.name), form)
    if page:
        save_page(report, page)
    conclude(result.failed)
