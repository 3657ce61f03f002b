"""Reports as text, laid out to fit a terminal."""

from equallywrong.io.escaping import printable
from equallywrong.reports.layout import Report, Table


def as_text(report: Report, *, styled: bool = False) -> str:
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False, color_system="auto" if styled else None, force_jupyter=False)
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
            for j in part:
                words = j in block.text_columns
                table.add_column(
                    Text(printable(block.columns[j])),
                    justify="left" if words else "right",
                    overflow="fold",
                    no_wrap=not words or (j == 0 and _width(block, 0) < console.width / 3),
                )
            for row in block.rows:
                table.add_row(*(Text(printable(row[j])) for j in part))
            console.print(table)
            console.print()
    return console.end_capture()


def _width(table: Table, column: int) -> int:
    return 2 + max(len(row[column]) for row in (table.columns, *table.rows))


def _fitted(table: Table, width: int) -> list[list[int]]:
    """The columns of each part. Numbers cannot wrap, so too many go into further tables."""
    parts, used = [[0]], 0
    room = width - min(_width(table, 0), width // 3) + 2
    for j in range(1, len(table.columns)):
        need = min(_width(table, j), 14) if j in table.text_columns else _width(table, j)
        if used and used + need > room:
            parts.append([0])
            used = 0
        parts[-1].append(j)
        used += need
    return parts
