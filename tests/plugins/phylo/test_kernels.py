from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import plain_pruning as plain
from equallywrong import Exponential
from equallywrong_phylo import read_alignment
from equallywrong_phylo.compiled.jit import entry_point
from equallywrong_phylo.compiled.references import by_reference
from equallywrong_phylo.inference.site_data import site_data
from equallywrong_phylo.likelihood import kernels, messages
from equallywrong_phylo.likelihood.evaluation import systems_at, workspace_for
from equallywrong_phylo.likelihood.linked_tree import linked, splits_of, unlinked
from equallywrong_phylo.likelihood.tree_model import tree_model
from equallywrong_phylo.likelihood.workspace import Columns, new_workspace, packed, pattern_places
from equallywrong_phylo.partitions import Partition
from equallywrong_phylo.substitution.eigensystem import EigenSystem, decompose_rate_matrix
from equallywrong_phylo.topology import Topology

APES = Path(__file__).parents[3] / "examples" / "data" / "apes.fasta"
PRECISION = {np.float32: 1e-5, np.float64: 1e-11}
USE_SYSTEMS, USE_TREE, SET_LENGTHS, INTERCHANGE, EVALUATE = range(5)
both_precisions = pytest.mark.parametrize("dtype", PRECISION)


@entry_point
def _act(work, action, edge, first, second, tree):
    w = by_reference(work)
    if action == USE_SYSTEMS:
        kernels.use_systems(w)
    elif action == USE_TREE:
        messages.use_tree(w, tree.ring, tree.keys, tree.lengths)
    elif action == SET_LENGTHS:
        messages.set_lengths(w, edge, tree.lengths[edge])
    elif action == INTERCHANGE:
        messages.interchange(w, edge, first, second)
    elif action == EVALUATE:
        messages.log_likelihood(w, edge)
        kernels.set_pointwise(w)
        kernels.differentiate(w, w.tree.lengths[edge])


def act(work, action, edge=0, first=0, second=0, tree=None):
    _act(work, action, int(edge), int(first), int(second), tree or work.tree)


def load(work, systems, tree):
    work.systems[:] = systems[0]
    act(work, USE_SYSTEMS)
    act(work, USE_TREE, tree=tree)


def random_part(rng, taxa, states=4, *, rates=(1.0,), ascertained=False, patterns=21, **shape):
    """Its `Columns`, and its eigensystem."""
    columns = Columns(plain.random_masks(rng, patterns, taxa, states), states, **shape)
    weights = rng.dirichlet(np.full(columns.matrices * columns.classes * len(rates), 3))
    pairs = rng.uniform(0.2, 3, (1, columns.matrices, states, states))
    pairs = np.triu(pairs ** (not columns.one_eigenvalue), 1)
    frequencies = rng.dirichlet(np.full(states, 5), (1, columns.matrices))
    system = EigenSystem(
        *decompose_rate_matrix(pairs + pairs.mT, frequencies),
        np.array([rates]),
        weights.reshape(1, columns.classes, columns.matrices, -1),
    )
    constant = np.repeat(1 << np.arange(states, dtype=np.uint32)[:, None], taxa, axis=1)
    return evolve(columns, rates=len(rates), unobservable=constant if ascertained else None), system


class Case:
    """Random partitions on a random tree."""

    def __init__(self, taxa, *parts):
        self.rng = rng = np.random.default_rng(taxa)
        self.columns, self.systems = zip(*(random_part(rng, taxa, **p) for p in parts), strict=True)
        self.topology = Topology.of(map(str, range(taxa)), plain.random_clades(rng, taxa))
        sets = max(part.first_set + part.classes for part in self.columns)
        self.lengths = rng.uniform(0.02, 0.4, (2 * taxa - 3, sets))
        self.weights = rng.integers(1, 9, sum(len(part.masks) for part in self.columns))

    def workspace(self, dtype, tree=None):
        work = new_workspace(self.columns, dtype)
        work.weights[pattern_places(work, self.columns)] = self.weights
        systems = np.hstack([packed(system) for system in self.systems])
        load(work, systems, tree or linked(self.topology, self.lengths))
        return work

    def pointwise(self, lengths):
        result = []
        for part, system in zip(self.columns, self.systems, strict=True):
            own = lengths[:, part.first_set :]
            categories = plain.categories_of(system, own)
            result.append(plain.log_likelihoods(self.topology, part.masks, categories))
            if part.unobservable is not None:
                lost = plain.log_likelihoods(self.topology, part.unobservable, categories)
                result[-1] -= np.log1p(-np.exp(lost).sum())
        return np.concatenate(result)

    def assert_values(self, dtype, edges):
        work, expected = self.workspace(dtype), self.pointwise(self.lengths)
        for edge in edges:
            act(work, EVALUATE, edge)
            found = work.pointwise[pattern_places(work, self.columns)]
            assert found == pytest.approx(expected, rel=PRECISION[dtype])
            assert work.values.sum() == pytest.approx(expected @ self.weights, rel=PRECISION[dtype])


GAMMA, INVARIANT = (0.1, 0.5, 1.0, 2.4), (1.3, 0.0)
MODELS = {
    "GTR": [{}],
    "F81": [{"one_eigenvalue": True}],
    "F81+G": [{"one_eigenvalue": True, "rates": GAMMA}],
    "+I": [{"rates": INVARIANT}],
    "+I+G+H": [{"rates": (*GAMMA, 0.0), "classes": 2}],
    "2 states": [{"states": 2, "rates": GAMMA}],
    "3 states": [{"states": 3, "one_eigenvalue": True}],
    "7 states": [{"states": 7, "rates": INVARIANT}],
    "20 states": [{"states": 20, "rates": GAMMA}],
    "matrices": [{"matrices": 3, "rates": INVARIANT, "classes": 2}],
    "F81 matrices": [{"matrices": 2, "one_eigenvalue": True}, {"states": 7, "matrices": 2}],
    "ascertained": [{"states": 2, "ascertained": True, "rates": GAMMA, "classes": 2}],
    "partitions": [{"states": 20, "ascertained": True}, {"rates": GAMMA, "patterns": 32}, {}],
    "unlinked": [{"states": 3, "ascertained": True}, {"first_set": 1}, {"rates": INVARIANT}],
}


@both_precisions
@pytest.mark.parametrize("model", MODELS)
def test_every_edge_gives_the_plain_likelihood(model, dtype):
    Case(7, *MODELS[model]).assert_values(dtype, range(11))


@both_precisions
@pytest.mark.parametrize("model", MODELS)
def test_slopes_are_the_plain_differences(model, dtype):
    case, step = Case(5, *MODELS[model]), 5e-5
    work = case.workspace(dtype)
    for edge, h in np.ndindex(case.lengths.shape):
        change = np.zeros(case.lengths.shape)
        change[edge, h] = step
        below, at, above = (
            case.pointwise(case.lengths + k * change) @ case.weights for k in (-1, 0, 1)
        )
        act(work, EVALUATE, edge)
        assert work.slopes[0, h] == pytest.approx((above - below) / (2 * step), rel=1e-4, abs=1e-3)
        assert work.slopes[1, h] == pytest.approx((above - 2 * at + below) / step**2, 1e-3, 0.01)


@both_precisions
@pytest.mark.parametrize("model", ["F81", "+I+G+H", "7 states"])
@pytest.mark.parametrize("length", [0, 1e-8, 1e3])
def test_extreme_lengths(model, length, dtype):
    case = Case(7, *MODELS[model])
    case.lengths[[0, 2, 5]] = length
    case.assert_values(dtype, range(11))


@both_precisions
@pytest.mark.parametrize("model", ["F81", "+I+G+H"])
def test_2000_taxa_do_not_underflow(model, dtype):
    Case(2000, *MODELS[model]).assert_values(dtype, [0, 1500, 3996])


@both_precisions
def test_a_category_without_weight_does_not_set_the_scale(dtype):
    case = Case(500, {"rates": INVARIANT})
    case.systems[0].weights[:] = 1, 0
    case.assert_values(dtype, [0])


@both_precisions
@pytest.mark.parametrize("unlink", [False, True])
def test_a_workspace_for_an_alignment(unlink, dtype):
    models = "JC", "HKY+I", "GTR+G4"
    parts = [Partition(model, np.arange(j, 895, 3), model) for j, model in enumerate(models)]
    data, rng = (
        site_data(read_alignment(APES), None, parts, unlinked=unlink),
        np.random.default_rng(0),
    )
    topology, points = Topology.of(data.taxa, [3, 7]), rng.permutation(data.batch.points)
    tree = tree_model("", topology, data.sites, Exponential(0.1))
    theta = tree.start(data.batch)[:, 0, 0] * rng.uniform(0.8, 1.1, len(tree.parameters))
    lengths, rest = np.split(theta, [tree.branch_count])
    work, places = workspace_for(data.sites, points, 5, dtype)
    load(work, systems_at(data.sites, rest[:, None]), linked(topology, lengths.reshape(-1, 7).T))
    act(work, EVALUATE)
    expected = plain.log_density(tree, points, theta)
    assert work.pointwise[places] == pytest.approx(expected, rel=PRECISION[dtype])


@both_precisions
@pytest.mark.parametrize("taxa", [4, 5, 12, 30])
def test_cached_messages_give_the_fresh_value_after_any_moves(taxa, dtype):
    case = Case(taxa, *MODELS["unlinked"])
    work, rng = case.workspace(dtype), case.rng
    ring, earlier = work.tree.ring, [work.tree.copy()]
    for _ in range(600):
        edge = rng.integers(2 * taxa - 3)
        action = rng.choice([USE_TREE, SET_LENGTHS, INTERCHANGE, EVALUATE])
        if action == USE_TREE:
            act(work, action, tree=earlier[-min(rng.geometric(0.3), len(earlier))])
        elif action == SET_LENGTHS:
            other = work.tree.copy()
            other.lengths[edge, rng.integers(2)] = rng.uniform(0.02, 0.4)
            act(work, action, edge, tree=other)
        elif action == INTERCHANGE and min(ends := ring[2 * edge : 2 * edge + 2]) >= 0:
            before = splits_of(work.tree)
            act(work, action, edge, *(rng.choice([end, ring[end]]) for end in ends))
            assert np.flatnonzero(np.not_equal(before, splits_of(work.tree))).tolist() == [edge]
        elif action == EVALUATE:
            fresh = case.workspace(dtype, work.tree)
            act(fresh, action, edge)
            act(work, action, edge)
            assert np.array_equal(work.pointwise, fresh.pointwise)
        earlier.append(work.tree.copy())
    case.topology, lengths = unlinked(work.tree, case.topology.taxa)
    act(work, EVALUATE)
    expected = case.pointwise(lengths) @ case.weights
    assert work.values.sum() == pytest.approx(expected, rel=PRECISION[dtype])
    assert {*work.tree.keys} == {*linked(case.topology, lengths).keys}
