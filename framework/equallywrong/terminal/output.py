"""Results go to standard output; progress and warnings to standard error."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from equallywrong.core.errors import ComputationError
from equallywrong.core.notices import Notice
from equallywrong.io.escaping import printable
from equallywrong.reports.layout import Report, as_csv, as_json
from equallywrong.reports.text import as_text
from equallywrong.simulation.summary import Progress

_PATIENCE = 0.5
"""Seconds before a bar appears, so that quick work does not flicker."""


def _write(text: str, err: bool = False) -> None:
    """A reader such as `head` may leave early, but the files asked for must still be written."""
    try:
        click.echo(text, nl=False, err=err)
    except BrokenPipeError:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())


def warn(message: str, prefix: str = "Warning") -> None:
    _write(f"{prefix}: {printable(message)}\n", err=True)


def notify(notices: Sequence[str]) -> None:
    """Write notes to standard error, each on a line that begins "Note:".

    Parameters
    ----------
    notices : sequence of str
        What the user should know about how the input was read.

    Examples
    --------
    >>> from equallywrong.terminal import notify
    >>> notify(["Column 1 is an index, not data."])
    """
    for notice in notices:
        warn(notice, prefix="Note")


@contextmanager
def notices_as_notes() -> Iterator[None]:
    """Show each `Notice` once, though its problem may be built many times."""
    shown, show_warning = set[str](), warnings.showwarning

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not isinstance(message, Notice):
            show_warning(message, *details, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            notify([str(message)])

    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = show
        yield


def emit(report: Report, form: str) -> None:
    """Write a report to standard output.

    Parameters
    ----------
    report : Report
        What to write.
    form : {"table", "json", "csv"}
        The value of `format_option`. With JSON and CSV, the report's alarms go to standard error.

    Examples
    --------
    >>> from equallywrong.terminal import Report, emit
    >>> emit(Report("Tosses", [], {}, [{"heads": 7, "tails": 3}]), "csv")
    heads,tails
    7,3
    """
    with progress_bar("Writing"):
        if form == "table":
            text = as_text(report, styled=True)
        else:
            text = as_json(report) if form == "json" else as_csv(report)
    if form != "table":
        for alarm in report.alarms:
            warn(alarm.removeprefix("WARNING: "))
    _write(text)


def conclude(failed: Sequence[str]) -> None:
    """End a command with exit status 1 if any of its results failed. Call it after `emit`.

    Parameters
    ----------
    failed : sequence of str
        The names of the results that did not reach their precision.

    Raises
    ------
    ComputationError
        Unless `failed` is empty.

    Examples
    --------
    >>> from equallywrong.terminal import conclude
    >>> conclude([])
    """
    if failed:
        raise ComputationError(f"These did not reach their usual precision: {', '.join(failed)}.")


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Show a progress bar inside a `with` block, if standard error is a terminal.

    It appears after half a second, with the time spent. Write results after the block.

    Parameters
    ----------
    description : str
        The bar's label.

    Yields
    ------
    callable
        Call it with the fraction done. Until then, the bar only shows that work goes on.

    Examples
    --------
    >>> from equallywrong.terminal import progress_bar
    >>> with progress_bar("Fitting") as progress:
    ...     progress(0.5)
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.SpinnerColumn("line"),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=None)
    (timer := threading.Timer(_PATIENCE, bar.start)).start()
    try:
        # Rich stops the clock at the total, though work may remain after the last report.
        yield lambda done: bar.update(task, total=1, completed=min(done, 0.99))
    finally:
        timer.cancel()
        timer.join()
        bar.live.stop()
