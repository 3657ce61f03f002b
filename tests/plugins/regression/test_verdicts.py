import numpy as np
import pytest

import equallywrong as ew
from equallywrong.testing.case import Case
from equallywrong.testing.normalisation import densities_normalised
from equallywrong_regression import select
from regression_data import linear, strong, tie


def selected(table, **options):
    return select(table, "y", resamples=50, **options)


def test_the_posterior_picks_one_of_two_equal_predictors_and_the_verdict_does_not():
    rng = np.random.default_rng(0)
    results = [selected(tie(rng, 400, 0.9, 2.5, useless=1)) for _ in range(50)]
    leaders = [max(result.predictors[:2], key=lambda one: one.posterior) for result in results]
    assert sum(one.posterior > 0.95 for one in leaders) >= 20
    assert sum(one.verdict == "stable" for one in leaders) <= 3
    assert {("x1",), ("x2",)} <= {one.replaced_by for one in leaders}


def test_a_t_statistic_of_seven_is_stable():
    rng = np.random.default_rng(1)
    assert sum(selected(strong(rng, 300, 3))["x1"].verdict == "stable" for _ in range(30)) >= 27


def test_correlated_predictors_that_are_both_needed_are_both_stable():
    result = selected(tie(np.random.default_rng(2), 500, 0.9, 9))
    assert [one.verdict for one in result.predictors] == ["stable"] * 2 + ["disfavoured"] * 3


def test_an_outlier_does_not_unsettle_a_near_identity():
    table = linear(np.random.default_rng(3), 60, 2, [300])
    table["y"][7] += 40
    assert selected(table)["x1"].verdict == "stable"


def test_three_rows_do_not_make_a_predictor_stable():
    table = linear(np.random.default_rng(4), 200, 1, [1])
    table["rare"] = np.arange(200) % 70 == 5
    table["y"] += 5 * table["rare"]
    found = selected(table)["rare"]
    assert (found.posterior > 0.99, found.verdict) == (True, "overconfident")


def test_a_useless_predictor_of_whole_groups_is_stable_only_if_rows_are_independent():
    rng, groups = np.random.default_rng(3), np.arange(20).repeat(100)
    x, effect = rng.normal(size=(2, 20))[:, groups]
    table = {"x": x, "y": effect + rng.normal(size=2000)}
    assert selected(table, independent=True)["x"].verdict == "stable"
    for labels, drawn in (groups, "groups"), (None, "runs"):
        result = selected(table, groups=labels)
        assert (result["x"].verdict, result.resampled) == ("overconfident", drawn)
        assert result["x"].bagged < 0.95


def test_predictors_that_nothing_replaces_share_one_sentence():
    table = linear(np.random.default_rng(4), 200, 1, [1])
    table |= {name: np.arange(200) % 70 == k for name, k in (("a", 5), ("b", 6))}
    table["y"] += 5 * (table["a"] | table["b"])
    assert str(selected(table)).count("a posterior") == 1


def test_resamples_that_lack_a_rare_level_are_counted():
    table = linear(np.random.default_rng(5), 50, 1, [1]) | {"kind": ["a", "b"] * 24 + ["a", "c"]}
    result = select(table, "y", resamples=400)
    assert result.singular_resamples == pytest.approx(400 * 0.98**50, abs=35)
    assert f"In {result.singular_resamples} of 400" in result.notices[-1]
    assert 0 < result["kind"].bagged < 0.5


def test_the_problem_is_ugly_and_its_forecast_holds():
    problem = ew.experiment("regression")
    assert ew.classify(problem).behavior == "ugly"
    predicted = ew.forecast(problem, n=400).row("max>0.95")
    seen = ew.run(problem, n=400, replicates=600).row("max>0.95")
    assert seen.value > 0.8
    assert seen.value == pytest.approx(
        predicted.value, abs=3 * np.hypot(seen.error, predicted.error)
    )


def test_steep_tails_of_the_problem_are_not_taken_for_atoms():
    densities_normalised(Case(ew.experiment("regression", subsets="all"), 0))


def test_the_problem_has_the_marginal_likelihood_of_its_density():
    problem = ew.experiment("regression")
    model, batch = problem.models[0], problem.truth.draw(np.random.default_rng(0), 25, 1)
    priors = {parameter.name: parameter.prior for parameter in model.parameters}

    def density(x, intercept, slope1, sd):
        return model.log_density(x, [intercept, slope1, sd])

    integral = ew.evidence([ew.density_model("plain", density, **priors)], batch).log_marginal
    assert model.log_marginal(batch) == pytest.approx(integral[0], abs=0.01)
