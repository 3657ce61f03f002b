"""Tree files that are not simply a tree: MCMC samples, and tips that are numbered."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from equallywrong import InputError
from equallywrong.extending import Notice
from equallywrong_phylo import audit_tree, compare_trees, read_alignment, tree_experiment
from equallywrong_phylo.support.given_trees import candidates_for, tree_for
from equallywrong_phylo.tree_files import read_trees
from equallywrong_phylo.tree_files.choosing import candidate_trees
from equallywrong_phylo.tree_files.reading import TreeFile

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
HEAD = "#NEXUS\nbegin trees;\ntranslate 1 Gibbon, 2 Orangutan, 3 Gorilla, 4 Chimpanzee, 5 Human;\n"
START, HC, HG, CG = "((5,1),3,(4,2))", "((5,4),3,(2,1))", "((5,3),4,(2,1))", "((4,3),5,(2,1))"
APART, PAIR = ("Orangutan", "Gibbon"), ("Human", "Chimpanzee")
RUN1 = """#NEXUS
begin trees;
tree gen.0 = [&U] (Human,((Chimpanzee,Gibbon),Gorilla),Orangutan);
tree gen.500 = [&U] ((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));
end;
"""


def chain(trees, heading="gen.{} = [&U]"):
    return "".join(f"tree {heading.format(100 * j)} {tree};\n" for j, tree in enumerate(trees))


@pytest.fixture
def file(tmp_path):
    def write(text):
        (path := tmp_path / "run1.t").write_text(text)
        return path

    return write


def support(path, **options):
    tree, _ = tree_for(read_alignment(APES), path, **options)
    return {tree.topology.clade(split): text for split, text in tree.support.items()}


def test_an_audit_is_of_the_consensus_after_burn_in(cli, file):
    data = cli("trees --model JC --format json", APES, "--audit", path := file(RUN1)).json()
    result = audit_tree(APES, path, model="JC")
    expected = {PAIR: "1.000", APART: "1.000"}
    assert {tuple(b["clade"]): b["given"] for b in data["branches"]} == expected
    assert {b.clade: b.given for b in result.branches} == expected
    assert data["notices"] == list(result.notices)
    assert "consensus of 1 of its 2 trees, after a burn-in of 1" in result.notices[0]


SAMPLE = [START] * 2 + [HG, HC, HC, CG, HC, HC]


@pytest.mark.parametrize(
    "trees",
    [
        chain(SAMPLE),
        chain(SAMPLE, "rep.{} ="),
        chain(
            [re.sub(r"\d", r"\g<0>[&c={1,2}]:[&rate=1]1E-2", tree) for tree in SAMPLE],
            "STATE_{} [&lnP=-4493.8,posterior=-4493.8] = [&R]",
        ),
        chain(SAMPLE) * 2,
        f"tree tree_1 [p = 0.3, P = 0.3] = [&W 0.333333] {HG};\ntree tree_2 = [&W 0.666667] {HC};",
        f"tree tree_1 [p = 0.667] [P = 0.667] = {HC};\ntree tree_2 [p = 0.333] [P = 1] = {HG};",
        f"tree a = [&W 1/2] {HG};\ntree b = [&W 1] {HC};",
    ],
    ids=["mrbayes", "mrbayes-3.1", "beast", "two-runs", "trprobs", "old-trprobs", "fractions"],
)
def test_kinds_of_sample(file, trees):
    assert support(file(HEAD + trees)) == {PAIR: "0.667", APART: "1.000"}


def test_a_chain_may_be_longer_than_a_list_of_trees(file):
    trees = [START] * 2600 + [HC] * 5850 + [HG] * 1950
    assert support(file(HEAD + chain(trees))) == {PAIR: "0.750", APART: "1.000"}


def test_half_is_no_majority_but_a_truth_must_be_resolved(file):
    path = file(HEAD + chain([START, HC, HC, HG, CG]))
    assert support(path) == {APART: "1.000"}
    assert support(path, resolved=True) == {PAIR: "0.500", APART: "1.000"}


def test_a_chain_that_has_not_moved_is_refused(file):
    with pytest.raises(InputError, match=r"run1\.t: This chain has only its starting tree"):
        support(file(HEAD + chain([START])))


def test_candidates_are_the_topologies_after_burn_in(cli, file):
    result = compare_trees(APES, path := file(HEAD + chain(SAMPLE)), model="JC")
    data = cli("trees --model JC --format json", APES, "--candidates", path).json()
    names = ["gen.300", "gen.200", "gen.500"]
    assert [m["name"] for m in data["models"]] == [m.name for m in result.diagnosis.models] == names
    trees, [notice] = candidate_trees(TreeFile.of(path), 2)
    assert ([tree.name for tree in trees], "83.3% of the sample" in notice) == (names[:2], True)


def test_your_tree_is_the_consensus_with_mean_lengths(cli, file):
    trees = ["((a:9,c:9):9,b:9,d:9)", "((a:.1,b:.1):.1,c:.1,d:.1)", "((a:.3,b:.1):.3,c:.1,d:.1)"]
    path = file("#NEXUS\nbegin trees;\n" + chain([*trees, "((a:.2,d:.1):5,c:.1,b:.1)"]))
    tree, _ = tree_for(None, path)
    lengths = [tree.lengths[edge] for edge in tree.topology.edges]
    assert lengths == pytest.approx([0.2, 0.2, 0.1, 0.1, 0.1])
    with pytest.warns(Notice, match="consensus of 3 of its 4"):
        assert tree_experiment(path).generating == "a,b"
    result = cli("run your-tree --n 20 --replicates 2 --method aic --set", f"tree={path}")
    assert [line[:15] for line in result.err.splitlines()] == ["Note: run1.t is"]


@pytest.mark.skipif(not shutil.which("mb"), reason="MrBayes is not installed")
def test_the_consensus_is_that_of_mrbayes(tmp_path):
    (tmp_path / "d.nex").write_text(
        "#NEXUS\nbegin data; dimensions ntax=5 nchar=8; format datatype=dna; matrix\n"
        "a AAAACCGT\nb AAACCCGT\nc CCACCCGT\nd CCCCCCGA\ne CCCCCTGA\n; end;\n"
        "begin mrbayes; set autoclose=yes nowarn=yes seed=1 swapseed=1;\n"
        "mcmc ngen=6000 samplefreq=20 nchains=1 nruns=1;\nsumt;\nend;\n"
    )
    subprocess.run(["mb", "d.nex"], cwd=tmp_path, input=b"", capture_output=True, check=True)
    [expected] = read_trees(tmp_path / "d.nex.con.tre")
    for name in ("d.nex.t", "d.nex.trprobs"):
        assert tree_for(None, tmp_path / name)[0].support == expected.support != {}


@pytest.mark.parametrize(
    ("taxa", "clades"),
    [
        ("Gibbon,Human,Gorilla,Chimpanzee,Orangutan", [PAIR, APART]),
        ("Gibbon,Human,Gorilla,Chimpanzee", [("Gibbon", "Gorilla")]),
    ],
)
def test_numbered_tips_are_the_alignments_rows(cli, file, taxa, clades):
    path, expected = file("5 1\n((1,2),3,(4,5));\n"), set(map(frozenset, clades))
    data = cli(f"trees --model JC --format json --taxa {taxa}", APES, "--audit", path).json()
    assert {frozenset(branch["clade"]) for branch in data["branches"]} == expected
    for tree in (path, *read_trees(path)):
        result = audit_tree(APES, tree, taxa=taxa.split(","), model="JC")
        assert {frozenset(branch.clade) for branch in result.branches} == expected


def test_numbers_never_count_the_selected_taxa():
    chosen = read_alignment(APES).select(["Gibbon", "Gorilla", "Human", "Orangutan"])
    [tree], _ = candidates_for(chosen.select(chosen.names), "((1,4),3,5);", prune=False)
    assert tree.topology.clade(tree.topology.splits[0]) == ("Gibbon", "Gorilla")
    with pytest.raises(InputError, match="Only in the alignment: 'Gibbon'"):
        candidates_for(chosen, "((1,2),3,4);", prune=True)


def test_a_truth_fits_each_sequence_to_its_own_tip(tmp_path):
    records = APES.read_text().split(">")[1:5]
    (path := tmp_path / "four.fa").write_text(">" + ">".join(records))
    text = "((Orangutan,Chimpanzee),Gorilla,Human);"
    first, second = (tree_experiment(tree, path, model="JC") for tree in (text, *read_trees(text)))
    assert first.names == second.names
