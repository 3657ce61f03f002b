import re
from pathlib import Path

import pytest

from equallywrong import InputError
from equallywrong_phylo.inference.inputs import prepare_inputs
from equallywrong_phylo.partitions import read_partitions

SETS = "#NEXUS\nbegin sets; charset one = 1-.\\3; CHARSET 2nd=2 - 9 \\ 3 [x]; charset z = 3 6 9;\n"
HALVES = "#nexus begin sets; charset a = DNA, 1-450; charset b = 451-895; charpartition p = "
APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
ONE, TWO, THREE, BOTH = [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 1, 3, 4, 6, 7]


@pytest.fixture
def read(tmp_path):
    def read(text, scheme=None):
        (path := tmp_path / "parts").write_bytes(text.encode())
        return [(p.name, p.sites.tolist(), p.model) for p in read_partitions(path, 9, scheme)]

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "\ufeff# genes\r\nDNA, x = 1-9\\3, 2-9/3\r\n\r\nGTR{1,2}+G,y=3,6,9\r\n",
            [("x", BOTH, None), ("y", THREE, "GTR{1,2}+G")],
        ),
        (SETS, [("one", ONE, None), ("2nd", TWO, None), ("z", THREE, None)]),
        (
            SETS + "charset x = ONE 2nd; charpartition p = HKY{2,1}+G: x{0.5}, TIM2e:z;",
            [("x", BOTH, "HKY{2,1}+G"), ("z", THREE, "TIM2e")],
        ),
        (
            SETS + "charpartition p = HKY: one, UNREST: 2nd, NOVEL: z;",
            [("one", ONE, "HKY"), ("2nd", TWO, "UNREST"), ("z", THREE, "NOVEL")],
        ),
        (
            SETS + "charset TIM = z; charpartition p = TIM: TIM, cox: remainder;",
            [("TIM", THREE, None), ("cox", BOTH, None)],
        ),
        (
            SETS + "end; begin mrbayes; part p = 2: one 2nd, z; set part=p; set part=default;",
            [("default", list(range(9)), None)],
        ),
        (
            SETS + "charpartition o = 1: all; charpartition * p = 'a, b': one 2nd, 2: z;",
            [("a, b", BOTH, None), ("z", THREE, None)],
        ),
        (
            SETS + "end; begin mrbayes; partition p = 2: one 2nd, 3-.\\3; partition q = 1: all;"
            "set autoclose=yes partition = P; end;",
            [("one+2nd", BOTH, None), ("3-.\\3", THREE, None)],
        ),
    ],
)
def test_formats(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DNA, a = 1-5\nDNA, b = 4-9", "'a' and 'b' overlap at sites 4-5"),
        ("DNA, a = 1-10", "'1-10' goes beyond the alignment's 9 sites"),
        ("DNA, a = 2-6", "No partition has sites 1, 7-9 (4 in all)"),
        ("DNA, a = 0-8", "counted from 1"),
        ("DNA, a = 1-9\\0", "rising range"),
        ("DNA, a = 1-4\nDNA, a = 5-9", "More than one partition is named 'a'"),
        ("DNA, a =", "'a' has no sites"),
        ("DNA, a = 1-9\ngene 1-9", "Line 2"),
        ("#NEXUS begin data; end;", "no charset"),
        (SETS + "charset x = onne;", "'onne' is neither"),
        (SETS + "charset x (vector) = 010101010;", "list of sites"),
        (SETS + "partition p = 1: all; partition q = 1: all;", "several partitions ('p', 'q')"),
        (SETS + "partition genes = 1: all; set partition=gene;", "Did you mean 'genes'"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match="parts: .*" + re.escape(cause)):
        read(text)


def test_a_scheme_chooses_among_partitions(read):
    text = SETS + "charpartition p = a: all; charpartition Q = b: one 2nd, c: z;"
    with pytest.raises(InputError, match=r"\('p', 'Q'\).*--partition-scheme"):
        read(text)
    assert read(text, "q") == [("b", BOTH, None), ("c", THREE, None)]
    with pytest.raises(InputError, match="Did you mean 'one'"):
        read(text, "onne")


def test_a_scheme_chooses_among_gene_and_codon_charsets(read):
    text = (
        "#NEXUS begin sets; charset cox = 1-6; charset rna = 7-9; charset everything = cox rna;"
        "charset p1 = 1-6\\3; charset p2 = 2-6\\3; charset p3 = 3-6\\3; charset p12 = p1 p2;"
    )
    with pytest.raises(InputError, match=r"--partition-scheme: genes \(cox, rna\), or codons \(p1"):
        read(text)
    for scheme, names in [
        ("genes", ["cox", "rna"]),
        ("codons", ["p1", "p2", "p3", "rna"]),
        ("p12, P3,rna", ["p12", "p3", "rna"]),
    ]:
        assert [name for name, _, _ in read(text, scheme)] == names


def test_columns_without_data_need_no_partition(tmp_path):
    (data := tmp_path / "a.fa").write_text(">a\nAA-?CC\n>b\nAC-NCC\n>c\nAC--CG\n>d\nAA--CG\n")
    (parts := tmp_path / "parts").write_text("DNA, x = 1-2\nDNA, y = 5-6")
    inputs = prepare_inputs(data, None, "JC", parts, False, None, parts)
    assert inputs.notices == ("Skipped, with no data and no partition: sites 3-4 (2 in all).",)
    assert (inputs.by_model[0].batch.n, inputs.sampling.groups.tolist()) == (4, [0, 0, 1, 1])
    parts.write_text("DNA, x = 1-2\nDNA, y = 6")
    with pytest.raises(InputError, match="No partition has site 5"):
        prepare_inputs(data, None, "JC", parts, False, None)


@pytest.mark.parametrize(
    ("text", "models"),
    [
        ("DNAF, a = 1-450\\3 2-450\\3, 3-450\\3\nDNAX, b = 451-895", ["GTR+F+G4", "GTR+G4"]),
        ("GTR+FO+G4m, a = 1-450\nGTR+FC+G4m, b = 451-895", ["GTR+G4", "GTR+F+G4"]),
        (HALVES + "TIM2+F+I+G4: a,\n HKY: b;", ["TIM2+F+I+G4", "HKY"]),
    ],
)
def test_models_as_their_programs_write_them(tmp_path, text, models):
    (path := tmp_path / "parts").write_text(text)
    [data] = prepare_inputs(APES, None, None, path, False, None).by_model
    assert ([part.name for part in data.sites.parts], data.sites.sizes) == (models, (450, 445))


def test_a_model_that_we_lack_is_refused_by_name(tmp_path):
    (path := tmp_path / "parts").write_text(HALVES + "UNREST: a, UNREST: b;")
    with pytest.raises(InputError, match="UNREST is not supported"):
        prepare_inputs(APES, None, None, path, False, None)
