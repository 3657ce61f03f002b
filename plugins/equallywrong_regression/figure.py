"""Each predictor's posterior and bagged probability, beside the best subsets."""

from typing import TYPE_CHECKING

import numpy as np

from equallywrong.terminal import figure_text, new_figure
from equallywrong_regression.result import Predictor, Selection
from equallywrong_regression.verdicts import STRONG

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {
    "stable": "#2f5d8a",
    "overconfident": "#c8500a",
    "unresolved": "0.3",
    "disfavoured": "0.45",
}
_LONGEST_NAME = 36
_LEAST_DRAWN = 0.005
"""A subset with less would be labelled 0.00."""


def plot_selection(result: Selection, title: str | None = None) -> "Figure":
    """Draw each predictor's posterior and bagged probability, beside the best subsets.

    Parameters
    ----------
    result : Selection
        The result of `select`.
    title : str, optional
        The heading; by default it names the response.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from equallywrong_regression import plot_selection, select
    >>> result = select({"x": [1, 2, 3, 4, 5, 6], "y": [2, 1, 4, 3, 7, 6]}, "y", resamples=20)
    >>> len(plot_selection(result).axes)
    2
    """
    ranked = result.ranked()
    title = f"Predictors of {result.response}" if title is None else title
    with new_figure(title, 9, 2.1 + 0.26 * len(ranked)) as figure:
        left, right = figure.subplots(1, 2, width_ratios=[5, 3], sharey=True)
        _probabilities(left, ranked)
        _subsets(right, result, ranked)
    return figure


def _probabilities(ax: "Axes", ranked: list[Predictor]) -> None:
    rows, colours = range(len(ranked)), [_COLOURS[one.verdict] for one in ranked]
    posterior, bagged = [one.posterior for one in ranked], [one.bagged for one in ranked]
    ax.axvline(STRONG, color="0.5", linewidth=0.8, linestyle="--", zorder=0, label=f"{STRONG:g}")
    ax.hlines(rows, posterior, bagged, colors=colours, linewidth=1.2, zorder=1)
    ax.scatter(posterior, rows, 70, facecolors="white", edgecolors=colours, label="posterior")
    ax.scatter(bagged, rows, 26, colours, label="bagged posterior")
    for row, one in enumerate(ranked):
        ax.text(1.04, row, one.verdict, color=colours[row], fontsize=9, va="center")
    ax.set_yticks(rows, [figure_text(one.name, _LONGEST_NAME) for one in ranked])
    ax.set(xlim=(-0.03, 1.03), ylim=(len(ranked) - 0.5, -0.5), xlabel="probability of inclusion")
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)


def _subsets(ax: "Axes", result: Selection, ranked: list[Predictor]) -> None:
    models = [m for k, m in enumerate(result.models) if not k or m.posterior >= _LEAST_DRAWN]
    rows, columns = np.nonzero([[one.name in m.predictors for m in models] for one in ranked])
    colours = [_COLOURS[ranked[row].verdict] for row in rows]
    ax.bar(columns, 0.8, 0.8, rows - 0.4, color=colours)
    ax.set_xticks(range(len(models)), [f"{m.posterior:.2f}" for m in models], fontsize=8)
    ax.set(xlim=(-0.5, len(models) - 0.5), xlabel="posterior of the subset")
    ax.set_title("the best subsets", fontsize=9)
    ax.tick_params(length=0)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(False)
