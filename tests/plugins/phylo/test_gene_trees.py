"""Concatenated genes, against coalescent theory and a plain simulation of sequences."""

from itertools import combinations

import numpy as np
import pytest
from attrs import evolve, frozen

import equallywrong as ew
from equallywrong.extending import pooled_counts
from equallywrong.testing import checks
from equallywrong_phylo.likelihood.quartets.jukes_cantor import class_of, pattern_classes
from equallywrong_phylo.problems.coalescent import Coalescent
from equallywrong_phylo.problems.gene_trees import Concatenated

PATTERNS, SIZES = pattern_classes(4)
PAIRS = list(combinations(range(4), 2))
DIFFERS = np.array([PATTERNS[:, i] != PATTERNS[:, j] for i, j in PAIRS]).T


def coalesce(rng, lineages, start, end):
    """A lineage is a taxon or a pair of lineages, with its height."""
    lineages, time = list(lineages), start
    while (k := len(lineages)) > 1 and (time := time + rng.exponential(2 / k / (k - 1))) < end:
        pair = [lineages.pop(rng.integers(len(lineages))) for _ in range(2)]
        lineages.append((pair, time))
    return lineages


def reference_gene(rng, internal, theta, t, sites):
    age, columns = t / (theta / 2), np.empty((4, sites), int)
    root = age + internal / 2
    entering = [x for i in (0, 2) for x in coalesce(rng, [(i, 0), (i + 1, 0)], age, root)]

    def descend(lineage, above, states):
        below, height = lineage
        kept = rng.random(sites) < np.exp(-4 / 3 * (above - height) * theta / 2)
        states = np.where(kept, states, rng.integers(4, size=sites))
        if isinstance(below, int):
            columns[below] = states
        else:
            for child in below:
                descend(child, height, states)

    descend(coalesce(rng, entering, root, np.inf)[0], np.inf, 0)
    return np.bincount(class_of(4)[np.ravel_multi_index(columns, (4,) * 4)], minlength=15)


def products(genes):
    """Each count, and each product of two."""
    counts = np.c_[genes, np.ones(len(genes))]
    return (counts[:, :, None] * counts[:, None]).reshape(len(genes), -1)[:, :-1]


@pytest.mark.parametrize("internal", [0, 0.3, 2])
def test_gene_trees_match_the_species_tree_as_often_as_theory_says(internal):
    p = Coalescent(internal, 0.01, 0.01).draw(np.random.default_rng(1), 40_000)
    distances = -np.log1p(-4 / 3 * p @ DIFFERS)
    topologies = (distances[:, :3] + distances[:, :2:-1]).argmin(axis=1)  # The four-point rule.
    other = np.exp(-internal) / 3
    assert np.bincount(topologies) / len(p) == pytest.approx(
        [1 - 2 * other, other, other], abs=0.01
    )


@pytest.mark.parametrize(
    ("internal", "theta", "t", "sites"),
    [(0, 0.01, 0.01, 500), (10, 0.2, 0.3, 10_000), (0.7, 0.001, 0.0001, 2), (0.1, 0.02, 0.1, 1)],
)
def test_pairwise_differences_have_their_exact_mean_and_variance(internal, theta, t, sites):
    nodes = ew.experiment("gene-trees", internal=internal, theta=theta, t=t, sites=sites)
    nodes = nodes.truth.expectation()
    split = t + np.array([0, 1, 1, 1, 1, 0]) * internal * theta / 4
    # A pair's distance is twice its species' split, plus an exponential of mean theta.
    once, twice = (np.exp(-2 * rate * split) / (1 + rate * theta) for rate in (4 / 3, 8 / 3))
    p, p_squared = 3 / 4 * (1 - once), 9 / 16 * (1 - 2 * once + twice)
    differences = nodes.points.astype(float) @ DIFFERS
    for weights in nodes.weights[[0, 1, -1]]:
        assert weights @ differences == pytest.approx(sites * p, rel=1e-9)
        assert weights @ differences**2 == pytest.approx(
            sites * p + sites * (sites - 1) * p_squared, rel=1e-9
        )


@pytest.mark.parametrize("internal", [0, 1.5])
def test_draws_and_expectations_agree_with_a_plain_simulation(internal):
    settings, rng = (
        {"internal": internal, "theta": 0.15, "t": 0.03, "sites": 200},
        np.random.default_rng(2),
    )
    truth = ew.experiment("gene-trees", **settings).truth
    nodes = truth.expectation()
    expected = nodes.weights[0] @ products(nodes.points)
    reference = np.array([reference_gene(rng, **settings) for _ in range(4000)])
    for genes in (reference, truth.sampler(rng, 20_000)):
        seen = products(genes)
        assert (abs(seen.mean(axis=0) - expected) < 5 * seen.std(axis=0) / len(seen) ** 0.5).all()


@pytest.mark.parametrize(
    "settings",
    [{}, {"theta": 0.0005, "t": 0.5, "sites": 1}, {"theta": 0.2, "t": 0.0001, "sites": 10_000}],
)
def test_a_star_is_an_exact_and_ugly_tie(settings):
    result = ew.classify(ew.experiment("gene-trees", **settings))
    assert (result.behavior, result.unresolved_gap) == ("ugly", None)
    assert [model.mean_posterior for model in result.models] == pytest.approx([1 / 3] * 3, abs=0.01)


def test_the_horizon_goes_as_the_inverse_square_of_a_short_branch():
    short, shorter = (ew.classify(ew.experiment("gene-trees", internal=x)) for x in (1e-3, 1e-5))
    assert (short.winner, shorter.winner) == ("ab|cd", "ab|cd")
    assert shorter.horizon / short.horizon == pytest.approx(1e4, rel=0.01)


def test_fits_and_integrals_are_the_alignments_and_never_visit_the_genes(monkeypatch):
    problem = ew.experiment("gene-trees")
    genes = problem.truth.draw(np.random.default_rng(3), 30, 3)
    sites, trees = (
        ew.Batch(PATTERNS, genes.points.sum(axis=1)),
        [m.per_draw for m in problem.models],
    )
    assert pooled_counts(problem.models[0], genes).weights == pytest.approx(sites.weights)
    monkeypatch.delattr(Concatenated, "derivatives")
    fit = ew.fit(problem.models[1], genes)
    assert fit.pointwise.shape == (3, 30)
    assert fit.log_likelihood == pytest.approx(ew.fit(trees[1], sites).log_likelihood, abs=1e-6)
    monkeypatch.delattr(Concatenated, "log_density")
    found, expected = ew.evidence(problem.models, genes), ew.evidence(trees, sites)
    assert found.log_marginal == pytest.approx(expected.log_marginal, abs=1e-9)


def test_the_forecast_agrees_with_a_run():
    problem = ew.experiment("gene-trees", internal=0.08, theta=0.03, t=0.08, sites=250)
    seen = ew.run(problem, n=300, replicates=1000)
    for row in ew.forecast(problem, n=300).rows:
        other = seen.row(row.statistic)
        assert abs(row.value - other.value) <= 0.005 + 3 * np.hypot(row.error, other.error)


def test_at_a_tie_the_posterior_is_sure_and_calibrated_support_is_not():
    methods = ["posterior", "calibrated"]
    seen = ew.run(ew.experiment("gene-trees"), n=200, replicates=500, methods=methods)
    assert seen.row("max>0.95", method="posterior").value > 0.9
    assert seen.row("max>0.95", method="calibrated").value < 0.05


@pytest.mark.parametrize("check", checks("gene-trees"), ids=str)
def test_the_standard_checks(check):
    check()


@frozen
class Miscounted(Concatenated):
    @property
    def outcomes(self):
        return PATTERNS, 2 * SIZES


@frozen
class Shifted(Concatenated):
    def log_density(self, x, theta):
        return super().log_density(x, theta) + 0.1


@frozen
class Bent(Concatenated):
    def derivatives(self, batch, theta):
        value, gradient, hessian = super().derivatives(batch, theta)
        return value, gradient, 1.05 * hessian


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(Miscounted, "sums to 2"), (Shifted, "sum of its draws"), (Bent, "Hessian")],
)
def test_verify_catches_a_broken_model_of_genes(broken, cause):
    problem = ew.experiment("gene-trees")
    models = [broken(model.per_draw, model.parameters) for model in problem.models]
    assert any(
        cause in (o.detail or "") for o in ew.verify(evolve(problem, models=models)).outcomes
    )


def test_impossible_requests_are_refused():
    with pytest.raises(ew.InputError, match="counts genes"):
        ew.run(ew.experiment("gene-trees"), n=10**7, replicates=1)
    with pytest.raises(ew.InputError, match="longer than its prior"):
        ew.experiment("gene-trees", t=0.3, branch_prior="uniform:0.2")
