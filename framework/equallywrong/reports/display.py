"""Show results as tables, when they are printed and in a notebook.

The results' own layers know nothing of reports, so the methods that do so are added here.
"""

from collections.abc import Callable
from typing import Any

from equallywrong.reports.layout import Report
from equallywrong.reports.pages import fragment
from equallywrong.reports.text import as_text


def display_as_report(kind: Any, describe: Callable[[Any], Report]) -> None:
    """Make the results of a class display as the tables of their report."""
    kind._repr_html_ = lambda result: fragment(describe(result))
    kind.__str__ = lambda result: as_text(describe(result)).rstrip()
