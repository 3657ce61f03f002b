import numpy as np
import pytest
from scipy import stats

import equallywrong as ew
from counts import NEGATIVE_BINOMIALS, negative_binomial, poisson, without_cancellation
from toys import normal, toy

PRECISE_FORM = negative_binomial(without_cancellation, ew.Exponential(1))


def samples(n, count=8):
    return ew.Comparison(stats.poisson(3), [poisson(3), PRECISE_FORM(3)]).truth.draw(
        np.random.default_rng(4), n, count
    )


@pytest.mark.parametrize("form", NEGATIVE_BINOMIALS)
def test_every_form_of_the_negative_binomial_reaches_the_same_maximum(form):
    batch = samples(1000)
    found, right = (
        ew.fit(build(3), batch) for build in (NEGATIVE_BINOMIALS[form][0], PRECISE_FORM)
    )
    assert 0 < (right.theta[1] == 0).sum() < len(batch)
    assert found.converged.all()
    assert found.log_likelihood == pytest.approx(right.log_likelihood, abs=0.003)


@pytest.mark.parametrize("n", [1000, 10**8])
@pytest.mark.parametrize("form", ["scipy", "gammaln"])
def test_the_textbook_form_has_the_marginal_likelihood_of_the_precise_one(form, n):
    found = ew.evidence([NEGATIVE_BINOMIALS[form][0](3), PRECISE_FORM(3)], samples(n))
    assert not found.failed.any()
    assert found.posterior == pytest.approx(np.full((8, 2), 0.5), abs=0.003)


@pytest.mark.parametrize("seed", range(3))
def test_poisson_counts_are_diagnosed_as_poisson(seed):
    models = poisson(3), NEGATIVE_BINOMIALS["gammaln"][0](3)
    counts = np.random.default_rng(seed).poisson(3, 1000)
    result = ew.diagnose(
        counts, ew.Comparison(stats.poisson(3), models), methods=["cox"], resamples=20
    )
    simple, general = (model.log_likelihood for model in result.models)
    assert (result.winner, result.failed, result.fit.poor) == ("poisson", (), False)
    assert simple - 1e-5 < general < simple + 4


def test_a_fine_feature_near_a_bound_is_not_taken_for_noise():
    model = toy("m", lambda x, s: normal(x, 1e-9 / (s + 1e-9)), s=ew.Uniform(0, 1))
    assert ew.fit(model, ew.Batch([0.5], [100.0])).theta[0, 0] == pytest.approx(1e-9, rel=1e-3)
