"""Results go to standard output; progress and warnings to standard error."""

import os
import sys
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
    """Write a report as a `table`, as `json` or as `csv`."""
    if form == "table":
        _write(as_text(report, styled=True))
    else:
        for alarm in report.alarms:
            warn(alarm.removeprefix("WARNING: "))
        _write(as_json(report) if form == "json" else as_csv(report))


def conclude(failed: Sequence[str]) -> None:
    """End with status 1, after the results, if any of them is less precise than it should be."""
    if failed:
        raise ComputationError(f"These did not reach their usual precision: {', '.join(failed)}.")


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """A bar that shows on a terminal while the work lasts."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=1)
        yield lambda done: bar.update(task, completed=done)
