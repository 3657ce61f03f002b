import io

import pytest

from equallywrong_phylo.reports.phylogram import lay_out, plot_audit
from equallywrong_phylo.tree_files import read_trees


def fitted(text):
    [tree] = read_trees(text)
    return tree.topology, [tree.lengths[edge] for edge in tree.topology.edges]


@pytest.mark.parametrize(
    ("text", "depths"),
    [
        ("((a:1,b:2):6,c:1,(d:1,e:3):1);", [5, 6, 3, 4, 6]),
        ("((a:20,b:2):1,c:1,d:3);", [12, 10, 10, 12]),
        ("((a:0,b:0):0,c:0,d:0);", [0, 0, 0, 0]),
    ],
)
def test_the_root_is_at_the_midpoint_and_every_node_has_its_own_row(text, depths):
    branches = lay_out(*fitted(text))
    x = {branch.node: branch.x for branch in branches}
    assert [x[tip] for tip in range(len(depths))] == depths
    assert len({branch.y for branch in branches}) == len(branches)


def test_doubtful_branches_are_marked_once_and_names_stay_text():
    topology, lengths = fitted(r"(('$\nope$':1,b:2):6,c:1,(d:1,e:3):0);")
    notes = {
        0b11100: {"posterior": 0.998, "calibrated": 0.6, "verdict": "overconfident"},
        0b11000: {"posterior": 0.4, "calibrated": 0.35, "verdict": "unresolved"},
    }
    figure = plot_audit(topology, lengths, notes, r"$\nope$")
    figure.savefig(io.BytesIO(), format="svg")
    [ax] = figure.axes
    marks, verdicts = ax.get_legend_handles_labels()
    assert sorted(verdicts) == ["overconfident", "unresolved"]
    assert len({mark.get_marker() for mark in marks}) == 2
    assert {"0.998/0.600", "0.400/0.350"} <= {text.get_text() for text in ax.texts}
