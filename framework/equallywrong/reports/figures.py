"""What every figure shares: its heading, fonts and styles, users' text in it, and its file."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import frozen

from equallywrong.core.batch import Array
from equallywrong.core.errors import InputError
from equallywrong.core.notices import Notice
from equallywrong.io.escaping import printable
from equallywrong.io.writing import check_output, write_whole
from equallywrong.reports.fonts import family_for

if TYPE_CHECKING:  # Matplotlib takes half a second to import, so each function imports it itself.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".png", ".pdf", ".svg")
INK = "#1f4e79"
_NO_FONT = (
    "No installed font has every character of the names, so the figure shows their code points. "
    "Install one, such as Noto Sans CJK, and delete Matplotlib's cached fontlist."
)


@frozen
class Style:
    """Series differ in more than hue, so that they stay apart in grey and for the colour-blind."""

    colour: str
    dashes: Any
    marker: str
    hatch: str
    offset: float
    """Where spaced markers begin, so that those of coinciding curves take turns."""

    def curve(self, ax: "Axes", x: Array, value: Array, error: Array | None, **line: Any) -> None:
        """A line within a band of one error, which is hatched so that others show through it."""
        line = {"linewidth": 1.8, "markersize": 5} | line
        ax.plot(
            x,
            value,
            color=self.colour,
            linestyle=self.dashes,
            marker=self.marker,
            markevery=(self.offset, _MARKER_GAP) if len(x) > _MOST_MARKED else None,
            **line,
        )
        if error is not None:
            edges = value - error, value + error
            fill: dict[str, Any] = {
                "facecolor": (self.colour, 0.06),
                "edgecolor": (self.colour, 0.45),
            }
            ax.fill_between(x, *edges, hatch=self.hatch, linewidth=0.5, **fill)


_MOST_MARKED, _MARKER_GAP = 15, 0.18
"""A curve with more points has evenly spaced markers, since one on each would hide its dashes.
Their gap is a share of the panel's diagonal."""
STYLES = (  # Okabe and Ito's hues, dark and light by turns.
    Style(INK, "-", "o", "|||", 0.0),
    Style("#e69f00", "--", "s", "\\\\\\", 0.06),
    Style("#000000", ":", "^", "///", 0.12),
    Style("#56b4e9", "-.", "D", "...", 0.03),
    Style("#b34700", (0, (7, 2)), "v", "xxx", 0.09),
    Style("#009e73", (0, (4, 1, 1, 1, 1, 1)), "X", "---", 0.15),
)


def figure_text(text: str, longest: int | None = None) -> str:
    """Make users' text fit to draw in a `new_figure`.

    Parameters
    ----------
    text : str
        Such as a model's name.
    longest : int, optional
        Longer text loses its middle.

    Returns
    -------
    str
        It is not read as mathematics. A character that no installed font has becomes its code
        point, with a `Notice`.

    Examples
    --------
    >>> from equallywrong.terminal import figure_text
    >>> figure_text("Drosophila melanogaster", 11)
    'Droso…aster'
    """
    text = printable(text)
    if missing := {c for c in text if not c.isascii() and family_for(c) is None}:
        warnings.warn(_NO_FONT, Notice, stacklevel=1)
        text = text.translate({ord(c): f"<U+{ord(c):04X}>" for c in missing})
    if longest is not None and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"
    return text.replace("$", r"\$")


@contextmanager
def new_figure(title: str, width: float, height: float) -> Iterator["Figure"]:
    """Draw a figure inside a `with` block, at whose end each text gets the fonts that it needs.

    Parameters
    ----------
    title : str
        Its heading, if not empty. Pass any other text of users' through `figure_text`.
    width, height : float
        In inches.

    Yields
    ------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from equallywrong.terminal import figure_text, new_figure
    >>> with new_figure("Tosses", 4, 3) as figure:
    ...     _ = figure.add_subplot().bar([figure_text("heads")], [7])
    >>> figure.get_suptitle()
    'Tosses'
    """
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.text import Text

    figure = Figure((width, height), layout=ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08))
    if title:
        figure.suptitle(figure_text(title), fontsize=13, wrap=True)
    yield figure
    for text in figure.findobj(Text):
        needed = (family_for(c) for c in text.get_text() if not c.isascii())
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, needed)])))


def add_axes(figure: "Figure", *position: Any) -> "Axes":
    ax: Axes = figure.add_subplot(*position)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


@contextmanager
def grid(
    count: int, title: str, columns: int | None = None, panel: tuple[float, float] = (3.6, 3.3)
) -> Iterator[tuple["Figure", list["Axes"]]]:
    """A `new_figure` of `count` panels, each of the width and height in `panel`."""
    columns = columns or (count if count <= 4 else 3 if count in (5, 6, 9) else 4)
    rows = math.ceil(count / columns)
    with new_figure(title, max(panel[0] * columns, 6), panel[1] * rows + 0.5) as figure:
        yield figure, [add_axes(figure, rows, columns, index + 1) for index in range(count)]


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
