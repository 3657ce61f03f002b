import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import special

from equallywrong import Batch, Exponential, classify, evidence, experiment, run
from equallywrong.extending import Method, Support
from equallywrong_phylo.branch_priors import parse_branch_prior
from equallywrong_phylo.likelihood.quartets.jukes_cantor import pattern_classes, site_patterns
from equallywrong_phylo.likelihood.quartets.small_trees import QUARTETS, quartet_trees

PATTERNS = pattern_classes(4)[0]
TREES = quartet_trees(Exponential(0.1))
COUNTS = [573, 62, 75, 16, 16, 62, 16, 17, 12, 79, 16, 13, 17, 20, 6]
lengths = st.lists(st.floats(0.01, 2), min_size=5, max_size=5).map(np.array)


@given(lengths, st.sampled_from([0.05, 1, np.inf]), st.integers(0, 2))
def test_pattern_probabilities_sum_to_one(theta, alpha, k):
    every = 1 << np.array(list(product(range(4), repeat=4)))
    assert np.exp(TREES[k].log_density(every, theta[:, None])).sum() == pytest.approx(1)
    assert site_patterns(QUARTETS[k], theta, alpha).probabilities.sum() == pytest.approx(1)


@given(lengths, st.integers(0, 2))
def test_derivatives_equal_finite_differences(theta, k):
    batch, step = Batch(PATTERNS, [COUNTS] * 5), 1e-6 * np.eye(5)
    at, above, below = (TREES[k].derivatives(batch, theta[:, None] + s * step) for s in (0, 1, -1))
    assert at[0][0] == pytest.approx(TREES[k].log_density(PATTERNS, theta[:, None]) @ COUNTS)
    assert at[1][:, 0] == pytest.approx((above[0] - below[0]) / 2e-6, rel=1e-4, abs=1e-3)
    assert at[2][..., 0] == pytest.approx((above[1] - below[1]) / 2e-6, rel=1e-4, abs=1e-3)


@settings(max_examples=6)
@given(st.permutations(range(4)))
def test_relabelling_taxa_permutes_the_posterior(order):
    found = evidence(TREES, Batch(PATTERNS[:, order], COUNTS)).posterior[0]
    pairs = [{order[0], order[sister]} for sister in (1, 2, 3)]
    sisters = [max(pair if 0 in pair else {0, 1, 2, 3} - pair) for pair in pairs]
    assert found == pytest.approx([[0.5917, 0.3808, 0.0275][s - 1] for s in sisters], abs=0.003)


@pytest.mark.parametrize("file", ["quartets.json", "hard_quartets.json"])
def test_reference_quartets(file):
    covered = []
    for case in json.loads((Path(__file__).parent / "data" / file).read_text())["cases"]:
        trees = quartet_trees(parse_branch_prior(case["branch_prior"]))
        found = evidence(trees, Batch(PATTERNS, case["counts"]))
        miss, stated = (
            abs(found.log_marginal[0] - case["log_marginal"]),
            found.log_marginal_error[0],
        )
        assert not found.failed[0], case["name"]
        assert found.posterior[0] == pytest.approx(case["posterior"], abs=0.005), case["name"]
        assert miss.max() <= 0.02, case["name"]
        assert stated.max() <= 0.01, case["name"]
        covered.extend(miss <= 3 * np.hypot(stated, case["log_marginal_error"]))
    assert np.mean(covered) >= 0.95


def gauss_legendre(counts):
    """Log marginals of ab|c, ac|b and bc|a for counts of xxx, xxy, xyx, xyy and xyz."""
    nodes, weights = np.polynomial.legendre.leggauss(128)
    quantiles = -np.log((1 - nodes) / 2)
    t0, t1 = 0.1 * quantiles[:, None], 0.2 * quantiles
    near, far = np.exp(-8 * t1 / 3), np.exp(-8 * (t0 + t1) / 3)
    triple = far * np.sqrt(near)
    same = 1 + 3 * near + 6 * far + 6 * triple
    pair, other = 1 + 3 * near - 2 * far - 2 * triple, 1 - near + 2 * far - 2 * triple
    none = 1 - near - 2 * far + 2 * triple
    columns = []
    for k in range(3):
        chances = np.array([same, *(pair if j == k else other for j in range(3)), none]) / 64
        values = np.tensordot(counts, np.log(chances), 1) + np.log(np.outer(weights, weights) / 4)
        columns.append(special.logsumexp(values, axis=(1, 2)))
    return np.transpose(columns)


def simulated(problem, n, replicates):
    """The first data sets of a run, with the posteriors and errors that it gave them."""
    seen = []

    def record(analysis):
        found = analysis.evidence
        seen.append((analysis.batch.weights, found.posterior, found.posterior_error))
        return Support(found.posterior, found.posterior_error, found.failed)

    result = run(problem, n=n, replicates=replicates, methods=[Method("record", "", record)])
    assert result.failures == {(n, "record"): 0}
    return (np.concatenate(part)[:replicates] for part in zip(*seen, strict=True))


def assert_covered(posterior, stated, exact, exact_error=0):
    miss = abs(posterior - exact)
    assert np.sqrt((miss**2).mean()) < 0.002
    assert (miss <= 3 * np.hypot(stated, exact_error) + 1e-5).mean() >= 0.95


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_star_3_against_gauss_legendre(n):
    problem = experiment("star-3")
    counts, posterior, stated = simulated(problem, n, 100)
    exact = gauss_legendre(counts)
    assert_covered(posterior, stated, special.softmax(exact, axis=1))
    found = evidence(problem.models, Batch(problem.truth.points, counts[:3]))
    assert found.log_marginal == pytest.approx(exact[:3], abs=0.01)


@pytest.mark.parametrize(("n", "alpha"), [(1000, 1), (10**5, np.inf), (10**9, np.inf)])
def test_star_4_states_errors_that_cover_the_real_ones(n, alpha):
    counts, posterior, stated = simulated(experiment("star-4", alpha=alpha), n, 40)
    precise = evidence(TREES, Batch(PATTERNS, counts), seed=1)
    assert_covered(posterior, stated, precise.posterior, precise.posterior_error)


@pytest.mark.parametrize(
    ("problem", "settings", "behavior", "divergences"),
    [
        ("star-3", {}, "bad", [0] * 3),
        ("star-3", {"alpha": 1}, "bad", [0.0070511] * 3),
        ("star-4", {"alpha": np.inf}, "bad", [0] * 3),
        ("star-4", {}, "ugly", [0.0196772] * 3),
        ("star-4", {"internal": 0.002}, "decided", [0.0197272, 0.0200539, 0.0200539]),
    ],
)
def test_classes_of_the_stars(problem, settings, behavior, divergences):
    result = classify(experiment(problem, **settings))
    assert result.behavior == behavior
    assert [model.divergence for model in result.models] == pytest.approx(divergences, abs=1e-7)
