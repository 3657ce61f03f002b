"""Make a class that does not inherit `Displayable` show as its report."""

from collections.abc import Callable
from typing import Any

from equallywrong.reports.layout import Report
from equallywrong.reports.pages import fragment
from equallywrong.reports.text import as_text


def display_as_report(kind: Any, describe: Callable[[Any], Report]) -> None:
    """Make the instances of a class show as a report, when printed and in a notebook.

    Parameters
    ----------
    kind : type
        A plugin's class of results. It gains `__str__` and `_repr_html_`.
    describe : callable
        Takes an instance, and returns its `Report`.

    Examples
    --------
    >>> from equallywrong.terminal import Report, display_as_report
    >>> class Tosses:
    ...     heads = 7
    >>> display_as_report(Tosses, lambda result: Report("", [f"{result.heads} heads"], {}, []))
    >>> print(Tosses())
    7 heads
    """
    kind._repr_html_ = lambda result: fragment(describe(result))
    kind.__str__ = lambda result: as_text(describe(result)).rstrip()
