"""Vector parameters and dependent priors, against closed forms and SciPy's own samplers."""

import numpy as np
import pytest
from attrs import frozen
from scipy import special, stats

import equallywrong as ew
from equallywrong.asymptotics.limits import posteriors
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.core.layout import layout_of
from equallywrong.extending import Analysis, prior_predictive
from equallywrong.optimize.submodels import submodels
from toys import normal

ROUGH = ew.Tolerance(1, 0.005)
SCALE = np.array([[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]])


def die(x, p):
    return np.log(np.choose(x, p))


def regression(x, beta, sd=1):
    mean = np.einsum("...j,j...->...", x[..., :-1], beta)
    return normal(x[..., -1] / sd, mean / sd) - np.log(sd)


def grouped(x, means):
    return normal(x[..., 1], np.choose(x[..., 0].astype(int), means))


def hierarchy(size=8, family=ew.Normal, tau=None):
    means = ew.vector_prior(lambda mu, tau: family(mu, tau), size)
    tau = tau or ew.Exponential(1)
    return ew.density_model("hierarchy", grouped, means=means, mu=ew.Normal(0, 5), tau=tau)


def design(d, n=80):
    rng, covariance = np.random.default_rng(d), 0.7 ** abs(np.arange(d) - np.arange(d)[:, None])
    x = rng.multivariate_normal(np.zeros(d), covariance, n)
    return x, x @ rng.normal(0, 0.3, d) + rng.normal(size=n), covariance


def assert_integral(model, batch, exact):
    found = ew.evidence([model], batch, tolerance=ROUGH)
    assert not found.failed[0]
    assert abs(found.log_marginal[0, 0] - exact) < min(0.02, 4 * found.log_marginal_error[0, 0])


@pytest.mark.parametrize(
    "prior",
    [
        stats.dirichlet([0.5, 2, 3, 1]),
        stats.multivariate_normal([1, 2, 3], SCALE),
        stats.multivariate_t([1, 2, 3], SCALE, df=3),
        stats.matrix_normal(np.arange(6).reshape(2, 3), SCALE[:2, :2], SCALE),
        stats.wishart(4, SCALE),
        stats.invwishart(5, SCALE),
        stats.gamma([1, 4], scale=2),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_coordinates_give_scipys_distribution(prior):
    model, rng = ew.density_model("m", lambda x, v: 0 * x, v=prior), np.random.default_rng(0)
    (submodel,) = submodels(model)
    coordinates = submodel.quantile(rng.random((len(submodel.priors), 4000)))
    ours = submodel.complete(coordinates)
    size = (4000, 2) if hasattr(prior, "dist") else 4000
    theirs = prior.rvs(size=size, random_state=rng).reshape(4000, -1).T
    for view in (lambda v: v, lambda v: v[:-1] * v[1:], lambda v: [(v**2).sum(axis=0)]):
        assert stats.ks_2samp(view(ours), view(theirs), axis=1).pvalue.min() > 1e-4
    assert submodel.coordinates_of(ours) == pytest.approx(coordinates, abs=1e-6)


@pytest.mark.parametrize("counts", [[10, 20, 5, 0, 7], [0, 2, 0, 0, 0]])
def test_dirichlet_multinomial(counts):
    alpha = np.array([1, 2, 3, 0.5, 0.5])
    model, batch = ew.density_model("d", die, p=stats.dirichlet(alpha)), ew.Batch(range(5), counts)
    sequences = stats.multinomial.logpmf(counts, sum(counts), [0.2] * 5) + sum(counts) * np.log(5)
    exact = stats.dirichlet_multinomial.logpmf(counts, alpha, sum(counts)) - sequences
    assert_integral(model, batch, exact)
    assert ew.fit(model, batch).theta[:, 0] == pytest.approx(counts / np.sum(counts), abs=1e-5)
    assert Analysis([model], [1], batch).parameter_counts == [4]


def test_twenty_correlated_coefficients():
    x, y, covariance = design(20)
    prior = stats.multivariate_normal(np.full(20, 0.1), covariance)
    model, batch = ew.density_model("r", regression, beta=prior), ew.Batch.of(np.c_[x, y])
    marginal = stats.multivariate_normal(x @ prior.mean, x @ covariance @ x.T + np.eye(len(y)))
    assert_integral(model, batch, marginal.logpdf(y))
    assert ew.fit(model, batch).theta[:, 0] == pytest.approx(np.linalg.lstsq(x, y)[0], abs=1e-5)


def test_thirty_parameters_with_coefficients_that_scale_with_the_noise():
    x, y, _ = design(29, 120)
    model = ew.density_model(
        "r",
        lambda x, beta, variance: regression(x, beta, np.sqrt(variance)),
        beta=ew.vector_prior(lambda variance: ew.Normal(0, np.sqrt(variance)), 29),
        variance=stats.invgamma(3, scale=2),
    )
    marginal = stats.multivariate_t(shape=(x @ x.T + np.eye(len(y))) * 2 / 3, df=6)
    assert_integral(model, ew.Batch.of(np.c_[x, y]), marginal.logpdf(y))


@pytest.mark.parametrize(("each", "spread"), [(1, 0.3), (10, 0), (10, 2)])
@pytest.mark.parametrize("tau", [stats.expon(), 0.7, ew.Discrete([0.1, 1])], ids=["any", "1", "2"])
def test_a_normal_hierarchy_of_eight_groups(each, spread, tau):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(8), each)
    y = rng.normal(1, spread, 8)[groups] + rng.normal(size=len(groups))
    levels = (np.arange(150) + 0.5) / 150
    taus, weights = 10 * levels**2, np.exp(-10 * levels**2) * 20 * levels / 150
    if not hasattr(tau, "ppf"):
        taus = getattr(tau, "values", [tau])
        weights = 1 / len(taus)
    same = groups == groups[:, None]
    covariances = (25 + t * t * same + np.eye(len(y)) for t in taus)
    logs = [np.linalg.slogdet(2 * np.pi * c)[1] + y @ np.linalg.solve(c, y) for c in covariances]
    exact = special.logsumexp(np.divide(logs, -2), b=weights)
    assert_integral(hierarchy(tau=tau), ew.Batch.of(np.c_[groups, y]), exact)


def test_a_bounded_hierarchy_with_empty_cells():
    heads, tosses = np.array([0, 3, 9, 1]), np.array([10, 10, 9, 40])

    def coins(x, p):
        chance = np.choose(x[..., 0], p)
        return np.log(np.where(x[..., 1], chance, 1 - chance))

    p = ew.vector_prior(lambda a: stats.beta(a, 2), 4)
    model = ew.density_model("coins", coins, a=ew.Uniform(0.5, 3), p=p)
    points = np.indices([4, 2]).reshape(2, -1).T
    a = np.linspace(0.5, 3, 401)[1::2, None]
    logs = (special.betaln(a + heads, 2 + tosses - heads) - special.betaln(a, 2)).sum(axis=1)
    batch = ew.Batch(points, np.c_[tosses - heads, heads].ravel())
    assert_integral(model, batch, special.logsumexp(logs, b=1 / len(a)))


def test_the_prior_predictive_is_that_of_the_joint_prior():
    model = ew.density_model("m", normal, mean=lambda s: ew.Normal(0, s), s=ew.Uniform(0.1, 6))
    s, x = np.linspace(0.1, 6, 2001)[1::2, None], np.array([0.0, 3, 9])
    found = prior_predictive(model, x)
    exact = stats.norm.pdf(x, 0, np.hypot(1, s)).mean(axis=0)
    assert found.mean(axis=0) == pytest.approx(exact, rel=0.02)


@frozen
class Die:
    name = "loaded"
    parameters = (ew.Parameter("p", stats.dirichlet([2, 1, 1])),)
    slip: float = 1

    def log_density(self, x, theta):
        return die(x, theta)

    def gradient(self, batch, theta):
        counts = (batch.weights @ np.eye(3)[batch.points]).T
        return (counts * np.log(theta)).sum(axis=0), self.slip * counts / theta


def rolls(loaded):
    fair = ew.density_model("fair", die, p=np.full(3, 1 / 3))
    return ew.Comparison(ew.Categorical(range(3), [0.3, 0.33, 0.37]), [loaded, fair])


def test_a_gradient_alone_is_used_and_checked():
    assert_integral(Die(), ew.Batch(range(3), [1, 2, 0]), np.log(2 / 4 * 1 / 5 * 2 / 6))
    assert ew.classify(rolls(Die())).models[0].best_fit == pytest.approx(
        {"p[0]": 0.3, "p[1]": 0.33, "p[2]": 0.37}
    )
    right, wrong = (
        {outcome.check: outcome.status for outcome in ew.verify(rolls(model)).outcomes}
        for model in (Die(), Die(1.1))
    )
    assert "failed" not in right.values()
    assert right["forecast-matches-simulation"] == right["derivatives-match"] == "passed"
    assert wrong["derivatives-match"] == "failed"


def groups_of_coins(chances):
    def coins(x, logits):
        return -np.logaddexp(0, (1 - 2 * x[..., 1]) * np.choose(x[..., 0], logits)) - np.log(3)

    points, mu = np.indices([3, 2]).reshape(2, -1).T, ew.Normal(0, 2)
    logits = ew.vector_prior(lambda mu, tau: ew.Normal(mu, tau), 3)
    models = [
        ew.density_model("hierarchy", coins, mu=mu, tau=ew.Exponential(1), logits=logits),
        ew.density_model("pooled", lambda x, mu: coins(x, [mu] * 3), mu=mu),
    ]
    truth = ew.Categorical(points, np.exp(coins(points, special.logit(chances))))
    return ew.Comparison(truth, models)


@pytest.mark.parametrize(
    ("chances", "winner", "dimension"),
    [([0.4] * 3, "pooled", 2), ([0.39, 0.4, 0.41], "hierarchy", 3)],
)
def test_a_hierarchy_is_classified_and_forecast(chances, winner, dimension):
    experiment = groups_of_coins(chances)
    found = ew.classify(experiment)
    assert (found.winner, found.models[0].dimension) == (winner, dimension)
    assert list(found.models[0].best_fit) == ["logits[0]", "logits[1]", "logits[2]"]
    predicted, failed = posteriors(fit_to_truth(experiment), 5000, 1024)
    seen = ew.run(experiment, n=5000, replicates=30).row("mean:pooled")
    assert not failed.any()
    assert abs(predicted[:, 1].mean() - seen.value) < 3 * seen.error < 0.13


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"a": lambda bb: ew.Normal(bb, 1), "b": ew.Normal(0, 1)}, "Did you mean 'b'"),
        ({"a": lambda b: ew.Normal(b, 1), "b": lambda a: ew.Normal(a, 1)}, "in a circle"),
        ({"a": lambda b: stats.norm(0, b), "b": ew.Normal(0, 1)}, "Bound those priors"),
        ({"a": lambda b: stats.uniform(0, b), "b": ew.Exponential(1)}, "bounds move"),
        ({"a": lambda b: ew.Uniform(0, b), "b": ew.Exponential(1)}, "bounds move"),
        ({"a": lambda b: ew.Normal(b, 1), "b": ew.Uniform(0, np.inf)}, "'b' .* improper"),
        ({"a": lambda b: stats.poisson(b), "b": ew.Exponential(1)}, "continuous"),
        ({"a": lambda b: ew.Normal(b[0], 1), "b": ew.Normal(0, 1)}, "last axis"),
        ({"a": lambda b: stats.dirichlet([b, b]), "b": ew.Exponential(1)}, "keep the prior fixed"),
        ({"a": stats.multivariate_normal(cov=np.ones((2, 2)), allow_singular=True)}, "singular"),
        ({"a": stats.multinomial(3, [0.5, 0.5])}, "multinomial cannot be a prior"),
        ({"a": stats.dirichlet}, "needs its parameters"),
        ({"a": stats.dirichlet(np.ones(500))}, "from 1 to 200"),
    ],
)
def test_a_faulty_prior_is_refused_with_its_cause(priors, message):
    with pytest.raises(ew.InputError, match=message):
        layout_of(ew.density_model("m", lambda x, a: normal(x, a), **priors))
