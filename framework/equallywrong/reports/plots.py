"""Figures of the distribution of support: histograms, and triangles for three models."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.io.paths import without_folders
from equallywrong.reports.figures import INK, STYLES, add_axes, figure_text, grid, new_figure
from equallywrong.reports.layout import size_text
from equallywrong.reports.words import in_words
from equallywrong.reproduction.exhibits import Chart, Panel
from equallywrong.simulation.statistics import BINS, SIDE
from equallywrong.simulation.summary import Summary

if TYPE_CHECKING:  # Matplotlib takes half a second to import, so each function imports it itself.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from equallywrong.forecasts.forecast import Forecast

_LONGEST_NAME = 24
"""Two models' names fit side by side under a triangle."""
_HEADING_WIDTH, _LEGEND_WIDTH = 38, 52
"""So many characters fit across a panel. A legend's symbol takes eight."""


def plot_distributions(summary: Summary, title: str | None = None) -> "Figure":
    """Plot the distribution of support over data sets: histograms, or ternary plots for 3 models.

    Parameters
    ----------
    summary : Simulation or Forecast
        The result of `run` or `forecast`.
    title : str, optional
        The heading; by default, the experiment's name.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each n, in a row for each method.

    Examples
    --------
    >>> import equallywrong as ew
    >>> result = ew.run(ew.experiment("fair-coin"), n=[100, 1000], replicates=100)
    >>> len(ew.plot_distributions(result).axes)
    2
    """
    sizes, methods = (list(dict.fromkeys(keys)) for keys in zip(*summary.histograms, strict=True))
    columns = len(sizes) if len(methods) > 1 and len(sizes) > 1 else None
    title = without_folders(summary.name) if title is None else title
    with grid(len(summary.histograms), title, columns) as (figure, axes):
        for ax, (method, n) in zip(axes, ((m, n) for m in methods for n in sizes), strict=True):
            heading = f"{in_words(method)}, n = {size_text(n)}"
            _panel(ax, summary.histograms[n, method], summary.models, heading)
        _share_axes(axes)
    return figure


def plot_forecast(result: "Forecast", title: str | None = None) -> "Figure":
    """Plot the probability of strong support against n, above its distribution at each n.

    Parameters
    ----------
    result : Forecast
        The result of `forecast`. Its first six sizes get a panel.
    title : str, optional
        The heading; by default, the experiment's name.

    Returns
    -------
    matplotlib.figure.Figure
        The curves have bands of one error.

    Examples
    --------
    >>> import equallywrong as ew
    >>> figure = ew.plot_forecast(ew.forecast(ew.experiment("fair-coin"), n=1000))
    >>> figure.axes[0].get_xlabel()
    'sample size, n'
    """
    shown = list(result.histograms.items())[:6]
    title = without_folders(result.name) if title is None else title
    with new_figure(title, max(9, 3.3 * len(shown)), 7.6) as figure:
        cells = figure.add_gridspec(2, len(shown), height_ratios=[1.15, 1])
        _curves(add_axes(figure, cells[0, :]), result)
        panels = [add_axes(figure, cells[1, j]) for j in range(len(shown))]
        for panel, ((size, _), counts) in zip(panels, shown, strict=True):
            _panel(panel, counts, result.models, f"n = {size_text(size)}")
        _share_axes(panels)
    return figure


def _curves(ax: "Axes", result: "Forecast") -> None:
    statistics = ["best>0.95", "wrong>0.95", "wrong>0.99"]
    if result.best is None:
        statistics = ["max>0.95", "max>0.99"]
    for statistic, style in zip(statistics, STYLES, strict=False):
        points = [(r.n, r.value, r.error) for r in result.curve if r.statistic == statistic]
        n, value, error = np.array(points).T
        style.curve(ax, n, value, error, label=in_words(statistic))
    if result.twilight is not None and result.best is not None:
        first, last = result.twilight[0], min(result.twilight[1], n[-1])
        text = f"a wrong model passes {result.support:g} in over {100 * result.level:g}%"
        ax.axvspan(first, last, 0.96, 1, color="0.6", linewidth=0, label=f"sizes where {text}")
        ax.vlines([first, last], 0, 1.1, color="0.6", linewidth=0.6, zorder=0)
    ax.set(xscale="log", xlim=(n[0], n[-1]), ylim=(-0.02, 1.1))
    ax.set(xlabel="sample size, n", ylabel="share of data sets\n(bands: ± one error)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, handlelength=3.5)


def plot_panels(panels: Sequence[Panel | Chart], title: str = "") -> "Figure":
    with grid(len(panels), title, panel=(4, 3.6)) as (figure, axes):
        for ax, panel in zip(axes, panels, strict=True):
            if isinstance(panel, Chart):
                _chart(ax, panel)
                continue
            (((n, _), counts),) = panel.summary.histograms.items()
            _panel(ax, counts, panel.summary.models, f"{panel.title}, n = {size_text(n)}")
        _add_colour_bar(axes)
    return figure


def _chart(ax: "Axes", chart: Chart) -> None:
    """A series of two rows is values and their standard errors."""
    _heading(ax, chart.title)
    ax.set(xlabel=figure_text(chart.x_label), ylabel=figure_text(chart.y_label))
    if chart.kind == "surface":
        ((name, heights),) = chart.series.items()
        filled = ax.contourf(chart.x, chart.y, heights, levels=12, cmap="YlGnBu")
        ax.figure.colorbar(filled, label=figure_text(name))
        return
    places, width = np.arange(len(chart.x)), 0.8 / len(chart.series)
    for j, (name, rows) in enumerate(chart.series.items()):
        values, errors, *_ = *np.atleast_2d(rows), None
        style, text = STYLES[j % len(STYLES)], figure_text(in_words(name))
        if chart.kind == "bars":
            at = places - 0.4 + (j + 0.5) * width
            # The first two colours are a dark and a light one, so they need no hatching.
            fill: dict[str, Any] = {"facecolor": style.colour}
            if j >= 2:
                fill = {"facecolor": "white", "hatch": style.hatch}
            ax.bar(at, values, width, yerr=errors, label=text, edgecolor=style.colour, **fill)
        else:
            style.curve(ax, np.array(chart.x), values, errors, label=text)
    if chart.kind == "bars":
        crowded = len(places) > 4
        names = [figure_text(str(x)) for x in chart.x]
        names = names if crowded else [name.replace(" ", "\n") for name in names]
        ax.set_xticks(places, names, fontsize=8, rotation=90 * crowded)
    if chart.kind == "log-lines":
        ax.set_xscale("log")
    # The legend sits between the title and the data, where it can cover neither.
    longest = max(len(in_words(name)) for name in chart.series)
    columns = max(1, _LEGEND_WIDTH // (longest + 8))
    ax.legend(
        fontsize=8,
        frameon=False,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        borderaxespad=0,
        columnspacing=1,
        handlelength=2 if chart.kind == "bars" else 3,
    )
    _heading(ax, chart.title, 8 + 12 * math.ceil(len(chart.series) / columns))


def _heading(ax: "Axes", title: str, pad: float | None = None) -> None:
    ax.set_title(textwrap.fill(figure_text(title), _HEADING_WIDTH), fontsize=11, pad=pad)


def _panel(ax: "Axes", counts: Array, models: Sequence[str], title: str) -> None:
    _heading(ax, title, 12 if counts.ndim == 3 else None)
    shares = counts / counts.sum()
    if counts.ndim == 3:
        _triangle(ax, shares, models)
        return
    ax.stairs(shares, np.linspace(0, 1, BINS + 1), fill=True, color=INK)
    first = figure_text(models[0], _LONGEST_NAME)
    across = f"support for {first}" if len(models) == 2 else "largest support"
    ax.set(xlim=(0, 1), xlabel=across, ylabel="share of data sets")


def _triangle(ax: "Axes", shares: Array, models: Sequence[str]) -> None:
    """A ternary plot: each corner is certainty of one model, and the centre is a third for each."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import LogNorm
    from matplotlib.patches import Polygon

    corners = np.array([[0.5, math.sqrt(0.75)], [0, 0], [1, 0]])
    cells = np.argwhere(shares > 0)
    shapes = np.array([[[0, 0], [1, 0], [0, 1]], [[1, 1], [1, 0], [0, 1]]])
    outlines = (cells[:, None, :2] + shapes[cells[:, 2]]) / SIDE
    tiles = PolyCollection(
        list(corners[2] + outlines @ (corners[:2] - corners[2])),
        array=shares[shares > 0],
        cmap="YlGnBu",
        norm=LogNorm(1e-4, 0.5, clip=True),
        edgecolors="face",
        linewidths=0.2,
    )
    border = Polygon(corners, fill=False, linewidth=0.6, edgecolor="0.4", zorder=3)
    ax.add_patch(border)
    ax.add_collection(tiles).set_clip_path(border)
    # A corner's cell is a speck, however much it holds, so its share is written out.
    near = shares[-1, 0, 0], shares[0, -1, 0], shares[0, 0, 0]
    for name, (x, y), share in zip(models, corners, near, strict=True):
        ax.scatter([x], [y], s=280 * share, color="#081d58", zorder=4, clip_on=False, linewidths=0)
        text = f"{figure_text(name, _LONGEST_NAME)}\nover 0.95 in {share:.0%}"
        ax.annotate(
            text,
            (x, y),
            (24 - 48 * x, 9 if y else -9),
            textcoords="offset points",
            ha="center",
            va="bottom" if y else "top",
            fontsize=9,
        )
    ax.set(xlim=(-0.08, 1.08), ylim=(-0.18, 1.08), aspect="equal")
    ax.set_axis_off()


def _share_axes(axes: Sequence["Axes"]) -> None:
    """Give panels that are to be compared one scale."""
    histograms = [ax for ax in axes if ax.axison]
    top = max((ax.get_ylim()[1] for ax in histograms), default=1)
    for ax in histograms:
        ax.set_ylim(0, top)
    _add_colour_bar(axes)


def _add_colour_bar(axes: Sequence["Axes"]) -> None:
    """Every triangle has the same colours, so only the last explains them."""
    if not (triangles := [ax for ax in axes if not ax.axison]):
        return
    ax = triangles[-1]
    bar = ax.figure.colorbar(ax.collections[0], ax.inset_axes((0.92, 0.5, 0.03, 0.42)))
    bar.set_ticks([1e-4, 1e-3, 0.01, 0.1], labels=["0.01%", "0.1%", "1%", "10%"])
    bar.minorticks_off()
    bar.set_label("share of data sets", fontsize=8)
    bar.ax.yaxis.set_label_position("left")
    bar.ax.tick_params(labelsize=8)
