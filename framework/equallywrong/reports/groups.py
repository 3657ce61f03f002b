"""The sampling unit in words, and each group's lead as a table and a figure."""

import re
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from equallywrong.diagnosis.dependence import Dependence, GroupLead
from equallywrong.reports.figures import STYLES, figure_text, grid
from equallywrong.reports.layout import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_FOR, _SHOWN_AGAINST = 5, 3
"""The groups in a table, which then fits a screen."""
_SUSPICIOUS = 2
"""Chance alone widens an error so much in fewer than one data set of 100,000."""
_MOST_NAMED, _LONGEST_NAME = 40, 36
"""More or longer names would not fit beside a panel."""
_HEADING_WIDTH = 50
"""So many characters fit above the bars, beside the longest names."""


def dependence_text(dependence: Dependence, widening: str = "") -> str:
    """Say in one line what the unit was, and by how much dependence widened the error.

    Parameters
    ----------
    dependence : Dependence
        As a `Diagnosis` holds it.
    widening : str
        Words in place of its own factor, as for a range of several.

    Returns
    -------
    str

    Examples
    --------
    >>> from equallywrong.extending import Dependence
    >>> from equallywrong.terminal import dependence_text
    >>> dependence_text(Dependence("groups", "gene", 29, 2.5, "gene"))
    'Unit: the gene (29 of them). Differences between genes widened the error 2.5 times.'
    """
    unit, groups = dependence.unit, f"{dependence.group_noun}s"
    text = f"Unit: the {unit} ({dependence.count:,} of them)"
    if dependence.basis == "independent":
        return f"{text}, taken as independent."
    widening = widening or f"{dependence.widening:.1f}"
    effect = (
        "did not widen the error" if widening == "1.0" else f"widened the error {widening} times"
    )
    if dependence.basis == "groups":
        return f"{text}. Differences between {groups} {effect}."
    text = f"{text}, in the order given. Dependence along it {effect}."
    if few := len(dependence.groups):
        return f"{text} With only {few} {groups}, the verdict is about these {groups} alone."
    if dependence.widening > _SUSPICIOUS:
        return f"{text} Give any groups with --groups; for sorted data, give --independent."
    return text


def group_table(
    dependence: Dependence, leader: str, rival: str, measure: str = "log-likelihood"
) -> list[Table]:
    """Tabulate the groups that most favour each of two models.

    Parameters
    ----------
    dependence : Dependence
        Of the leader's lead over the rival.
    leader, rival : str
        Their names.
    measure : str
        What the leads are in.

    Returns
    -------
    list of Table
        One table, or none if no group has a lead.

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.terminal import group_table
    >>> result = ew.diagnose([1, 1, 1, 0], "fair-coin", groups=["a", "a", "b", "c"], methods=[])
    >>> group_table(result.dependence, result.winner, result.runner_up)[0].rows[0]
    ['a', '2', '0.81']
    """
    ranked, noun = _ranked(dependence), dependence.group_noun
    title = (
        f"Of {len(ranked):,} {noun}s, {dependence.favouring:,} favour {leader} and "
        f"{dependence.opposing:,} favour {rival}"
    )
    if blind := sum(not group.decisive for group in ranked):
        title += f"; {blind:,}, marked *, lack the data to tell"
    if 0 < (carrying := len(dependence.carried_by)) < len(ranked):
        title += f". Without {carrying:,} of them, the lead is gone"
    rows = [[_name(group), f"{group.size:,}", f"{group.lead:.2f}"] for group in ranked]
    if len(rows) > _SHOWN_FOR + _SHOWN_AGAINST + 1:
        rest = ranked[_SHOWN_FOR:-_SHOWN_AGAINST]
        size, lead = sum(group.size for group in rest), sum(group.lead for group in rest)
        rows[_SHOWN_FOR:-_SHOWN_AGAINST] = [[f"{len(rest):,} others", f"{size:,}", f"{lead:.2f}"]]
    return [Table(title, [noun, "size", f"lead in {measure}"], rows)] * any(
        group.lead for group in ranked
    )


def _name(group: GroupLead) -> str:
    return group.name if group.decisive else f"{group.name} *"


def _ranked(dependence: Dependence) -> list[GroupLead]:
    return sorted(dependence.groups, key=lambda group: -group.lead)


def plot_group_leads(
    panels: Mapping[str, Dependence], title: str = "", measure: str = "log-likelihood"
) -> "Figure":
    """Draw each group's lead in log-likelihood, the largest first.

    Parameters
    ----------
    panels : mapping of str to Dependence
        A title for each comparison, and its groups.
    title : str
        The figure's heading.
    measure : str
        What the leads are in.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import equallywrong as ew
    >>> from equallywrong.terminal import plot_group_leads
    >>> result = ew.diagnose([1, 1, 1, 0], "fair-coin", groups=["a", "a", "b", "c"], methods=[])
    >>> len(plot_group_leads({"H2 against H1": result.dependence}).axes)
    1
    """
    count = max(len(dependence.groups) for dependence in panels.values())
    height = max(3, 1.6 + 0.16 * count) if count <= _MOST_NAMED else 3.5
    with grid(len(panels), title, min(len(panels), 2), (6.5, height)) as (figure, axes):
        for ax, (name, dependence) in zip(axes, panels.items(), strict=True):
            lines = re.split(" (?=against )", name) if len(name) > _HEADING_WIDTH else [name]
            wrapped = (textwrap.fill(figure_text(line), _HEADING_WIDTH) for line in lines)
            ax.set_title("\n".join(wrapped), fontsize=10)
            _bars(ax, dependence, measure)
    return figure


def _bars(ax: "Axes", dependence: Dependence, measure: str) -> None:
    ranked = _ranked(dependence)
    leads, edges = np.array([group.lead for group in ranked]), np.arange(len(ranked) + 1) + 0.5
    # A group that the rival finds impossible runs off the axis.
    longest = abs(leads[np.isfinite(leads)]).max(initial=1e-3)
    leads = np.minimum(leads, 2 * longest)
    for values, style in zip((leads.clip(min=0), leads.clip(max=0)), STYLES, strict=False):
        ax.stairs(values, edges, orientation="horizontal", fill=True, color=style.colour)
    ax.axvline(0, color="0.3", linewidth=0.6)
    tally = f"{dependence.favouring:,} for, {dependence.opposing:,} against"
    blind = "\n* lacks the data to tell" * any(not group.decisive for group in ranked)
    ax.set(ylim=edges[[-1, 0]], xlabel=f"lead in {measure} ({tally}){blind}")
    if len(ranked) > _MOST_NAMED:
        ax.set_ylabel(figure_text(f"{dependence.group_noun}s, by rank"))
        return
    ax.hlines(edges, leads.min(initial=0), leads.max(initial=0), color="white", linewidth=1)
    names = [figure_text(_name(group), _LONGEST_NAME) for group in ranked]
    ax.set_yticks(edges[1:] - 0.5, names, fontsize=8)
