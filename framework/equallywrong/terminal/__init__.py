"""The command line. These names are for plugins that add commands of their own."""

from equallywrong.reports.diagnosis import describe_diagnosis, fit_warning, support_text
from equallywrong.reports.display import display_as_report
from equallywrong.reports.figures import check_figure, figure_text, new_figure, save_figure
from equallywrong.reports.groups import dependence_text, group_table, plot_group_leads
from equallywrong.reports.layout import Report, Table
from equallywrong.reports.pages import save_page
from equallywrong.terminal.destinations import OutputFile
from equallywrong.terminal.options import (
    format_option,
    independent_option,
    method_option,
    page_option,
    plot_option,
    resamples_option,
    seed_option,
    title_option,
)
from equallywrong.terminal.output import conclude, emit, notify, progress_bar

__all__ = [
    "OutputFile",
    "Report",
    "Table",
    "check_figure",
    "conclude",
    "dependence_text",
    "describe_diagnosis",
    "display_as_report",
    "emit",
    "figure_text",
    "fit_warning",
    "format_option",
    "group_table",
    "independent_option",
    "method_option",
    "new_figure",
    "notify",
    "page_option",
    "plot_group_leads",
    "plot_option",
    "progress_bar",
    "resamples_option",
    "save_figure",
    "save_page",
    "seed_option",
    "support_text",
    "title_option",
]
