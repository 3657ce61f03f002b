"""Results go to standard output; progress and warnings to standard error."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from attrs import evolve

from equallywrong.base.errors import ComputationError
from equallywrong.base.text import printable
from equallywrong.experiments.simulation import Progress
from equallywrong.reports.layout import Report, Table, as_csv, as_json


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


def emit(report: Report, form: str) -> None:
    """Write a report as a `table`, as `json` or as `csv`."""
    if form == "table":
        _write(_laid_out(report))
    else:
        for alarm in report.alarms:
            warn(alarm.removeprefix("WARNING: "))
        _write(as_json(report) if form == "json" else as_csv(report))


def conclude(failed: Sequence[str]) -> None:
    """End with status 1, after the results, if any of them is less precise than it should be."""
    if failed:
        raise ComputationError(f"These did not reach their usual precision: {', '.join(failed)}.")


def _laid_out(report: Report) -> str:
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    if not console.is_terminal:  # A file or a pipe has no edge to fit.
        console.width = max(console.width, 120)
    console.begin_capture()
    if report.title:
        console.print(Text(printable(report.title), style="bold"))
    for block in report.blocks:
        if isinstance(block, str):
            console.print(Text(printable(block)), width=min(console.width, 100))
            console.print()
            continue
        console.print(Text(printable(block.title), style="bold"))
        for part in _fitted(block, console.width):
            table = rich.table.Table(
                box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
            )
            for j, name in enumerate(part.columns):
                words = j in part.text_columns
                table.add_column(
                    Text(printable(name)),
                    justify="left" if words else "right",
                    overflow="fold",
                    no_wrap=not words or (j == 0 and _width(part, 0) < console.width / 3),
                )
            for row in part.rows:
                table.add_row(*(Text(printable(cell)) for cell in row))
            console.print(table)
            console.print()
    return console.end_capture()


def _width(table: Table, column: int) -> int:
    return 2 + max(len(row[column]) for row in (table.columns, *table.rows))


def _fitted(table: Table, width: int) -> Iterator[Table]:
    """Words can wrap but numbers cannot, so too many of them go into further tables."""
    parts, used = [[0]], 0
    room = width - min(_width(table, 0), width // 3) + 2
    for j in range(1, len(table.columns)):
        need = min(_width(table, j), 14) if j in table.text_columns else _width(table, j)
        if used and used + need > room:
            parts.append([0])
            used = 0
        parts[-1].append(j)
        used += need
    for part in parts:
        yield evolve(
            table,
            columns=[table.columns[j] for j in part],
            rows=[[row[j] for j in part] for row in table.rows],
            text_columns=frozenset(i for i, j in enumerate(part) if j in table.text_columns),
        )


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
