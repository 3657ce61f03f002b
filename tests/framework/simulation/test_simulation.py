import numpy as np
import pytest

from equallywrong import Comparison, Uniform, experiment, run, split_bayes_factor
from equallywrong.extending import Method, Support
from toys import FAIR, bernoulli, point, toy


def replicates_of(problem, **options):
    """The posteriors (R, K) that a run computes at n = 1000."""
    seen = []

    def record(analysis):
        found = analysis.evidence
        if analysis.batch.n[0] == 1000:
            seen.append(found.posterior)
        return Support(found.posterior, found.posterior_error, found.failed)

    run(experiment(problem), methods=[Method("record", "", record)], **options)
    return np.concatenate(seen)[: options["replicates"]]


@pytest.mark.parametrize("problem", ["balance-sign", "star-4"])
def test_a_replicate_depends_only_on_seed_condition_and_index(problem):
    few = replicates_of(problem, n=1000, replicates=7)
    many = replicates_of(problem, n=[5000, 1000], replicates=400)
    assert np.array_equal(few, many[:7])
    assert len(np.unique(many, axis=0)) == 400
    assert not np.allclose(few, replicates_of(problem, n=1000, replicates=7, seed=1))


def test_failures_are_counted_and_widen_the_errors():
    def broken(analysis):
        values = np.full((len(analysis.batch), 2), np.nan)
        return Support(values, values, np.ones(len(values), dtype=bool))

    methods = ["posterior", Method("broken", "", broken)]
    result = run(experiment("fair-coin"), n=10, replicates=301, methods=methods)
    assert result.failures == {(10, "posterior"): 0, (10, "broken"): 301}
    assert result.row("mean_max", method="broken").error >= 1
    assert result.histograms[10, "broken"].sum() == 301


def test_ties_are_split():
    result = run(Comparison(FAIR, [point("a", 0.3), point("b", 0.3)]), n=10, replicates=20)
    assert result.row("top:a").value == result.row("top:b").value == 0.5


def test_a_share_has_the_binomial_standard_error():
    row = run(experiment("fair-coin"), n=1000, replicates=2000).row("max>0.99")
    assert row.error == pytest.approx(np.sqrt(row.value * (1 - row.value) / 2000), rel=0.01)


@pytest.mark.parametrize(
    ("case", "means", "sds"),
    [
        ("C1", [0, 0, 0], [0, 0, 100]),
        ("B1", [0, 0, 0], [0, 1, 0]),
        ("point-on-line", [np.log(1e4) / 2, -0.5, 0], [0, 0.5**0.5, 0]),
    ],
)
def test_split_of_the_log_bayes_factor(case, means, sds):
    split = split_bayes_factor(experiment("gaussian-lines", case=case), "H1", "H2", n=10_000)
    *terms, total = split.terms
    assert split.failures == 0
    assert total.mean == pytest.approx(sum(term.mean for term in terms))
    for term, mean, sd in zip(terms, means, sds, strict=True):
        assert abs(term.mean - mean) < 4 * term.mean_error + 0.001
        assert abs(term.sd - sd) < 4 * term.sd_error + 0.001


def test_a_run_integrates_along_the_whole_of_a_ridge():
    """The product of two uniform numbers has the density log 2 at a half, against 1."""
    ridge = toy("a", lambda x, p, q: bernoulli(x, p * q), p=Uniform(0, 1), q=Uniform(0, 1))
    plain = toy("b", bernoulli, p=Uniform(0, 1))
    result = run(Comparison(FAIR, [ridge, plain]), n=1e6, replicates=30)
    assert result.row("mean:a").value == pytest.approx(np.log(2) / (1 + np.log(2)), abs=0.005)


@pytest.mark.parametrize("seed", [1, 2])
def test_integration_noise_does_not_break_exact_ties(seed):
    """Most of these data sets have no informative site."""
    result = run(experiment("star-4", t=0.005, alpha=1e9), n=1000, replicates=2000, seed=seed)
    row = result.row("top:ab|cd")
    assert row.value == pytest.approx(1 / 3, abs=0.025)
