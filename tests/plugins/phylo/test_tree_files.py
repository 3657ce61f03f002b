import re
import shutil
import subprocess

import pytest
from Bio import Phylo

from equallywrong import InputError
from equallywrong_phylo.topology import every_topology
from equallywrong_phylo.tree_files import (
    check_tree_destination,
    newick,
    read_trees,
    write_annotated,
)

TAXA = ("a", "b", "c", "d", "e f")
AB, DE = 0b11100, 0b11000
TRANSLATE = "#NEXUS\n[ID: 1]\nbegin trees;\ntranslate 1 'e f', 2 d, 3 c,\n4 b, 5 a;\n"
AWKWARD = ("it's", "a b", "x(1),y:2;", "[c] #1", "$α$-5", "2", "1", "under_score")


@pytest.fixture
def read(tmp_path):
    def read(text, taxa=TAXA, **options):
        (path := tmp_path / "in.tre").write_bytes(text.encode())
        return read_trees(path, taxa, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "((a,b),c,(d,e_f));",
        "\ufeff[&R] ((a,\r\n b) ,\r\n(c[x; (y) [z]],(d,'e f')))\r\n",
        '((((a,b)),c),(d,"e f"))root:0.0; [the end]',
        "((a,b),c,(d,e f));",
        "((1,2),3,(4,5));",
        " 5 1\n((1 #1,2) #1,3,(4,5) '>.06<.08' $2); // it's (a note\n((1,3),2,(4,5));",
        "1\n\n((a,b)@0.5,\nc,\n(d,e_f));",
        TRANSLATE + "tree t [p = 0.7, (P) = 1] = [&W 0.7] ((5,4),3,(2,1));\nend;",
        TRANSLATE + "tree gen.0 = [&U] ((5,4),3,(2,1));\n",
        "#nexus begin taxa; taxlabels c a b d e_f; end; begin trees; tree * t=((2,3),1,(4,5));end;",
    ],
)
def test_spellings_of_one_tree(read, text):
    [tree] = read(text)
    assert (tree.topology.taxa, tree.topology.splits) == (TAXA, (DE, AB))
    assert tree.lengths == tree.support == {}


def test_paml_notes_between_trees(read):
    trees = read("5 2\n((1,2),\n(3,4),5); / one; not ((H,C\n((1,3),2,4,5);")
    assert [tree.topology.splits for tree in trees] == [(0b01100, AB), (0b11010,)]


def test_a_root_is_dissolved():
    [tree] = read_trees("((a:1,b:2)90:0.25,(c:3,(d:4,e_f:5e0)95.2/100:6):0.5);", TAXA)
    assert [tree.lengths[edge] for edge in tree.topology.edges] == [6, 0.75, 1, 2, 3, 4, 5]
    assert tree.support == {AB: "90", DE: "95.2/100"}
    assert read_trees("(a:1,(b:1,c:1)7:2);")[0].lengths == {0b110: 3, 0b010: 1, 0b100: 1}
    assert read_trees("(a:1,b:1,c);")[0].lengths == {}


@pytest.mark.parametrize(
    ("branch", "support"),
    [
        ("0.98:1", "0.98"),
        (":1[100]", "100"),
        ('[&prob=9.98000000e-01,prob_stddev=0.1,prob(percent)="100"]:1[&length_mean=2]', "0.998"),
        ("Apes:1", None),
    ],
)
def test_support(branch, support):
    assert read_trees(f"((a,b){branch},c,(d,e_f));", TAXA)[0].support.get(AB) == support


def test_pruning_adds_lengths_and_drops_merged_support():
    text = "((((a:1,b:1)80:2,x:9)70:3,c:1)60:1,((d:1,y:9)50:2,e_f:1)60:1);"
    [tree] = read_trees(text, TAXA, prune=True)
    assert [tree.lengths[edge] for edge in tree.topology.edges] == [2, 5, 1, 1, 1, 3, 1]
    assert tree.support == {DE: "60"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("(a,b,c,d,e_f);((a,b),c,(d,e_f);", "tree 2: The brackets are unbalanced"),
        ("(a,b),c,d,e_f);", "unbalanced"),
        ("(a,b,c,d,e_f)(a,b,c,d,e_f);", "';'"),
        ("(a,b,c,d,e_f,'e f');", "More than one tip is named 'e_f', 'e f'"),
        ("(a,b,c,d,e_ff);", "tree: 'e_ff'. Only in the alignment: 'e f'. Is 'e_ff' meant"),
        ("(a,b,c,d,e_f,g);", "Only in this tree: 'g'."),
        ("(a,b,,c,d,e_f);", "no name"),
        ("(a:nan,b,c,d,e_f);", "'nan' is not a number"),
        ("(a,b,c,d,'e f);", "never closed"),
        (">a\nACGT", "must begin with '('"),
        ("#NEXUS begin data; end;", "no tree"),
        (TRANSLATE + "tree t = ;", "tree 1 ('t'): There is no tree"),
        ("5 2\n(1,2,3,4,5);", "promises 2 trees, but there are 1"),
        pytest.param("(a,b,c);" * 10_001, "limit of 10,000", id="many"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=r"in\.tre.*" + re.escape(cause)):
        read(text)


def test_a_huge_file_is_refused(tmp_path):
    with (path := tmp_path / "huge.nwk").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(InputError, match="the limit is 1,000,000,000"):
        read_trees(path)


def test_a_deep_ladder():
    [tree] = read_trees("(" * 1999 + "t0" + "".join(f",t{i})" for i in range(1, 2000)))
    assert tree.topology.resolved
    assert read_trees(newick(tree.topology), tree.topology.taxa) == [tree]


def test_every_topology_reads_back():
    for topology in every_topology(AWKWARD[:6]):
        labels = {split: f"{split}/1" for split in topology.splits}
        [tree] = read_trees(newick(topology, range(9), labels), topology.taxa)
        assert [tree.lengths[edge] for edge in topology.edges] == list(range(9))
        assert tree.support == labels


@pytest.mark.parametrize(("suffix", "support"), [(".nex", "0.998"), (".nwk", "0.998/0.610")])
def test_annotated_trees_read_back(tmp_path, suffix, support):
    topology = next(every_topology(AWKWARD))
    split = topology.splits[0]
    note = {"posterior": 0.998, "calibrated": 0.61, "verdict": "overconfident", "given": 'a"];'}
    write_annotated(path := tmp_path / f"out{suffix}", topology, range(13), {split: note})
    [tree] = read_trees(path, AWKWARD)
    assert [tree.lengths[edge] for edge in topology.edges] == list(range(13))
    assert tree.support == {split: support}


@pytest.mark.parametrize(("suffix", "form"), [(".nex", "nexus"), (".nwk", "newick")])
def test_biopython_reads_annotated_trees(tmp_path, suffix, form):
    topology = read_trees("((a,b),c,(d,e_f));", TAXA)[0].topology
    notes = {
        DE: {"posterior": 0.998, "calibrated": 0.61, "verdict": "overconfident"},
        AB: {"posterior": 1.0, "calibrated": 1.0, "verdict": "stable"},
    }
    write_annotated(path := tmp_path / f"out{suffix}", topology, range(1, 8), notes)
    tree = Phylo.read(path, form)
    tips = {tip.name.strip("'"): tip for tip in tree.get_terminals()}
    assert [tips[name].branch_length for name in TAXA] == [3, 4, 5, 6, 7]
    clade = tree.common_ancestor(tips["d"], tips["e f"])
    assert clade.branch_length == 1
    if form == "nexus":
        assert 'calibrated=0.61,verdict="overconfident",!color=#d55e00' in clade.comment
        assert path.read_text().count("!color") == 1
    else:
        assert clade.name == "0.998/0.610"


@pytest.mark.parametrize(("name", "cause"), [("a.txt", "must end in"), ("no/a.nex", "not exist")])
def test_bad_destinations(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_tree_destination(tmp_path / name)


@pytest.mark.skipif(not shutil.which("mb"), reason="MrBayes is not installed")
def test_both_consensus_formats_of_mrbayes(tmp_path):
    (tmp_path / "d.nex").write_text(
        "#NEXUS\nbegin data; dimensions ntax=4 nchar=8; format datatype=dna; matrix\n"
        "a AAAACCGT\nb AAAACCGT\nc CCCCCCGT\nd CCCCCCGT\n; end;\n"
        "begin mrbayes; set autoclose=yes nowarn=yes seed=1 swapseed=1;\n"
        "mcmc ngen=2000 samplefreq=20 nchains=1;\nsumt;\n"
        "sumt conformat=simple outputname=s;\nend;\n"
    )
    subprocess.run(["mb", "d.nex"], cwd=tmp_path, input=b"", capture_output=True, check=True)
    [figtree], [simple] = (read_trees(tmp_path / n) for n in ("d.nex.con.tre", "s.con.tre"))
    assert figtree == simple
    assert float(simple.support[0b1100]) > 0.9


@pytest.mark.parametrize("suffix", [".nex", ".nwk"])
def test_control_characters_in_names_stay_text(tmp_path, suffix):
    topology = next(every_topology(("a\x1b[2J", "b\u202e", "c\x07", "d")))
    write_annotated(path := tmp_path / f"out{suffix}", topology, range(5), {})
    assert path.read_text().replace("\n", "").isprintable()
    assert r"'a\x1b[2J'" in path.read_text()
    assert read_trees(path, topology.taxa)[0].topology == topology


@pytest.mark.parametrize(
    ("text", "taxa"),
    [
        ("((chr1_1-6___,b),c,Mu__oz);", ("chr1:1-6(+)", "b", "c", "Muñoz")),
        ("4 1\n((a#1,b:0.1#2)$1,c$1,d);", ("a", "b", "c", "d")),
        ("4 1\n((1#1,2),3,4);", ("a", "b", "c", "d")),
        ("((lane#1,lane#2),lane,d);", ("lane#1", "lane#2", "lane", "d")),
    ],
)
def test_tips_that_a_program_renamed_or_marked(read, text, taxa):
    [tree] = read(text, taxa)
    assert tree.topology.splits == (0b1100,)


def test_a_renamed_tip_must_match_one_taxon(read):
    with pytest.raises(InputError, match="Only in this tree: 'a_1'"):
        read("((a_1,b),c,d);", ("a:1", "a+1", "b", "c", "d"))


@pytest.mark.parametrize(
    "label", ["'[q1=0.8;q2=0.1;pp1=0.9712;pp2=0.01;EN=9.0]'", "[pp1=0.9712;q1=1]"]
)
def test_astral_support_is_the_local_posterior(read, label):
    [tree] = read(f"(((a,b){label}:1.2,c),d,e_f);")
    assert tree.support == {AB: "0.971"}
