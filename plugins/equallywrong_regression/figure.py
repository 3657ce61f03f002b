"""Each predictor's posterior and bagged probability, beside the best subsets."""

from typing import TYPE_CHECKING

import numpy as np

from equallywrong.extending import printable
from equallywrong_regression.result import Predictor, Selection
from equallywrong_regression.verdicts import STRONG

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {
    "stable": "#2f5d8a",
    "overconfident": "#c8500a",
    "unresolved": "0.3",
    "disfavoured": "0.55",
}
_LONGEST_NAME = 36
_LEAST_DRAWN = 0.005
"""A subset with less would be labelled 0.00."""


def plot_selection(result: Selection, title: str = "") -> "Figure":
    """Draw each predictor's posterior and bagged probability, beside the best subsets.

    Parameters
    ----------
    result : Selection
        The result of `select`.
    title : str
        Added to the figure's heading, such as the name of the data.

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
    from matplotlib.figure import Figure

    ranked = result.ranked()
    figure = Figure(figsize=(9, 1.9 + 0.26 * len(ranked)), layout="constrained")
    heading = f"Predictors of {_shortened(result.response)}" + f" in {_shortened(title)}" * bool(
        title
    )
    figure.suptitle(heading, fontsize=11, parse_math=False)
    left, right = figure.subplots(1, 2, width_ratios=[5, 3], sharey=True)
    _probabilities(left, ranked)
    _subsets(right, result, ranked)
    return figure


def _shortened(name: str) -> str:
    half, name = _LONGEST_NAME // 2, printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _probabilities(ax: "Axes", ranked: list[Predictor]) -> None:
    rows, colours = range(len(ranked)), [_COLOURS[one.verdict] for one in ranked]
    posterior, bagged = [one.posterior for one in ranked], [one.bagged for one in ranked]
    ax.axvline(STRONG, color="0.75", linewidth=0.8, linestyle="--", zorder=0)
    ax.hlines(rows, posterior, bagged, colors=colours, linewidth=1.2, zorder=1)
    ax.scatter(posterior, rows, 70, facecolors="white", edgecolors=colours, label="posterior")
    ax.scatter(bagged, rows, 26, colours, label="bagged")
    for row, one in enumerate(ranked):
        ax.text(1.04, row, one.verdict, color=colours[row], fontsize=8, va="center")
    ax.set_yticks(rows, [_shortened(one.name) for one in ranked], fontsize=9, parse_math=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(len(ranked) - 0.5, -0.5), xlabel="probability of inclusion")
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def _subsets(ax: "Axes", result: Selection, ranked: list[Predictor]) -> None:
    models = [m for k, m in enumerate(result.models) if not k or m.posterior >= _LEAST_DRAWN]
    rows, columns = np.nonzero([[one.name in m.predictors for m in models] for one in ranked])
    colours = [_COLOURS[ranked[row].verdict] for row in rows]
    ax.bar(columns, 0.8, 0.8, rows - 0.4, color=colours)
    ax.set_xticks(range(len(models)), [f"{m.posterior:.2f}" for m in models], fontsize=7)
    ax.set(xlim=(-0.5, len(models) - 0.5), xlabel="posterior of the subset")
    ax.set_title("the best subsets", fontsize=9)
    ax.tick_params(length=0)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(False)
