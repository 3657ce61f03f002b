"""Confident clades, weighed again under a richer model."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from attrs import evolve

from equallywrong_phylo import audit_tree, compare_trees, read_trees
from equallywrong_phylo.variants import Reference
from tree_data import evolved

TRUE, ARTEFACT = "((a,b),c,d);", "((a,c),b,d);"
ZONE = "((a:1.5,b:.05):.03,c:1.5,d:.05);"


@cache
def attracted():
    """Each site uses few amino acids, so under one matrix the long branches a and c attract."""
    return evolved(ZONE, "Poisson+C20+G4", 1500, np.random.default_rng(0))


def test_long_branch_attraction_is_stable_only_without_the_challenge():
    plain = compare_trees(attracted(), challenge=False)
    assert (plain.diagnosis.winner, plain.diagnosis.verdict) == ("a,c|b,d", "stable")
    assert plain.challenge is None
    found = compare_trees(attracted())
    assert found.diagnosis.verdict == found.summary.branches[0].verdict == "model-dependent"
    assert found.challenge.model.startswith("Poisson+C")
    assert found.summary.branches[0].by_model[0].challenged.preferred == ("a", "b")
    assert "prefers another tree" in " ".join(str(found).split())


def test_candidates_are_challenged_among_themselves():
    found = compare_trees(attracted(), [TRUE, ARTEFACT])
    assert (found.diagnosis.winner, found.diagnosis.verdict) == ("tree2", "model-dependent")
    assert found.challenge.tree == "(a,b,(c,d));"


def test_an_artefact_does_not_refute_the_true_clade():
    verdicts = [
        audit_tree(attracted(), TRUE, challenge=challenge, jobs=1).branches[0].verdict
        for challenge in (False, True)
    ]
    assert verdicts == ["refuted", "disfavoured"]


@pytest.mark.parametrize("model", ["GTR+G4", "LG+G4"])
def test_the_true_model_is_not_beaten(model):
    alignment = evolved("((a:.2,b:.1):.3,c:.2,d:.1);", model, 600, np.random.default_rng(1))
    found = audit_tree(alignment, model=model, jobs=1)
    assert found.branches[0].verdict == "stable"
    assert not found.challenge.better
    assert found.challenge.gain < found.challenge.extra_parameters + 5


def test_a_real_clade_survives_a_better_model():
    shape = "(((a:.1,b:.2):.1,c:.1):.1,(d:.2,e:.1):.1,(f:.1,g:.3):.1);"
    found = audit_tree(evolved(shape, "GTR+G4", 1000, np.random.default_rng(2)), model="JC", jobs=1)
    assert found.challenge.better
    assert found.challenge.model == "GTR+R4"
    assert [branch.verdict for branch in found.branches] == ["stable"] * 4
    assert all(branch.by_model[0].challenged.survives for branch in found.branches)


def test_a_challenger_that_does_not_fit_in_memory_is_reported(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e6))
    found = compare_trees(attracted())
    assert np.isnan(found.challenge.gain)
    assert "does not fit in memory" in " ".join(str(found).split())


def test_every_other_place_for_a_subtree_is_a_different_tree():
    [given] = read_trees("((((a,b),c),d),(e,f),(g,h));")
    reference = Reference(given.topology)
    found = {reference.topology_of(one) for one in reference.placements(0b11)}
    # Without a and b the tree has nine edges, and they are on one of them.
    assert len({frozenset(topology.splits) for topology in found}) == 8
    [moved] = read_trees("((c,d),(e,f),((g,(a,b)),h));", given.topology.taxa)
    assert {*moved.topology.splits} in [{*topology.splits} for topology in found]


def test_the_check_of_fit_names_the_taxon_of_odd_composition():
    alignment = evolved(
        "((a:.1,b:.1):.1,c:.1,(d:.1,e:.1):.1);", "JC", 1000, np.random.default_rng(3)
    )
    states = alignment.states.copy()
    states[3, :300] = 1
    found = compare_trees(evolve(alignment, states=states), model="JC", challenge=False)
    assert "Composition fits worst in d." in " ".join(str(found).split())
