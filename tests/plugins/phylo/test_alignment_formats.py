"""Files that must be read, and what they must give."""

import pytest

from equallywrong_phylo.alignment import read_alignment

NAMES = ("Human", "Chimpanzee", "Gorilla")
STATES = [[1, 2, 4, 8, 1, 2, 4, 8], [1, 2, 4, 1, 15, 2, 4, 8], [5, 2, 4, 8, 1, 2, 15, 2]]
ROWS = "Human ACGTACGT\nChimpanzee ACGA-CGT\nGorilla RCGTAC?C\n"
BLOCKS = "Human ACGT\nChimpanzee ACGA\nGorilla RCGT\n\n"


def nexus(rows=ROWS, form="datatype=dna", after=""):
    head = f"#NEXUS\nbegin data;\ndimensions ntax=3 nchar=8;\nformat {form};\n"
    return f"{head}matrix\n{rows};\nend;\n{after}"


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "data.txt"
        path.write_bytes(text.encode())
        return read_alignment(path)

    return read


DIALECTS = {
    "fasta": ">Human Homo sapiens\nACGT\nACGT\n\n>Chimpanzee\nACGA -CGT \n>Gorilla\tx\nRCGTACNC",
    "fasta rna": "; note\n> Human\nacguacgu\n>'Chimpanzee' b\nacga~cgu\n >Gorilla\nrcguacnc\n",
    "relaxed": "3 8\n" + ROWS,
    "tabs": "3\t8\n" + ROWS.replace(" ", "\t"),
    "strict": " 3 8\nHuman     ACGTACGT\nChimpanzeeACGA-CGT\nGorilla   RCGTAC?C\n",
    "wrapped": "3 8\nHuman ACGT\nACGT\nChimpanzee ACGA\n-CGT\nGorilla RCGT\nAC?C\n",
    "interleaved": f"3 8\n{BLOCKS}ACGT\n-CGT\nAC?C\n",
    "interleaved strict": "3 8\nHuman     ACGT\nChimpanzeeACGA\nGorilla   RCGT\nACGT\n-CGT\nAC?C\n",
    "names repeated": f"3 8 I\n{BLOCKS}Human ACGT\nChimpanzee -CGT\nGorilla AC?C\n",
    "paml": "3 8 G\nG 2\n1212\n1212\n"
    "Human\nACGT 4\nACGT 8\nChimpanzee\n...A-...\nGorilla\nR.....?C",
    "paml lengths": "3 8 GC\nG 2 3 5\n" + ROWS,
    "paml interleaved": "3 8 I\nHuman\nChimpanzee\nGorilla\n"
    "1\nACGT\n...A\nR...\n5\nACGT\n-...\n..?C",
    "paml marks": "3 8\n>\nHuman\nACGTACGT\n>Chimpanzee\nACGA-CGT\n>\nGorilla\nRCGTAC?C\n",
    "nexus": nexus(),
    "nexus no datatype": nexus(form="gap=-"),
    "nexus one line": nexus(ROWS.replace("\n", " ")),
    "nexus wrapped": nexus("Human\nACGT\nACGT\nChimpanzee ACGA\n-CGT\nGorilla RCGT AC?C"),
    "nexus comments": nexus("[it's; [nested]\n]" + ROWS.replace("CGT", "C[x]GT")),
    "nexus interleaved": nexus(
        f"{BLOCKS}Gorilla AC?C\nHuman AC\nChimpanzee -CGT\nHuman GT\n", "datatype = DNA interleave"
    ),
    "nexus as phyml": nexus(f"{BLOCKS}ACGT\n-CGT\nAC?C\n"),
    "nexus sets": nexus("Human ACGTACGT\nChimpanzee ACGA-CGT\nGorilla {A G}CGTAC(A,C,G,T)C"),
    "nexus symbols": nexus(
        "Human ACGTACGT\nChimpanzee ===A.===\nGorilla z=====0C",
        "datatype=dna interleave=no gap=. missing=0 matchchar='=' equate=\"Z={AG}\"",
    ),
    "nexus commands": nexus(
        after="begin mrbayes; charset 5'UTR = 1-.\\3; [exclude 1;] end;\n"
        "begin assumptions; exset unused = 1; exset * none = ; end;\n"
        "begin distances; dimensions ntax=2; format triangle=lower; matrix a 0 b 1 0; end;"
    ),
    "nexus taxa": "#nexus\nBEGIN TAXA; DIMENSIONS NTAX=3; TAXLABELS Human 'Chimpanzee' Gorilla;END;"
    "BEGIN CHARACTERS; DIMENSIONS NCHAR=8; FORMAT DATATYPE=RNA;\n"
    "MATRIX\n1 ACGUACGU\n2 ACGA-CGU\nGorilla RCGUAC?C;ENDBLOCK;",
    "clustal": "CLUSTAL W (1.83) multiple sequence alignment\n\n"
    "Human        ACGTACGT\nChimpanzee   ACGA-CGT\nGorilla      RCGTACNC\n",
    "stockholm": f"# STOCKHOLM 1.0\n{ROWS.replace('-', '.')}//\n",
}
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: f"\n\n{text}\n\n",
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_alignment(read, dialect, saved):
    alignment = read(SAVED[saved](DIALECTS[dialect]))
    assert alignment.names == NAMES
    assert alignment.states.tolist() == STATES
    assert alignment.alphabet == "nucleotide"
    assert len(alignment.notices) == (dialect in ("paml", "paml interleaved"))  # They have dots.


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2 4\nHomo sap. ACGT\nPan trogloACGA\n", ("Homo sap.", "Pan troglo")),
        ("2 4\nHomo sapiens  ACGT\ncommon chimp\nACGA\n", ("Homo sapiens", "common chimp")),
        ("2 4\nstrain 1  ACGT\nstrain 2  ACGA\n", ("strain 1", "strain 2")),
        ("2 4\nSample_00001 ACGT\nSample_00002 ACGA\n", ("Sample_00001", "Sample_00002")),
        ("2 4\n1 ACGT\n2 ACGA\n", ("1", "2")),
        ("2 4\nHomo\xa0sapiens\xa0\xa0ACGT\nPan  ACGA\n", ("Homo sapiens", "Pan")),
        ("2 4\n'Homo sapiens' ACGT\nBöhm ACGA\n", ("Homo sapiens", "Böhm")),
        (">Pan troglodytes\nACGT\n>Pan paniscus\nACGA\n", ("Pan troglodytes", "Pan paniscus")),
        (
            "#NEXUS begin data; dimensions ntax=2 nchar=4; matrix\n"
            "'Ord''s rat [1]; (AG)' ACGT\nMus_(wild) ACGA; end;",
            ("Ord's rat [1]; (AG)", "Mus_(wild)"),
        ),
    ],
)
def test_names(read, text, names):
    alignment = read(text)
    assert alignment.names == names
    assert alignment.states.tolist() == [[1, 2, 4, 8], [1, 2, 4, 1]]


def test_nucleotide_codes(read):
    states = read(">a\nACMGRSVTWYHKDBN-?XU\n").states
    assert states.tolist() == [[*range(1, 16), 15, 15, 15, 8]]


def test_protein_codes(read):
    alignment = read(">a\nARNDCQEGHILKMFPSTWYVbzjX-?\n")
    assert alignment.alphabet == "protein"
    assert alignment.states[0, :20].tolist() == [1 << bit for bit in range(20)]
    assert alignment.states[0, 20:].tolist() == [4 + 8, 32 + 64, 512 + 1024, *[2**20 - 1] * 3]


def test_a_closing_stop_codon_beyond_the_declared_length_is_no_site(read):
    assert read("2 3\na  ELF*\nb  ELI*\n") == read(">a\nELF\n>b\nELI\n")


def test_identical_sequences_and_gap_columns_stay(read):
    assert read(">a\nA-C\n>b\nA-C\n").states.tolist() == [[1, 15, 2]] * 2


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (f"3 8\n{ROWS}\nData from Brown\n", "from line 6 on was skipped"),
        (f"3 8\n{ROWS}3 8\n{ROWS}", "Only the first data set"),
        (nexus(after="begin mrbayes; excl 1-3; end;"), "MrBayes block was not applied"),
        (nexus(after="begin paup; delete Human; end;"), "PAUP block leaves out taxa"),
        (nexus(after="begin assumptions; exset * bad = 1; end;"), "sites with EXSET"),
        (">Human\nACGTACGT\n>Chimpanzee\n...A-...\n>Gorilla\nR.....?C\n", "state that 'Human' has"),
    ],
)
def test_what_is_skipped_or_assumed_gives_a_notice(read, text, notice):
    alignment = read(text)
    assert alignment.states.tolist() == STATES
    assert [notice in sentence for sentence in alignment.notices] == [True]


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (">a\nELF*\n>b\nELUF\n", "'*' or 'U'"),
        (">a\nACGT\n>b\n--NN\n", "only gaps and missing data: b"),
        (">a\nMKVHA\n", "most of them ambiguous"),
        (nexus(form="datatype=protein"), "look like nucleotides"),
    ],
)
def test_doubtful_content_gives_a_notice(read, text, notice):
    assert [notice in sentence for sentence in read(text).notices] == [True]


@pytest.mark.parametrize(
    "form", ["4 8\nA  {}\nB  {}\nC  {}\nD  {}\n", ">A\n{}\n>B\n{}\n>C\n{}\n>D\n{}\n"]
)
@pytest.mark.parametrize(
    ("first", "meant", "notice"),
    [
        ("ACGTACGT", ["ACGTACGT", "ACGAACGT", "ACTTACGT"], "the state that 'A' has"),
        ("..GTACGT", ["??GTACGT", "ACGAAC??", "ACTT????"], "read as missing data"),
    ],
)
def test_dots_come_with_a_notice(read, form, first, meant, notice):
    dotted = read(form.format(first, "ACGAAC..", "ACTT....", "AGGTACGA"))
    assert dotted.states.tolist() == read(form.format(*meant, "AGGTACGA")).states.tolist()
    assert [notice in sentence for sentence in dotted.notices] == [True]


def test_interleaved_nexus_names_may_change_case(read):
    head = "#NEXUS begin data; dimensions ntax=2 nchar=2; format interleave; matrix\n"
    assert read(head + "Aa A\nB C\n\nb G\naa T\n; end;") == read(">Aa\nAT\n>B\nCG\n")
    assert read(head + "a A\nA C\n\nA G\na T\n; end;") == read(">a\nAT\n>A\nCG\n")
