import numpy as np
import pytest
from scipy import stats

import equallywrong as ew
from equallywrong.core.truths import scipy_truth


@pytest.mark.parametrize(
    "distribution",
    [stats.gamma(0.5), stats.beta(2, 3), stats.poisson(4), stats.Normal(mu=1, sigma=2)],
)
def test_a_scipy_truth_has_its_distributions_moments(distribution):
    nodes = scipy_truth(distribution).expectation()
    assert nodes.weights[0] @ nodes.points == pytest.approx(distribution.mean(), abs=1e-9)


@pytest.mark.parametrize(
    "distribution",
    [stats.multivariate_normal([0, 1]), stats.dirichlet([1, 2, 3]), stats.wishart(3, np.eye(2))],
)
def test_a_multivariate_model_keeps_the_shape_of_its_points(distribution):
    x = distribution.rvs(size=(6,), random_state=0)
    model = ew.scipy_model("model", distribution)
    found = model.log_density(x.reshape(2, 1, 3, *x.shape[1:]), np.empty((0, 2, 1, 1)))
    assert found == pytest.approx(np.reshape([distribution.logpdf(one) for one in x], (2, 1, 3)))


@pytest.mark.parametrize(
    ("family", "shape"),
    [(stats.laplace, {}), *((stats.t, {"df": df}) for df in (0.01, 1, 4.5, 1e4, 1e12, np.inf))],
)
def test_own_formulas_give_scipys_densities(family, shape):
    x, loc = np.linspace(-40, 40, 9), np.array([[-1.5], [2.0]])
    model = ew.scipy_model("model", family, loc=ew.Normal(0, 1), scale=0.7, **shape)
    expected = family.logpdf(x, loc=loc, scale=0.7, **shape)
    assert model.log_density(x, loc[None]) == pytest.approx(expected, rel=1e-9)


def test_a_truncated_prior_keeps_its_precision_in_a_far_tail():
    prior, exact = ew.scipy_prior(stats.norm(), 9, 12), stats.truncnorm(9, 12)
    u = np.array([0.1, 0.5, 0.9])
    assert prior.quantile(u) == pytest.approx(exact.ppf(u))
    assert prior.log_density(exact.ppf(u)) == pytest.approx(exact.logpdf(exact.ppf(u)))


def test_a_discrete_distribution_keeps_values_that_are_not_whole():
    listed = stats.rv_discrete(values=([0.5, 2.25], [0.25, 0.75]))
    prior = ew.scipy_prior(listed)
    assert (prior.values, prior.weights) == ((0.5, 2.25), pytest.approx((0.25, 0.75)))


def test_a_discrete_prior_is_never_cut_short():
    with pytest.raises(ew.InputError, match="more than"):
        ew.scipy_prior(stats.geom(1e-5))


def test_an_array_can_be_a_fixed_parameter():
    model = ew.density_model("die", lambda x, table: np.log(table[x]), table=np.array([0.2, 0.8]))
    assert ew.evidence([model], ew.Batch.of([1])).log_marginal[0, 0] == pytest.approx(np.log(0.8))


def test_whole_numbers_drawn_in_parts_become_the_same_counts():
    n, truth = 400_000, ew.Sampled(lambda rng, size: rng.geometric(0.5, size))
    batch = truth.draw(np.random.default_rng(0), n, 5)
    values = np.random.default_rng(0).geometric(0.5, (5, n))
    assert batch.weights.tolist() == [[(row == x).sum() for x in batch.points] for row in values]


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (stats.gamma, {"a": 2, "scale": 3}),
        (stats.gamma, {"a": 2, "loc": 3}),
        (stats.genextreme, {"c": 0.1}),
        (stats.truncnorm, {"a": 0.1, "b": 30}),
        (stats.nbinom, {"n": 3, "p": 0.6}),
        (stats.binom, {"n": 4, "p": 0.6}),
    ],
)
def test_a_large_call_equals_scipys_own_inside_the_support_and_out(family, values):
    model = ew.scipy_model("m", family, **dict.fromkeys(values, ew.Exponential(1)))
    method = family.logpmf if hasattr(family, "logpmf") else family.logpdf
    x = np.arange(1, 6)
    for factors in (np.linspace(0.5, 1.5, 4000), np.linspace(-0.5, 2, 4000)):
        theta = np.outer(list(values.values()), factors)[..., None]
        expected = method(x, **dict(zip(values, theta, strict=True)))
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(model.log_density(x, theta), expected, rtol=1e-12)
