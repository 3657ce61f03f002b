"""Short cuts in fitting give what the long way does."""

import numpy as np
import pytest
from attrs import evolve
from scipy import stats

import equallywrong as ew
from equallywrong.extending import Analysis, peaks_of
from equallywrong.methods.bayesian import POSTERIOR
from equallywrong.methods.resampling import refitted
from toys import normal


def test_a_peak_that_three_points_of_many_make_is_found():
    def contaminated(x, mean, far):
        return np.logaddexp(normal(x, mean), normal(x, far) + np.log(1e-4))

    data = np.r_[np.random.default_rng(0).standard_normal(30_000), 39, 40, 41]
    model = ew.density_model("two", contaminated, mean=ew.Normal(0, 1), far=ew.Uniform(-60, 60))
    (peaks,) = peaks_of(model, ew.Batch.of(data))
    assert peaks[:, 0] == pytest.approx([data[:-3].mean(), 40], abs=0.01)


def test_a_point_outside_the_searched_part_can_rule_its_peak_out():
    def gapped(x, mean):
        return np.where((x == 0.25) & (mean < 1), -np.inf, normal(x, mean))

    data = np.r_[np.random.default_rng(0).standard_normal(30_000), 0.25]
    model, batch = ew.density_model("gap", gapped, mean=ew.Uniform(-3, 3)), ew.Batch.of(data)
    assert ew.fit(model, batch, peaks_of(model, batch)).theta[0, 0] == pytest.approx(1, abs=0.05)


@pytest.fixture
def lifetimes():
    priors = {"scale": ew.Exponential(3)}
    models = [
        ew.scipy_model("gamma", stats.gamma, a=ew.Exponential(3), **priors),
        ew.scipy_model("Weibull", stats.weibull_min, c=ew.Exponential(3), **priors),
    ]
    batch = ew.Batch.of(stats.gamma(1.4).rvs(120, random_state=4))
    return Analysis(models, [1, 1], batch, [peaks_of(model, batch) for model in models])


def test_resamples_on_grids_have_the_posteriors_of_resamples_taken_alone(lifetimes):
    on_grids, alone = (
        refitted(lifetimes, 400, lifetimes.rng("test"), measure)[0]
        for measure in (POSTERIOR, evolve(POSTERIOR, marginal=False))
    )
    assert 0 < abs(on_grids - alone).max() < 0.02
