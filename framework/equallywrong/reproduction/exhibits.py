"""A paper's numbers beside the computed ones. Printed and reference values are never inputs."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Literal, TypeAlias, get_args

from attrs import field, frozen
from numpy.typing import ArrayLike

from equallywrong.core.display import Displayable
from equallywrong.core.errors import InputError, unknown
from equallywrong.simulation.summary import Progress, Summary

ChartKind: TypeAlias = Literal["lines", "log-lines", "bars", "surface"]
Status: TypeAlias = Literal["agrees", "misprint", "refuted", "missed", "unchecked"]


@frozen
class Finding:
    """One computed value, and what a paper prints for it.

    Values to compare with are text, since their last digit sets the tolerance. `status` gives the
    outcome.

    Parameters
    ----------
    label : str
        What the quantity is.
    computed : float or str
        The value computed here.
    printed : str or None
        The paper's value.
    error, printed_error, right_error : float
        The standard errors of the three values.
    right : str, optional
        A reference value from an independent calculation. Only this can show the paper wrong;
        without it, a disagreement counts as a miss.
    argued : bool
        Whether the paper argues for the printed value, so that a wrong one is refuted and not a
        misprint.
    """

    label: str
    computed: float | str
    printed: str | None
    error: float = field(default=0.0, kw_only=True)
    printed_error: float = field(default=0.0, kw_only=True)
    right: str | None = field(default=None, kw_only=True)
    right_error: float = field(default=0.0, kw_only=True)
    argued: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not all(isinstance(text, str | None) for text in (self.printed, self.right)):
            raise InputError(f"In {self.label!r}, write the values to compare with as text.")

    @property
    def status(self) -> Status:
        """`missed` if we are off the expected value; `misprint` or `refuted` if the paper is.

        A finding with nothing to compare is `unchecked`, and one that is not a number is `missed`.
        """
        defined = isinstance(self.computed, str) or not math.isnan(self.computed)
        if not (defined and math.isfinite(self.error)):
            return "missed"
        if self.printed is None and self.right is None:
            return "unchecked"
        printed = self.printed is None or self._matches(self.printed, self.printed_error)
        if self.right is None:
            return "agrees" if printed else "missed"
        if not self._matches(self.right, self.right_error):
            return "missed"
        return "agrees" if printed else "refuted" if self.argued else "misprint"

    def _matches(self, text: str, error: float) -> bool:
        """Within four standard errors and one unit of the last digit."""
        if isinstance(self.computed, str):
            return self.computed == text
        try:
            value = Decimal(text)
        except InvalidOperation:
            return False
        exponent = int(value.as_tuple().exponent)
        unit = 10.0**exponent if exponent < 0 else 0.5
        return abs(self.computed - float(value)) <= 4 * math.hypot(self.error, error) + unit


@frozen(eq=False)
class Panel:
    """One panel of a figure, showing the distribution of support over data sets.

    Parameters
    ----------
    title : str
        The panel's title.
    summary : Simulation or Forecast
        Of one n and one method.
    """

    title: str
    summary: Summary

    def __attrs_post_init__(self) -> None:
        if len(self.summary.histograms) != 1:
            raise InputError(f"The panel {self.title!r} needs a run of one n and one method.")


@frozen(eq=False)
class Chart:
    """One panel of a figure, showing named series of values.

    Parameters
    ----------
    title, x_label, y_label : str
        The panel's text.
    x : sequence of float or str
        The horizontal coordinates, or the names of the bars.
    series : mapping of str to array_like
        Values over `x`; or two rows, of values and their errors. A surface has one series, of shape
        (len(y), len(x)).
    kind : {"lines", "log-lines", "bars", "surface"}
        How to draw it.
    y : sequence of float
        The vertical coordinates of a surface.
    """

    title: str
    x_label: str
    y_label: str
    x: Sequence[float] | Sequence[str]
    series: Mapping[str, ArrayLike]
    kind: ChartKind = "lines"
    y: Sequence[float] = ()

    def __attrs_post_init__(self) -> None:
        if self.kind not in get_args(ChartKind):
            raise unknown("kind of chart", self.kind, get_args(ChartKind))


@frozen
class Exhibit:
    """A table, figure or passage of a paper. Several plugins may each give a part of one.

    Parameters
    ----------
    paper, name : str
        The names by which `reproduce` selects it, such as "yang-zhu" and "table-1".
    title : str
        What it shows.
    compute : callable
        Takes the seed, and yields `Finding`, `Panel` and `Chart` objects.
    """

    paper: str
    name: str
    title: str
    compute: Callable[[int], Iterable[Finding | Panel | Chart]]


@frozen(eq=False)
class Reproduction(Displayable):
    """The findings and the panels of one exhibit, from every plugin that has a part of it."""

    reporter = "equallywrong.reports.reproduction:describe_reproductions"

    paper: str
    name: str
    title: str
    findings: tuple[Finding, ...]
    panels: tuple[Panel | Chart, ...]


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9/]", "", name.lower()).replace("figure", "fig")


def choose(exhibits: Sequence[Exhibit], names: Iterable[str]) -> list[Exhibit]:
    """Select exhibits by paper, by name or by `paper/name`; all of them if no name is given."""

    def aliases(exhibit: Exhibit) -> list[str]:
        whole = re.sub(r"(?<=\d)[a-z]$", "", exhibit.name)  # fig-3 takes in fig-3a
        spellings = [exhibit.name, whole]
        return [exhibit.paper, *spellings, *(f"{exhibit.paper}/{name}" for name in spellings)]

    known = dict.fromkeys(alias for exhibit in exhibits for alias in aliases(exhibit))
    for name in (names := list(names)):
        if _key(name) not in map(_key, known):
            raise unknown("paper, figure or table", name, (a for a in known if "/" not in a))
    wanted = set(map(_key, names))
    return [e for e in exhibits if not names or wanted.intersection(map(_key, aliases(e)))]


def compute(exhibits: Sequence[Exhibit], seed: int, progress: Progress) -> list[Reproduction]:
    parts: dict[tuple[str, str], tuple[str, list[Finding | Panel | Chart]]] = {}
    for done, exhibit in enumerate(exhibits, start=1):
        _, items = parts.setdefault((exhibit.paper, exhibit.name), (exhibit.title, []))
        items += exhibit.compute(seed)
        progress(done / len(exhibits))
    return [
        Reproduction(
            *key,
            title,
            tuple(item for item in items if isinstance(item, Finding)),
            tuple(item for item in items if not isinstance(item, Finding)),
        )
        for key, (title, items) in sorted(parts.items())
    ]
