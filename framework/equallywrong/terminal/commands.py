"""The core's commands. Each is a thin call to a public function."""

from pathlib import Path

import click

from equallywrong.base.comparison import sample_sizes
from equallywrong.base.errors import ComputationError, InputError
from equallywrong.base.problem import Value
from equallywrong.catalogue.by_name import find_tie, reproduce, run
from equallywrong.catalogue.diagnose import DEFAULT_METHODS, diagnose
from equallywrong.catalogue.registry import Registry
from equallywrong.catalogue.scaffold import new_plugin
from equallywrong.experiments.forecasting import forecast
from equallywrong.experiments.split import split_bayes_factor
from equallywrong.reports import plots
from equallywrong.reports.classification import describe_classification
from equallywrong.reports.diagnosis import describe_diagnosis
from equallywrong.reports.problems import (
    describe_problem,
    describe_registry,
    describe_verifications,
)
from equallywrong.reports.summaries import (
    describe_forecast,
    describe_reproductions,
    describe_simulation,
)
from equallywrong.terminal import options
from equallywrong.terminal.output import conclude, emit, notify, progress_bar, warn
from equallywrong.testing import verify
from equallywrong.theory.classification import classify


@click.command("list")
@click.argument("problem", required=False)
@options.format_option
@click.pass_obj
def list_command(registry: Registry, problem: str | None, form: str) -> None:
    """List the problems and methods, or one problem's parameters."""
    if problem is None:
        emit(describe_registry(registry), form)
    else:
        emit(describe_problem(registry.problem(problem)), form)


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
    if tie is not None:
        key, between = options.span(tie)
        found = find_tie(registry.problem(problem), key, between=between, settings=settings)
        settings = settings | {key: found.value}
    experiment = registry.problem(problem).build(**settings)
    checked = sample_sizes(sizes) if sizes else ()
    result = classify(experiment)
    splits = [
        split_bayes_factor(experiment, pair.first, pair.second, n=n, seed=seed)
        for pair in result.pairs[:1]
        for n in checked
    ]
    emit(describe_classification(result, splits), form)


@click.command("run")
@click.argument("problem")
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
@options.plot_option
@options.format_option
@click.pass_obj
def run_command(
    registry: Registry,
    problem: str,
    settings: dict[str, str],
    sizes: list[float] | None,
    replicates: str,
    expected_data: bool,
    methods: tuple[str, ...],
    resamples: int | None,
    seed: int,
    plot: Path | None,
    form: str,
) -> None:
    """Simulate a problem, and summarise the support that its models get."""
    experiment = registry.problem(problem).build(**settings)
    with progress_bar("Simulating") as progress:
        result = run(
            experiment,
            n=sizes,
            replicates=options.number(replicates, "replicates"),
            methods=[registry.method(name) for name in methods or experiment.methods],
            expected_data=expected_data,
            resamples=resamples,
            seed=seed,
            progress=progress,
        )
    emit(describe_simulation(result), form)
    if plot:
        plots.save_figure(plots.plot_distributions(result), plot)
    if failures := sum(result.failures.values()):
        raise ComputationError(
            f"{failures:,} results could not be computed to the usual precision."
        )


@click.command("reproduce")
@click.argument("names", nargs=-1, metavar="[PAPER | FIGURE-OR-TABLE]...")
@options.seed_option
@options.plot_option
@options.format_option
@click.pass_obj
def reproduce_command(
    registry: Registry, names: tuple[str, ...], seed: int, plot: Path | None, form: str
) -> None:
    """Compute a paper's numbers, and compare them with the printed ones.

    Name a paper (yang-zhu), or a part of one (table-1, fig-3, yang-zhu/fig-4).
    """
    with progress_bar("Reproducing") as progress:
        results = reproduce(*names, seed=seed, progress=progress, registry=registry)
    emit(describe_reproductions(results), form)
    if plot:
        if not (panels := [panel for result in results for panel in result.panels]):
            raise InputError(f"There is no figure to draw in {', '.join(names)}.")
        plots.save_figure(plots.plot_panels(panels), plot)
    if missed := [f.label for result in results for f in result.findings if f.status == "missed"]:
        raise ComputationError(f"Missed: {'; '.join(missed)}.")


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
    form: str,
) -> None:
    """Predict the posterior's distribution at any n, inf included, without simulating."""
    experiment = registry.problem(problem).build(**settings)
    result = forecast(experiment, n=sizes, support=support, level=level, seed=seed)
    for caution in result.cautions:
        warn(caution)
    emit(describe_forecast(result), form)
    if plot:
        plots.save_figure(plots.plot_forecast(result), plot)


@click.command("verify")
@click.argument("problems", nargs=-1, metavar="[PROBLEM]...")
@options.set_option
@options.seed_option
@options.format_option
@click.pass_obj
def verify_command(
    registry: Registry, problems: tuple[str, ...], settings: dict[str, str], seed: int, form: str
) -> None:
    """Check problems against theory and themselves, over drawn parameters; all by default.

    Parameters given with --set are held there.
    """
    chosen = [registry.problem(name) for name in problems or registry.problems]
    results = []
    with progress_bar("Verifying") as progress:
        for done, problem in enumerate(chosen, start=1):
            results.append(verify(problem, settings=settings, seed=seed))
            progress(done / len(chosen))
    emit(describe_verifications(results), form)
    if failed := [result.problem for result in results if not result.passed]:
        raise ComputationError(f"Verification failed for {', '.join(failed)}.")


@click.command("new-plugin")
@click.argument("name")
@click.pass_obj
def new_plugin_command(registry: Registry, name: str) -> None:
    """Write an installable plugin, with a working problem and its tests, into the folder NAME."""
    if name in registry.problems:
        raise InputError(f"A problem named {name!r} is installed already.")
    folder = new_plugin(name)
    click.echo(
        f"Wrote {folder}. To try it:\n\n  pip install -e ./{folder}\n  run-experiment verify {name}"
    )


@click.command("diagnose")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--problem", metavar="PROBLEM", help="Read raw observations, and fit this problem's models."
)
@options.set_option
@click.option("--columns", metavar="X,Y", help="With --problem: the columns to read, in order.")
@click.option(
    "--parameters", metavar="D,D", help="Without it: each model's number of fitted parameters."
)
@options.method_option
@options.resamples_option
@options.seed_option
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
    form: str,
) -> None:
    """Say whether the posterior for your own data can be trusted.

    FILE holds each observation's log-likelihood under each model: CSV, TSV, NumPy, or the per-site
    output of IQ-TREE, RAxML or PAML.
    """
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
    emit(describe_diagnosis(result, str(file)), form)
    conclude(result.failed)


COMMANDS = (
    diagnose_command,
    list_command,
    classify_command,
    run_command,
    forecast_command,
    reproduce_command,
    verify_command,
    new_plugin_command,
)
