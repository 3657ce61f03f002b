"""Figures of the distribution of support: histograms, and triangles for three models."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.io.escaping import printable
from equallywrong.io.paths import without_folders
from equallywrong.io.writing import check_output, write_whole
from equallywrong.reports.layout import size_text
from equallywrong.reproduction.exhibits import Chart, Panel
from equallywrong.simulation.statistics import BINS, SIDE
from equallywrong.simulation.summary import Summary

if TYPE_CHECKING:  # Matplotlib takes half a second to import, so each function imports it itself.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from equallywrong.forecasts.forecast import Forecast

FORMATS = (".png", ".pdf", ".svg")
INK = "#2f5d8a"
COLOURS = INK, "#e08214", "#009e73", "#a50f15", "#7fb3d5", "#6a3d9a"


def label(text: str) -> str:
    """Users' text, kept from being read as mathematics."""
    return printable(text).replace("$", r"\$")


def _axes(figure: "Figure", *position: Any) -> "Axes":
    ax: Axes = figure.add_subplot(*position)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _figure(title: str, width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(label(title), fontsize=10, wrap=True)
    return figure


def grid(count: int, title: str, columns: int | None = None) -> tuple["Figure", list["Axes"]]:
    columns = columns or (count if count <= 5 else 3 if count in (6, 9) else 4)
    rows = math.ceil(count / columns)
    figure = _figure(title, max(3.4 * columns, 6), 3.1 * rows + 0.4)
    return figure, [_axes(figure, rows, columns, index + 1) for index in range(count)]


def plot_distributions(summary: Summary) -> "Figure":
    """Plot the distribution of support over data sets: histograms, or ternary plots for 3 models.

    Parameters
    ----------
    summary : Simulation or Forecast
        The result of `run` or `forecast`.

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
    figure, axes = grid(len(summary.histograms), without_folders(summary.name), columns)
    for ax, (method, n) in zip(axes, ((m, n) for m in methods for n in sizes), strict=True):
        _panel(ax, summary.histograms[n, method], summary.models, f"{method}, n = {size_text(n)}")
    _share_axes(axes)
    return figure


def plot_forecast(result: "Forecast") -> "Figure":
    """Plot the probability of strong support against n, above its distribution at each n.

    Parameters
    ----------
    result : Forecast
        The result of `forecast`. Its first six sizes get a panel.

    Returns
    -------
    matplotlib.figure.Figure
        The curves have bands of one error.

    Examples
    --------
    >>> import equallywrong as ew
    >>> figure = ew.plot_forecast(ew.forecast(ew.experiment("fair-coin"), n=1000))
    >>> figure.axes[0].get_xlabel()
    'n'
    """
    shown = list(result.histograms.items())[:6]
    figure = _figure(without_folders(result.name), max(7.5, 2.9 * len(shown)), 6.6)
    cells = figure.add_gridspec(2, len(shown), height_ratios=[1.15, 1])
    ax = _axes(figure, cells[0, :])
    curves = {"best>0.95": INK, "wrong>0.95": "#e08214", "wrong>0.99": "#a50f15"}
    if result.best is None:
        curves = {"max>0.95": INK, "max>0.99": "#7fb3d5"}
    for statistic, colour in curves.items():
        points = [(r.n, r.value, r.error) for r in result.curve if r.statistic == statistic]
        n, value, error = np.array(points).T
        ax.plot(n, value, color=colour, label=statistic)
        ax.fill_between(n, value - error, value + error, color=colour, alpha=0.2, linewidth=0)
    if result.twilight is not None and result.best is not None:
        text = f"a wrong model passes {result.support:g} in over {100 * result.level:g}%"
        ax.axvspan(
            result.twilight[0], min(result.twilight[1], n[-1]), color="0.93", zorder=0, label=text
        )
    ax.set(
        xscale="log", xlabel="n", ylabel="share of data sets", ylim=(0, 1.02), xlim=(n[0], n[-1])
    )
    ax.legend(fontsize=9, framealpha=1, edgecolor="0.8")
    panels = [_axes(figure, cells[1, j]) for j in range(len(shown))]
    for panel, ((size, _), counts) in zip(panels, shown, strict=True):
        _panel(panel, counts, result.models, f"n = {size_text(size)}")
    _share_axes(panels)
    return figure


def plot_panels(panels: Sequence[Panel | Chart]) -> "Figure":
    figure, axes = grid(len(panels), "")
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
    ax.set_title(label(chart.title), fontsize=10)
    ax.set(xlabel=label(chart.x_label), ylabel=label(chart.y_label))
    if chart.kind == "surface":
        ((name, heights),) = chart.series.items()
        filled = ax.contourf(chart.x, chart.y, heights, levels=12, cmap="YlGnBu")
        ax.figure.colorbar(filled, label=label(name))
        return
    places, width = np.arange(len(chart.x)), 0.8 / len(chart.series)
    for j, (name, rows) in enumerate(chart.series.items()):
        values, errors, *_ = *np.atleast_2d(rows), None
        colour, text = COLOURS[j % len(COLOURS)], label(name)
        if chart.kind == "bars":
            at = places - 0.4 + (j + 0.5) * width
            ax.bar(at, values, width, yerr=errors, color=colour, label=text)
        else:
            style = ("-", "--", ":", "-.")[j % 4]
            ax.errorbar(chart.x, values, errors, linestyle=style, color=colour, label=text)
    if chart.kind == "bars":
        crowded = len(places) > 4
        names = [label(str(x)).replace(" ", " " if crowded else "\n") for x in chart.x]
        ax.set_xticks(places, names, fontsize=7, rotation=90 * crowded)
    if chart.kind == "log-lines":
        ax.set_xscale("log")
    # The legend sits between the title and the data, where it can cover neither.
    columns = 2 if len(chart.series) == 4 else 3
    ax.legend(
        fontsize=7,
        frameon=False,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        borderaxespad=0,
        columnspacing=1,
    )
    pad = 8 + 11 * math.ceil(len(chart.series) / columns)
    ax.set_title(label(chart.title), fontsize=10, pad=pad)


def _panel(ax: "Axes", counts: Array, models: Sequence[str], title: str) -> None:
    ax.set_title(label(title), fontsize=10)
    shares = counts / counts.sum()
    if counts.ndim == 3:
        _triangle(ax, shares, models)
        return
    ax.stairs(shares, np.linspace(0, 1, BINS + 1), fill=True, color=INK)
    across = f"support for {label(models[0])}" if len(models) == 2 else "largest support"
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
        text = f"{label(name)}\nover 0.95 in {share:.0%}"
        ax.annotate(
            text,
            (x, y),
            (0, 9 if y else -9),
            textcoords="offset points",
            ha="center",
            va="bottom" if y else "top",
            fontsize=8,
        )
    ax.set(xlim=(-0.12, 1.12), ylim=(-0.18, 1.06), aspect="equal")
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
    bar = ax.figure.colorbar(ax.collections[0], ax.inset_axes((0.88, 0.55, 0.03, 0.4)))
    bar.set_label("share of data sets", fontsize=7)
    bar.ax.yaxis.set_label_position("left")
    bar.ax.tick_params(labelsize=7)


def check_figure(path: Path) -> None:
    """Refuse a path that cannot take a figure, before any work is done.

    Parameters
    ----------
    path : Path
        It must end in .png, .pdf or .svg, and be writable.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong.terminal import check_figure
    >>> check_figure(Path("figure.png"))
    """
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"The plot file {path} must end in {', '.join(FORMATS)}.")
    check_output(path)


def save_figure(figure: "Figure", path: Path) -> None:
    """Write a figure atomically.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        What to write.
    path : Path
        Its suffix gives the format: .png, .pdf or .svg.

    Examples
    --------
    >>> from pathlib import Path
    >>> from matplotlib.figure import Figure
    >>> from equallywrong.terminal import save_figure
    >>> save_figure(Figure(), Path("empty.svg"))
    """
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=150)
    write_whole(path, buffer.getvalue())
