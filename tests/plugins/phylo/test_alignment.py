import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment, read_alignment

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
TRIO = Alignment(
    ("Homo_sapiens", "Pan paniscus", "Gorilla"),
    np.array([[1, 2], [4, 8], [15, 5]], dtype=np.uint32),
    "nucleotide",
    ("A notice.",),
)


def test_select_reorders_and_takes_blanks_for_underscores():
    chosen = TRIO.select(["Pan_paniscus", "Homo sapiens"])
    assert chosen.names == ("Pan paniscus", "Homo_sapiens")
    assert chosen.states.tolist() == [[4, 8], [1, 2]]
    assert chosen.notices == ("A notice.",)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Gorila"], "Unknown taxon 'Gorila'. Did you mean 'Gorilla'"),
        (["Homo_sapiens", "Homo sapiens"], "more than once"),
        ([], "No taxa"),
    ],
)
def test_select_refuses(names, message):
    with pytest.raises(InputError, match=message):
        TRIO.select(names)


@pytest.mark.parametrize(("taxa", "bits"), [(1, 4), (3, 4), (70, 1), (200, 4), (90, 20)])
def test_patterns_are_the_distinct_columns(taxa, bits):
    rng = np.random.default_rng(0)
    states = (1 << rng.integers(bits + 1, size=(taxa, 30))).astype(np.uint32)
    states = states[:, rng.integers(30, size=500)]
    # Columns that differ in one taxon only are the ones that an overflow would merge.
    states[0, ::2] = states[-1, ::3] = 3
    alignment = Alignment(tuple(map(str, range(taxa))), states, "protein")
    patterns, counts, site_to_pattern = alignment.patterns()
    expected, expected_counts = np.unique(states.T, axis=0, return_counts=True)
    assert patterns.dtype == np.uint32
    assert np.array_equal(patterns, expected)
    assert np.array_equal(counts, expected_counts)
    assert np.array_equal(patterns[site_to_pattern].T, states)


def test_the_apes():
    apes = read_alignment(APES)
    assert apes.names == ("Human", "Chimpanzee", "Gorilla", "Orangutan", "Gibbon")
    assert (apes.states.shape, apes.alphabet, apes.notices) == ((5, 895), "nucleotide", ())
    assert len(apes.patterns()[1]) == 85


def test_importing_the_reader_leaves_biopython_unloaded():
    code = "import sys, equallywrong_phylo.alignment; sys.exit('Bio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("algae.nex", "nexus"),
        ("whales.nex", "nexus"),
        ("whales-protein.nex", "nexus"),
        ("microsporidia.phy", "phylip-relaxed"),
    ],
)
def test_published_alignments_agree_with_biopython(name, form, tmp_path):
    if not (folder := os.environ.get("EQUALLYWRONG_TEST_DATA")):
        pytest.skip("EQUALLYWRONG_TEST_DATA is not set")
    from Bio import AlignIO

    source, fasta = Path(folder) / name, tmp_path / "plain.fasta"
    with source.open(encoding="utf-8") as handle:
        AlignIO.convert(handle, form, fasta, "fasta")
    assert read_alignment(source) == read_alignment(fasta)
