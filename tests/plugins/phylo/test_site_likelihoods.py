import numpy as np
import pytest

from equallywrong import InputError
from equallywrong.io.tables import read_scores
from equallywrong_phylo.site_likelihoods import READERS

IQTREE = "2 3\nTree1   -1.42818 -12.7041 -1.5\nTree2   -1.43174 -12.709 -1.50021\n"
RAXML = "  2  2\ntr1\t-1.428878 -12.714868 \ntr2\t-1.431605 -12.714741 \n"
PAML = """  2  5  2


 1

  1  4  -1.4295594734  0.2394  1.19  AAA
  2  1  -5.5922771203  0.0037  0.01  A-C

 2

  1  4  -1.4320497872  0.2388  1.19  AAA
  2  1  -5.5909637009  0.0037  0.01  A-C
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "sites").write_text(text)
        return read_scores(tmp_path / "sites", READERS)

    return read_text


def test_iqtree_prints_significant_digits(read):
    scores = read(IQTREE)
    assert (scores.names, scores.unit) == (("Tree1", "Tree2"), "site")
    assert scores.values[:, 0].tolist() == [-1.42818, -12.7041, -1.5]
    np.testing.assert_allclose(scores.resolution[:, 0], [1e-5, 1e-4, 1e-5])


def test_raxml_prints_decimals(read):
    np.testing.assert_allclose(read(RAXML).resolution, 1e-6)


def test_paml_counts_patterns(read):
    scores = read(PAML)
    assert (scores.counts.tolist(), scores.labels) == ([4, 1], ["AAA", "A-C"])
    assert scores.values[1].tolist() == [-5.5922771203, -5.5909637009]
    np.testing.assert_allclose(scores.resolution, 1e-10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\nSite_Lh -1.5 -2.5\n", "single tree"),
        ("# Site likelihood\nSite\tLnL\tLnLW_1\n1\t-1.4\t-2.5\n", "rate categories"),
        (IQTREE.replace("2 3", "3 3"), "3 trees, but 2"),
        (IQTREE.replace(" -1.50021", ""), "line 3 has 2 sites"),
        (IQTREE.replace("-12.709", "x"), "line 3.*'x'"),
        (IQTREE.replace("-12.709", "-nan"), "site 2, 'Tree2' has nan"),
        (IQTREE.replace("2 3", "2 13000000"), "past the limit"),
        (PAML[:-45], "cut off"),
        (PAML.replace("-5.5909637009", "?"), "line 12"),
        (PAML.replace("4  -1.432", "3  -1.432"), "line 11"),
        (PAML.replace("2  5  2", "2  6  2"), "6 sites"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_three_programs_agree_on_the_apes(outside_data):
    for name in ["RAxML_perSiteLLs.apes", "apes-iqtree.sitelh", "apes-paml.lnf"]:
        scores = read_scores(outside_data / "site-likelihoods" / name, READERS)
        totals = scores.counts @ scores.values
        assert scores.counts.sum() == 895
        assert totals.argmax() == 0
        # The programs' optimisers stop at slightly different fits.
        np.testing.assert_allclose(totals, [-2621.1, -2625.3, -2625.4], atol=0.2)


def phyml(*likelihoods):
    rows = (
        f"{site}   {value}   0   {site - 1}   0.25\n" for site, value in enumerate(likelihoods, 1)
    )
    return "Note : P(D|M) is the site likelihood\n\n\nSite   P(D|M)   Scaler Pattern\n" + "".join(
        rows
    )


def test_phyml_gives_likelihoods_and_one_tree_a_file(read):
    scores = read(phyml("0.25", "1e-400") + phyml("0.5", "2.5e-03"))
    np.testing.assert_allclose(scores.values, [np.log([0.25, 0.5]), [-921.034037, np.log(0.0025)]])
    for text, cause in [
        (phyml(0.25, 0.5), "a file or a fit for each"),
        (phyml(0.25, 0.5) + phyml(0.25), "2 and 1"),
        (phyml(0.25, 0) + phyml(0.25, 0.5), "line 6: '0' is not a likelihood"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(text)


def test_sites_are_numbered_by_their_place_in_the_file_and_not_in_the_alignment(read):
    assert read(IQTREE).labels == ["1 in the file", "2 in the file", "3 in the file"]
