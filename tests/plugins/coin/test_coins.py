import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import special, stats

from equallywrong import classify, evidence, experiment, run
from equallywrong_coin.coins import Bias
from toys import bare, tosses

intervals = st.lists(st.integers(0, 10), min_size=2, max_size=2).map(sorted)


@given(intervals, st.floats(0, 1), st.sampled_from([1, 30, 10**4, 10**9]))
def test_closed_form_equals_the_engine(ends, share, n):
    model = Bias("closed", ends[0] / 11, (ends[1] + 1) / 11)
    found = evidence([model, bare(model)], tosses(round(share * n), n))
    assert not found.failed[0]
    assert found.log_marginal[0, 0] == pytest.approx(found.log_marginal[0, 1], abs=0.01)


@settings(max_examples=40)
@given(st.integers(0, 10), intervals.filter(lambda ends: ends not in ([0, 0], [10, 10])), intervals)
def test_class_follows_from_the_parameters(truth, first, second):
    names = "truth", "low1", "high1", "low2", "high2"
    values = dict(zip(names, np.array([truth, *first, *second]) / 10, strict=True))
    problem = experiment("coin-intervals", **values)
    result = classify(problem)
    assert (result.behavior, result.winner) == (problem.theory.behavior, problem.theory.winner)
    for model, ends in zip(result.models, (first, second), strict=True):
        p, q = truth / 10, np.clip(truth, *ends) / 10
        assert model.divergence >= 0
        assert model.divergence == pytest.approx(
            special.rel_entr([p, 1 - p], [q, 1 - q]).sum(), abs=1e-8
        )


@pytest.mark.parametrize(
    ("p1", "n", "statistic", "value"),
    [
        (0.4, 10**3, "max>0.99", 1 - 0.27203),
        (0.4, 10**6, "max>0.99", 1 - 0.00878),
        (0.42, 10**3, "wrong>0.99", 0.14834),
    ],
)
def test_exact_values_and_simulation_agree(p1, n, statistic, value):
    result = run(experiment("fair-coin", p1=p1), n=n, replicates=4000)
    exact = {row.statistic: row.value for row in result.references if row.method == "exact"}
    assert exact[statistic] == pytest.approx(value, abs=1e-5)
    for row in result.rows:
        assert abs(row.value - exact[row.statistic]) < 4 * row.error, row


def test_outcomes_of_a_huge_sample_are_thinned_within_their_stated_error():
    n, p = 10**12, 0.3
    batches, chances = zip(*experiment("fair-coin", truth=p).truth.outcomes(n), strict=True)
    heads, chance = np.concatenate([b.weights[:, 1] for b in batches]), np.hstack(chances)
    assert len(heads) < 10**5
    for cut in n * p + np.array([-9e5, 0, 12345, 5e5]):
        found = chance @ (heads <= cut)
        off = abs(found[0] - stats.norm.cdf(cut + 0.5, n * p, np.sqrt(n * p * (1 - p))))
        assert off < min(5e-5, 2 * np.linalg.norm(found[1:] - found[0]) + 1e-6)
