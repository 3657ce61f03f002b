"""Trees as differences from a reference tree, and their fits."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from equallywrong import fit
from equallywrong_phylo import audit_tree
from equallywrong_phylo.inference.inputs import prepare_inputs
from equallywrong_phylo.inference.variant_fits import FittedTree, VariantFits, fit_whole
from equallywrong_phylo.likelihood.linked_tree import linked, side_sums, splits_of, taxon_keys
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.sampling.substitution import first_fits
from equallywrong_phylo.sampling.target import Target
from equallywrong_phylo.topology import Topology
from equallywrong_phylo.variants import Reference, Variant, compatible_subset, conflict, resolved
from plain_pruning import random_clades
from tree_data import alignment_of, names, simulated

many = settings(max_examples=100)


@st.composite
def related_trees(draw, count):
    """A reference, and resolved trees that are any number of NNIs away from it."""
    taxa, rng = draw(st.integers(4, 14)), np.random.default_rng(draw(st.integers(0, 2**32)))
    trees = [Topology.of(names(taxa), random_clades(rng, taxa))] * (1 + count)
    for k in range(1, 1 + count):
        for _ in range(draw(st.integers(0, 2 * taxa))):
            trees[k] = trees[k].rearrangements(rng.integers(taxa - 3))[rng.integers(2)]
    return Reference(trees[0]), *(frozenset(tree.splits) for tree in trees[1:])


def splits_in(reference, variant):
    """Having checked that they make a resolved tree."""
    tree = reference.topology_of(variant)
    assert len(variant.added) == len(variant.removed)
    assert Topology.of(tree.taxa, tree.splits).resolved
    assert not any(conflict(a, b) for a, b in combinations(tree.splits, 2))
    return set(tree.splits)


@many
@given(related_trees(2))
def test_variants_give_back_their_trees_and_their_differences(trees):
    reference, first, second = trees
    a, b = reference.variant(first), reference.variant(second)
    assert splits_in(reference, a) == first
    assert a.splits_not_in(b) == first - second


@many
@given(related_trees(1))
def test_splits_conflict_if_all_four_intersections_have_taxa(trees):
    reference, splits = trees
    for a in reference.edges:
        for b in splits:
            assert conflict(a, b) == all([a & b, a & ~b, b & ~a, ~a & ~b])


@many
@given(related_trees(1), st.booleans())
def test_regions_are_trees_that_add_up_to_the_variant(trees, merge_adjacent):
    reference, splits = trees
    variant = reference.variant(splits)
    regions = list(reference.regions(variant, merge_adjacent=merge_adjacent))
    assert all(splits_in(reference, region) & splits >= region.added != set() for region in regions)
    assert sorted(s for region in regions for s in region.added) == sorted(variant.added)
    assert sorted(s for region in regions for s in region.removed) == sorted(variant.removed)


def test_rearrangements_at_the_two_ends_of_an_edge_are_merged_only_if_asked():
    ladder = Reference(Topology.of(names(6), [0b000011, 0b000111, 0b001111]))
    both = ladder.variant(set(Topology.of(names(6), [0b000101, 0b000111, 0b010111]).splits))
    assert [len(region.added) for region in ladder.regions(both)] == [1, 1]
    assert list(ladder.regions(both, merge_adjacent=True)) == [both]


@many
@given(related_trees(2), st.data())
def test_wanted_splits_displace_only_those_that_they_contradict(trees, data):
    reference, source, like = trees
    wanted = data.draw(st.sets(st.sampled_from(sorted(source))))
    found = splits_in(reference, reference.with_splits(wanted, reference.variant(like)))
    assert found >= wanted | {s for s in like if not any(conflict(s, w) for w in wanted)}


@many
@given(related_trees(2), st.data())
def test_a_greedy_consensus_resolves_to_a_tree_that_keeps_it(trees, data):
    reference, first, second = trees
    offered = data.draw(st.lists(st.sampled_from(sorted(first | second))))
    taken = compatible_subset(offered)
    for place, split in enumerate(offered):
        assert (split in taken) != any(conflict(split, s) for s in offered[:place] if s in taken)
    whole = resolved(Topology.of(reference.topology.taxa, taken))
    assert splits_in(reference, reference.variant(set(whole.splits))) >= set(taken)


def target_of(alignment, model):
    inputs = prepare_inputs(alignment, None, model, None, False, "exponential:0.1")
    return Target(inputs.by_model[0], inputs.prior)


@many
@given(related_trees(1))
def test_a_rearranged_tree_is_the_variant_with_its_other_lengths_kept(trees):
    reference, splits = trees
    topology, variant = reference.topology, reference.variant(splits)
    taxa, lengths = len(topology.taxa), np.arange(1.0, len(topology.edges) + 1)[:, None]
    start = FittedTree(linked(topology, lengths), [], 0, np.empty(0))
    fits = VariantFits(target_of(alignment_of(*["ACGT"] * taxa), "JC"), start)
    tree, due = fits._rearranged(variant)
    assert splits_of(tree) == list(
        Topology(topology.taxa, tuple(splits_of(tree)[: taxa - 3])).edges
    )
    assert set(splits_of(tree)[: taxa - 3]) == splits
    assert tree.keys.tolist() == side_sums(tree.ring.tolist(), taxon_keys(taxa).tolist())
    new = np.array([split in variant.added for split in splits_of(tree)])
    assert (tree.lengths[~new] == lengths[~new]).all()
    assert all(due[tree.ring[half] >> 1] for half in np.flatnonzero(new.repeat(2)))
    assert due[new].all()
    assert splits_of(start.tree) == list(topology.edges)


def exact_maximum(data, prior, topology):
    return fit(tree_model("", topology, data.sites, prior), data.batch).log_likelihood[0]


SHAPE = "((t0,t1):0.02,(t2:0.3,t3),(t4,(t5,t6):0.01));"
WRONG = "((t0,t2),(t1,t3),(t5,(t4,t6)));"
CODONS = [Partition(f"pos{k + 1}", np.arange(k, 600, 3)) for k in range(3)]


@pytest.mark.parametrize(
    ("tree", "model", "partitions", "unlinked", "prior"),
    [
        (None, "JC", None, False, "gamma-dirichlet"),
        (WRONG, "HKY+G4", None, False, "gamma-dirichlet"),
        (SHAPE, "GTR+I", None, False, "gamma-dirichlet"),
        (SHAPE, "K80", CODONS, False, "gamma-dirichlet"),
        (WRONG, "K80", CODONS, True, "gamma-dirichlet"),
        (SHAPE, "K80", None, False, "uniform:0.1"),
        (SHAPE, "JC", CODONS, False, "uniform:0.1"),
    ],
)
def test_the_audited_tree_is_fitted_to_its_exact_maximum(tree, model, partitions, unlinked, prior):
    alignment = simulated(SHAPE, 600)
    alignment.states[:, ::3] = alignment.states[0, ::3]  # So that rates vary.
    alignment.states[:, ::9] = simulated(SHAPE, 67, seed=1).states
    options = {"partitions": partitions, "unlinked": unlinked, "branch_prior": prior}
    audit = audit_tree(alignment, tree, model=model, precision=0.05, jobs=1, **options)
    inputs = prepare_inputs(alignment, None, model, partitions, unlinked, prior)
    expected = exact_maximum(inputs.by_model[0], inputs.prior, audit.topology)
    assert audit.by_model[0].log_likelihood == pytest.approx(expected, abs=0.02)


def test_parameters_whose_maximum_is_on_a_bound_are_fitted_to_it():
    alignment = simulated("((t0,t1),(t2,t3),(t4,(t5,t6)));", 900)
    audit = audit_tree(alignment, model="GTR+I+G4", precision=0.05, jobs=1)
    target = target_of(alignment, "GTR+I+G4")
    expected = exact_maximum(target.data, target.prior, audit.topology)
    assert audit.by_model[0].log_likelihood == pytest.approx(expected, abs=0.01)


def test_each_variant_is_fitted_to_its_exact_maximum():
    target = target_of(simulated(SHAPE, 600), "JC")
    topology = Topology.of(names(7), [0b11, 0b1100, 0b1110000, 0b1100000])
    start = linked(topology, np.full((target.edges, 1), 0.1))
    fits = VariantFits(target, fit_whole(target, start, first_fits(target.data.sites.parts)))
    reference = Reference(topology)
    variants = [Variant(), *(v for split in topology.splits for v in reference.neighbours(split))]
    for variant in [*variants, reference.with_splits([0b1000010], Variant())]:
        found = fits.fitted(variant)
        expected = exact_maximum(target.data, target.prior, reference.topology_of(variant))
        # Less precision is spent on a tree that is far behind.
        behind = fits.reference.log_likelihood - expected
        assert found.log_likelihood == pytest.approx(expected, abs=0.02 + 0.002 * abs(behind))
        assert target.counts @ found.pointwise == pytest.approx(found.log_likelihood, abs=0.01)
