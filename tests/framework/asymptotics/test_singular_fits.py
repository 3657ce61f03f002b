"""Best fits at which a formula, a prior or a rank is singular."""

import math

import numpy as np
import pytest
from scipy import special, stats

import equallywrong as ew
from counts import NEGATIVE_BINOMIALS, poisson
from equallywrong.asymptotics.pseudo_true import fit_to_truth
from equallywrong.forecasts.forecast import predict
from equallywrong_gaussian.truth import StandardNormal
from toys import FAIR, bernoulli, normal, point, toy

LINE = ew.Normal(0, 1)


@pytest.mark.parametrize("mean", [3, 200])
@pytest.mark.parametrize("form", NEGATIVE_BINOMIALS)
def test_a_true_poisson_beats_the_negative_binomial_however_it_is_written(form, mean):
    build, dimension = NEGATIVE_BINOMIALS[form]
    result = ew.classify(ew.Comparison(stats.poisson(mean), [build(mean), poisson(mean)]))
    assert (result.behavior, result.winner, result.horizon) == ("decided", "poisson", None)
    assert [model.divergence for model in result.models] == [0, 0]
    assert dimension in (None, result.models[0].dimension)


@pytest.mark.parametrize("form", ["scipy", "size"])
def test_underdispersion_presses_the_negative_binomial_against_its_limit(form):
    models = NEGATIVE_BINOMIALS[form][0](3), poisson(3)
    result = ew.classify(ew.Comparison(stats.binom(10, 0.3), models))
    assert (result.winner, result.pairs[0].gap) == ("poisson", 0)
    assert "pressed" in result.models[0].cone.values()


def test_a_true_binomial_beats_the_beta_binomial():
    def overdispersed(x, p, rho):
        return stats.betabinom.logpmf(x, 12, p * (1 - rho) / rho, (1 - p) * (1 - rho) / rho)

    unit = ew.Uniform(0, 1)
    models = [
        ew.density_model("beta-binomial", overdispersed, p=unit, rho=unit),
        ew.scipy_model("binomial", stats.binom, n=12, p=unit),
    ]
    result = ew.classify(ew.Comparison(stats.binom(12, 0.3), models))
    assert result.winner == "binomial"
    assert [(model.divergence, model.dimension) for model in result.models] == [(0, 2), (0, 1)]


def test_a_true_normal_beats_students_t_whose_best_fit_is_at_infinity():
    def student(x, df):
        constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df * np.pi) / 2
        return constant - (df + 1) / 2 * np.log(1 + x * x / df)

    models = [
        ew.density_model("t", student, df=stats.invgamma(1)),
        ew.scipy_model("normal", stats.norm()),
    ]
    heavy, _ = (result := ew.classify(ew.Comparison(stats.norm(), models))).models
    assert (result.winner, heavy.divergence, heavy.dimension) == ("normal", 0, 1)
    assert heavy.best_fit == {"df": math.inf}


@pytest.mark.parametrize("call", [ew.classify, ew.forecast])
def test_a_model_that_fits_better_than_the_truth_is_refused(call):
    inflated = toy("inflated", lambda x: bernoulli(x, 0.4) + 0.1)
    with pytest.raises(ew.InputError, match="'inflated' fits better than the truth"):
        call(ew.Comparison(FAIR, [inflated, point("fair", 0.5)]))


def test_divergences_of_conditional_models_are_relative_and_not_negative():
    models = [toy(f"{b}", lambda x, b=b: normal(x[..., 1], b * x[..., 0])) for b in (0, 1)]
    result = ew.classify(ew.Comparison(StandardNormal(2), models))
    assert result.relative
    assert [model.divergence for model in result.models] == pytest.approx([0, 0.5])


def mean_under(name, prior):
    return toy(name, normal, mean=prior)


@pytest.mark.parametrize("truth", [stats.norm(0.3), ew.Sampled(lambda g, n: g.normal(0.3, 1, n))])
@pytest.mark.parametrize(("shape", "winner"), [(3, "plain"), (0.5, "singular")])
def test_a_prior_that_vanishes_or_has_a_pole_inside_its_range_sets_the_dimension(
    truth, shape, winner
):
    models = mean_under("singular", stats.dgamma(shape, 0.3)), mean_under("plain", LINE)
    result = ew.classify(ew.Comparison(truth, models))
    assert (result.behavior, result.winner) == ("decided", winner)
    assert [model.dimension for model in result.models] == [shape, 1]


@pytest.mark.parametrize("shape", [3, 0.5])
def test_such_a_prior_is_forecast_as_it_simulates(shape):
    models = mean_under("singular", stats.dgamma(shape)), mean_under("plain", LINE)
    experiment = ew.Comparison(StandardNormal(), models)
    rows = predict(fit_to_truth(experiment), 1000, seed=0).rows
    predicted = next(row for row in rows if row.statistic == "mean:plain")
    seen = ew.run(experiment, n=1000, replicates=100).row("mean:plain")
    assert abs(predicted.value - seen.value) < 4 * np.hypot(predicted.error, seen.error) < 0.08


def test_a_kink_in_a_prior_changes_nothing():
    models = mean_under("kinked", stats.laplace()), mean_under("plain", LINE)
    result = ew.classify(ew.Comparison(StandardNormal(), models))
    assert result.behavior == "good"
    expected = 0.5 / (0.5 + stats.norm.pdf(0))
    assert result.models[0].mean_posterior == pytest.approx(expected, abs=0.002)


def test_priors_that_vanish_along_different_axes_never_settle():
    def plane(x, first, second):
        return normal(x[..., 0], first) + normal(x[..., 1], second)

    models = [
        toy("a", plane, first=stats.dgamma(3), second=LINE),
        toy("b", plane, first=LINE, second=stats.dgamma(3)),
    ]
    assert ew.classify(ew.Comparison(StandardNormal(2), models)).behavior == "bad"


def test_a_prior_with_a_hole_at_the_best_fit_has_no_class():
    hollow = stats.rv_histogram(([1, 0, 1], [-2, -1, 1, 2]), density=False)()
    models = mean_under("hollow", hollow), mean_under("plain", LINE)
    with pytest.raises(ew.ComputationError, match="cannot be told"):
        ew.classify(ew.Comparison(StandardNormal(), models))


@pytest.mark.parametrize("long", [4, 5])
def test_saturated_branches_still_count_in_the_dimension(long):
    result = ew.classify(ew.experiment("felsenstein-zone", long=long))
    assert (result.behavior, [model.dimension for model in result.models]) == ("bad", [5] * 3)


@pytest.mark.parametrize("angle", [1e-3, 1e-5])
def test_nearly_collinear_parameters_both_count(angle):
    def skewed(x, a, b):
        return normal(x[..., 0], a + b) + normal(x[..., 1], angle * b)

    def line(x, a):
        return normal(x[..., 0], a) + normal(x[..., 1], 0)

    models = toy("plane", skewed, a=LINE, b=LINE), toy("line", line, a=LINE)
    result = ew.classify(ew.Comparison(StandardNormal(2), models))
    assert (result.winner, [model.dimension for model in result.models]) == ("line", [2, 1])


@pytest.mark.parametrize("change", [0, 3e-16, -1e-15, 1e-14, 1e-12])
@pytest.mark.parametrize(
    ("problem", "name", "value", "behavior"),
    [
        ("felsenstein-zone", "long", 0.75, "bad"),
        ("felsenstein-zone", "long", 4.5, "bad"),
        ("star-4", "t", 0.2, "ugly"),
        ("star-3", "t", 0.01, "bad"),
    ],
)
def test_no_class_hangs_on_the_last_digits_of_a_setting(problem, name, value, behavior, change):
    assert ew.classify(ew.experiment(problem, **{name: value * (1 + change)})).behavior == behavior
