"""A paper's numbers beside our own. The printed and right values are claims, never inputs."""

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
    """One claim. Numbers to compare with are text, since their last digit sets the tolerance."""

    label: str
    computed: float | str
    printed: str | None
    error: float = field(default=0.0, kw_only=True)
    printed_error: float = field(default=0.0, kw_only=True)
    right: str | None = field(default=None, kw_only=True)
    """The outcome to expect, from an independent calculation, if it is better than the printed one.

    Only this can show the paper wrong. Without it, a disagreement counts as ours.
    """
    right_error: float = field(default=0.0, kw_only=True)
    argued: bool = field(default=False, kw_only=True)
    """Whether the paper argues for the printed value, so that a wrong one is no mere misprint."""

    def __attrs_post_init__(self) -> None:
        if not all(isinstance(own, str | None) for own in (self.printed, self.right)):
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
    """One panel of a figure: the distribution of support in a summary of one n and one method."""

    title: str
    summary: Summary

    def __attrs_post_init__(self) -> None:
        if len(self.summary.histograms) != 1:
            raise InputError(f"The panel {self.title!r} needs a run of one n and one method.")


@frozen(eq=False)
class Chart:
    """One panel of a figure: named series of values over `x`.

    A series of two rows is values and their errors. A surface has one series, of shape
    (len(y), len(x)).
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
    """A table, figure or passage of a paper. Several plugins may each give a part of one."""

    paper: str
    name: str
    title: str
    compute: Callable[[int], Iterable[Finding | Panel | Chart]]
    """Called with the seed."""


@frozen(eq=False)
class Reproduction(Displayable):
    reporter = "equallywrong.reports.reproduction:describe_reproductions"

    paper: str
    name: str
    title: str
    findings: tuple[Finding, ...]
    panels: tuple[Panel | Chart, ...]


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9/]", "", name.lower()).replace("figure", "fig")


def choose(exhibits: Sequence[Exhibit], names: Iterable[str]) -> list[Exhibit]:
    """Those that papers' names, exhibits' names or `paper/exhibit` select; all if none is given."""

    def aliases(exhibit: Exhibit) -> list[str]:
        whole = re.sub(r"(?<=\d)[a-z]$", "", exhibit.name)  # fig-3 takes in fig-3a
        own = [exhibit.name, whole]
        return [exhibit.paper, *own, *(f"{exhibit.paper}/{name}" for name in own)]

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
