from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from equallywrong import InputError
from equallywrong_phylo import audit_tree, compare_trees, read_alignment, read_trees
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.support.long_branches import joins_long_branches
from equallywrong_phylo.topology import every_topology
from tree_data import evolved

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
HC = "((Human,Chimpanzee),Gorilla,(Orangutan,Gibbon));"
CG = "((Gorilla,Chimpanzee),Human,(Orangutan,Gibbon));"
HG = "((Human,Gorilla),Chimpanzee,(Orangutan,Gibbon));"


def posteriors(result, model=0):
    diagnosis = result.analyses[model].diagnosis
    assert not diagnosis.failed
    return [model.posterior for model in diagnosis.models]


# MrBayes 3.2.7a's posteriors are from `mrbayes` in tests/benchmarks/tree_peers.py:
#   prset brlenspr=unconstrained:exp(10); mcmc nruns=2 nchains=1 ngen=...
EXPONENTIAL = "exponential:0.1"


def test_five_apes_under_jc():
    result = compare_trees(APES, model="JC", branch_prior=EXPONENTIAL)
    [analysis] = result.analyses
    assert result.exhaustive
    assert len(posteriors(result)) == 15
    # lset nst=1; prset statefreqpr=fixed(equal); ngen=8000000
    assert analysis.clades["Chimpanzee", "Gorilla"] == pytest.approx(0.5419, abs=0.005)
    assert analysis.clades["Human", "Chimpanzee"] == pytest.approx(0.4579, abs=0.005)
    assert 0 < analysis.clade_errors["Human", "Chimpanzee"] < 0.003
    assert analysis.clade_errors["Orangutan", "Gibbon"] < 1e-4
    assert analysis.diagnosis.verdict == "unresolved"


def test_the_apes_winner_changes_with_the_model():
    models = ["HKY+G4", "JC", "jc69", "HKY+G"]
    result = compare_trees(APES, HC + CG + HG, model=models, branch_prior=EXPONENTIAL)
    assert [analysis.model for analysis in result.analyses] == ["HKY+G4", "JC"]
    assert posteriors(result) == pytest.approx([0.984, 0.008, 0.008], abs=0.005)
    assert result.model_dependent
    assert not result.exhaustive


def test_whales(outside_data):
    trees = "".join((outside_data / f"whales-{model}.nwk").read_text() for model in ("jc", "gtr"))
    result = compare_trees(
        outside_data / "whales.nex", trees, model=["JC", "GTR+G4"], branch_prior=EXPONENTIAL
    )
    assert posteriors(result, 0) == pytest.approx([0.998, 0.002], abs=0.005)
    assert posteriors(result, 1) == pytest.approx([0.003, 0.996], abs=0.005)
    assert [analysis.diagnosis.verdict for analysis in result.analyses] == ["overconfident"] * 2
    # iqtree2 -s whales.nex -m JC -te whales-jc.nwk
    assert result.diagnosis.models[0].log_likelihood == pytest.approx(-56845.134, abs=0.01)


def test_the_microsporidia_quartet_fits_badly_and_falls_to_the_challenge(outside_data):
    taxa = ["Encephalit", "Saccharomy", "Mammalians", "Pyrococcus"]
    quartet = read_alignment(outside_data / "microsporidia.phy").select(taxa)
    complete = (np.bitwise_count(quartet.states) == 1).all(axis=0)
    result = compare_trees(evolve(quartet, states=quartet.states[:, complete]), model="Poisson")
    assert result.diagnosis.winner == "Encephalit,Pyrococcus|Saccharomy,Mammalians"
    assert result.diagnosis.verdict == "model-dependent"
    assert result.diagnosis.fit.poor
    assert result.analyses[0].long_branches == (("Encephalit", "Pyrococcus"),)


@pytest.mark.parametrize("model", ["GTR", "JC"])  # Reweighted, and refitted.
@pytest.mark.parametrize("name", ["ident.fa", "nooverlap.fa"])
def test_data_that_say_nothing_of_the_tree_are_a_tie(name, model):
    result = compare_trees(Path(__file__).parent / "data" / name, model=model, resamples=40)
    assert result.diagnosis.flip_chance == pytest.approx(2 / 3)
    assert len(result.diagnosis.tied_with) == 2


def test_the_order_of_taxa_does_not_matter():
    apes = read_alignment(APES)
    expected = posteriors(compare_trees(apes, HC + CG, model="JC"))
    # Trees that were read without the alignment number their taxa in their own way.
    trees = [*read_trees(HC), *read_trees(CG)]
    found = compare_trees(apes, trees, taxa=apes.names[::-1], model="JC")
    assert posteriors(found) == pytest.approx(expected, abs=0.005)


def test_a_repeated_tree_counts_once():
    rerooted = "(Gibbon,(Orangutan,(Gorilla,(Chimpanzee,Human))));"
    result = compare_trees(APES, HC + CG + rerooted, model="JC", branch_prior=EXPONENTIAL)
    assert posteriors(result) == pytest.approx([0.458, 0.542], abs=0.005)
    assert result.notices == ("tree3 is the same unrooted tree as tree1, and counts once.",)


def test_different_trees_of_one_name_all_count():
    trees = [evolve(tree, name="tree3") for tree in read_trees(HC + CG + HG)]
    assert len(posteriors(compare_trees(APES, trees, model="JC"))) == 3


def test_the_report_says_that_the_posterior_is_conditional(cli):
    outcome = cli("trees --model JC --method au --candidates", HC + CG, APES)
    assert outcome.status == 0
    assert "conditional on these 2 candidates" in outcome.out


@pytest.mark.parametrize(("taxa", "count"), [(4, 3), (5, 15), (6, 105)])
def test_every_topology(taxa, count):
    topologies = list(every_topology(tuple("abcdef"[:taxa])))
    assert len(set(topologies)) == len(topologies) == count
    assert all(topology.resolved for topology in topologies)


@pytest.mark.parametrize(
    ("tree", "attracts"),
    [
        ("((a:0.7,b:1.2):0.12,c:0.39,d:0.35);", True),
        ("((a:0.39,b:0.35):0.12,c:0.7,d:1.2);", True),
        ("((a:0.7,b:0.35):0.12,c:0.39,d:1.2);", False),
        ("((a:0.24,b:0.38):0.03,c:0.11,d:0.15);", False),
        ("((a:0.7,b:1.2):0.5,c:0.1,d:0.1);", False),
    ],
)
def test_long_branches(tree, attracts):
    [given] = read_trees(tree)
    lengths = np.array([given.lengths[split] for split in given.topology.edges])
    assert joins_long_branches(given.topology, lengths, 0) == attracts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"candidates": HC}, "use --audit"),
        ({"candidates": HC + "(Human,Chimpanzee,Gorilla,(Orangutan,Gibbon));"}, "tree2 has a poly"),
        ({"candidates": HC + CG.replace("Gibbon", "Siamang")}, "Siamang"),
        ({"candidates": HC + CG.replace("Gibbon", "Human")}, "Human"),
        ({"taxa": ["Human", "Gorilla", "Gibbon"]}, "four taxa or more"),
        ({"model": "LG"}, "LG is a protein model"),
        ({"model": "UNREST+G4"}, "UNREST"),
        ({"model": "GTR+G4+G8"}, "twice"),
        ({"model": "HKI"}, "HKY"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        compare_trees(APES, **options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DNA, a = 1-400\nDNA, b = 400-895\n", "400"),
        ("DNA, a = 1-400\nDNA, b = 402-895\n", "401"),
        ("DNA, a = 1-400\nDNA, b = 401-900\n", "895"),
        ("WAG, a = 1-400\nDNA, b = 401-895\n", "WAG is a protein model"),
    ],
)
def test_bad_partitions(cli, tmp_path, text, cause):
    (tmp_path / "parts.txt").write_text(text)
    cli("trees --partitions", tmp_path / "parts.txt", APES).assert_refused(cause)


@pytest.mark.parametrize(("taxa", "cause"), [(7, "only for up to 6"), (2001, "limits are 2,000")])
def test_too_many_taxa(tmp_path, taxa, cause):
    (tmp_path / "many.fasta").write_text("".join(f">t{j}\nACGT\n" for j in range(taxa)))
    with pytest.raises(InputError, match=cause):
        compare_trees(tmp_path / "many.fasta")


def test_a_quartet_with_many_parameters_in_partitions_has_the_samplers_posterior():
    alignment = evolved("((a:.2,b:.1):.15,c:.2,d:.1);", "HKY+G4", 600, np.random.default_rng(0))
    parts = [Partition(f"gene{k}", np.arange(200 * k, 200 * k + 200)) for k in range(3)]
    found = compare_trees(alignment, partitions=parts, challenge=False)
    sampled = audit_tree(alignment, partitions=parts, challenge=False, jobs=1)
    assert not found.failed
    assert found.summary.clades[0].clade == sampled.clades[0].clade
    assert found.summary.clades[0].posterior == pytest.approx(sampled.clades[0].posterior, abs=0.02)
