"""Commands that list, check and begin plugins."""

from functools import partial

import click

import equallywrong as ew
from equallywrong.core.errors import ComputationError, InputError
from equallywrong.registry.loading import Registry
from equallywrong.reports.problems import (
    describe_problem,
    describe_registry,
    describe_verifications,
)
from equallywrong.terminal import options
from equallywrong.terminal.output import emit, progress_bar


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

    def advance(done: int, fraction: float) -> None:
        progress((done + fraction) / len(chosen))

    with progress_bar("Verifying") as progress:
        for done, problem in enumerate(chosen):
            within = partial(advance, done)
            results.append(ew.verify(problem, settings=settings, seed=seed, progress=within))
    emit(describe_verifications(*results), form)
    if failed := [result.problem for result in results if not result.passed]:
        raise ComputationError(f"Verification failed for {', '.join(failed)}.")


@click.command("new-plugin")
@click.argument("name")
@click.pass_obj
def new_plugin_command(registry: Registry, name: str) -> None:
    """Write an installable plugin, with a working problem and its tests, into the folder NAME."""

    if name in registry.problems:
        raise InputError(f"A problem named {name!r} is installed already.")
    folder = ew.new_plugin(name)
    click.echo(
        f"Wrote {folder}. To try it:\n\n  pip install -e ./{folder}\n  run-experiment verify {name}"
    )
