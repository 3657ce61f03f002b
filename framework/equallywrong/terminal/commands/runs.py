"""Commands that simulate, and that read what a simulation stored."""

from pathlib import Path

import click
from click.core import ParameterSource

import equallywrong as ew
from equallywrong.core.errors import ComputationError, InputError
from equallywrong.io.escaping import printable
from equallywrong.registry.loading import Registry
from equallywrong.reports import plots
from equallywrong.reports.figures import save_figure
from equallywrong.simulation.jobs import Sampling
from equallywrong.terminal import options
from equallywrong.terminal.output import emit, progress_bar, warn

_IN_THE_FILE = "settings", "sizes", "replicates", "methods", "expected_data", "resamples", "seed"


def _refuse_study_options(context: click.Context) -> None:
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and option.name in _IN_THE_FILE:
            raise InputError(f"{option.opts[0]} cannot go with a study. Write it in the file.")
        if given and option.name in ("plot", "title"):
            raise InputError(
                f"{option.opts[0]} is for one problem. For a study, use --out and `report`."
            )


@click.command("run")
@click.argument("problem", metavar="PROBLEM | STUDY.toml")
@options.set_option
@options.sizes_option
@click.option(
    "--replicates", default="1000", metavar="R", help="Data sets at each n (default 1000)."
)
@options.method_option
@click.option(
    "--expected-data",
    is_flag=True,
    help="Use the one data set with every outcome at its expected count.",
)
@options.resamples_option
@options.seed_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Store every replicate here, and go on from what is here already.",
)
@click.option("--jobs", default=1, metavar="J", help="Use this many local cores.")
@click.option("--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
@options.plot_option
@options.title_option
@options.format_option
@click.pass_context
def run_command(
    context: click.Context,
    problem: str,
    settings: dict[str, str],
    sizes: list[float] | None,
    replicates: str,
    expected_data: bool,
    methods: tuple[str, ...],
    resamples: int | None,
    seed: int,
    out: Path | None,
    jobs: int,
    scheduler: str | None,
    plot: Path | None,
    title: str | None,
    form: str,
) -> None:
    """Simulate a problem or a study, and summarise the support that the models get."""
    from equallywrong.reports.studies import describe_study
    from equallywrong.reports.summaries import describe_simulation
    from equallywrong.studies.plan import plan_study
    from equallywrong.studies.running import Execution, execute
    from equallywrong.studies.study import Grid, Study, read_study

    if from_file := problem.lower().endswith(".toml"):
        _refuse_study_options(context)
        with progress_bar("Reading"):
            study = read_study(Path(problem), context.obj)
    else:
        values = {key: [value] for key, value in settings.items()}
        grid = Grid(problem, values, sizes, methods, options.number(replicates, "replicates"))
        study = Study("", [grid], Sampling(seed, resamples, expected_data))
    with progress_bar("Simulating") as progress:
        execution = Execution(out, jobs, scheduler, progress, warn)
        files = context.meta[options.PLUGIN_FILES]
        try:
            plan = plan_study(study, context.obj, files, stored=out is not None)
            results = execute(plan, execution)
        except KeyboardInterrupt:
            if out is not None:
                warn(f"Finished work is in {out}, and the same command goes on.", prefix="Note")
            raise
    if from_file:
        with progress_bar("Summarising"):
            report = describe_study(results, records=form != "table")
        emit(report, form)
    else:
        (result,) = results.simulations.values()
        emit(describe_simulation(result), form)
        if plot:
            with progress_bar("Drawing"):
                save_figure(plots.plot_distributions(result, title), plot)
    if results.failures:
        raise ComputationError(
            f"{results.failures:,} results could not be computed to the usual precision."
        )


@click.command("report")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    metavar="C",
    help="Show this condition in full, by number or name. Repeatable.",
)
@options.page_option
@options.title_option
@click.pass_obj
def report_command(
    registry: Registry,
    folder: Path,
    conditions: tuple[str, ...],
    page: Path | None,
    title: str | None,
) -> None:
    """Write a stored run as one web page, by default DIR/report.html."""
    with progress_bar("Reporting"):
        path = ew.report(folder, page, conditions=conditions, title=title, registry=registry)
    click.echo(printable(f"Wrote {path}."))


@click.command("replay")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("replicate", type=int)
@click.option("--condition", metavar="C", help="Its number or name, if there are several.")
@click.option("--n", type=float, metavar="N", help="The sample size, if there are several.")
@options.format_option
@click.pass_obj
def replay_command(
    registry: Registry,
    folder: Path,
    replicate: int,
    condition: str | None,
    n: float | None,
    form: str,
) -> None:
    """Compute one stored replicate again, and compare. Replicates are numbered from 0."""
    from equallywrong.reports.studies import describe_replay

    with progress_bar("Replaying"):
        result = ew.replay(folder, replicate, condition=condition, n=n, registry=registry)
    emit(describe_replay(result), form)
    if changed := [name for name, answer in result.answers.items() if answer.agrees is False]:
        raise ComputationError(f"These differ from what is stored: {', '.join(changed)}.")
