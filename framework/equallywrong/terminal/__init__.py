"""The command line. These names are for plugins that add commands of their own."""

from equallywrong.reports.layout import Report, Table, estimate_text
from equallywrong.terminal.options import format_option, seed_option
from equallywrong.terminal.output import emit, progress_bar, warn

__all__ = [
    "Report",
    "Table",
    "emit",
    "estimate_text",
    "format_option",
    "progress_bar",
    "seed_option",
    "warn",
]
