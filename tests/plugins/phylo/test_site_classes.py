"""Mixtures of branch lengths, partitions by their classes, and `debiased` on alignments."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from attrs import frozen
from scipy.special import betaln, logsumexp

import equallywrong as ew
from equallywrong.simulation.blocks import largest_block, schedule_of
from equallywrong_phylo import Alignment, audit_tree, compare_trees, read_alignment
from equallywrong_phylo.inference import marginals
from equallywrong_phylo.inference.site_classes import class_log_probabilities
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood.quartets.heterotachy import mixtures
from equallywrong_phylo.likelihood.quartets.small_trees import quartet_trees
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.topology import every_topology
from tree_data import simulated

EXAMPLES = Path(__file__).parents[3] / "examples"
APES = EXAMPLES / "data/apes.fasta"
FOUR = ["Human", "Chimpanzee", "Gorilla", "Orangutan"]
TREES = (
    "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));",
    "((Gorilla,Chimpanzee),Human,(Orangutan,Gibbon));",
)
PRIOR = ew.Exponential(0.1)


@frozen
class Folded:
    """Coins whose chances are |2θ - 1|: each has two peaks, and a beta function for an integral."""

    name: str = "folded"
    parameters: tuple = tuple(ew.Parameter(f"p{j}", ew.Uniform(0, 1)) for j in range(3))
    many_peaked = True

    def log_density(self, x, theta):
        chances = abs(2 * theta - 1).clip(1e-12, 1 - 1e-12)
        return sum((x // 2 == j) * np.log(np.where(x % 2, p, 1 - p)) for j, p in enumerate(chances))


def test_annealing_finds_all_eight_peaks_within_its_error():
    counts = np.array([40, 160, 150, 50, 10, 300])
    batch = ew.Batch(np.arange(6), np.tile(counts, (12, 1)))
    found = ew.evidence([Folded()], batch, tolerance=ew.Tolerance(1, 0.2))
    off = found.log_marginal[:, 0] - betaln(counts[::2] + 1, counts[1::2] + 1).sum()
    assert abs(off.mean()) < 0.1
    assert 0.4 < np.sqrt(np.mean((off / found.log_marginal_error[:, 0]) ** 2)) < 1.8


def test_three_routes_to_a_mixture_agree():
    data = site_data(read_alignment(APES).select(FOUR), "JC+H3")
    x, theta = data.batch.points, np.random.default_rng(0).uniform(0.01, 0.9, 17)
    for topology, fast in zip(
        every_topology(data.taxa), mixtures(quartet_trees(PRIOR), 3), strict=True
    ):
        tree = tree_model("", topology, data.sites, PRIOR)
        right = tree.log_density(x, theta[:, None, None])[0]
        assert fast.log_density(x, theta[:, None, None])[0] == pytest.approx(right)
        assert logsumexp(class_log_probabilities(tree, theta, x), axis=0) == pytest.approx(right)


def test_a_mixture_quartet_is_annealed_precisely_enough():
    result = compare_trees(APES, taxa=FOUR, model="JC+H2")
    assert not result.diagnosis.failed
    assert result.diagnosis.winner == "Human,Chimpanzee|Gorilla,Orangutan"
    assert all(model.log_marginal_error < 0.5 for model in result.diagnosis.models)


@pytest.mark.skipif(not shutil.which("iqtree2"), reason="IQ-TREE is not installed")
def test_the_maximum_is_iqtrees(tmp_path):
    (tree := tmp_path / "tree").write_text(TREES[0])
    words = ["-s", APES, "-te", tree, "-m", "JC+H2", "-seed", "1", "-pre", tmp_path / "out"]
    text = subprocess.run(["iqtree2", *words], capture_output=True, text=True, check=True).stdout
    theirs = float(re.search(r"BEST SCORE FOUND : (\S+)", text)[1])
    ours = audit_tree(APES, TREES[0], model="JC+H2").log_likelihoods["JC+H2"]
    assert theirs - 0.01 < ours < theirs + 1


def test_tangled_peaks_are_owned_up_to():
    result = compare_trees(APES, "".join(TREES), model="JC+H3")
    assert "only a rough guide" in result.notices[-1]
    assert "posterior" in result.diagnosis.failed


@pytest.mark.parametrize("given", [True, False], ids=["candidates", "all trees"])
def test_a_mixture_whose_integrals_fail_is_not_stable(monkeypatch, given):
    alignment = simulated("((t0,t1):.2,t2,t3);", 400)
    trees = "((t0,t1),t2,t3);((t0,t2),t1,t3);" if given else None

    def verdicts():
        result = compare_trees(alignment, trees, model="JC+H2", challenge=False)
        branches = result.summary.branches if result.summary else []
        return {result.diagnosis.verdict, *(branch.verdict for branch in branches)}

    assert verdicts() == {"stable"}
    monkeypatch.setattr(marginals, "_MIXTURES", ew.Tolerance(1e-30, 1e-9, effort=200))
    assert verdicts() == {"unresolved"}


def test_classes_do_not_confirm_the_tree_that_leads_by_chance():
    result = compare_trees(APES, taxa=FOUR, model="JC+H2", by_class=True)
    assert result.analyses[0].model == "JC in 2 partitions"
    assert result.diagnosis.verdict != "stable"
    assert "consensus" in result.notices[-1]


def test_by_class_needs_a_mixture(cli):
    cli("trees --model JC --by-class", APES).assert_refused("needs a mixture")


def test_a_run_anneals_no_data_set_to_spare():
    experiment = ew.experiment("heterotachy", analysis="JC+H2")
    assert largest_block(experiment, 5000) == schedule_of(experiment, 5000).largest == 1


@pytest.mark.parametrize("model", ["JC", "K80"])
def test_debiased_evens_out_an_alignment_from_a_star(model):
    """Every pattern comes at its expected count, but for rounding."""
    cells = np.indices([4] * 4).reshape(4, -1)
    truth = ew.experiment("felsenstein-zone").models[0]
    star = np.array([[0], [0.75], [0.05], [0.75], [0.05]])
    counts = np.rint(2e5 * truth.pattern_probabilities(1 << cells.T, star)[:, 0]).astype(int)
    states = (1 << np.repeat(cells, counts, axis=1)).astype(np.uint32)
    alignment, options = Alignment(tuple("abcd"), states, "nucleotide"), {"methods": ["debiased"]}
    weighed = compare_trees(alignment, model=model, **options).diagnosis.models[1].support
    audited = audit_tree(alignment, "((a,c),b,d);", model=model, **options)
    for support in weighed, audited.branches[0].by_model[0].support:
        assert support["posterior"] > 0.55
        assert support["debiased"] == pytest.approx(1 / 3, abs=0.08)


def test_the_figure_3_script(tmp_path, capsys):
    (trees := tmp_path / "trees").write_text("\n".join(TREES))
    main = runpy.run_path(str(EXAMPLES / "microsporidia.py"))["main"]
    main([str(APES), str(trees), "--model", "K80", "--replicates", "2"], standalone_mode=False)
    text = capsys.readouterr().out
    assert "K80 in 2 partitions: the artefact" in text
    assert text.count(" analysed as ") == 3
