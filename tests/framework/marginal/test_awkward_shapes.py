"""Posteriors that look like plain peaks from nearby, against brute-force sums."""

import numpy as np
import pytest
from attrs import evolve
from scipy import special, stats

import equallywrong as ew
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.simulation.blocks import Block, Source
from toys import bernoulli

FACES, PAIRS = np.arange(2), np.indices([2, 2]).reshape(2, -1).T


def two_coins(first, second):
    return ew.Categorical(PAIRS, np.where(PAIRS, [first, second], [1 - first, 1 - second]).prod(1))


def both_ways(truth, models, n, size=200):
    """A late block of a simulation, with its grids and without."""
    late = Source(fit_to_truth(ew.Comparison(truth, models)), n).analysis(Block(20, 10**5, size), 3)
    return late, evolve(late, grids=None)


def summed(function, batch, **axes):
    """Log marginals, from each parameter's prior and evenly spaced values."""
    places = np.meshgrid(*(x for _, x in axes.values()))
    theta = {name: x.reshape(-1, 1) for name, x in zip(axes, places, strict=True)}
    weights = sum(p.logpdf(theta[name]) + np.log(x[1] - x[0]) for name, (p, x) in axes.items())
    terms = batch.weights @ function(batch.points, **theta).T + weights.T
    return special.logsumexp(terms, axis=1)


def assert_honest(analyses, exact):
    posterior = special.softmax(np.transpose(exact), axis=1)
    for found in (analysis.evidence for analysis in analyses):
        assert not found.failed.any()
        assert (abs(found.posterior - posterior) <= 4 * found.posterior_error + 0.001).all()


@pytest.mark.parametrize("chance", [0.6, 0.7])
def test_a_funnel(chance):
    def funnel(x, a, b):
        return bernoulli(x[..., 0], special.expit(a * b)) + bernoulli(x[..., 1], special.expit(b))

    def plain(x, b):
        return funnel(x, 0, b)

    wide, unit = stats.norm(0, 3), stats.norm()
    models = [ew.density_model("f", funnel, a=wide, b=unit), ew.density_model("p", plain, b=unit)]
    analyses, b = both_ways(two_coins(0.5, chance), models, 300), (unit, np.arange(-1, 2, 0.01))
    batch = analyses[0].batch
    exact = (
        summed(funnel, batch, a=(wide, np.arange(-15, 15, 0.08)), b=b),
        summed(plain, batch, b=b),
    )
    assert_honest(analyses, exact)


@pytest.mark.parametrize(("n", "mean"), [(300, 100), (150, 10), (400, 1e4)])
def test_a_distant_plateau_under_a_vague_prior(n, mean):
    def saturating(x, t):
        return bernoulli(x, 0.5 - 0.5 * np.exp(-t))

    models = [
        ew.density_model("saturating", saturating, t=ew.Exponential(mean)),
        ew.density_model("free", bernoulli, p=ew.Uniform(0, 1)),
    ]
    analyses = both_ways(ew.Categorical(FACES, [0.65, 0.35]), models, n, 400)
    batch = analyses[0].batch
    near = summed(saturating, batch, t=(stats.expon(scale=mean), np.arange(0.005, 20, 0.01)))
    exact = np.logaddexp(near, n * np.log(0.5) - 20 / mean)
    assert_honest(analyses, [exact, special.betaln(*(batch.weights.T + 1))])
    for found in (analysis.evidence for analysis in analyses):
        assert (
            abs(found.log_marginal[:, 0] - exact) < 4 * found.log_marginal_error[:, 0] + 1
        ).all()


def test_a_submodel_that_suits_no_grid_still_counts():
    def tied(x, k, a, b):
        return bernoulli(x[..., 0], special.expit(a - k * b)) + bernoulli(
            x[..., 1], special.expit(b)
        )

    unit = ew.Exponential(1)
    models = [
        ew.density_model("tied", tied, k=ew.Discrete([0, 4], [0.01, 0.99]), a=unit, b=unit),
        ew.density_model("far", tied, k=0, a=unit, b=-0.6),
    ]
    late, _ = both_ways(two_coins(0.5, 0.5), models, 500, 50)
    axes = {"a": np.arange(0.004, 3, 0.008), "b": np.arange(0.001, 0.7, 0.002)}
    axes = {name: (stats.expon(), x) for name, x in axes.items()}
    parts = [summed(lambda x, k=k, **at: tied(x, k, **at), late.batch, **axes) for k in (0, 4)]
    exact = special.logsumexp(parts, axis=0, b=[[0.01], [0.99]])
    found = late.evidence
    assert (abs(found.log_marginal[:, 0] - exact) < 4 * found.log_marginal_error[:, 0] + 0.02).all()


def test_a_model_too_far_behind_to_integrate_is_bounded_and_its_error_covers_the_truth():
    def ridge(x, a, b):
        return 0 * x - ((b - a**2) / 0.01) ** 2 / 2 - 200

    models = [
        ew.density_model("behind", ridge, a=ew.Normal(0, 1), b=ew.Normal(0, 10)),
        ew.density_model("ahead", lambda x: 0 * x),
    ]
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    exact = np.log(np.exp(-(z**4) / 200) @ weights / weights.sum() / 1000) - 200
    rough = ew.evidence(models, ew.Batch([0.0], [1]), tolerance=ew.SIMULATION)
    assert rough.bounded.tolist() == [[True, False]]
    assert abs(rough.log_marginal[0, 0] - exact) < rough.log_marginal_error[0, 0] < 30
    precise = ew.evidence(models, ew.Batch([0.0], [1]))
    assert not precise.bounded.any()
    assert precise.log_marginal[0, 0] == pytest.approx(exact, abs=0.01)


def test_a_small_sample_does_not_replace_a_more_precise_quadrature():
    """The tolerance is out of reach, so importance sampling runs, with too few points to help."""
    priors = dict.fromkeys("abcde", ew.Normal(0, 1))
    model = ew.density_model(
        "m", lambda x, **at: -sum(np.log(np.cosh(x - value)) for value in at.values()), **priors
    )
    z = np.linspace(-2, 2, 801)
    exact = 5 * np.log(stats.norm.pdf(z) @ np.cosh(0.3 - z) ** -100 * (z[1] - z[0]))
    alone, sampled = (
        ew.evidence([model], ew.Batch([0.3], [100]), tolerance=ew.Tolerance(1, 1e-7, effort))
        for effort in (2**16 - 1, 2**16)
    )
    error = sampled.log_marginal_error[0, 0]
    assert abs(sampled.log_marginal[0, 0] - exact) < 4 * error
    assert error <= alone.log_marginal_error[0, 0]


def test_a_ridge_of_constant_product_needs_no_sampling():
    x = stats.gamma(8, scale=0.2).rvs(60, random_state=0)
    model = ew.scipy_model("gamma", stats.gamma, a=ew.Exponential(5), scale=ew.Exponential(3))
    batch = ew.Batch(x, np.random.default_rng(0).poisson(1, (20, 60)))
    starts, tolerance = [[np.array([[8], [0.2]])]], ew.Tolerance(1, 0.01, effort=2**10)
    found = ew.evidence([model], batch, tolerance=tolerance, starts=starts)
    a, mean = np.meshgrid(np.arange(1, 40, 0.25), np.arange(1, 2.4, 0.02))
    a, scale = a.reshape(-1, 1), (mean / a).reshape(-1, 1)
    terms = stats.gamma.logpdf(x, a, scale=scale) @ batch.weights.T - a / 5 - scale / 3
    exact = special.logsumexp(terms + np.log(0.25 * 0.02 / a / 15), axis=0)
    assert not found.failed.any()
    assert found.log_marginal[:, 0] == pytest.approx(exact, abs=0.005)
