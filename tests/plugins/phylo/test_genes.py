import re

import numpy as np
import pytest

from equallywrong import InputError
from equallywrong_phylo.alignment import Alignment, read_alignment
from equallywrong_phylo.genes import Genes, find_genes
from equallywrong_phylo.partitions import Partition, read_partitions

AB = "a = 1-300; b = 301-900"
STEMS, LOOPS = (" ".join(f"{i}-{i + 9}" for i in range(at, 900, 20)) for at in (1, 11))


def blank(sites):
    return Alignment(("x",), np.ones((1, sites), dtype=np.uint32), "nucleotide")


def positions(name, *ranges):
    return "; ".join(
        f"{name.format(k + 1)} = " + " ".join(f"{a + k}-{b}\\3" for a, b in ranges)
        for k in range(3)
    )


def layout(genes):
    """Each run of sites, as its gene and its first site."""
    starts = np.flatnonzero(np.diff(genes.of_site, prepend=-1))
    return ", ".join(f"{genes.names[genes.of_site[at]]}@{at + 1}" for at in starts)


@pytest.fixture
def nexus(tmp_path):
    def write(charsets, more=""):
        sets = "".join(f"charset {one};" for one in charsets.split(";"))
        (path := tmp_path / "data.nex").write_text(
            f"#NEXUS\nbegin data; dimensions ntax=2 nchar=900; matrix\nx {'A' * 900}\n"
            f"y {'C' * 900}\n; end; begin sets; {sets} {more} end;"
        )
        return path

    return write


@pytest.mark.parametrize(
    ("charsets", "expected"),
    [
        ("gene2 = 301-.; gene1 = 1-300", "gene1@1, gene2@301"),
        ("g_1 = 1-300; g_2 = 301-900", "g_1@1, g_2@301"),
        ("first = 1-300; second = 301-900", "first@1, second@301"),
        (positions("a_pos{}", (1, 300)) + "; b = 301-900", "a@1, b@301"),
        (r"CO1_12 = 1-300\3 2-300\3; CO1_3 = 3-300\3; b = 301-900", "CO1@1, b@301"),
        ("c1_pos1=1-100; c1_2nd=101-200; c1_codon3=201-300; c2=301-900", "c1@1, c2@301"),
        ("a_exon1 = 1-100; a_intron = 101-300; b = 301-900", "a@1, b@301"),
        ("a = 1-100 201-300; b = 101-200 301-900", "a@1, b@101, a@201, b@301"),
        (positions("a_{}", (1, 300), (601, 900)) + "; b = 301-600", "a@1, b@301, a@601"),
        (
            positions("subset_{}", (1, 300), (601, 900)) + "; b = 301-600",
            "sites 1-300@1, b@301, sites 601-900@601",
        ),
        (
            r"s1 = 1-900\3 2-900\3; s2 = 3-300\3 603-900\3; s3 = 303-600\3",
            "sites 1-300@1, sites 301-600@301, sites 601-900@601",
        ),
        (
            r"s1 = 2-300\3 3-300\3 301-900; s2 = 1-300\3",
            "sites 1-300@1, sites 301-900@301",
        ),
        (f"{positions('pos{}', (1, 900))}; {AB}; everything = a b", "a@1, b@301"),
        (
            "a=1-200; b=211-600; coding=1-600; c=601-900; nuclear=b c",
            "a@1, sites 201-210@201, b@211, c@601",
        ),
        (f"{AB}; stems = {STEMS}; loops = {LOOPS}; doubtful = 10-20", "a@1, b@301"),
        (f"{AB}; doubtful = 10-20 290-310", "a@1, b@301"),
    ],
)
def test_which_sets_are_loci(nexus, charsets, expected):
    path = nexus(charsets)
    alignment = read_alignment(path).select(["y"])
    for groups in (None, path):
        genes, _ = find_genes(alignment, groups, None)
        assert layout(genes) == expected


@pytest.mark.parametrize(
    "charsets",
    [
        "a = 1-900",
        positions("pos{}", (1, 900)),
        positions("cox1_pos{}", (1, 900)),
        "pos1 = 1-300; pos2 = 301-600; pos3 = 601-900",
        f"stems = {STEMS}; loops = {LOOPS}",
    ],
)
def test_one_locus(nexus, charsets):
    alignment = read_alignment(path := nexus(charsets))
    assert find_genes(alignment, None, None) == (None, [])
    with pytest.raises(InputError, match="single locus"):
        find_genes(alignment, path, None)


@pytest.mark.parametrize("period", [1, 3])
def test_rate_bins_are_not_loci(period):
    fast = (np.random.default_rng(1).random(9000) < 0.97) & (np.arange(9000) % period == 0)
    bins = [Partition("fast", np.flatnonzero(fast)), Partition("slow", np.flatnonzero(~fast))]
    assert find_genes(blank(9000), None, bins) == (None, [])


def test_genes_among_several_charpartitions(nexus):
    schemes = r"charpartition p = 1: z, 2: remainder; charpartition q = a: 1-300, b: 301-.;"
    genes, _ = find_genes(read_alignment(nexus(r"z = DNA, 3-.\3", schemes)), None, None)
    assert layout(genes) == "a@1, b@301"


@pytest.mark.parametrize(
    ("charsets", "cause"),
    [
        ("a = 1-400; b = 301-900", "overlap at sites 301-400"),
        ("a = 1-300; b = 301-901", "beyond"),
        ("a = 1-300; b = other", "'other' is neither"),
        ("a (vector) = 0011", "is not a name"),
    ],
)
def test_bad_charsets_fail_only_when_asked_for(nexus, charsets, cause):
    alignment = read_alignment(path := nexus(charsets))
    genes, [notice] = find_genes(alignment, None, None)
    assert (genes, cause in notice) == (None, True)
    with pytest.raises(InputError, match=f"data.nex: .*{cause}"):
        find_genes(alignment, path, None)


def test_sites_left_out(nexus):
    alignment = read_alignment(path := nexus("a = 301-600; b = 601-900"))
    genes, [notice] = find_genes(alignment, None, None)
    assert (layout(genes), "sites 1-300" in notice) == ("sites 1-300@1, a@301, b@601", True)
    with pytest.raises(InputError, match="No gene has sites 1-300"):
        find_genes(alignment, path, None)
    assert find_genes(read_alignment(nexus("doubtful = 301-320")), None, None) == (None, [])


def test_precedence(nexus):
    thirds = read_partitions(nexus("p = 1-300; q = 301-600; r = 601-900"), 900)
    codons = read_partitions(nexus(positions("pos{}", (1, 900))), 900)
    own = read_alignment(nexus(AB))
    folder = Alignment(own.names, own.states, own.alphabet, genes=(("f", 1), ("g", 899)))
    assert layout(find_genes(own, None, codons)[0]) == "a@1, b@301"
    assert layout(find_genes(own, None, thirds)[0]) == "p@1, q@301, r@601"
    assert layout(find_genes(folder, None, thirds)[0]) == "f@1, g@2"
    assert layout(find_genes(folder, np.arange(900) // 450, thirds)[0]) == "0@1, 1@451"
    assert find_genes(blank(900), None, None) == (None, [])


@pytest.mark.parametrize(
    "text",
    [
        "NA\nb c\nb c\nb c",
        '\ufeff"NA",\r\nb c ,\r\n"b c",\r\nb c,\r\n,\r\n\r\n',
        "gene\nNA\nb c\nb c\nb c\n",
        "# genes\nDNA, NA = 1\nDNA, b c = 2-4\n",
    ],
)
def test_files_of_groups(tmp_path, text):
    (path := tmp_path / "groups").write_bytes(text.encode())
    assert find_genes(blank(4), path, None)[0] == Genes(("NA", "b c"), np.array([0, 1, 1, 1]))


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (["a", "b"], "2 group labels for the alignment's 3 sites"),
        (["a", None, "b"], "no group label for site 2"),
        (np.array([1, 2, np.nan]), "no group label for site 3"),
        ([1, 1, 1], "single group"),
        ("a\n\nb\n", "no group label for site 2"),
        ("1,a\n2,a\n3,b\n", "Line 1, '1,a', is not one label"),
        ("DNA, a = 1-2\nDNA, b = 2\nDNA, c = 3", "'a' and 'b' overlap at site 2"),
        ("#NEXUS\nbegin trees; end;", "no charset"),
    ],
)
def test_refused_groups(tmp_path, groups, cause):
    if isinstance(groups, str):
        (tmp_path / "groups").write_text(groups)
        groups = tmp_path / "groups"
    with pytest.raises(InputError, match=re.escape(cause)):
        find_genes(blank(3), groups, None)


def test_twenty_thousand_genes(tmp_path):
    lines = (f"DNA, g{i} = {30 * i + 1}-{30 * i + 30}\n" for i in range(20_000))
    (path := tmp_path / "groups").write_text("".join(lines))
    genes, _ = find_genes(blank(600_000), path, None)
    assert np.array_equal(genes.of_site, np.arange(600_000) // 30)
