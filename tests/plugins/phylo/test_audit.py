from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from equallywrong_phylo import audit_tree, read_alignment, read_trees
from equallywrong_phylo.reports.audit import annotations, picture_subtitle
from equallywrong_phylo.reports.phylogram import plot_audit

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
TREE = "((Human,Chimpanzee)71,Gorilla,(Orangutan,Gibbon)100);"
PAIR = "Human", "Chimpanzee"
EXPONENTIAL = {"branch_prior": "exponential:0.1"}
"""The prior of the MrBayes runs that are quoted here and in test_compare_trees.py."""


def by_clade(audit):
    return {branch.clade: branch for branch in audit.branches}


def apes_with(change):
    apes = read_alignment(APES)
    return evolve(apes, states=change(apes.states))


def test_a_contested_branch_has_the_whole_trees_posterior():
    audit = audit_tree(
        APES, TREE, model=["JC", "HKY+G4"], methods=["kh"], precision=0.003, **EXPONENTIAL
    )
    first, second = audit.branches
    assert (first.clade, first.given, first.model_dependent) == (PAIR, "71", True)
    assert not second.model_dependent
    jc, hky = first.by_model
    assert [jc.support["posterior"], hky.support["posterior"]] == pytest.approx(
        [0.458, 0.984], abs=0.008
    )
    assert jc.errors["posterior"] < 0.004
    assert (jc.winner, jc.verdict) == (("Chimpanzee", "Gorilla"), "disfavoured")
    assert (hky.winner, hky.verdict) == (PAIR, "overconfident")
    assert list(jc.support) == ["posterior", "calibrated", "kh"]


def test_methods_that_need_the_models_themselves_work_on_the_rivals():
    expected = {"polytomy": 0.995, "shrinking": 0.940, "debiased": 0.996, "per-site": 1.0}
    [hky] = by_clade(audit_tree(APES, TREE, model="HKY", methods=expected, **EXPONENTIAL))[
        PAIR
    ].by_model
    assert {name: hky.support[name] for name in expected} == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("model", "tree"), [("JC", "jc"), ("GTR+G4", "gtr")])
def test_whales(outside_data, model, tree):
    audit = audit_tree(
        outside_data / "whales.nex", outside_data / f"whales-{tree}.nwk", model=model
    )
    other = "gtr" if tree == "jc" else "jc"
    [rival] = read_trees(outside_data / f"whales-{other}.nwk", audit.topology.taxa)
    [disputed] = [branch for branch in audit.branches if branch.split not in rival.topology.splits]
    assert disputed.verdict == "overconfident"
    assert disputed.posterior == pytest.approx(0.997, abs=0.005)
    assert sum(branch.verdict == "stable" for branch in audit.branches) >= 8


def test_a_wrong_branch_is_refuted_and_marked(cli, tmp_path):
    wrong, written = "((Human,Chimpanzee),Gibbon,(Orangutan,Gorilla));", tmp_path / "audit.nwk"
    report = cli(
        "trees --model JC --no-challenge --format json --audit", wrong, "--annotate", written, APES
    ).json()
    branch = report["branches"][0]
    assert (branch["clade"], branch["verdict"]) == (["Gorilla", "Orangutan"], "refuted")
    assert branch["winner"] == ["Orangutan", "Gibbon"]
    assert "0.000/0.0" in written.read_text()
    assert written.read_text().count("/refuted") == 1


def test_the_picture_marks_a_model_dependent_branch():
    audit = audit_tree(APES, TREE, model=["JC", "K80"])
    figure = plot_audit(audit.topology, audit.lengths, annotations(audit), "apes")
    assert "model-dependent" in [text.get_text() for text in figure.legends[0].texts]


def test_a_polytomy_is_resolved_but_not_audited():
    audit = audit_tree(APES, "(Human,Chimpanzee,Gorilla,(Orangutan,Gibbon));", model="K80")
    assert list(by_clade(audit)) == [("Orangutan", "Gibbon")]
    notes = {audit.topology.clade(s): note["verdict"] for s, note in annotations(audit).items()}
    assert notes[PAIR] == "not audited"
    assert "Polytomies" in audit.notices[0]


@pytest.mark.parametrize(("rows", "share"), [([0, 0, 0, 3, 4], 1 / 3), ([0, 0, 0, 0, 0], 3 / 15)])
def test_identical_sequences_tie_and_do_not_unseat_the_given_branch(rows, share):
    branch = by_clade(audit_tree(apes_with(lambda s: s[rows]), TREE, model="JC", precision=0.003))[
        PAIR
    ]
    assert branch.posterior == pytest.approx(share, abs=0.01)
    assert (branch.verdict, branch.by_model[0].winner) == ("unresolved", PAIR)


def test_columns_of_gaps_change_nothing():
    padded = apes_with(lambda s: np.c_[s, np.full((5, 300), 15, dtype=s.dtype)])
    options = {"model": "JC", "precision": 0.002, **EXPONENTIAL}
    plain, found = (audit_tree(alignment, TREE, **options) for alignment in (APES, padded))
    assert found.log_likelihoods == pytest.approx(plain.log_likelihoods)
    assert by_clade(found)[PAIR].posterior == pytest.approx(0.458, abs=0.008)


def test_a_taxon_without_data_is_named():
    empty = apes_with(lambda s: np.where(np.arange(5)[:, None] == 1, 15, s))
    audit = audit_tree(empty, TREE, model="JC")
    assert "no data for Chimpanzee" in audit.notices[0]
    [support] = by_clade(audit)[PAIR].by_model
    assert (support.verdict, support.winner) == ("disfavoured", ("Human", "Gorilla"))


def test_a_state_that_is_absent():
    audit = audit_tree(apes_with(lambda s: np.where(s == 4, 1, s)), TREE, model="F81+F")
    assert np.isfinite(audit.log_likelihoods["F81+F"])
    assert not any(support.failed for branch in audit.branches for support in branch.by_model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--audit", "(Human,Chimpanzee,Gorilla,Orangutan,Gibbon);"], "no internal branch"),
        (["--audit", "(Human,Chimpanzee,(Gorilla,Orangutan));"], "Gibbon"),
        (["--audit", TREE, "--candidates", TREE], "not both"),
        (["--candidates", TREE, "--annotate", "audit.nex"], "not --candidates"),
    ],
)
def test_refusals(cli, options, cause):
    cli("trees", APES, *options).assert_refused(cause)


def test_a_branch_that_only_the_first_model_finds_stable_is_marked():
    audit = audit_tree(APES, TREE, model=["JC", "HKY+G4"], challenge=False)
    outer = by_clade(audit)["Orangutan", "Gibbon"]
    contested = evolve(
        outer, by_model=(outer.by_model[0], evolve(outer.by_model[1], verdict="unresolved"))
    )
    sure = evolve(outer, by_model=(outer.by_model[0],) * 2)
    assert (sure.verdict, contested.verdict) == ("stable", "model-dependent")
    for branch, marked in ((contested, True), (sure, False)):
        notes = annotations(evolve(audit, branches=(branch,)))
        assert ("model_dependent" in notes[branch.split]) == marked
    assert picture_subtitle(audit) == "Under JC (which fits badly), checked under HKY+G4"
