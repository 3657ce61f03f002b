"""Rooting, numbering and wording, mostly on audits that are made up and need no analysis."""

import csv
import io
import json
import random
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve
from matplotlib.backends.backend_agg import FigureCanvasAgg

from equallywrong import terminal
from equallywrong.extending import Notice
from equallywrong_phylo import audit_tree, compare_trees
from equallywrong_phylo.reports.audit import annotations, clade_lists, describe_audit
from equallywrong_phylo.reports.clade_names import CladeNames
from equallywrong_phylo.reports.phylogram import plot_audit
from equallywrong_phylo.reports.wording import newick_text
from equallywrong_phylo.support.branches import Branch, BranchSupport
from equallywrong_phylo.support.outgroup import rooted_audit
from equallywrong_phylo.support.result import Audit, ModelSummary
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import newick, read_trees, write_annotated

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
FLAGGED = "overconfident", "model-dependent", "unresolved", "disfavoured", "refuted", "unfinished"
SIX = "((a:1,b:1):2,(c:1,d:1):2,(e:1,f:1):4);"


def random_topology(taxa):
    rng, loose, clades = random.Random(1), [1 << i for i in range(len(taxa))], []
    while len(loose) > 3:
        rng.shuffle(loose)
        clades.append(loose.pop() | loose.pop())
        loose.append(clades[-1])
    return Topology.of(taxa, clades)


def made_up(topology, outgroup=()):
    """Its first branches have one of each verdict, and its rivals are NNI neighbours."""
    lengths = np.random.default_rng(1).exponential(0.3, len(topology.edges)) ** 2
    branches = []
    for edge, split in enumerate(topology.splits):
        verdict = FLAGGED[edge] if edge < len(FLAGGED) else "stable"
        clade, rival = map(topology.clade, (split, topology.rearrangements(edge)[0].splits[edge]))
        winner = rival if verdict in ("disfavoured", "refuted") else clade
        values, errors = {"posterior": 0.99, "calibrated": 0.6}, {"posterior": 0, "calibrated": 0}
        support = BranchSupport("JC", 0.1, verdict, values, errors, winner, 0.99, rival)
        branches.append(Branch(clade, split, "84/97", (evolve(support, long_branches=edge == 0),)))
    tree = newick(topology, lengths.tolist(), dict.fromkeys(topology.splits, "0.990"))
    summary = ModelSummary("JC", tree, (), 0.001, (-10.0, 0.1), -5.0, {}, None)
    audit = Audit(topology, lengths, 900, tuple(branches), (summary,), "gamma-dirichlet", 0.01, ())
    return rooted_audit(audit, tuple(outgroup))


def with_long_names(count):
    return made_up(random_topology([f"Drosophila_melanogaster_{i:03}" for i in range(count)]))


def drawn(audit):
    tree = audit.topology, audit.lengths, annotations(audit)
    figure = plot_audit(*tree, "A title", audit.outgroup)
    FigureCanvasAgg(figure).draw()
    return figure


@pytest.mark.parametrize(
    ("outgroup", "expected"),
    [
        ("ef", "((e:1,f:1):2,((a:1,b:1):2,(c:1,d:1):2):2);"),
        ("a", "(a:0.5,(b:1,((c:1,d:1):2,(e:1,f:1):4):2):0.5);"),
        ("eaf", "((e:1,f:1):2,((a:1,b:1):2,(c:1,d:1):2):2);"),
        ("abcde", "((((a:1,b:1):2,(c:1,d:1):2):4,e:1):0.5,f:0.5);"),
    ],
)
def test_newick_is_rooted_on_the_outgroup_or_its_first_clade(outgroup, expected):
    [tree] = read_trees(SIX)
    lengths = [tree.lengths[edge] for edge in tree.topology.edges]
    assert newick(tree.topology, lengths, outgroup=list(outgroup)) == expected


@pytest.mark.parametrize(
    ("outgroup", "clades", "notices"),
    [
        ("a", {"cdef", "cd", "ef"}, 0),
        ("abcd", {"ab", "cd", "ef"}, 0),
        ("eaf", {"ab", "cd", "abcd"}, 1),
    ],
)
def test_clades_are_named_away_from_the_root(outgroup, clades, notices):
    audit = made_up(read_trees(SIX)[0].topology, outgroup)
    names = CladeNames.of(audit)
    assert {"".join(names.members(branch.clade)) for branch in audit.branches} == clades
    assert sum("not a clade" in notice for notice in audit.notices) == notices


@pytest.mark.parametrize("suffix", [".nex", ".nwk"])
def test_a_rooted_file_reads_back_with_every_branch(tmp_path, suffix):
    audit = made_up(read_trees(SIX)[0].topology, "cd")
    topology, path = audit.topology, tmp_path / f"tree{suffix}"
    write_annotated(path, topology, audit.lengths, annotations(audit), outgroup=audit.outgroup)
    [tree] = read_trees(path, topology.taxa)
    assert [tree.lengths[edge] for edge in topology.edges] == pytest.approx(audit.lengths)
    assert tree.support[0b1100].startswith("0.99")  # The branch that holds the root.
    assert sorted(re.findall(r"(?:number=|0.600/)(\d)", path.read_text())) == ["1", "2", "3"]


def test_a_star_can_be_rooted():
    audit = made_up(Topology(tuple("abcd"), ()), "cd")
    assert audit.tree.startswith("(c:")
    assert "not a clade" in drawn(audit).legends[0].get_title().get_text()


def test_a_number_means_the_same_branch_everywhere(capsys):
    audit = with_long_names(30)
    report = describe_audit(audit)
    terminal.emit(report, "json")
    in_json = {b["number"]: b["clade"] for b in json.loads(capsys.readouterr().out)["branches"]}
    terminal.emit(report, "csv")
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert {int(row["number"]): row["clade"].split(",") for row in rows} == in_json
    [table] = clade_lists(audit)
    assert {int(n): taxa.split(", ") for n, _, taxa in table.rows if n} == in_json
    notes = annotations(audit).items()
    assert {note["number"]: list(audit.topology.clade(s)) for s, note in notes} == in_json


def test_brief_names_are_exact_and_no_row_wraps():
    audit = with_long_names(30)
    names, clades = CladeNames.of(audit), [set(branch.clade) for branch in audit.branches]
    for branch in audit.branches:
        ends = set(re.findall(r"Dros\w+", names.spanned(branch.clade)))
        assert min((clade for clade in clades if ends <= clade), key=len) == set(branch.clade)
        rival = branch.by_model[0].rival
        parts = names.joined(rival).split(" + ")
        assert set().union(*(clades[int(p[1:]) - 1] if "#" in p else {p} for p in parts)) == {
            *rival
        }
    assert all(re.match(r" *\d+ ", line) for line in str(audit).splitlines() if "Dros" in line)


def test_the_summary_tree_is_short_and_can_break_between_numbers():
    ladder = "(" * 12 + "'a:0.12345,b':1" + "".join(f",t{i}:1.23456789e-05)" for i in range(12))
    assert newick_text(ladder).count(":1.23e-05)") == 12
    assert "'a:0.12345,b'" in newick_text(ladder)
    nested = "".join(f"(t{i}:1," for i in range(11)) + "z:1" + ")0.990:0.012345" * 10 + ",y:1);"
    assert max(map(len, newick_text(nested).split())) < 60
    assert read_trees(newick_text(nested))[0].support == read_trees(nested)[0].support


def test_no_labels_collide_at_100_taxa():
    figure = drawn(with_long_names(100))
    texts, legend = figure.axes[0].texts, figure.legends[0]
    assert "#1 0.990/0.600 [84/97] †" in {text.get_text() for text in texts}
    boxes = [artist.get_window_extent() for artist in (*texts, legend)]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    assert [text.get_text() for text in legend.texts] == ["stable", *FLAGGED]
    assert len({mark.get_marker() for mark in legend.legend_handles}) == 1 + len(FLAGGED)


@pytest.mark.filterwarnings("error")
def test_names_find_a_font_or_are_spelled_out(caplog):
    # Matplotlib ships の in a font other than its default, and U+0378 is no character.
    with pytest.warns(Notice, match="No installed font"):
        figure = drawn(made_up(random_topology(["Человек", "の", "人", "x\u0378", "e"])))
    shown = {text.get_text() for text in figure.axes[0].texts}
    assert {"Человек", "の", "taxon 4: x<U+0378>"} <= shown
    assert shown & {"人", "taxon 3: <U+4EBA>"}
    assert not caplog.records


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--outgroup Gibon", "'Gibbon'"),
        ("--outgroup Gibbon --taxa Human,Chimpanzee,Gorilla,Orangutan", "--taxa"),
        ("--outgroup Gibbon,Human,Chimpanzee,Gorilla,Orangutan", "every taxon"),
    ],
)
def test_bad_outgroups(cli, options, cause):
    cli(f"trees {options}", APES).assert_refused(cause)


def test_the_command_roots_its_trees_and_states_its_methods(cli, tmp_path):
    page, tree = tmp_path / "apes.html", tmp_path / "apes.nwk"
    words = "trees --outgroup Gibbon --model JC --no-challenge --seed 7 --jobs 1"
    shown = " ".join(cli(words, APES, "--page", page, "--annotate", tree).out.split())
    command = "run-experiment trees apes.fasta --outgroup Gibbon --model JC --no-challenge --seed 7"
    assert shown.endswith(command)
    assert command in page.read_text("utf-8")
    assert "Summary tree: (Gibbon:" in shown
    assert "2 Human, Chimpanzee, Gorilla 1.000" in shown
    assert tree.read_text().startswith("(Gibbon:")


def test_the_functions_take_an_outgroup(tmp_path):
    options, path = {"model": "JC", "challenge": False, "outgroup": "Gibbon"}, tmp_path / "t.nwk"
    audit = audit_tree(APES, samples=path, jobs=1, **options)
    [analysis] = compare_trees(APES, **options).analyses
    trees = audit.tree, *path.read_text().splitlines(), *analysis.newicks
    assert all(text.startswith("(Gibbon:") for text in trees)
