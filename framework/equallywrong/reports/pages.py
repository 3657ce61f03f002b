"""Reports as HTML: one page that needs nothing else, or a fragment for a notebook."""

import base64
import html
import io
import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from equallywrong.core.errors import InputError
from equallywrong.io.escaping import printable
from equallywrong.io.writing import check_output, write_whole
from equallywrong.reports.layout import Report, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 130
_PIXELS_AN_INCH, _LEAST_PIXELS_AN_INCH = 90, 60
"""On a narrow screen a figure shrinks only so far, where its text is legible, and then scrolls."""
_SEEN_WHOLE = 9.5
"""In inches. A figure up to this wide, such as a tree, shrinks to fit and can be zoomed."""
_LONG_TABLE = 40
_LONG_CELL = 18
"""A column with more characters in a cell keeps some width, or it would be a word to a line."""
_CODE = re.compile(r"`([\w-]{1,24})`|(?<![\w-])(--[a-z][a-z-]{1,24})")
"""Terms and options, which no line break may split."""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 68rem;
  margin: 2rem auto; padding: 0 1.2rem }
h1, h2, p, nav, caption { overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.15rem; margin-top: 2.6rem; padding-top: .8rem; border-top: 1px solid #ccd3da }
p { max-width: 50rem }
a { color: #2f5d8a }
nav a { margin-right: 1rem; display: inline-block }
.alarm { border-left: 4px solid #a50f15; background: #fdf1f0; padding: .5rem .8rem }
.table { display: inline-block; vertical-align: top; max-width: 100%;
  margin: .6rem 1.6rem .8rem 0 }
.long { max-height: 38rem; border-bottom: 2px dotted #8794a1 }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding-bottom: .3rem;
  max-width: calc(100vw - 2.4rem) }
th, td { padding: .18rem .7rem; text-align: right; white-space: nowrap; vertical-align: top }
th { border-bottom: 1px solid #1c2530; white-space: normal; vertical-align: bottom }
th:not(.words) { max-width: 7rem }
.long th { position: sticky; top: 0; background: #fff }
tbody tr:nth-child(even) { background: #2f5d8a10 }
.figure, .table { overflow: auto; background: linear-gradient(#fff, #fff) left / 14px 100% local,
  linear-gradient(#fff, #fff) right / 14px 100% local,
  linear-gradient(to right, #0005, #0000) left / 14px 100%,
  linear-gradient(to left, #0005, #0000) right / 14px 100%; background-repeat: no-repeat }
.words { text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 44rem }
.prose { min-width: 9rem }
code { white-space: nowrap; font-size: .92em }
.figure { margin: .8rem 0 }
img { display: block; max-width: 100%; height: auto; mix-blend-mode: multiply }
@media screen and (max-width: 50rem) {
  body { margin: 1rem auto; padding: 0 .7rem }
  h1 { font-size: 1.3rem }
  .table { margin-right: 0; display: block }
  table { font-size: .8rem }
  th, td { padding: .18rem .35rem }
  .prose { overflow-wrap: anywhere }
  img { min-width: var(--legible) }
}
@media print { .long { max-height: none } nav { display: none } }
"""
_PAPER = (
    "Yang, Z. and Zhu, T. (2018). Bayesian selection of misspecified models is overconfident and "
    "may cause spurious posterior probabilities for phylogenetic trees. PNAS 115:1854-1859."
)


@frozen(eq=False)
class Section:
    report: Report
    figures: Sequence["Figure"] = ()
    label: str = ""
    """Its name among the links at the top of the page, if its title is too long for that."""


def reworded(section: Section, change: Callable[[str], str]) -> Section:
    """With `change` applied to its title, its paragraphs and the cells of its tables."""
    report = section.report
    blocks = [
        change(block)
        if isinstance(block, str)
        else evolve(block, rows=[list(map(change, row)) for row in block.rows])
        for block in report.blocks
    ]
    alarms = list(map(change, report.alarms))
    changed = evolve(report, title=change(report.title), blocks=blocks, alarms=alarms)
    return evolve(section, report=changed)


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(table: Table) -> str:
    kinds = [""] * len(table.columns)
    for j in table.text_columns & set(range(len(kinds))):
        prose = any(len(row[j]) > _LONG_CELL for row in table.rows)
        kinds[j] = f' class="words{" prose" * prose}"'

    def cell(tag: str, kind: str, text: str) -> str:
        # A tree in Newick has no spaces, and may break after a comma.
        marked = re.sub(r",(?=[^\s\d])", ",<wbr>", _text(text))
        return f"<{tag}{kind}>{marked}</{tag}>"

    def line(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return f"<tr>{''.join(cell(tag, *pair) for pair in pairs)}</tr>\n"

    return (
        f'<div class="table{" long" * (len(table.rows) > _LONG_TABLE)}"><table>'
        f"<caption>{_text(table.title)}</caption>\n<thead>{line('th', table.columns)}</thead>"
        f"<tbody>{''.join(line('td', row) for row in table.rows)}</tbody></table></div>\n"
    )


def _blocks(report: Report, figures: Sequence["Figure"] = ()) -> str:
    """The figures follow the opening paragraphs, since tables can run for many screens."""

    def paragraph(text: str) -> str:
        kind = ' class="alarm"' * (text in report.alarms)
        # A whole command, which ends its paragraph, stays plain text.
        words, *command = _text(text).partition("run-experiment ")
        marked = _CODE.sub(r"<code>\1\2</code>", words) + "".join(command)
        return f"<p{kind}>{marked}</p>\n"

    parts = [paragraph(b) if isinstance(b, str) else _table(b) for b in report.blocks]
    opening = next((j for j, b in enumerate(report.blocks) if isinstance(b, Table)), len(parts))
    return "".join([*parts[:opening], *map(_image, figures), *parts[opening:]])


def _image(figure: "Figure") -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI)
    data = base64.b64encode(buffer.getvalue()).decode()
    about, inches = _text(figure.get_suptitle() or "Figure"), figure.get_figwidth()
    return (
        f'<div class="figure"><img alt="{about}" width="{_PIXELS_AN_INCH * inches:.0f}" '
        f'style="--legible: {_LEAST_PIXELS_AN_INCH * inches * (inches > _SEEN_WHOLE):.0f}px" '
        f'src="data:image/png;base64,{data}"></div>\n'
    )


def fragment(report: Report) -> str:
    """Without styles, which would leak into the rest of a notebook."""
    return f"<p><strong>{_text(report.title)}</strong></p>\n{_blocks(report)}"


def citations(sources: Sequence[str] = (), release: str | None = None) -> Section:
    lines = [f"equallywrong, version {release or version('equallywrong')}.", _PAPER, *sources]
    return Section(Report("What to cite", lines, {}, []))


def page(sections: Sequence[Section]) -> str:
    """The first section's title is the page's. There is no script, and nothing is fetched."""
    title, parts = _text(sections[0].report.title), []
    links = "".join(
        f'<a href="#s{j}">{_text(section.label or section.report.title)}</a> '
        for j, section in enumerate(sections[1:], start=1)
    )
    for j, section in enumerate(sections):
        if j:
            parts.append(f'<h2 id="s{j}">{_text(section.report.title)}</h2>\n')
        parts.append(_blocks(section.report, section.figures))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style></head>\n<body>\n<h1>{title}</h1>\n"
        f"{f'<nav>{links}</nav>' * (len(sections) > 2)}\n{''.join(parts)}</body></html>\n"
    )


def check_page(path: Path) -> None:
    """Refuse a path that cannot take a page, before any work is done."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page {path} must end in .html.")
    check_output(path)


def save_page(report: Report, path: Path, *figures: "Figure") -> None:
    """Write a report as one self-contained web page.

    Parameters
    ----------
    report : Report
        The page's text and tables.
    path : Path
        The file to write, atomically.
    *figures : matplotlib.figure.Figure
        The first goes above the report's tables, and any others below the report.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong.terminal import Report, save_page
    >>> save_page(Report("Tosses", ["7 heads"], {}, []), Path("tosses.html"))
    >>> "7 heads" in Path("tosses.html").read_text("utf-8")
    True
    """
    more = [Section(Report("More figures", [], {}, []), figures[1:])] * (len(figures) > 1)
    write_whole(path, page([Section(report, figures[:1]), *more, citations()]))
