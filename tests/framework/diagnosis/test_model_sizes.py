"""Overfitting, the verdict `simpler`, and the class of a user's problem."""

import numpy as np
import pytest
from scipy import stats

import equallywrong as ew
from equallywrong.optimize.scores import standardised_scores
from verdict_data import (
    censored_lifetimes,
    counts_by_level,
    diagnosis_of,
    factor_models,
    factor_table,
    group_covariates,
    nested_regressions,
    regression,
    tied_regressions,
    verdict_of,
)


def test_takeuchis_trace_is_the_dispersion_of_each_poisson_mean():
    y, level = counts_by_level(np.random.default_rng(0), 600, 3, 6)
    model, batch = factor_models(3)[1], ew.Batch.of(np.c_[y, level])
    scores = standardised_scores(model, batch, ew.fit(model, batch).theta)
    expected = sum(y[level == j].var() / y[level == j].mean() for j in range(3))
    assert batch.weights[0] @ (scores[0] ** 2).sum(axis=1) == pytest.approx(expected, rel=0.01)


def test_takeuchis_trace_sees_through_a_kink():
    model = ew.scipy_model("Laplace", stats.laplace, loc=ew.Normal(0, 1), scale=ew.Exponential(1))
    batch = ew.Batch.of(stats.laplace.ppf((np.arange(4000) + 0.5) / 4000))
    scores = standardised_scores(model, batch, ew.fit(model, batch).theta)
    assert batch.weights[0] @ (scores[0] ** 2).sum(axis=1) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("parameters", [[1, 40], None])
def test_a_random_factor_on_overdispersed_counts_is_not_stable(parameters):
    rng = np.random.default_rng(1)
    tables = [factor_table(*counts_by_level(rng, 800, 40, 6)) for _ in range(100)]
    results = [diagnosis_of(table, parameters=parameters) for table in tables]
    assert sum(result.verdict == "stable" for result in results) <= 7
    kind = "nested" if parameters else "undetermined"
    assert sum(result.rivals == kind for result in results) >= 75
    assert sum(result.rivals == "distinct" for result in results) <= 7
    asked = [any("--parameters" in notice for notice in result.notices) for result in results]
    assert asked == [parameters is None] * 100


def test_raw_observations_discount_what_overfitting_really_gains():
    y, level = counts_by_level(np.random.default_rng(3), 600, 6, 20)
    result = diagnosis_of(np.c_[y, level], factor_models(6), independent=True)
    assert (result.winner, result.verdict, result.rivals) == ("factor", "overconfident", "nested")


@pytest.mark.parametrize(("dispersion", "effect"), [(1, 0.15), (6, 0.25)])
def test_a_real_factor_is_stable(dispersion, effect):
    rng = np.random.default_rng(2)
    tables = [factor_table(*counts_by_level(rng, 2000, 10, dispersion, effect)) for _ in range(20)]
    assert {verdict_of(table, parameters=[1, 10]) for table in tables} == {"stable"}


def test_distributions_of_one_sample_are_not_taken_for_nested():
    x = stats.gamma(2).rvs(3000, random_state=1)
    table = {f.name: f(*f.fit(x, floc=0)).logpdf(x) for f in (stats.gamma, stats.lognorm)}
    result = diagnosis_of(table)
    assert (result.winner, result.verdict, result.notices) == ("gamma", "stable", ())


def test_a_true_smaller_model_is_simpler():
    rng = np.random.default_rng(3)
    sets = [nested_regressions(rng, 500, 2) for _ in range(60)]
    results = [diagnosis_of(table, parameters=sizes) for table, sizes in sets]
    sure = [result for result in results if result.models[0].posterior > 0.95]
    assert len(sure) > 40
    assert {(r.verdict, r.rivals, r.n_to_settle) for r in sure} == {("simpler", "nested", None)}


def test_a_fair_coin_is_simpler_than_a_free_one():
    fair = ew.scipy_model("fair", stats.bernoulli(0.5))
    free = ew.scipy_model("free", stats.bernoulli, p=ew.Uniform(0, 1))
    assert verdict_of([0, 1] * 2000 + [1] * 20, [fair, free]) == "simpler"


def test_simpler_needs_every_other_rival_beaten():
    x, z, useless, noise = np.random.default_rng(6).normal(size=(4, 2000))
    y = x + 0.97 * z + noise
    table = {
        "x": regression(y, x),
        "more": regression(y, x, useless, useless**2),
        "z": regression(y, z),
    }
    table["z"] += (table["x"].sum() - table["z"].sum() - 10) / 2000
    assert verdict_of(table, parameters=[3, 5, 3]) == "overconfident"
    assert verdict_of(table, parameters=[3, 5], columns=["x", "more"]) == "simpler"


def test_a_tie_of_distinct_sizes_is_neither_stable_nor_simpler():
    rng = np.random.default_rng(4)
    sets = [tied_regressions(rng, 500, 3) for _ in range(200)]
    results = [diagnosis_of(table, parameters=sizes) for table, sizes in sets]
    assert sum(result.verdict in ("stable", "simpler") for result in results) <= 14
    assert {result.rivals for result in results} == {"distinct"}


def test_useless_covariates_of_one_size_look_indistinct():
    rng = np.random.default_rng(5)
    draws = [rng.normal(size=(3, 500)) for _ in range(100)]
    tables = [{"x": regression(y, x), "z": regression(y, z)} for y, x, z in draws]
    kinds = [diagnosis_of(table, parameters=[3, 3]).rivals for table in tables]
    assert kinds.count("indistinct") >= 80
    assert "distinct" not in kinds


def test_the_level_holds_on_few_censored_lifetimes():
    found = ew.run(censored_lifetimes(), n=[50, 100], replicates=1000, methods=["calibrated"])
    assert all(found.row("max>0.95", n=n).value <= 0.06 for n in (50, 100))


def test_a_stable_report_promises_no_more_than_the_chance_of_a_flip_allows():
    table = factor_table(*counts_by_level(np.random.default_rng(1), 2000, 10, 1, 0.085))
    result = ew.diagnose(table, parameters=[1, 10], methods=[])
    assert result.verdict == "stable"
    assert result.flip_chance > 0.2
    assert "very probably" not in str(result)


@pytest.mark.parametrize(("count", "extra"), [(10, 4), (20, 10)])
def test_useless_covariates_of_whole_groups_are_not_stable(count, extra):
    rng = np.random.default_rng(7)
    sets = [group_covariates(rng, count, extra) for _ in range(150)]
    assert sum(verdict_of(t, parameters=k, groups=g) == "stable" for t, k, g in sets) <= 12


def test_a_real_covariate_of_whole_groups_is_stable():
    table, sizes, groups = group_covariates(np.random.default_rng(8), 40, 2, effect=1.5)
    assert verdict_of(table, parameters=sizes, groups=groups) == "stable"


def test_a_smaller_winner_flips_as_often_as_new_data_overturn_it():
    rng = np.random.default_rng(9)
    sets = [group_covariates(rng, 40, 1) for _ in range(200)]
    results = [diagnosis_of(t, parameters=k, groups=g) for t, k, g in sets]
    stated = [result.flip_chance for result in results if result.verdict == "simpler"]
    real = np.mean([result.winner == "large" for result in results])
    assert np.mean(stated) == pytest.approx(real, abs=0.15)


def test_a_fit_goes_past_a_jump_in_the_likelihood():
    data = np.random.default_rng(0).uniform(0, 2, 200)
    model = ew.scipy_model("u", stats.uniform, loc=ew.Uniform(-1, 0.5), scale=ew.Uniform(1, 4))
    found = ew.fit(model, ew.Batch.of(data)).log_likelihood[0]
    assert found == pytest.approx(-200 * np.log(np.ptp(data)), abs=0.01)


def test_a_winner_with_a_whole_number_for_a_parameter_has_its_fit_checked():
    free = ew.scipy_model("free", stats.binom, n=stats.randint(3, 12), p=ew.Uniform(0, 1))
    rival = ew.scipy_model("Poisson", stats.poisson, mu=ew.Exponential(5))
    result = diagnosis_of(stats.binom(6, 0.7).rvs(200, random_state=1), [free, rival])
    assert (result.winner, result.fit.poor) == ("free", False)
