"""Files that must be refused, and the cause that the message must name."""

import gzip

import pytest

from equallywrong import InputError
from equallywrong_phylo.alignment import read_alignment

ROWS = "Human ACGTACGT\nChimp ACGAACGT\nGorilla ACGTACGC\n"
BLOCKS = "Human ACGT\nChimp ACGA\nGorilla ACGT\n\nACGT\nACGT\nACGC\n"


def nexus(rows=ROWS, form="datatype=dna", size="ntax=3 nchar=8"):
    return f"#NEXUS\nbegin data;\ndimensions {size};\nformat {form};\nmatrix\n{rows};\nend;\n"


CASES = [
    (" \n", "is empty"),
    (gzip.compress(b">a\nACGT\n", mtime=0), "not UTF-8"),
    (">a\nACGT\n".encode("utf-16-le"), "binary"),
    (">a\nACGT\n>Böhm\nACGT\n".encode("latin-1"), "not UTF-8 text (line 3)"),
    ("((a,b),c);", "begins with '((a,b),c);'"),
    ("3 1\n((a,b),c);", "file of trees"),
    (">a\nACG\n>b\nACGT\n>c\nACGT\n", "not aligned: 'a' has 3 sites and 'b' has 4"),
    (">a\n>b\nACGT\n", "'a' has 0 sites"),
    (">a\n>b\n", "no sites"),
    (">\nACGT\n", "Sequence 1 has no name"),
    (">a\nACGT\n>a\nACGT\n", "named 'a'"),
    (">a\nACGT\n>b\nACET\n", "'b' has 'E' at site 3, which is not a nucleotide code"),
    (">a\nACGT\n>b\nA–GT\n", "'b' has '–' at site 2"),
    (">a\nELFI\n>b\nEL#I\n", "'b' has '#' at site 3, which is not a protein code"),
    (
        "#NEXUS begin data; dimensions ntax=2 nchar=4; format matchchar=.; matrix\na AC.T\nb ACGT;",
        "this is the first",
    ),
    (">a\n--\n>b\n??\n", "only gaps"),
    (">a\n0101\n>b\n0111\n", "digits"),
    (f">a\n{'ELFIQ' * 12}\n>b\n{'ACGT' * 15}\n", "mixed: 'b' is DNA"),
    (f">a\n{'ELFIQ' * 40}{'ACGT' * 30}\n", "mixed: sites 201 to 320"),
    ("3 8\n", "no sequences"),
    ("2 4\na 0101\nb 0111\n", "digits"),
    (f"3 8 P\n{ROWS}", "options 'P'"),
    (f"4 8\n{ROWS}", "declares 4 taxa but holds 3"),
    (f"2 8\n{ROWS}", "declares 2 taxa but holds 3"),
    (f"4 8\n{BLOCKS}", "declares 4 taxa but holds 3"),
    (f"2 8\n{BLOCKS}", "declares 2 taxa but holds 3"),
    (f"3 9\n{ROWS}", "have 8 sites, but the file declares 9"),
    (f"3 7\n{ROWS}", "have 8 sites, but the file declares 7"),
    (f"3 4\n{BLOCKS}", "the data go on with 'ACGT'"),
    ("3 8\n" + ROWS.replace("ACGAA", "ACGA"), "'Chimp' has 7 sites"),
    ("3 8\n" + BLOCKS.replace("ACGC", "ACG"), "'Gorilla' has 7 sites"),
    ("2 8\nHuman\nACGT\nACG\nChimp\nACGT\nACGT\n", "'Human' has 7 sites"),
    ("2 4\nHuman      ACGT\nChimpanzees ACG\n", "'Chimpanzees' has 3 sites"),
    ("3 8\n" + ROWS.replace("Chimp", "Human"), "named 'Human'"),
    ("3 8\n" + ROWS.replace("ACGAA", "ACG1A"), "'Chimp' has '1' at site 4"),
    ("2 3\nA C\nG T\nC C\nT T\n", "ambiguous"),
    ("2 6\nMus       ELFIQE\nHomo sap  ELF\n", "'Homo sap' has 3 sites"),
    ("1 4\nHuman     ACGT\nChimpanzeeACGA\n", "declares 1 taxa but holds 2"),
    ("2 4\nMus  ACGT\nPan t 2  ACG\n", "'Pan t 2' has 3 sites"),
    ("100001 8\n", "100,001 taxa; the limit is 100,000"),
    ("2 50000001\n", "sites; the limit is 50,000,000"),
    (nexus(size="ntax=1000 nchar=1000000"), "characters; the limit is 500,000,000"),
    (nexus(form="datatype=standard"), "'A' at site 1, which is not a standard code"),
    (nexus(form="datatype=Restriction"), "data type is 'restriction'"),
    (nexus(form="datatype=continuous"), "data type is 'continuous'"),
    (nexus(form="datatype=mixed(DNA:1-4,protein:6-8)"), "each of the 8 sites one type"),
    (nexus(form="datatype=mixed(DNA:1-5,protein:5-8)"), "each of the 8 sites one type"),
    (nexus(form="datatype=mixed(1-8)"), "MIXED has '1-8'"),
    (nexus(form="datatype=mixed(DNA:1-4,standard:5-8)"), "site 5, which is not a standard code"),
    (nexus("a 01010101\nb 01010101\nc 01010111\n", form="gap=-"), "digits"),
    (nexus(form="datatype=dna transpose"), "TRANSPOSE is not supported"),
    (nexus(form="datatype=dna labels=no"), "NOLABELS is not supported"),
    (nexus(form="datatype=dna missing=NA"), "MISSING must be one character"),
    (nexus(size="nchar=8"), "does not give NTAX"),
    (nexus(size="ntax=4 nchar=8"), "declares 4 taxa but holds 3"),
    (nexus(size="ntax=2 nchar=8"), "go on with 'Gorilla"),
    (nexus(ROWS.replace("ACGAA", "ACGA")), "'Chimp' has 7 sites"),
    (nexus(ROWS.replace("Chimp", "Human")), "named 'Human'"),
    (nexus(ROWS.replace("Chimp", "Human"), "interleave"), "named 'Human'"),
    (nexus(ROWS.replace("ACGAA", "ACG{AE}A")), "'Chimp' has '{AE}' at site 4"),
    (nexus(ROWS.replace("ACG", "ELF")), "do not look like the DATATYPE"),
    (nexus(ROWS + ROWS.replace("Chimp", "Chmp"), "interleave", "ntax=3 nchar=16"), "'Chmp' is not"),
    (nexus().replace(";\nend", "end"), "not closed by ';'"),
    (nexus("[oops\n" + ROWS), "line 6 is never closed"),
    (nexus() + nexus(), "2 character matrices"),
    ("#NEXUS\nbegin trees; tree t = (a,b); end;", "Its blocks: TREES"),
    ("CLUSTAL W\n\na   ACGT\nb   ACG\n", "not one valid Clustal alignment"),
]


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_alignment(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(f"{path}: ")


@pytest.mark.parametrize(("content", "cause"), CASES, ids=[cause for _, cause in CASES])
def test_the_message_names_the_file_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "data.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    assert cause in refusal(path)


def test_paths_that_are_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.fasta")
    assert "folder" in refusal(tmp_path)


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "huge.fasta"
    with path.open("wb") as sparse:
        sparse.truncate(1_000_000_001)
    assert "the limit is 1,000,000,000" in refusal(path)
