"""Verdicts on clades, against rivals anywhere in the tree."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from attrs import evolve
from hypothesis import example, given, settings, strategies as st

from equallywrong_phylo import audit_tree, compare_trees
from equallywrong_phylo.support import sampled
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.tree_files import newick
from equallywrong_phylo.variants import conflict
from plain_pruning import random_clades
from tree_data import alignment_of, by_clade, names, simulated, write_fasta

LADDER = "((((((t0,t1),t2),t3),t4),t5),t6,t7);"


def audit(alignment, tree=None, **options):
    return audit_tree(alignment, tree, **{"model": "JC", "jobs": 1, "challenge": False} | options)


def test_a_false_clade_that_beats_its_two_neighbours_is_refuted(cli, tmp_path):
    path = write_fasta(tmp_path / "ladder.fa", simulated(LADDER, 2000))
    words = "trees --model JC --jobs 1 --audit ((((((t1,t6),t5),t4),t3),t2),t7,t0);"
    branches = {
        ",".join(b["clade"]): b for b in cli(words, path, "--format", "json").json()["branches"]
    }
    assert {branch["verdict"] for branch in branches.values()} == {"refuted"}
    false = branches["t0,t2,t3,t7"]
    assert false["posterior"] < 0.0005
    assert false["calibrated"] < 0.001
    true = [
        ["t0", "t1"],
        ["t0", "t1", "t2"],
        ["t0", "t1", "t2", "t3"],
        ["t5", "t6", "t7"],
        ["t6", "t7"],
    ]
    assert false["winner"] in true
    assert false["rival"] in true
    assert false["winner_posterior"] > 0.999
    assert f"refuted {', '.join(false['winner'])} has 1.000" in " ".join(
        cli(words, path).out.split()
    )


def test_the_summary_tree_of_a_ladder_is_stable_throughout():
    found = by_clade(audit(simulated(LADDER, 2000)))
    assert found.keys() == {"t0,t1", "t0,t1,t2", "t0,t1,t2,t3", "t5,t6,t7", "t6,t7"}
    assert {branch.verdict for branch in found.values()} == {"stable"}


def sites_for(pairs):
    """Five taxa, with so many sites that only these pairs share, and some that tell nothing."""
    sides = [pair for pair, count in pairs.items() for _ in range(count)]
    sides += [(taxon,) for taxon in range(5)] * 20 + [()] * 2000
    order = np.random.default_rng(0).permutation(len(sides))
    return alignment_of(*(["AC"[taxon in sides[j]] for j in order] for taxon in range(5)))


@pytest.mark.parametrize(
    ("sites", "leader", "other"),
    [
        (20, "unresolved", "unresolved"),
        (25, "overconfident", "disfavoured"),
        (60, "stable", "refuted"),
    ],
)
def test_a_clade_is_disfavoured_by_a_likelier_one_and_refuted_by_a_stable_one(sites, leader, other):
    alignment = sites_for({(0, 1): sites, (0, 2): 20, (3, 4): 40})
    first = by_clade(audit(alignment, "((t0,t1),t2,(t3,t4));"))["t0,t1"]
    second = by_clade(audit(alignment, "((t0,t2),t1,(t3,t4));"))["t0,t2"]
    assert (first.verdict, second.verdict) == (leader, other)
    assert (first.by_model[0].rival, second.by_model[0].rival) == (second.clade, first.clade)
    assert second.by_model[0].winner == (second if sites == 20 else first).clade
    assert second.posterior == pytest.approx(
        0.5 if sites == 20 else 0, abs=0.02 * (sites == 20) + 0.0005
    )


def test_a_clade_that_trails_two_tied_ones_is_disfavoured():
    alignment = sites_for({(0, 1): 30, (0, 2): 30, (3, 4): 40})
    branch = by_clade(audit(alignment, "((t1,t2),t0,(t3,t4));"))["t1,t2"]
    assert (branch.verdict, round(branch.posterior, 3)) == ("disfavoured", 0)
    assert branch.by_model[0].winner in [("t0", "t1"), ("t0", "t2")]
    assert branch.by_model[0].winner_posterior == pytest.approx(0.5, abs=0.04)


@cache
def with_rogue(near, far):
    """The ladder, and t8 as the sister of t0 at `near` sites and of t7 at `far` sites.

    The two kinds of site mirror each other, so that equal numbers of them tie exactly. Where t8 is
    nobody's sister it has no data.
    """
    states = simulated(LADDER.replace("t0", "(t0,t8)"), 700).states
    mirrored = states[[7, 6, 5, 4, 3, 2, 1, 0, 8]]
    states[8, near:], mirrored[8, far:] = 15, 15
    both = np.random.default_rng(0).permutation(np.c_[states, mirrored], axis=1)
    return evolve(alignment_of(*"A" * 9), states=both)


def test_a_rogue_that_is_tied_between_far_places_unsettles_the_clades_between():
    settled, tied = (audit(with_rogue(200, far)).branches for far in (0, 190))
    assert [branch.verdict for branch in settled] == ["stable"] * 6
    assert [branch.verdict for branch in tied] == ["overconfident"] * 6
    assert {b.by_model[0].rival for b in tied if len(b.clade) > 2} == {("t7", "t8")}
    assert max(branch.calibrated for branch in tied) < 0.8


def test_a_rogue_with_two_equal_places_gives_each_half():
    found = {clade.clade: clade for clade in audit(with_rogue(200, 200)).clades}
    for clade in found["t0", "t8"], found["t7", "t8"]:
        assert clade.posterior == pytest.approx(0.5, abs=4 * clade.posterior_error)
        assert clade.posterior_error <= 0.01


@settings(max_examples=3)
@example(seed=1, conflicting=0)
@given(seed=st.integers(0, 1000), conflicting=st.sampled_from([1500, 1000, 500]))
def test_two_incompatible_clades_are_never_both_stable(seed, conflicting):
    """The data mix two trees. Each is audited, as is a third, and each audit has another seed."""
    rng = np.random.default_rng(seed)
    trees = [newick(Topology.of(names(7), random_clades(rng, 7))) for _ in range(3)]
    first, second = (
        simulated(trees[k], sites, seed) for k, sites in enumerate([1500, conflicting])
    )
    mixed = evolve(first, states=rng.permutation(np.c_[first.states, second.states], axis=1))
    audits = [audit(mixed, tree, seed=k, precision=0.05) for k, tree in enumerate(trees)]
    branches = [branch for one in audits for branch in one.branches]
    stable = {branch.split for branch in branches if branch.verdict == "stable"}
    assert not any(conflict(a, b) for a, b in combinations(stable, 2))
    assert conflicting or stable == set(audits[0].topology.splits)
    assert {b.verdict for b in branches if b.posterior < 0.0005} <= {"disfavoured", "refuted"}


def test_sampled_and_enumerated_branches_have_the_same_support():
    alignment = sites_for({(0, 1): 25, (0, 2): 20, (3, 4): 40})
    options = {"model": "JC", "methods": ["bagged"], "resamples": 200}
    sampled = by_clade(audit(alignment, **options))
    enumerated = by_clade(compare_trees(alignment, **options).summary)
    assert sampled.keys() == enumerated.keys() == {"t0,t1", "t3,t4"}
    for clade, branch in sampled.items():
        [found], [expected] = branch.by_model, enumerated[clade].by_model
        assert (found.verdict, list(found.support)) == (expected.verdict, list(expected.support))
        for name, value in found.support.items():
            error = np.hypot(found.errors[name], expected.errors[name])
            assert value == pytest.approx(expected.support[name], abs=4 * error + 1e-6)
    # A resample keeps a lead of 25 sites to 20 with a chance of about Φ(5 / √45).
    [contested] = sampled["t0,t1"].by_model
    assert contested.errors["bagged"] < 0.035
    assert contested.support["bagged"] == pytest.approx(0.77, abs=4 * contested.errors["bagged"])


@pytest.mark.parametrize(("method", "resamples"), [("au", 500), ("polytomy", None), ("cox", 19)])
def test_a_method_gives_a_quartets_branch_what_it_gives_its_tree(method, resamples):
    alignment = simulated("((t0,t1):0.02,t2,t3);", 200, seed=1, length=0.1)
    options = {"model": "K80", "methods": [method], "resamples": resamples}
    options["branch_prior"] = "exponential:0.1"
    trees = compare_trees(alignment, **options).diagnosis.models
    for tree, text in zip(trees, ["((t0,t1),t2,t3);", "((t0,t2),t1,t3);"], strict=False):
        [found] = audit(alignment, text, **options).branches[0].by_model
        error = np.hypot(found.errors[method], tree.errors[method])
        assert not found.failed
        assert found.support[method] == pytest.approx(tree.support[method], abs=4 * error + 1e-6)


def test_a_rival_three_branches_away_is_found_though_no_chain_visits_it(monkeypatch):
    """Half of the sites put t8 beside t0, and as many put it beside t5."""
    monkeypatch.setattr(sampled, "common_rearrangements", lambda *_: set())
    near = "((((t0:.1,t8:.2),t1:.1),t2:.1),(t3,t4),((t5:.15,t6:.1),t7:.1));"
    far = "(((t0:.15,t1:.1),t2:.1),(t3,t4),(((t5:.1,t8:.2),t6:.1),t7:.1));"
    halves = [simulated(shape, 5000, seed) for seed, shape in enumerate((near, far))]
    states = np.random.default_rng(0).permutation(np.hstack([h.states for h in halves]), axis=1)
    found = by_clade(audit(evolve(halves[0], states=states)))
    assert found["t0,t1,t8"].posterior > 0.95
    assert (found["t5,t6,t7"].verdict, found["t3,t4"].verdict) == ("overconfident", "stable")
    assert "t8" in found["t5,t6,t7"].by_model[0].rival
