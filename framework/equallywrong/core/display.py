"""Results that display as their reports, when they are printed and in a notebook."""

from pkgutil import resolve_name
from typing import Any, ClassVar


class Displayable:
    """A base class for results that show as their report when printed or in a notebook.

    Attributes
    ----------
    reporter : str
        "module:function", naming the function that turns the result into a `Report`. It is imported
        only when a result is shown.
    """

    __slots__ = ()
    reporter: ClassVar[str]

    def __str__(self) -> str:
        return self._rendered("equallywrong.reports.text:as_text").rstrip()

    def _repr_html_(self) -> str:
        return self._rendered("equallywrong.reports.pages:fragment")

    def _rendered(self, renderer: str) -> str:
        report: Any = resolve_name(self.reporter)(self)
        return str(resolve_name(renderer)(report))
