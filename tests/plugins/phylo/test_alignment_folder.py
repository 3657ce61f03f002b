import gzip

import pytest

from equallywrong import InputError
from equallywrong_phylo.alignment import matrix, read_alignment
from equallywrong_phylo.genes import find_genes
from equallywrong_phylo.text.files import read_text

DNA = ">x\nACGTACGTACGTAC\n>y\nACGTACGTACGTAA\n"
PROTEIN = ">x\nMLEFPQ\n>y\nMLEFPI\n"


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return read_alignment(tmp_path)

    return read


def test_genes_are_concatenated_in_natural_order(read, tmp_path):
    (tmp_path / "old.fa").mkdir()
    alignment = read(
        {
            "gene10.PHY": "2 1\nz  T\nx_1  G\n",
            "gene2.fasta": ">'x 1'\nAC\n>y\nCC\n",
            "._gene2.fasta": "\0",
            "README": "Two genes",
        }
    )
    assert alignment.names == ("x 1", "y", "z")
    assert alignment.states.tolist() == [[1, 2, 4], [2, 2, 15], [15, 15, 8]]
    assert alignment.notices[0] == "Skipped, as not alignment files: old.fa, README."
    assert "Only 1 of 3 taxon names" in alignment.notices[1]
    genes, _ = find_genes(alignment.select(["y"]), None, None)
    assert (genes.names, genes.of_site.tolist()) == (("gene2", "gene10"), [0, 0, 1])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.fa": ">x\nAC\n>y\nA\n"}, "b.fa: The sequences are not aligned"),
        ({"b.fa": ">x\nAC\n>y\nA!\n"}, "b.fa: Taxon 'y' has '!'"),
        ({"a.phy": "2 1\nx  A\ny  C\n"}, "a.fa and a.phy are named for the same gene"),
        ({"a.fa.uniqueseq.phy": "1 1\nx  A\n"}, "uniqueseq.phy and a.fa are named for the same"),
        ({"b.fa": ">y\nacgtacgtacgtaa\n>x\nacgtacgtacgtac\n"}, "a.fa and b.fa have identical"),
        ({"b.fa": PROTEIN}, "nucleotides in a.fa, and proteins in b.fa"),
        ({"b.fa": ">x_b\nA\n>y_b\nC\n"}, "Only 0 of 4 .* 'x' in a.fa and 'x_b' in b.fa"),
    ],
)
def test_refusals(read, files, cause):
    with pytest.raises(InputError, match=cause):
        read({"a.fa": DNA} | files)


def test_no_alignments(read):
    with pytest.raises(InputError, match=r"no alignments.*a\.fa\.zip"):
        read({"a.fa.zip": ""})


@pytest.mark.parametrize("peptide", ["GAT", "MKRSWYDHVAGKRSMKRSDD"])
def test_a_peptide_that_looks_like_dna(read, peptide):
    alignment = read({"a.fa": f">x\n{peptide}\n>y\n{peptide}\n", "b.fa": PROTEIN})
    assert alignment.alphabet == "protein"
    assert set(alignment.states.ravel()) <= {1 << state for state in range(20)}
    assert "as the other genes are" in alignment.notices[0]


def test_limits_stop_the_reading(read, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_SITES", 20)
    with pytest.raises(InputError, match=r"Up to b\.fa: .* 28 sites"):
        read({"a.fa": DNA, "b.fa": DNA, "c.fa": "unread"})
    for name in ("a.fa", "b.fa"):
        with (tmp_path / name).open("wb") as sparse:
            sparse.truncate(600_000_000)
    with pytest.raises(InputError, match="1,200,000,006 bytes"):
        read({})


def test_notices_of_many_files_are_few(read):
    files = {
        f"g{i}.fa": f">x\n{'A' * i}\n>y\n{'C' * i}\n>t{i % 9}\n{'-' * i}\n" for i in range(1, 60)
    }
    notices = read(files).notices
    assert len(notices) == 4
    assert notices[0].startswith("g1.fa, g10.fa, g19.fa and 4 more: These taxa")


def test_gzipped_alignments(read, tmp_path):
    packed = gzip.compress(DNA.replace("ACGT", "AGGT").encode())
    (path := tmp_path / "b.fa.gz").write_bytes(packed)
    assert read_alignment(path).states[0, :4].tolist() == [1, 4, 4, 8]
    assert read({"a.fa": DNA}).genes == (("a", 14), ("b", 14))
    with pytest.raises(InputError, match="named for the same gene"):
        read({"b.phy": "2 1\nx  T\ny  G\n"})
    path.write_bytes(gzip.compress(b"A" * 1000))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_text(path, "an alignment", 100)
    for broken in packed[:-12], DNA.encode(), packed[:10] + b"\xff" * 30:
        path.write_bytes(broken)
        with pytest.raises(InputError, match="not gzipped, or is cut off"):
            read_alignment(path)
