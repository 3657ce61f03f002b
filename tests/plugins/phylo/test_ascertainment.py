"""Alignments of variable sites only, and morphology."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import plain_pruning as plain
from equallywrong import Batch, Exponential, InputError
from equallywrong_phylo import audit_tree, compare_trees, read_alignment, read_trees
from equallywrong_phylo.inference.fitting import fit_trees
from equallywrong_phylo.inference.inputs import prepare_inputs
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.inference.variable_sites import lacks_constant_sites, may_be_constant
from equallywrong_phylo.likelihood.tree_model import tree_model
from oracles.prior_sampling import weighted_draws
from tree_data import alignment_of, simulated

APES = read_alignment(Path(__file__).parents[3] / "examples" / "data" / "apes.fasta")
SNPS = evolve(APES, states=APES.states[:, ~may_be_constant(APES.states)])
TREE = "((Human:0.04,Chimpanzee:0.05):0.02,Gorilla:0.06,(Orangutan:0.1,Gibbon:0.14):0.07);"
QUARTET = "((a:0.1,b:0.2):0.1,c:0.3,d:0.4);"
MIXED = "mixed(Standard:1-8, DNA:9-14)"
ROWS = "00120401AAAGTC", "00121?01AAAGTC", "1001{12}011ACAGTC", "10012010CCAGTC", "11-00010CCGGTC"


def read_nexus(folder, datatype, *rows):
    lines = "".join(f"{name} {row}\n" for name, row in zip("abcde", rows, strict=False))
    size = f"ntax={len(rows)} nchar={len(rows[0])}"
    path = folder / "data.nex"
    path.write_text(
        f"#NEXUS\nbegin data; dimensions {size}; format datatype={datatype};\n"
        f"matrix\n{lines};\nend;\n"
    )
    return read_alignment(path)


def on_tree(alignment, model, text):
    [given], data = read_trees(text, alignment.names), site_data(alignment, model)
    tree = tree_model("", given.topology, data.sites, Exponential(0.1))
    lengths = [given.lengths[split] for split in given.topology.edges]
    return tree, data.batch, np.r_[lengths, data.sites.start]


def log_likelihood(tree, batch, theta):
    return tree.log_density(batch.points, theta[:, None, None])[0] @ batch.weights[0]


# IQ-TREE 2.0.7, on SNPS: iqtree2 -s FILE -te TREE -m MODEL, with -blfix and then without.
@pytest.mark.parametrize(
    ("model", "there", "maximum"),
    [("JC+ASC", -1503.3234, -1494.1692), ("HKY{4}+F+G4{0.5}+ASC", -1294.7215, -1293.3861)],
)
def test_beside_iqtree(model, there, maximum):
    tree, batch, theta = on_tree(SNPS, model, TREE)
    assert log_likelihood(tree, batch, theta) == pytest.approx(there, abs=0.01)
    assert -0.01 < log_likelihood(tree, batch, fit_trees([tree], batch)[0]) - maximum < 0.5


def test_mk_beside_iqtree(tmp_path):
    # As above with -st MORPH -m MK+ASC. IQ-TREE gives all characters the same number of states.
    rows = "0120221", "0121201", "2101012", "2202110"
    tree, batch, theta = on_tree(read_nexus(tmp_path, "standard", *rows), "MK+ASC", QUARTET)
    there, maximum = -31.6713, -27.6678
    assert log_likelihood(tree, batch, theta) == pytest.approx(there, abs=0.01)
    assert -0.01 < log_likelihood(tree, batch, fit_trees([tree], batch)[0]) - maximum < 0.5


def test_a_character_has_as_many_states_as_in_mrbayes(tmp_path):
    # MrBayes 3.2.7's first log-likelihood for each of the first six characters, with
    # `prset topologypr=fixed(t); startvals V=t;` and QUARTET as t. The last is constant.
    expected = [-5.634135, -8.349492, -3.387852, -5.131885, -6.129581, -2.535275]
    alignment = read_nexus(tmp_path, "standard", "0000001", "1112111", "1112111", "2500{23}?1")
    found = {}
    for model in "Mkv", "Mk":
        tree, batch, theta = on_tree(alignment, model, QUARTET)
        by_pattern = tree.log_density(batch.points, theta[:, None, None])[0]
        found[model] = by_pattern[site_data(alignment, model).pattern_of]
    assert found["Mkv"][[2, 5, 6]] == pytest.approx([expected[2], expected[5], 0], abs=1e-4)
    # MrBayes corrects every character as if it were binary.
    binary = (found["Mkv"] - found["Mk"])[2]
    assert found["Mk"][:6] + binary == pytest.approx(expected, abs=1e-4)


def test_mixed_data_get_a_model_for_each_kind(tmp_path):
    alignment = read_nexus(tmp_path, MIXED, *ROWS)
    assert alignment.alphabet == "mixed"
    assert alignment.states[2, [0, 4, 9]].tolist() == [2, 6, 2]
    assert np.argwhere(alignment.missing).tolist() == [[1, 5], [4, 2]]
    for model, names in (None, "Mk+G4+ASC, GTR+G4"), ("JC", "Mk+G4+ASC, JC"), ("Mk", "Mk, GTR+G4"):
        assert site_data(alignment, model).sites.name == f"{names} in 2 partitions"
    with pytest.raises(InputError, match="LG is a protein model"):
        site_data(alignment, "LG")


def test_letters_are_states_in_the_order_listed(tmp_path):
    alignment = read_nexus(tmp_path, 'standard symbols="b a n"', "abn", "AB?")
    assert alignment.states.tolist() == [[2, 1, 4], [2, 1, 1023]]


@pytest.mark.parametrize("model", ["K80+G4+ASC", "JC"])
def test_derivatives_are_those_of_plain_pruning(tmp_path, model):
    text = "((a:0.1,b:0.2):0.1,c:0.3,(d:0.4,e:0.1):0.2);"
    tree, batch, theta = on_tree(read_nexus(tmp_path, MIXED, *ROWS), model, text)
    value, gradient, hessian = (term[..., 0] for term in tree.derivatives(batch, theta[:, None]))
    steps = 1e-5 * np.eye(len(theta))

    def exact(at):
        return plain.log_density(tree, batch.points, at) @ batch.weights[0]

    def slope(at):
        return tree.gradient(batch, at[:, None])[1][:, 0]

    assert value == pytest.approx(exact(theta))
    for found, function in (gradient, exact), (hessian, slope):
        expected = np.array([function(theta + h) - function(theta - h) for h in steps]) / 2e-5
        assert found == pytest.approx(expected, rel=2e-3, abs=2e-3)


@pytest.mark.parametrize("scale", [1e-7, 1, 5])
def test_simulated_sites_have_the_conditional_probabilities(scale):
    tree, batch, theta = on_tree(SNPS, "K80+G2+ASC", TREE)
    theta[: tree.branch_count] *= scale
    like = Batch(batch.points[:1], np.array([40_000]))
    drawn = tree.simulate(np.random.default_rng(0), theta[:, None], like).points[0]
    assert not may_be_constant(drawn.T).any()
    every = np.array(list(product([1, 2, 4, 8], repeat=5)), np.uint32)
    every = every[~may_be_constant(every.T)]
    expected = len(drawn) * np.exp(tree.log_density(every, theta[:, None, None])[0])
    counts = np.array([(drawn == pattern).all(axis=1).sum() for pattern in every])
    assert expected.sum() == pytest.approx(len(drawn))
    assert (abs(counts - expected) < 4 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize("analyse", [compare_trees, audit_tree])
def test_variable_sites_are_corrected_for_unasked(analyse):
    result = analyse(SNPS, taxa=None, model="JC+I")
    assert any("(+ASC)" in notice and "+I was dropped" in notice for notice in result.notices)


def test_the_correction_can_be_declined():
    assert site_data(SNPS, "JC").sites.name == "JC+ASC"
    assert not site_data(SNPS, "JC").sites.parts[0].is_jukes_cantor
    assert site_data(SNPS, "JC+NOASC").sites.name == site_data(APES, "JC").sites.name == "JC"


@pytest.mark.parametrize(("taxa", "sites"), [(4, 30), (4, 200), (8, 5000)])
def test_saturated_sites_that_vary_by_chance_are_not_corrected(taxa, sites):
    states = 1 << np.random.default_rng(0).integers(4, size=(taxa, sites))
    assert not lacks_constant_sites(states[:, ~may_be_constant(states)], 15)


def test_only_enough_variable_sites_are_plain():
    states = simulated("((t0,t1),t2,(t3,(t4,t5)));", 2000, length=0.03).states
    variable = states[:, ~may_be_constant(states)]
    assert lacks_constant_sites(variable, 15)
    assert not lacks_constant_sites(variable[:, :15], 15)


def test_constant_sites_are_left_out():
    whole, variable = (log_likelihood(*on_tree(a, "HKY+F+ASC", TREE)) for a in (APES, SNPS))
    assert whole == pytest.approx(variable)
    assert str(895 - SNPS.states.shape[1]) in site_data(APES, "JC+ASC").notices[0]
    with pytest.raises(InputError, match="no variable site"):
        site_data(alignment_of(*["ACGT"] * 4), "JC+ASC")


def test_the_sampler_agrees_with_weighted_draws_from_the_prior(tmp_path):
    alignment, prior = read_nexus(tmp_path, MIXED, *ROWS).select("abce"), "exponential:0.2"
    exact = weighted_draws(site_data(alignment, "JC+ASC"), prior, 60_000)
    audit = audit_tree(alignment, model="JC+ASC", branch_prior=prior, jobs=1)
    expected = {audit.topology.clade(split): p for split, (p, _) in exact.splits.items()}
    found = dict.fromkeys(expected, 0) | {clade.clade: clade.posterior for clade in audit.clades}
    assert found == pytest.approx(expected, abs=0.025)
    assert audit.log_marginal == pytest.approx(exact.log_marginal[0], abs=0.2)


def test_a_mrbayes_block_sets_the_model_of_morphology(tmp_path):
    read_nexus(tmp_path, MIXED, *ROWS)
    with (tmp_path / "data.nex").open("a") as file:
        file.write("begin mrbayes; exclude 1; lset nst=2 rates=gamma coding=all; end;")
    inputs = prepare_inputs(tmp_path / "data.nex", None, None, None, False, None, independent=True)
    assert inputs.by_model[0].sites.name == "Mk+G4, HKY+G4 in 2 partitions"
    assert inputs.by_model[0].sites.sizes == (7, 6)
    assert inputs.alignment.missing.sum() == 2
