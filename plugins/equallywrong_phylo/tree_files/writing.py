"""Newick text, and annotated trees for FigTree and iTOL."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from equallywrong import InputError
from equallywrong.extending import check_output, printable, write_whole
from equallywrong_phylo.topology import Topology

from .annotations import Annotation, Annotations, flag, flag_colour, support_label
from .rooting import root_edge

NEXUS_SUFFIXES = (".nex", ".nexus", ".tre")
NEWICK_SUFFIXES = (".nwk", ".newick", ".treefile")


def newick(
    topology: Topology,
    lengths: Sequence[float] | None = None,
    labels: Mapping[int, str] | None = None,
    *,
    outgroup: Sequence[str] = (),
) -> str:
    """Write a tree as one line of Newick text.

    Parameters
    ----------
    topology : Topology
        The tree.
    lengths : sequence of float, optional
        Branch lengths, in the order of `topology.edges`.
    labels : mapping of int to str, optional
        Labels of internal branches, by split.
    outgroup : sequence of str, optional
        Root the tree halfway along the branch to these taxa. If they are not a clade, to the
        largest clade of them that has the first.

    Returns
    -------
    str

    Examples
    --------
    >>> from equallywrong_phylo.tree_files import newick, read_trees
    >>> [tree] = read_trees("((a,b)95,c,d);")
    >>> newick(tree.topology, labels=tree.support)
    '(a,b,(c,d)95);'
    >>> newick(tree.topology, labels=tree.support, outgroup=["d"])
    '(d,((a,b)95,c));'
    """
    shown = labels or {}
    notes = {s: _quoted(shown[s], r"[\w./+-]*") for s in topology.splits if s in shown}
    return _newick(topology, lengths, notes, outgroup)


def write_annotated(
    path: str | Path,
    topology: Topology,
    lengths: Sequence[float],
    annotations: Annotations,
    *,
    outgroup: Sequence[str] = (),
) -> None:
    """Write a tree with its support values, for FigTree or iTOL.

    Parameters
    ----------
    path : str or Path
        With .nex, .nexus or .tre, NEXUS with every annotation. With .nwk, .newick or .treefile,
        Newick labelled posterior/calibrated/number.
    topology : Topology
        The tree.
    lengths : sequence of float
        Branch lengths, in the order of `topology.edges`.
    annotations : mapping of int to mapping
        By split, values under keys such as "posterior", "calibrated", "verdict" and "number".
    outgroup : sequence of str, optional
        Root the tree halfway along the branch to these taxa. If they are not a clade, to the
        largest clade of them that has the first.

    Examples
    --------
    >>> from pathlib import Path
    >>> from equallywrong_phylo.tree_files import read_trees, write_annotated
    >>> topology = read_trees("((a,b),c,d);")[0].topology
    >>> support = {topology.splits[0]: {"posterior": 0.99, "calibrated": 0.8}}
    >>> write_annotated("audit.nwk", topology, [1, 2, 2, 2, 2], support)
    >>> Path("audit.nwk").read_text().strip()
    '(a:2,b:2,(c:2,d:2)0.990/0.800:1);'
    """
    check_tree_destination(path)
    if Path(path).suffix.lower() in NEXUS_SUFFIXES:
        notes = {split: _comment(values) for split, values in annotations.items() if values}
        text = _nexus(
            topology.taxa, {"audit": _newick(topology, lengths, notes, outgroup)}, outgroup
        )
    else:
        labels = {split: _newick_label(values) for split, values in annotations.items()}
        text = newick(topology, lengths, labels, outgroup=outgroup)
    write_whole(path, text + "\n")


def write_sample(
    path: str | Path,
    trees: Sequence[tuple[Topology, Sequence[float]]],
    outgroup: Sequence[str] = (),
) -> None:
    """Trees with their lengths: one a line in Newick, or in NEXUS, as the suffix says.

    In NEXUS they have equal weights, which marks them as a sample that needs no burn-in.
    """
    texts = [newick(*tree, outgroup=outgroup) for tree in trees]
    if Path(path).suffix.lower() in NEXUS_SUFFIXES:
        named = {f"sample_{number}": f"[&W 1] {text}" for number, text in enumerate(texts, start=1)}
        texts = [_nexus(trees[0][0].taxa, named, outgroup)]
    write_whole(path, "\n".join(texts) + "\n")


def check_tree_destination(path: str | Path) -> None:
    """Refuse a path that `write_annotated` could not use."""
    path = Path(path)
    if path.suffix.lower() not in NEXUS_SUFFIXES + NEWICK_SUFFIXES:
        raise InputError(
            f"{path}: A tree's file must end in {', '.join(NEXUS_SUFFIXES)} (NEXUS) "
            f"or {', '.join(NEWICK_SUFFIXES)} (Newick)."
        )
    check_output(path)


def _newick_label(annotation: Annotation) -> str:
    """Newick has no colours, so the flags that the two numbers do not show are spelled out."""
    parts = [support_label(annotation)]
    if "number" in annotation:
        parts.append(str(annotation["number"]))
    if (why := flag(annotation)) in ("disfavoured", "refuted", "model-dependent", "unfinished"):
        parts.append(str(why))
    return "/".join(parts)


def _newick(
    topology: Topology,
    lengths: Sequence[float] | None,
    notes: Mapping[int, str],
    outgroup: Sequence[str],
) -> str:
    texts, edges = dict(enumerate(map(_quoted, topology.taxa))), topology.edges

    def length(edge: int, fraction: float = 1) -> str:
        return "" if lengths is None else f":{fraction * lengths[edge]:.10g}"

    def subtree(top: int, without: int = -1) -> str:
        for node, children in topology.traversal(top, without):
            parts = [
                texts.pop(child) + notes.get(edges[edge], "") + length(edge)
                for child, edge in sorted(children, key=lambda pair: _first_taxon(topology, *pair))
            ]
            texts[node] = f"({','.join(parts)})"
        return texts[top]

    if not outgroup:
        # Beside the first taxon, where MrBayes and IQ-TREE also put the base of an unrooted tree.
        return subtree(len(topology.ends)) + ";"
    edge, outer, inner = root_edge(topology, outgroup)
    half, note = length(edge, 0.5), notes.get(edges[edge], "")
    return f"({subtree(outer, edge)}{half},{subtree(inner, edge)}{note}{half});"


def _first_taxon(topology: Topology, node: int, edge: int) -> int:
    mask = topology.beyond(node, edge)
    return mask & -mask


def _nexus(taxa: Sequence[str], trees: Mapping[str, str], outgroup: Sequence[str]) -> str:
    rooting = "[&R]" if outgroup else "[&U]"
    labels = "".join(f"    {_quoted(name)}\n" for name in taxa)
    lines = "".join(f"  tree {name} = {rooting} {text}\n" for name, text in trees.items())
    return (
        f"#NEXUS\nbegin taxa;\n  dimensions ntax={len(taxa)};\n"
        f"  taxlabels\n{labels}  ;\nend;\nbegin trees;\n{lines}end;"
    )


def _comment(annotation: Annotation) -> str:
    pairs = [
        f'{_in_comment(key)}="{_in_comment(value)}"'
        if isinstance(value, str)
        else f"{_in_comment(key)}={value:.6g}"
        for key, value in annotation.items()
    ]
    if colour := flag_colour(annotation):
        pairs.append(f"!color={colour}")
    return f"[&{','.join(pairs)}]"


def _in_comment(text: str) -> str:
    """A comment has no escapes, so whatever could end it or its value is replaced."""
    return re.sub(r"[^\w ./+%-]", "_", text)


def _quoted(text: str, plain: str = r"[\w.]+") -> str:
    if re.fullmatch(plain, text, re.ASCII):
        return text
    return "'" + printable(text).replace("'", "''") + "'"
