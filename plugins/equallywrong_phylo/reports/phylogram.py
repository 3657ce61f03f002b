"""A phylogram of an audited tree, on which branches that are not stable are flagged."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from equallywrong.terminal import figure_text, new_figure
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files.annotations import (
    Annotation,
    Annotations,
    flag,
    flag_colour,
    support_label,
)
from equallywrong_phylo.tree_files.rooting import root_edge, root_side

if TYPE_CHECKING:  # Matplotlib takes half a second to import.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INK = "#333333"
_MARKERS = {
    "overconfident": "D",
    "model-dependent": "^",
    "unresolved": "o",
    "disfavoured": "v",
    "refuted": "X",
    "unfinished": "P",
    "not audited": "s",
}
_LONGEST_NAME = 60
_SHADE = 0.7
"""It gives each colour a contrast with white of about 4.5 or more."""
_ROW_HEIGHT = 2.3 / 72
"""In inches for each point of the font. A node's label lies between two rows of names, so a row
is a little over two lines high."""
_LEGEND_COLUMNS = 4
"""So many of the longest verdicts fit across the narrowest figure."""


@attrs.frozen
class Segment:
    """A horizontal line from `start` to its node at `x`, joined to its parent's row."""

    node: int
    edge: int
    start: float
    x: float
    y: float
    parent_y: float


def plot_audit(
    topology: Topology,
    lengths: Sequence[float],
    annotations: Annotations,
    title: str,
    outgroup: Sequence[str] = (),
    subtitle: str = "",
) -> "Figure":
    """Ladderised, with `lengths` by edge number and annotations by split. Without an `outgroup`
    it is rooted at the midpoint."""
    names = [_name(name, row) for row, name in enumerate(topology.taxa, 1)]
    labels = {split: figure_text(_label(note)) for split, note in annotations.items()}
    font = 10 if len(names) <= 30 else 8
    size = (7.5 + 0.008 * font * max(map(len, names)), 2.3 + (len(names) + 1) * font * _ROW_HEIGHT)
    with new_figure(title, *size) as figure:
        ax = figure.add_subplot()
        ax.set_title(figure_text(subtitle), fontsize=10, wrap=True, loc="left")
        branches = lay_out(topology, lengths, outgroup)
        _draw(ax, branches, topology.edges, annotations, names, labels, font)
        _legend(figure, ax, annotations, _rooting(topology, outgroup))
    return figure


def _name(name: str, row: int) -> str:
    """One that no font can draw is told by its place in the alignment too."""
    text = figure_text(name, _LONGEST_NAME)
    return f"taxon {row}: {text}" if "<U+" in text else text


def _label(note: Annotation) -> str:
    parts = [
        f"#{note['number']}" if "number" in note else "",
        support_label(note),
        f"[{note['given']}]" if "given" in note else "",
        "†" * ("long_branches" in note),
    ]
    return " ".join(filter(None, parts))


def _rooting(topology: Topology, outgroup: Sequence[str]) -> str:
    if not outgroup:
        return "Rooted at the midpoint for display."
    if root_side(topology, outgroup).bit_count() == len(outgroup):
        return "Rooted on the outgroup."
    return "Rooted on part of the outgroup, which is not a clade."


def _draw(
    ax: "Axes",
    branches: Sequence[Segment],
    edges: Sequence[int],
    annotations: Annotations,
    names: Sequence[str],
    labels: Mapping[int, str],
    font: int,
) -> None:
    count = len(names)
    notes = [annotations.get(edges[branch.edge], {}) for branch in branches]
    colours = [flag_colour(note) for note in notes]
    ax.vlines(
        [b.start for b in branches],
        [b.parent_y for b in branches],
        [b.y for b in branches],
        _INK,
        lw=1,
        capstyle="projecting",
    )
    ax.hlines(
        [b.y for b in branches],
        [b.start for b in branches],
        [b.x for b in branches],
        [colour or _INK for colour in colours],
        lw=[2.5 if colour else 1 for colour in colours],
    )
    # The root cuts one edge in two, and only its longer part is marked.
    spare = min(branches[:2], key=lambda branch: (branch.node >= count, branch.x))
    for branch, note, colour in zip(branches, notes, colours, strict=True):
        if branch.node < count:
            _write(ax, branch, names[branch.node], font, "black")
        elif note and branch is not spare:
            _write(
                ax,
                branch,
                labels[edges[branch.edge]],
                font - 1,
                _darker(colour) if colour else "#595959",
                bold=bool(colour),
            )
            _mark(ax, branch, note)
    depth = max(branch.x for branch in branches) or 1.0
    _scale_bar(ax, depth, count + 0.3)
    ax.set(xlim=(-0.02 * depth, 1.02 * depth), ylim=(count + 0.8, -0.7))
    ax.set_axis_off()


def lay_out(
    topology: Topology, lengths: Sequence[float], outgroup: Sequence[str] = ()
) -> list[Segment]:
    """Every branch, the two at the root first. Tips are on rows 0 to n-1.

    A node lies in the gap below its first subtree. No line crosses that gap to its right, so
    its label is clear of the tree and of other labels however short the branches are.
    """
    lengths = [max(length, 0.0) for length in lengths]
    if outgroup:
        root, *ends = root_edge(topology, outgroup)
        reach = dict.fromkeys(ends, lengths[root] / 2)
    else:
        root, reach = _midpoint(topology, lengths)
    children = {node: pairs for end in reach for node, pairs in topology.traversal(end, root)}
    children[-1] = [(end, root) for end in reach]
    sizes = dict.fromkeys(range(len(topology.taxa)), 1)
    for node, pairs in children.items():
        pairs.sort(key=lambda pair: sizes[pair[0]])
        sizes[node] = sum(sizes[child] for child, _ in pairs)

    def row(node: int, top: int) -> float:
        return top + sizes[children[node][0][0]] - 0.5 if node in children else top

    branches, places = [], {-1: (0.0, 0)}
    for node, pairs in reversed(children.items()):
        start, top = places[node]
        y = row(node, top)
        for child, edge in pairs:
            x = start + reach.get(child, lengths[edge])
            branches.append(Segment(child, edge, start, x, row(child, top), y))
            places[child] = x, top
            top += sizes[child]
    return branches


def _midpoint(topology: Topology, lengths: Sequence[float]) -> tuple[int, dict[int, float]]:
    """The edge halfway along the longest path, and the distance from there to both its ends."""

    def farthest(tip: int) -> list[tuple[int, int, int, float]]:
        """The steps (from, to, edge, distance so far) to the farthest other tip, last first."""
        [(base, stem)] = topology.neighbours[tip]
        steps = {base: (tip, base, stem, lengths[stem])}
        for node, pairs in reversed(topology.traversal(base, stem)):
            steps |= {to: (node, to, edge, steps[node][3] + lengths[edge]) for to, edge in pairs}
        path = [max((s for s in steps.values() if s[1] < len(topology.taxa)), key=lambda s: s[3])]
        while path[-1][0] != tip:
            path.append(steps[path[-1][0]])
        return path

    path = farthest(farthest(0)[0][1])
    half = path[0][3] / 2
    near, far, edge, distance = next(step for step in reversed(path) if step[3] >= half)
    return edge, {near: lengths[edge] - (distance - half), far: distance - half}


def _write(
    ax: "Axes", branch: Segment, text: str, size: int, colour: str, bold: bool = False
) -> None:
    ax.annotate(
        text,
        (branch.x, branch.y),
        (6, 0),
        textcoords="offset points",
        va="center_baseline",
        size=size,
        color=colour,
        weight="bold" if bold else "normal",
    )


def _darker(colour: str) -> str:
    """The palette's light colours do for a line, but not for small text."""
    from matplotlib.colors import to_hex, to_rgb

    red, green, blue = (_SHADE * part for part in to_rgb(colour))
    return to_hex((red, green, blue))


def _mark(ax: "Axes", branch: Segment, note: Annotation) -> None:
    if (why := flag(note)) and (colour := flag_colour(note)):
        fill = "white" if why in ("unresolved", "not audited") else colour
        ax.plot(
            (branch.start + branch.x) / 2,
            branch.y,
            _MARKERS.get(why, "s"),
            ms=6.5,
            mec=colour,
            mfc=fill,
            mew=1.6,
            label=figure_text(why),
            clip_on=False,
        )


def _scale_bar(ax: "Axes", depth: float, y: float) -> None:
    unit = 10.0 ** math.floor(math.log10(depth / 4))
    length = max(step * unit for step in (1, 2, 5) if step == 1 or step * unit <= depth / 4)
    ax.plot([0, length], [y, y], "|-", color=_INK, lw=1)
    text = f"{length:g} substitution{'s' * (length != 1)} per site"
    _write(ax, Segment(-1, -1, 0, length, y, y), text, 8, _INK)


def _legend(figure: "Figure", ax: "Axes", annotations: Annotations, rooting: str) -> None:
    from matplotlib.lines import Line2D

    handles, labels = ax.get_legend_handles_labels()
    marks = dict(zip(labels, handles, strict=True))
    entries = {"stable": Line2D([], [], color=_INK, lw=1)} | {
        why: marks[why] for why in (*_MARKERS, *marks) if why in marks
    }
    keys = {key for note in annotations.values() for key in note}
    key = (
        f"At each branch: {'#number, then ' * ('number' in keys)}posterior"
        f"{'/calibrated support' * ('calibrated' in keys)}"
        f"{' [support in the given tree]' * ('given' in keys)}."
        f"{' † Long branches may attract.' * ('long_branches' in keys)}"
    )
    legend = figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=min(len(entries), _LEGEND_COLUMNS),
        frameon=False,
        fontsize=9,
        title=f"{key}\n{rooting}",
        title_fontsize=9,
    )
    legend.get_title().set_multialignment("center")
