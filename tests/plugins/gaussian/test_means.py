import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from equallywrong import Batch, Normal, classify, evidence, experiment, run
from equallywrong_gaussian.lines import CASES
from equallywrong_gaussian.means import NormalMean
from toys import bare


@given(
    st.sampled_from([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (-0.5, 2)]),
    st.floats(0.1, 10),
    st.floats(0.1, 10),
    st.floats(-3, 3),
    st.sampled_from([1, 100, 1e6]),
)
def test_closed_form_equals_the_engine(ends, sd, precision, centre, n):
    model = NormalMean("closed", Normal(0.2, sd, *ends), precision)
    found = evidence([model, bare(model)], Batch([centre - 1, centre + 1], [n, n]))
    assert not found.failed[0]
    assert found.log_marginal[0, 0] == pytest.approx(found.log_marginal[0, 1], abs=0.01)


@pytest.mark.parametrize(("distance", "angle"), [(0.5, 90), (0.001, 179), (100, 1)])
@pytest.mark.parametrize("case", CASES)
def test_every_geometry_has_its_class(case, distance, angle):
    result = classify(experiment("gaussian-lines", case=case, distance=distance, angle=angle))
    other = "decided" if case == "point-on-line" else "ugly"
    assert result.behavior == {"A": "good", "B": "bad"}.get(case[0], other)
    divergence = 0 if case in ("A1", "A3", "B1", "B2") else distance**2 / 2
    assert [m.divergence for m in result.models] == pytest.approx([divergence] * 2, rel=1e-5)


@pytest.mark.parametrize("n", [100, 1e9])
def test_balance_sign_is_uniform(n):
    counts = run(experiment("balance-sign"), n=n, replicates=4000).histograms[n, "posterior"]
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize("problem", ["balance-variance", "gaussian-lines", "fair-coin", "star-4"])
def test_ugly_problems_put_all_mass_on_a_random_model(problem):
    result = run(experiment(problem), n=1e9, replicates=1000)
    assert result.row("max>0.99").value > 0.99
    for name in result.models:
        row = result.row(f"top:{name}")
        assert abs(row.value - 1 / len(result.models)) < 4 * row.error


@pytest.mark.parametrize("n", [128, 129])
def test_raw_and_summarised_samples_follow_the_formula(n):
    result = run(experiment("balance-variance", tau1=0.3), n=n, replicates=4000)
    assert result.references
    for reference in result.references:
        row = result.row(reference.statistic)
        assert abs(row.value - reference.value) < 4 * row.error
